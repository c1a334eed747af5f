#pragma once

// What the tasks of a front will take, for sparse and dense QR.

#include <tessera/runtime.hpp>

#include "qr/tiling.hpp"

namespace tessera::qr {

/// With `reproducible`, and where a pivot is near its threshold, tiles suit the built-in laws on this many
/// workers.
inline constexpr int reproducible_workers = 4;

/// The most tile rows of a panel that one task takes. A forced tile size is small more often than not, and
/// then should still cut a panel into several.
inline Index32 most_tiles_per_task(bool forced_tile) {
  return forced_tile ? 3 : PanelPart::most_tiles;
}

/// The laws of QR's codelets in one scalar type, and of the runtime.
struct TaskCosts {
  CostLaw subtree, activate, assemble, panel, update, pack, traverse, step;
  CostLaw task, tile, wake, fresh_memory, message;
  /// Calibration goes no further on a CPU.
  Index32 largest_tile = 1152;
  /// One thread submits for so many.
  int workers = 1;

  template <class T>
  static TaskCosts of(const Profile& profile, int workers = 1);

  /// Of tasks that take that many tiles each, of which some are made for them.
  double overhead(double tasks, double tiles_each, double new_tiles) const {
    // The laws are of empty tasks. Real ones leave the runtime's own data out of the cache.
    constexpr double when_cold = 2.5;
    return when_cold * (tasks * task({.counts = {tiles_each}}) + new_tiles * tile({}));
  }
  /// Of messages with that many bytes in all.
  double messages(double count, double bytes) const {
    return count * message.fixed + bytes * message.per_byte;
  }
};

/// The same for the runtime's GPUs, of which there may be none.
struct GpuCosts {
  int count = 0;
  /// Activating rows stands for copying them to the device.
  TaskCosts tasks{};
  CostLaw batch{}, front{}, traversal{}, download{};
  /// See Machine::largest_gpu_task.
  double largest_task = 0;

  /// Of a task's few tiles, to or from the device.
  double copy_seconds(double bytes) const { return download({.bytes = bytes}) + 4 * download.fixed; }

  template <class T>
  static GpuCosts of(const Runtime& runtime, Index32 tiles_per_task);
};

/// Seconds of some tasks: in all, and on their longest path.
struct Forecast {
  double work = 0;
  double path = 0;

  /// Halfway between the bound that no schedule beats and the one that any greedy schedule meets.
  double on(double workers) const {
    return (std::max(work / workers, path) + work / workers + path * (1 - 1 / workers)) / 2;
  }
};

/// A front that may be tiled, whatever the tile of `tiling`.
struct FrontShape {
  Tiling tiling;
  const Index32* stair = nullptr;
  Index32 tiles_per_task = 1;
  /// What it is assembled from.
  double entries_from_children = 0;
  double own_entries = 0;
};

template <class T>
Forecast forecast_tiled(const FrontShape& front, Index32 tile, const TaskCosts& costs);

/// The size of tile at which the front ends soonest on that many workers, which need not be a whole number.
template <class T>
Index32 best_tile(const FrontShape& front, double workers, const TaskCosts& costs);

struct Grouping {
  Index32 tiles_per_task = 0;
  double seconds = 0;
};

/// With fewer tile rows in a task than the front's `tiles_per_task`, the updates of one panel overlap the
/// next sooner, but there are more tasks to submit. That changes no bit of the result.
template <class T>
Grouping best_grouping(FrontShape front, Index32 tile, double workers, const TaskCosts& costs);

}  // namespace tessera::qr
