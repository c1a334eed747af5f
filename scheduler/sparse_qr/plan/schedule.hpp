#pragma once

#include <memory>
#include <vector>

#include <tessera/tracing.hpp>

#include "sparse_qr/plan/batch_plan.hpp"
#include "sparse_qr/plan/tile_choice.hpp"

namespace tessera::qr {

/// Consecutive ranks.
struct RankGroup {
  int first = 0;
  int count = 1;

  int end() const { return first + count; }
  bool has(int rank) const { return rank >= first && rank < end(); }
};

/// A node of the task tree, which every graph follows: one tiled front, or the fronts of one subtree task or
/// one batch.
struct TaskNode {
  Subtree fronts;
  /// Its tile is zero for a subtree.
  Tiling tiling;
  /// The most tile rows of a panel that one task takes.
  Index32 tiles_per_task = 0;
  /// A large front is a batch too.
  bool batched = false;
  bool is_large_front = false;
  bool on_gpu = false;
  const BatchPlan* batch = nullptr;
  Index32 parent = none;
  Forecast cost{};
  /// The seconds that it takes with every worker at its service, and those of the nodes from its parent to
  /// the root.
  double span = 0;
  double span_above = 0;

  /// Unless it is tiled: what it leaves behind, and the scratch space it needs.
  Index r_entries = 0;
  Index reflector_entries = 0;
  Index contribution_entries = 0;
  Index scratch_entries = 0;
  /// The most that a tiled front holds at once, and its reflectors whether they are kept or not.
  double peak_entries = 0;
  double made_reflector_entries = 0;
  /// The most rows or columns of any of its fronts.
  Index32 largest_side = 0;

  /// Its places in the column order and in the row order.
  Index32 first_pivot = 0;
  Index32 pivots = 0;
  Index32 first_own_row = 0;
  Index32 own_rows = 0;
  /// In a traversal: the rows that it exchanges with its parent, and the most on its stack.
  Index exchange_rows = 0;
  Index stack_rows = 0;
  TraversalSize through_r{};
  TraversalSize through_q{};
  /// If it is a front so large that solves and the selected inverse cut it into blocks, their side. Otherwise
  /// zero.
  Index32 block = 0;

  /// The ranks of its subtree. One of them has all its tasks, or those that are not shared.
  RankGroup group{};
  int leader = 0;
  /// If it is shared, where its rows of tiles start in Schedule::row_holders.
  Index first_row_holder = 0;

  /// Whether it is a large front whose columns of tiles are dealt to its group.
  bool is_shared() const { return group.count > 1 && block > 0; }
  RankGroup ranks() const { return is_shared() ? group : RankGroup{leader, 1}; }
  /// Columns on the right have the most work, so they are dealt from there, back and forth.
  int owner_of_column(Index j) const {
    if (!is_shared()) return leader;
    const Index turn = (tiling.col_tiles() - 1 - j) % (Index{2} * group.count);
    return group.first + static_cast<int>(std::min(turn, 2 * group.count - 1 - turn));
  }
  /// Who fills a row of tiles before they go to those owners.
  int assembler_of_row(Index i) const { return ranks().first + static_cast<int>(i % ranks().count); }

  bool tiled() const { return tiling.tile != 0; }
  /// Of R. There is always one.
  Index bands() const {
    return tiled() ? std::max<Index>(1, divide_up(std::min(pivots, tiling.rows), tiling.tile)) : 1;
  }
  /// Whether a tiled parent takes its rows by tasks of their own, wherever they lie, and not as it starts a
  /// row of tiles on the host.
  bool contributes_bands() const { return tiled() || batched; }
  Label label() const {
    return {fronts.end_front - fronts.first_front > 1 ? "fronts {} to {}" : "front {}", fronts.first_front,
            fronts.end_front - 1};
  }
};

template <class T>
Work batch_traversal_work(const TaskNode& node, Traversal traversal, Index columns) {
  const double entries =
      (uses_r(traversal) ? node.through_r : node.through_q).entries * static_cast<double>(columns);
  return Work::of<T>((uses_r(traversal) ? 1 : 2) * entries, entries, {node.batch->launches()});
}

/// What a schedule asks of one rank.
struct RankLoad {
  /// Scalars that are alive at the peak: in the order of submission and with every worker's scratch space,
  /// and in postorder if only one front is worked on at a time.
  double peak_entries = 0;
  double least_entries = 0;
  Index r_entries = 0;
  /// How long it works on the factorization.
  double seconds = 0;
};

/// How the fronts become tasks.
struct Schedule {
  /// In postorder.
  std::vector<TaskNode> nodes;
  Lists children;
  /// The nodes in the order that keeps the workers busy.
  std::vector<Index32> submission_order;
  Array<PlannedFront> fronts;
  std::vector<std::unique_ptr<const BatchPlan>> batches;
  std::vector<RankLoad> ranks;
  std::vector<int> row_holders;

  /// Whether the rank may have a part in the node, or in taking its contribution blocks.
  bool concerns(const TaskNode& node, int rank) const {
    return (node.parent != none ? nodes[node.parent] : node).group.has(rank);
  }
  /// The rank that keeps the bands of R and of the contribution block in a node's row of tiles. One rank has
  /// all the rows of R in a block.
  int holder_of_row(const TaskNode& node, Index i) const {
    return node.is_shared() && i < node.tiling.panels() ? row_holders[node.first_row_holder + i]
                                                        : node.leader;
  }

  /// By the cost laws: the analysis, the factorization with the check of its rank, and a solve with R for one
  /// right-hand side.
  double analyse_seconds = 0;
  double factorize_seconds = 0;
  double solve_seconds = 0;
};

/// The work of each front if it is not tiled.
template <class T>
Array<Work> work_of_fronts(const symbolic::Host& host, const Fronts& fronts);

/// Kernels pad rows to cache lines, so sizes depend on the scalar type.
template <class T>
Schedule make_schedule(const Fronts& fronts, std::span<const Work> work, std::span<const FrontChoice> choices,
                       const ScheduleOptions& options);

}  // namespace tessera::qr
