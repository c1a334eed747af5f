#pragma once

#include "sparse_qr/plan/tile_choice.hpp"

namespace tessera::qr {

/// Gives the GPUs the fronts that they would finish sooner than the CPUs: subtrees of small ones as batches,
/// and large ones whole, or else in tiles if they do not fit. `work` is that of each front in a subtree task.
/// Returns whether it changed any.
template <class T>
bool choose_for_gpus(const Fronts& fronts, std::span<const Work> work, const ScheduleOptions& options,
                     std::vector<FrontChoice>& choices);

}  // namespace tessera::qr
