#pragma once

#include <tessera/partition.hpp>
#include <tessera/sparse.hpp>

#include "codelets/sparse/layout.hpp"

namespace tessera::sparse {

/// Tile `rank`, or nothing if there are fewer.
Range share_of(const Partition& shares, int rank);
/// At most one for each rank, with about as many entries in each.
Partition balanced_shares(const SparsePattern& A, int ranks);

/// One rank's rows of a matrix, numbered from 0, in two blocks.
template <class T>
struct ShareBlocks {
  ShareBlocks(SparseView<T> A, Range rows, Range cols);

  /// The rank's own columns.
  SparseMatrix<T> own;
  /// The other columns that have entries in these rows, and which those are.
  SparseMatrix<T> far;
  std::vector<Index32> far_columns;
};

/// Its product with a vector of that size is those entries, counted from `first`.
template <class T>
SparseMatrix<T> selection(std::span<const Index32> entries, Index first, Index size);

}  // namespace tessera::sparse
