#pragma once

#include <optional>
#include <vector>

#include "common/qr_costs.hpp"
#include "sparse_qr/plan/front_work.hpp"

namespace tessera::qr {

/// The side of the blocks that solves cut a large front into, and that ranks hold R in. A square of this side
/// takes one column some twenty times as long as a task costs.
inline constexpr Index least_block = 512;

struct ScheduleOptions {
  int workers = 1;
  TaskCosts costs;
  /// Right-hand sides that are appended as extra columns.
  Index32 appended = 0;
  bool keep_q = false;
  std::optional<Index> tile_size{};
  /// `workers` are the CPUs beside these.
  GpuCosts gpus{};
  std::optional<bool> batches{};
  /// Every front is planned as for a GPU, whatever the costs.
  bool forces_gpus = false;
  /// Each has `workers`.
  int ranks = 1;

  Index32 tiles_per_task() const { return most_tiles_per_task(tile_size.has_value()); }
};

/// How one front is factorized. On CPUs only its tile and its batch affect the rounding.
struct FrontChoice {
  /// Zero if it is not tiled.
  Index32 tile = 0;
  /// If it is in a batch, one past that batch's last front. Otherwise zero.
  Index32 batch_end = 0;
  bool on_gpu = false;
  /// Zero if it is not tiled.
  Index32 tiles_per_task = 0;
  /// It is a batch by itself, and is factorized in panels.
  bool is_large_front = false;

  bool operator==(const FrontChoice&) const = default;
};

/// The workers that each front can count on, if they are shared among siblings in proportion to their work.
std::vector<double> shares_of_workers(std::span<const Front> fronts, std::span<const double> seconds,
                                      int workers);

FrontShape shape_of(const Fronts& fronts, const Front& front, const ScheduleOptions& options);

struct TileChoice {
  std::vector<FrontChoice> fronts;
  bool is_reference = true;
};

/// Chooses for CPUs alone. `work` is that of each front if it is not tiled. The tiles are those of the
/// reference tiling, unless `may_tune` and others are clearly faster.
template <class T>
TileChoice choose_tiles(const Fronts& all, std::span<const Work> work, const ScheduleOptions& options,
                        bool may_tune);

}  // namespace tessera::qr
