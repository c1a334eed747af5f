#pragma once

#include <limits>

#include <tessera/types.hpp>

namespace tessera::test {

/// cuSOLVER promises nothing for a column whose squares are zero or underflow. This turns what LAPACK's geqrf
/// has made of the first such column, and of all after it, into NaNs.
template <class T>
void spoil_after_underflow(Index rows, Index cols, T* matrix, Index stride, T* tau) {
  using Limits = std::numeric_limits<Real<T>>;
  bool is_spoilt = false;
  for (Index j = 0; j < std::min(rows, cols); ++j) {
    is_spoilt = is_spoilt || std::norm(matrix[j + j * stride]) < Limits::min();
    if (!is_spoilt) continue;
    tau[j] = Limits::quiet_NaN();
    std::fill(matrix + j + j * stride, matrix + rows + j * stride, T(Limits::quiet_NaN()));
  }
}

}  // namespace tessera::test
