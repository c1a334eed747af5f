#pragma once

#include "scheduler/sparse_qr/split_factorization.hpp"

namespace tessera::qr {

/// By the power method on Aᴴ A and on its inverse. It notes in the summary if the least singular value is
/// under the tolerance.
template <class T>
Condition estimate_condition(SplitFactorization<T>& factors, SparseView<T> A);

}  // namespace tessera::qr
