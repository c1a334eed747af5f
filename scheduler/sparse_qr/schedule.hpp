#pragma once

#include <memory>
#include <vector>

#include <tessera/tracing.hpp>

#include "scheduler/sparse_qr/batch_plan.hpp"
#include "scheduler/sparse_qr/lists.hpp"
#include "scheduler/sparse_qr/tile_choice.hpp"

namespace tessera::qr {

/// A node of the coarse tree that the graphs follow: one tiled front, or the fronts of one subtree task or
/// one batch.
struct Step {
  Subtree fronts;
  /// Its tile is zero for a subtree.
  Tiling tiling;
  bool batched = false;
  bool on_gpu = false;
  std::shared_ptr<const BatchPlan> batch{};
  Index32 parent = none;
  /// See TaskOptions.
  Index node = -1;
  Forecast cost{};
  /// The seconds that it takes with every worker at its service, and those of the steps from its parent to
  /// the root.
  double span = 0;
  double span_above = 0;

  /// Unless it is tiled: what it leaves behind, and the scratch space it needs.
  Index r_entries = 0;
  Index reflector_entries = 0;
  Index passed_entries = 0;
  Index scratch_entries = 0;
  /// The most rows or columns of any of its fronts.
  Index32 largest_side = 0;

  bool tiled() const { return tiling.tile != 0; }
  /// Whether a tiled parent takes its rows by tasks of their own, wherever they lie, and not as it starts a
  /// row of tiles on the host.
  bool passes_bands() const { return tiled() || batched; }
  Label label() const {
    return {fronts.end_front - fronts.first_front > 1 ? "fronts {} to {}" : "front {}", fronts.first_front,
            fronts.end_front - 1};
  }
};

/// How the fronts become tasks.
struct Schedule {
  /// In postorder.
  std::vector<Step> steps;
  Lists children;
  std::vector<Placement> placements;
  /// The most tile rows of a panel that one task takes.
  Index32 tiles_per_task = 1;
  bool cpu_only = false;
  /// Scalars that are alive at the peak if the steps run in order: with every worker's scratch space, and if
  /// only one front is worked on at a time.
  double peak_entries = 0;
  double least_entries = 0;
  /// By the cost laws: the factorization, and a solve with R for one right-hand side.
  double factorize_seconds = 0;
  double solve_seconds = 0;
};

/// The work of each front if it is not tiled.
template <class T>
std::vector<Work> work_of_fronts(const Fronts& fronts, Index32 carried);

/// Kernels pad rows to cache lines, so sizes depend on the scalar type.
template <class T>
Schedule make_schedule(const Fronts& fronts, std::span<const Work> work, std::span<const FrontChoice> choices,
                       const ScheduleOptions& options);

/// Adds the tree of steps to the trace, if there is one, and gives them their nodes.
void trace_steps(const Fronts& all, Schedule& schedule);

}  // namespace tessera::qr
