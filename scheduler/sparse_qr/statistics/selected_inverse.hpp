#pragma once

#include <variant>

#include "sparse_qr/factorize/factorization.hpp"

namespace tessera::qr {

/// Entries of Z = (Rᴴ R)⁻¹; or the matrix that was factorized, for a Z aᴴ of each of its rows that a front
/// has.
template <class T>
using WantedOfInverse = std::variant<std::span<const WantedEntry>, Input<T>>;

/// Front f has the results from starts[f] to starts[f + 1]. See InversionTask.
template <class T>
std::vector<T> selected_inverse(Factorization<T>& factorization, std::span<const Index> starts,
                                const WantedOfInverse<T>& wanted);

}  // namespace tessera::qr
