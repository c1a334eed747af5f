#pragma once

// The result of the symbolic analysis.

#include <algorithm>
#include <span>
#include <vector>

#include "lists.hpp"

namespace tessera::symbolic {

/// A staircase has a step for each so many columns.
inline constexpr int stair_step = 4;

/// A supernode of the column elimination tree, as a dense matrix. Its columns are its pivots and then its
/// non-pivotal columns. Its rows, some from A and the others from its children's contribution blocks, are
/// sorted by leftmost column into a staircase. Once it is triangular, its first rows belong to R and the rest
/// are its contribution block. A front with no pivots only reduces the rows of a parent that would otherwise
/// be too tall.
struct Front {
  Index32 parent = none;
  /// Its pivots are these places in the column order.
  Index32 first_pivot = 0;
  Index32 pivots = 0;
  Index32 cols = 0;
  Index32 rows = 0;
  /// Its rows of A are these places in the row order.
  Index32 first_own_row = 0;
  Index32 own_rows = 0;
  // Where its parts of the shared arrays start, and for children how many there are.
  Index32 first_child = 0;
  Index32 child_count = 0;
  Index first_nonpivotal = 0;
  Index first_contribution_row = 0;
  Index first_stair = 0;
  /// In real arithmetic, counting only what lies above the staircase.
  double flops = 0;

  Index32 nonpivotal_cols() const { return cols - pivots; }
  Index32 triangle_rows() const { return std::min(rows, cols); }
  Index32 r_rows() const { return std::min(rows, pivots); }
  Index32 contribution_rows() const { return triangle_rows() - r_rows(); }
  Index r_entries() const { return Index{r_rows()} * (2 * Index{cols} - r_rows() + 1) / 2; }
  Index stair_steps() const { return divide_up(triangle_rows(), stair_step); }
};

struct Fronts {
  /// Children come before their parents, and every subtree is a range.
  Array<Front> fronts;
  std::vector<Index32> children;

  /// The columns of A in the order of elimination. The first `singletons` belong to no front, and the others
  /// follow front by front.
  Array<Index32> column_order;
  Index32 singletons = 0;
  /// The rows of A that have entries: one for each singleton (`none` if it has no row left), and then
  /// front by front. A singleton's row is a row of R as it stands.
  Array<Index32> row_order;
  /// For each place in the row order: which row of its front it is, and its entries.
  Array<Index32> row_in_front;
  Array<Index> row_starts;
  /// For each entry: its column in the front (in A, for a singleton's row), and its place in A's values.
  /// A singleton's pivot is the first of its row.
  Array<Index32> entry_columns;
  Array<Index> entry_sources;

  /// For each non-pivotal column: which column of A it is, and which column of the parent.
  Array<Index32> nonpivotal_columns;
  Array<Index32> column_in_parent;
  /// For each row of a contribution block, which row of the parent it is. Both maps ascend within a front.
  Array<Index32> row_in_parent;
  /// For each step of a front's staircase, one past the last row that can be nonzero in its columns.
  Array<Index32> stairs;

  std::span<const Index32> children_of(const Front& f) const {
    return part(children, f.first_child, f.child_count);
  }
  std::span<const Index32> pivots_of(const Front& f) const {
    return part(column_order, f.first_pivot, f.pivots);
  }
  std::span<const Index32> nonpivotal_of(const Front& f) const {
    return part(nonpivotal_columns, f.first_nonpivotal, f.nonpivotal_cols());
  }
  std::span<const Index32> own_positions(const Front& f) const {
    return part(row_in_front, f.first_own_row, f.own_rows);
  }
  std::span<const Index32> columns_in_parent(const Front& f) const {
    return part(column_in_parent, f.first_nonpivotal, f.nonpivotal_cols());
  }
  std::span<const Index32> rows_in_parent(const Front& f) const {
    return part(row_in_parent, f.first_contribution_row, f.contribution_rows());
  }
  std::span<const Index32> stair_of(const Front& f) const {
    return part(stairs, f.first_stair, f.stair_steps());
  }
  std::span<const Index32> columns_of_row(Index place) const {
    return part(entry_columns, row_starts[place], row_starts[place + 1] - row_starts[place]);
  }

  /// Which column of A a front's column is.
  Index32 column_of(const Front& f, Index column) const {
    return column < f.pivots ? column_order[f.first_pivot + column]
                             : nonpivotal_columns[f.first_nonpivotal + column - f.pivots];
  }

 private:
  static std::span<const Index32> part(std::span<const Index32> all, Index first, Index count) {
    return {all.data() + first, static_cast<std::size_t>(count)};
  }
};

}  // namespace tessera::symbolic
