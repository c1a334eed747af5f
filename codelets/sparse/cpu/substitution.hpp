#pragma once

#include "sparse/cpu/product.hpp"

namespace tessera::sparse {

/// x ← op(T)⁻¹ x. The triangle T is cut into square tiles along the diagonal, as high as a block, and a band
/// of blocks for all the rest. So the product kernels do nearly all the work, a row of blocks at a time.
struct Substitution {
  Band band;
  bool lower = true;
  Operation operation = Operation::none;
  /// The steps that are taken. They start at a multiple of the tiles' side.
  Range rows = band.rows;
};

/// The tiles follow one another, each by rows and padded as blocks are. X is copied to `scratch`, a column
/// at a time, if its rows are not adjacent.
template <class T>
void substitute(const Substitution& substitution, const std::byte* storage, const T* tiles, StridedView<T> X,
                std::span<T> scratch, const Kernels<T>& set = kernels<T>());

}  // namespace tessera::sparse
