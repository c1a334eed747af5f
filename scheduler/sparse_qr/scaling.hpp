#pragma once

#include <vector>

#include <tessera/qr_options.hpp>
#include <tessera/sparse.hpp>

namespace tessera::qr {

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
