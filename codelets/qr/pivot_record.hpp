#pragma once

#include <map>
#include <vector>

#include <tessera/data.hpp>
#include <tessera/detail/messages.hpp>

#include "qr/cpu/kernels.hpp"

namespace tessera::qr {

/// What a front that is not of full rank has beyond its fixed shape.
///
/// Under Heath's rule a dead column consumes no row, so shapes would depend on values, and a graph that
/// is submitted ahead cannot follow that. So a front is factorized without the rule, and then repaired:
/// the rows of its dead columns join the *spill*, which is eliminated against the rows of R that follow.
/// What is left of the spill goes up to the parent's repair. Contribution blocks never change.
template <class T>
struct Repair {
  struct Reflectors {
    BlockReflector H;
    Index32 first_column = 0;
    std::vector<Index32> stair;
    std::vector<T> values;

    void transfer(detail::Wire& wire) { wire(H, first_column, stair, values); }
  };
  struct Inherited {
    Index32 child = 0;
    Index32 rows = 0;
  };

  /// In the front's columns from `first_column` on. The first rows are those that it has inherited, child by
  /// child.
  std::vector<T> spill;
  std::vector<Inherited> inherited;
  Index first_column = 0;
  Index stride = 0;
  Index32 rows = 0;
  /// See RankRule.
  Index32 rank = 0;
  /// The first rows of the spill, which go on to the parent.
  Index32 rows_for_parent = 0;

  /// If Q is kept: stacked ones against the rows of R, and perhaps a last plain one that shortens the spill.
  std::vector<Reflectors> reflectors;
  /// By pivot, from its diagonal on: the rows of R that only the spill could give.
  std::map<Index, std::vector<T>> extra_rows;

  Rows<T> spill_from(Index column) { return {spill.data() + (column - first_column), stride}; }
  void transfer(detail::Wire& wire) {
    wire(spill, inherited, first_column, stride, rows, rank, rows_for_parent, reflectors, extra_rows);
  }
};

/// What the rank rule has decided in the fronts of one node of the task tree.
template <class T>
struct PivotRecord : detail::FollowsTasks {
  PivotRecord() = default;
  PivotRecord(Index32 first, Index count, Index appended)
      : first_pivot(first), pivots(count, Pivot::live), sizes(count), projected(count * appended) {}

  /// The place in the column order that the next three start at.
  Index32 first_pivot = 0;
  std::vector<Pivot> pivots;
  /// What remained of each column, scaled, when it was eliminated.
  std::vector<Real<T>> sizes;
  /// For each pivot, its row of Qᴴ times the appended right-hand sides.
  std::vector<T> projected;
  /// By front, for those that needed one.
  std::map<Index32, Repair<T>> repairs;

  const Repair<T>* repair_of(Index32 front) const {
    const auto found = repairs.find(front);
    return found != repairs.end() ? &found->second : nullptr;
  }
  void transfer(detail::Wire& wire) { wire(first_pivot, pivots, sizes, projected, repairs); }
};

}  // namespace tessera::qr
