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

/// The largest magnitude, with each value times its unit if there are units. It is NaN if any is.
template <class T>
double largest_entry(std::span<const T> values, std::span<const Real<T>> units = {}) {
  double largest = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double size = double{std::abs(values[i])} * (units.empty() ? 1 : units[i]);
    if (size > largest || std::isnan(size)) largest = size;
  }
  return largest;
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
