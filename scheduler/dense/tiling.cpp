#include "dense/tiling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tessera::dense {
namespace {

/// More tasks than workers even out their speeds, but only long ones repay the extra packing.
constexpr double least_extra_task_seconds = 5e-3;
constexpr Index most_tasks_per_worker = 4;
constexpr double least_dealt_flops_per_byte = 50;
/// Under this many columns a triangular factor is used too little for a task to pack it alone.
constexpr Index least_columns = 128;

/// On a GPU three tiles make a task, and larger ones would only delay the first.
Index largest_tile(const Machine& machine, const Work& work) {
  if (machine.gpus == 0) return 1 << 30;
  const double entry_bytes = (work.single_precision ? 4 : 8) * (work.complex ? 2 : 1);
  const double side = std::sqrt(static_cast<double>(machine.largest_gpu_task()) / (3 * entry_bytes));
  return std::min<Index>(4096, static_cast<Index>(side) / 8 * 8);
}

}  // namespace

void check_size_option(const char* name, std::optional<Index> size) {
  if (size && *size < 1) throw InputError(fmt::format("{} must be at least 1, not {}", name, *size));
}

bool is_brief(const Runtime& runtime, const CodeletInfo& codelet, const Work& work) {
  const std::shared_ptr<const Profile> profile = runtime.planning_profile();
  return profile->cost(codelet, work)(work) < 2 * profile->cost(Overhead::task)({.counts = {3}});
}

ViewTiling::ViewTiling(const Runtime& runtime, std::optional<Index> forced, const CodeletInfo& codelet,
                       const Work& work)
    : forced_(forced),
      workers_(runtime.machine().threads + runtime.machine().gpus),
      largest_(largest_tile(runtime.machine(), work)) {
  const std::shared_ptr<const Profile> profile = runtime.planning_profile();
  const double seconds = profile->cost(codelet, work)(work);
  // A second worker saves half of the time.
  const double least_shared_seconds = std::max(2 * profile->cost(Overhead::wake)({}), 1e-9);
  brief_ = !forced && seconds < least_shared_seconds;
  is_dealt_ =
      runtime.ranks() > 1 && (forced || (!brief_ && work.flops > least_dealt_flops_per_byte * work.bytes));
  if (is_dealt_) workers_ *= runtime.ranks();
  if (brief_ || workers_ == 1) return;
  workers_ = static_cast<Index>(std::min<double>(workers_, 2 * seconds / least_shared_seconds + 1));
  tasks_ = workers_ * static_cast<Index>(std::clamp<double>(seconds / workers_ / least_extra_task_seconds, 1,
                                                            most_tasks_per_worker));
}

Index ViewTiling::tile(Index size, Index pieces) const {
  // Whole cache lines, so that tasks do not write the same ones.
  return forced_.value_or(std::clamp<Index>(round_up(divide_up(size, pieces), 8), 8, largest_));
}

std::pair<Index, Index> ViewTiling::rectangle(Index rows, Index cols) const {
  // A task packs its rows of one factor and its columns of the other.
  const auto packing = [&](Index down) { return rows / down + cols / (tasks_ / down); };
  Index best = 1;
  for (Index down = 2; down <= tasks_; ++down) {
    if (tasks_ % down == 0 && packing(down) < packing(best)) best = down;
  }
  return {tile(rows, best), tile(cols, tasks_ / best)};
}

Index ViewTiling::triangle(Index size) const {
  return tile(size, tasks_ == 1 ? 1 : std::lround(std::sqrt(2.0 * tasks_)));
}

std::pair<Index, Index> ViewTiling::with_triangle(Index size, Index cols) const {
  const Index groups = cols / least_columns;
  if (groups >= workers_ || tasks_ == 1)
    return {inner(), tile(cols, std::clamp<Index>(groups / workers_ * workers_, 1, tasks_))};
  return {forced_.value_or(std::max(least_columns, tile(size, 2 * tasks_))),
          tile(cols, std::max<Index>(groups, 1))};
}

}  // namespace tessera::dense
