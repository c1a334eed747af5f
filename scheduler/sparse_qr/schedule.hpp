#pragma once

#include <optional>
#include <vector>

#include "codelets/qr/fronts.hpp"
#include "codelets/qr/tiling.hpp"
#include "scheduler/sparse_qr/lists.hpp"

namespace tessera::qr {

struct ScheduleOptions {
  int workers = 1;
  /// Right-hand sides that are carried as extra columns.
  Index32 carried = 0;
  bool keep_q = false;
  std::optional<Index> tile_size{};
};

/// A node of the coarse tree that the graphs follow: one tiled front, or the fronts of one subtree task.
struct Step {
  Subtree fronts;
  /// Its tile is zero for a subtree.
  Tiling tiling;
  Index32 parent = none;
  /// The work, in flops and the equivalent of everything else.
  double cost = 0;
  /// The cost of the steps on the path from this one's parent to the root.
  double cost_above = 0;

  /// For a subtree: what it leaves behind, and the scratch space it needs.
  Index r_entries = 0;
  Index reflector_entries = 0;
  Index passed_entries = 0;
  Index scratch_entries = 0;
  /// The most rows or columns of any of its fronts.
  Index32 largest_side = 0;

  bool tiled() const { return tiling.tile != 0; }
};

/// How the fronts become tasks. Which fronts are tiled, and how, decides the rounding, so that depends on
/// the fronts alone. The number of workers changes only how the work is grouped.
struct Schedule {
  /// In postorder.
  std::vector<Step> steps;
  Lists children;
  std::vector<Placement> placements;
  /// The most tile rows of a panel that one task takes.
  Index32 tiles_per_task = 1;
  /// Scalars that are alive at the peak, if the steps run in order.
  double peak_entries = 0;
};

/// Kernels pad rows to cache lines, so sizes depend on the scalar type.
template <class T>
Schedule make_schedule(const Fronts& fronts, const ScheduleOptions& options);

}  // namespace tessera::qr
