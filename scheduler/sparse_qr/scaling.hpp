#pragma once

#include <vector>

#include <tessera/qr_options.hpp>
#include <tessera/sparse.hpp>

namespace tessera::qr {

template <class R>
double default_tolerance(Index rows, Index cols) {
  constexpr double epsilon = std::numeric_limits<R>::epsilon();
  return std::min(20 * static_cast<double>(rows + cols) * epsilon, std::sqrt(epsilon));
}

/// What the norms of A's columns decide. See Factors for the arrays.
template <class T>
struct Scaling {
  /// The values must be finite.
  Scaling(SparseView<T> A, const QrOptions& options);

  bool is_pivot(T value, Index column) const { return std::abs(value * scales[column]) > thresholds[column]; }

  double tolerance;
  std::vector<Real<T>> scales;
  std::vector<Real<T>> inverse_scales;
  std::vector<Real<T>> thresholds;
  std::vector<bool> is_zero;
};

}  // namespace tessera::qr
