#pragma once

#include <memory>
#include <vector>

#include <tessera/tracing.hpp>

#include "sparse_qr/plan/batch_plan.hpp"
#include "sparse_qr/plan/tile_choice.hpp"

namespace tessera::qr {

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
  std::shared_ptr<const BatchPlan> batch{};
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
  /// The most that a tiled front holds at once.
  double peak_entries = 0;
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

  bool tiled() const { return tiling.tile != 0; }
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

/// How the fronts become tasks.
struct Schedule {
  /// In postorder.
  std::vector<TaskNode> nodes;
  Lists children;
  /// The nodes in the order that keeps the workers busy.
  std::vector<Index32> submission_order;
  Array<PlannedFront> fronts;
  /// Scalars that are alive at the peak: in that order and with every worker's scratch space, and in
  /// postorder if only one front is worked on at a time.
  double peak_entries = 0;
  double least_entries = 0;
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
