#pragma once

#include <string_view>

#include <tessera/types.hpp>

namespace tessera {

/// The order in which columns are eliminated. It decides the fill of R and the work.
enum class Ordering {
  /// The best of those that are likely to repay their time.
  automatic,
  /// Approximate minimum degree on the graph of AᵀA, scored by the fill that each step adds.
  amd,
  colamd,
  /// Nested dissection with METIS's separators.
  metis,
  /// The columns as they come.
  natural,
  /// Nested dissection with the best separators that repay their time.
  dissection,
};

TESSERA_EXPORT std::string_view name_of(Ordering ordering);

}  // namespace tessera
