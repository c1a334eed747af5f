#include "scheduler/sparse_qr/scaling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace tessera::qr {
namespace {

template <class R>
double default_tolerance(const SparsePattern& A) {
  constexpr double epsilon = std::numeric_limits<R>::epsilon();
  return std::min(20 * static_cast<double>(A.rows + A.cols) * epsilon, std::sqrt(epsilon));
}

double power_of_two_below(double value) {
  constexpr std::uint64_t exponent_bits = std::uint64_t{0x7ff} << 52;
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & exponent_bits);
}

}  // namespace

template <class T>
Scaling<T>::Scaling(SparseView<T> A, const QrOptions& options)
    : tolerance(options.tolerance.value_or(default_tolerance<Real<T>>(A))),
      scales(A.cols),
      inverse_scales(A.cols),
      thresholds(A.cols),
      is_zero(A.cols) {
  using R = Real<T>;
  // A scale and its inverse are both normal numbers.
  constexpr double smallest = std::numeric_limits<R>::min();
  for (Index j = 0; j < A.cols; ++j) {
    R largest = 0;
    for (const T value : A.column_values(j))
      largest = std::max({largest, std::abs(std::real(value)), std::abs(std::imag(value))});
    is_zero[j] = largest == 0;
    inverse_scales[j] =
        static_cast<R>(is_zero[j] ? 1 : std::clamp(power_of_two_below(largest), smallest, 1 / smallest));
    scales[j] = 1 / inverse_scales[j];

    double squares = 0;
    for (const T value : A.column_values(j)) squares += std::norm(value * scales[j]);
    const double threshold = tolerance * (options.absolute_tolerance ? scales[j] : std::sqrt(squares));
    thresholds[j] = static_cast<R>(std::min<double>(threshold, std::numeric_limits<R>::max()));
  }
}

#define TESSERA_INSTANTIATE(T) template struct Scaling<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
