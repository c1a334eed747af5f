#pragma once

#include "scheduler/sparse_qr/split_factorization.hpp"

namespace tessera::qr {

/// Improves solutions of min |AX - B| by the corrected seminormal equations, and counts the steps in the
/// summary. If the factors are those of A, only live entries change. If they are of Aᴴ, B must be in the
/// range of A, and what is added to X is in that of Aᴴ. Returns whether X is now about as good as Q would
/// have made it.
template <class T>
bool refine(SplitFactorization<T>& factors, SparseView<T> A, MatrixView<const T> B, MatrixView<T> X);

}  // namespace tessera::qr
