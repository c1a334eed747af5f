#pragma once

// The fronts as tasks see them. The planner makes these records from the symbolic analysis.

#include <algorithm>
#include <span>

#include <tessera/dense.hpp>
#include <tessera/work.hpp>

#include "qr/tiling.hpp"

namespace tessera::qr {

inline constexpr Index32 none = -1;

/// A front's columns are its pivots, then its non-pivotal columns, and then any appended right-hand sides.
/// Once it is triangular, its first rows belong to R, and the rest are its contribution block.
struct FrontSize {
  Index32 pivots = 0;
  Index32 rows = 0;
  /// Without and with the right-hand sides.
  Index32 cols = 0;
  Index32 width = 0;

  Index32 nonpivotal_cols() const { return cols - pivots; }
  TESSERA_SHARED Index32 appended() const { return width - cols; }
  Index32 triangle_rows() const { return std::min(rows, cols); }
  TESSERA_SHARED Index32 r_rows() const { return rows < pivots ? rows : pivots; }
  Index32 contribution_rows() const { return triangle_rows() - r_rows(); }
  Band r_band() const { return {0, r_rows(), width}; }
  Band contribution_band() const { return {r_rows(), triangle_rows(), width}; }
  /// The one that factorizes it when it is not tiled.
  BlockReflector block_reflector() const { return {triangle_rows(), rows, 0, false}; }
};

/// A front, and where the tasks of its node of the task tree keep its data.
struct PlannedFront : FrontSize {
  Index32 parent = none;
  // Where its parts of Structure's arrays start.
  Index32 first_pivot = 0;
  Index32 first_own_row = 0;
  Index32 own_rows = 0;
  Index32 first_child = 0;
  Index32 child_count = 0;
  Index first_nonpivotal = 0;
  Index first_contribution_row = 0;
  Index first_stair = 0;

  /// Zero if it is not tiled. A tiled front has a band of R, and one of its contribution block, for each row
  /// of tiles.
  Index32 tile = 0;
  /// Which child of its parent's node its own node is; `none` if they are the same.
  Index32 child_node = none;
  /// Which of the contribution blocks that its parent's task is given is its own, or its first band. It is
  /// `none` if the block is on that task's stack, or if tasks of their own assemble it.
  Index32 input = none;
  /// Unless it is tiled: where its rows start in its node's R, and its contribution block in the stack or the
  /// input.
  Index r_at = 0;
  Index contribution_at = 0;
  /// The first of the rows that a traversal exchanges with its parent, in the stack or in its node's tile.
  Index exchange_at = 0;

  Tiling tiling() const { return {tile, rows, cols, width}; }
};

/// The tree and the index maps, which scheduler/symbolic/fronts.hpp describes.
struct Structure {
  std::span<const PlannedFront> fronts;
  std::span<const Index32> children, column_order, row_order, row_in_front;
  std::span<const Index32> nonpivotal_columns, column_in_parent, row_in_parent, stairs;

  void for_each_array(auto visit) {
    visit(fronts);
    for (auto* array : {&children, &column_order, &row_order, &row_in_front, &nonpivotal_columns,
                        &column_in_parent, &row_in_parent, &stairs})
      visit(*array);
  }

  auto children_of(const PlannedFront& f) const { return children.subspan(f.first_child, f.child_count); }
  auto pivots_of(const PlannedFront& f) const { return column_order.subspan(f.first_pivot, f.pivots); }
  auto own_positions(const PlannedFront& f) const {
    return row_in_front.subspan(f.first_own_row, f.own_rows);
  }
  auto columns_in_parent(const PlannedFront& f) const {
    return column_in_parent.subspan(f.first_nonpivotal, f.nonpivotal_cols());
  }
  auto rows_in_parent(const PlannedFront& f) const {
    return row_in_parent.subspan(f.first_contribution_row, f.contribution_rows());
  }
  auto stair_of(const PlannedFront& f) const {
    return stairs.subspan(f.first_stair, blocks_of(f.triangle_rows()));
  }
  /// Which column of A a front's column is.
  Index32 column_of(const PlannedFront& f, Index column) const {
    return column < f.pivots ? column_order[f.first_pivot + column]
                             : nonpivotal_columns[f.first_nonpivotal + column - f.pivots];
  }
};

/// What a factorization starts from.
template <class T>
struct Input {
  /// For each place in the row order its entries; and for each of those its column in the front and its place
  /// in `values`.
  std::span<const Index> row_starts;
  std::span<const Index32> entry_columns;
  std::span<const Index> entry_sources;
  std::span<const T> values;
  MatrixView<const T> right_hand_sides;
  /// By column of A, powers of two that bring its largest entry near 1. They change no bit of any result, and
  /// keep squares in range. Fronts hold scaled columns.
  std::span<const Real<T>> scales;
  /// A column is dead when what remains of it, scaled, is at most this.
  std::span<const Real<T>> thresholds;

  void for_each_array(auto visit) {
    visit(row_starts);
    visit(entry_columns);
    visit(entry_sources);
    visit(values);
    visit(right_hand_sides);
    visit(scales);
    visit(thresholds);
  }
};

/// Consecutive fronts that one task works on, one after another.
struct Subtree {
  Index32 first_front = 0;
  Index32 end_front = 0;
  /// When it factorizes them, its scratch space holds the largest front, then the stack of contribution
  /// blocks, and then, unless Q is kept, the reflectors of one front.
  Index front_entries = 0;
  Index stack_entries = 0;
  bool keeps_q = false;
  /// It is a batch or has one under it. The rank rule then waits until the pivots of the batches are known.
  bool defers_repair = false;
  Work work{};
};

}  // namespace tessera::qr
