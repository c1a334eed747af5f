#include "scheduler/sparse_product/share_blocks.hpp"

#include <algorithm>
#include <numeric>

#include "scheduler/sparse_product/survey.hpp"

namespace tessera::sparse {
namespace {

/// Where the entries of column j that lie in those rows are.
Range entries_in(const SparsePattern& A, Index j, Range rows) {
  const std::span<const Index32> column = A.column(j);
  const auto place = [&](Index row) {
    return A.column_starts[j] + (std::ranges::lower_bound(column, row) - column.begin());
  };
  return {place(rows.begin), place(rows.end)};
}

template <class T>
SparseMatrix<T> block_of(SparseView<T> A, Range rows, Index cols, auto column) {
  std::vector<Index> starts(cols + 1);
  for (Index j = 0; j < cols; ++j) starts[j + 1] = starts[j] + entries_in(A, column(j), rows).size();
  std::vector<Index32> indices(starts.back());
  std::vector<T> values(starts.back());
  for (Index j = 0; j < cols; ++j) {
    for (Index k = starts[j], from = entries_in(A, column(j), rows).begin; k < starts[j + 1]; ++k, ++from) {
      indices[k] = static_cast<Index32>(A.row_indices[from] - rows.begin);
      values[k] = A.values[from];
    }
  }
  return {rows.size(), cols, std::move(starts), std::move(indices), std::move(values)};
}

}  // namespace

Range share_of(const Partition& shares, int rank) {
  return rank < shares.tiles() ? Range{shares.start(rank), shares.start(rank + 1)}
                               : Range{shares.size(), shares.size()};
}

Partition balanced_shares(const SparsePattern& A, int ranks) {
  std::vector<double> before = entries_by_unit(A);
  // A row costs about as much as an entry.
  for (double& entries : before) entries += row_unit;
  std::partial_sum(before.begin(), before.end(), before.begin());
  std::vector<Index> bounds = {0};
  for (int rank = 1; rank < ranks; ++rank) {
    const Index row =
        row_unit * (std::ranges::lower_bound(before, before.back() * rank / ranks) - before.begin() + 1);
    if (row > bounds.back() && row < A.rows) bounds.push_back(row);
  }
  bounds.push_back(A.rows);
  return Partition::at(std::move(bounds));
}

template <class T>
ShareBlocks<T>::ShareBlocks(SparseView<T> A, Range rows, Range cols)
    : own(block_of(A, rows, cols.size(), [&](Index j) { return cols.begin + j; })) {
  for (Index32 j = 0; j < A.cols; ++j) {
    if ((j < cols.begin || j >= cols.end) && entries_in(A, j, rows).size() > 0) far_columns.push_back(j);
  }
  far = block_of(A, rows, std::ssize(far_columns), [&](Index j) { return far_columns[j]; });
}

template <class T>
SparseMatrix<T> selection(std::span<const Index32> entries, Index first, Index size) {
  std::vector<Triplet<T>> ones;
  for (const Index32 entry : entries) ones.push_back({std::ssize(ones), entry - first, T(1)});
  return {std::ssize(ones), size, ones};
}

#define TESSERA_INSTANTIATE(T)    \
  template struct ShareBlocks<T>; \
  template SparseMatrix<T> selection(std::span<const Index32>, Index, Index);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::sparse
