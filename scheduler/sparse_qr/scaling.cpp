#include "scheduler/sparse_qr/scaling.hpp"

#include <algorithm>
#include <cmath>

#include "codelets/cuda/scalar.hpp"

namespace tessera::qr {

template <class T>
Scaling<T>::Scaling(SparseView<T> A, const QrOptions& options)
    : tolerance(options.tolerance.value_or(default_tolerance<Real<T>>(A.rows, A.cols))),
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
    inverse_scales[j] = static_cast<R>(
        is_zero[j] ? 1 : std::clamp(cuda::power_of_two_below<double>(largest), smallest, 1 / smallest));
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
