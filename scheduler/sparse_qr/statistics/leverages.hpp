#pragma once

#include "sparse_qr/rank/split_factorization.hpp"

namespace tessera::qr {

/// The diagonal of A (Aᴴ A)⁻¹ Aᴴ, from the factors of A. It needs no more of the inverse at once than the
/// fronts on one path from the root hold.
template <class T>
std::vector<double> leverages(SplitFactorization<T>& factors, SparseView<T> A);

}  // namespace tessera::qr
