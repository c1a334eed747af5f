#pragma once

#include "sparse_qr/plan/tile_choice.hpp"

namespace tessera::qr {

/// Gives the GPUs the fronts that they would finish sooner than the CPUs: subtrees of small ones as batches,
/// and large ones in tiles of their own size. `work` is that of each front in a subtree task. Returns whether
/// it changed any.
template <class T>
bool choose_for_gpus(const Fronts& fronts, std::span<const Work> work, const ScheduleOptions& options,
                     std::vector<FrontChoice>& choices);

/// A batch of that work, with the copies of what it is given and of its factors.
double batch_seconds(const Work& work, double bytes_copied, const GpuCosts& gpus);

}  // namespace tessera::qr
