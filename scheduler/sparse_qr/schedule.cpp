#include "scheduler/sparse_qr/schedule.hpp"

#include <algorithm>
#include <utility>

namespace tessera::qr {
namespace {

/// A task with less work than this, in flops, spends a noticeable part of its time in the runtime.
constexpr double least_task_cost = 2e6;
/// Enough subtree tasks for the workers to finish together.
constexpr double tasks_per_worker = 16;
/// A front with fewer flops is not worth the handles of its tiles.
constexpr double least_tiled_flops = 1e8;

double cost_of(const Front& front) {
  return front.flops + 4000 + 10.0 * front.rows * front.cols;
}

/// Zero for a front that is not tiled. Larger tiles run faster, and smaller ones give more tasks.
Index32 tile_size_for(const Front& front, std::optional<Index> forced) {
  if (forced)
    return front.rows > 0 && std::max(front.rows, front.cols) > *forced ? static_cast<Index32>(*forced) : 0;
  if (front.flops < least_tiled_flops) return 0;
  return front.cols < 600 ? 96 : 192;
}

/// Cuts the postorder into steps. A *light* front heads a whole subtree that one task can take. Light
/// siblings share a task until it is full, and so do the fronts of a chain.
std::vector<Step> cut_into_steps(const Fronts& all, const ScheduleOptions& options,
                                 std::vector<Index32>& step_of) {
  const std::vector<Front>& fronts = all.fronts;
  const auto count = static_cast<Index32>(fronts.size());
  const double least = options.tile_size ? 0 : least_task_cost;
  std::vector<Index32> tiles(count);
  std::vector<double> below(count, 0.0);
  double total = 0;
  for (Index32 f = 0; f < count; ++f) {
    tiles[f] = tile_size_for(fronts[f], options.tile_size);
    below[f] += tiles[f] != 0 ? std::numeric_limits<double>::infinity() : cost_of(fronts[f]);
    if (tiles[f] == 0) total += cost_of(fronts[f]);
    if (fronts[f].parent != none) below[fronts[f].parent] += below[f];
  }
  const double full = std::max(least, total / (tasks_per_worker * options.workers));
  const auto is_light = [&](Index32 f) { return f != none && below[f] <= full; };

  std::vector<Step> steps;
  std::vector<Index32> feeding_steps(count, 0);
  bool waits = false;  // The latest step needs the results of others.
  for (Index32 f = 0, first = 0; f < count; ++f) {
    const Front& front = fronts[f];
    if (is_light(front.parent)) continue;
    const double cost = is_light(f) ? below[f] : cost_of(front);

    // Joining must not make real work wait for something that it does not need.
    bool joins = !steps.empty() && !steps.back().tiled() && tiles[f] == 0 && steps.back().cost + cost <= full;
    const Index32 latest_feeds = steps.empty() ? none : fronts[first - 1].parent;
    if (joins && is_light(f)) {
      joins = latest_feeds == front.parent && (!waits || cost < least / 4);
    } else if (joins) {
      joins = latest_feeds == f && (feeding_steps[f] == 1 || steps.back().cost < least / 4);
    }
    if (!joins) {
      steps.push_back({.fronts = {first, first},
                       .tiling = {tiles[f], front.rows, front.cols, front.cols + options.carried}});
      waits = false;
    }
    waits = waits || feeding_steps[f] > (joins ? 1 : 0);
    if (front.parent != none && !(joins && is_light(f))) ++feeding_steps[front.parent];
    steps.back().fronts.end_front = f + 1;
    steps.back().cost += cost;
    for (; first <= f; ++first) step_of[first] = static_cast<Index32>(steps.size()) - 1;
  }
  return steps;
}

/// Lays out a subtree's stack and outputs.
template <class T>
void measure_subtree(const Fronts& all, const ScheduleOptions& options, Step& step,
                     std::vector<Placement>& placements) {
  Subtree& subtree = step.fronts;
  Index top = 0;
  Index largest_reflectors = 0;
  for (Index32 f = subtree.first_front; f < subtree.end_front; ++f) {
    const Front& front = all.fronts[f];
    for (const Index32 child : all.children_of(front)) {
      if (child >= subtree.first_front) top = std::min(top, placements[child].offset);
    }
    Index& end = front.parent != none && front.parent < subtree.end_front ? top : step.passed_entries;
    placements[f].offset = std::exchange(end, end + front.passed_band(options.carried).entries());

    const Index reflectors = front.whole_sweep().entries(all.stair_of(front).data());
    if (options.keep_q) {
      step.reflector_entries += reflectors;
    } else {
      largest_reflectors = std::max(largest_reflectors, reflectors);
    }
    step.r_entries += front.r_band(options.carried).entries();
    subtree.front_entries =
        std::max(subtree.front_entries, front.rows * padded_width<T>(front.cols + options.carried));
    subtree.stack_entries = std::max(subtree.stack_entries, round_up(top, 64 / sizeof(T)));
  }
  step.scratch_entries = subtree.front_entries + subtree.stack_entries + largest_reflectors;
}

/// A subtree takes everything that its children pass as one list. A tiled front takes only the subtrees'
/// outputs so, and its tiled children's bands one by one.
void number_inputs(const Fronts& all, Schedule& schedule, Index32 consumer) {
  Index32 input = 0;
  for (const Index32 index : schedule.children[consumer]) {
    const Step& child = schedule.steps[index];
    if (child.tiled() && schedule.steps[consumer].tiled()) continue;
    for (Index32 f = child.fronts.first_front; f < child.fronts.end_front; ++f) {
      if (all.fronts[f].parent >= child.fronts.end_front) schedule.placements[f].input = input;
    }
    const Front& front = all.fronts[child.fronts.first_front];
    if (!child.tiled()) {
      ++input;
    } else if (front.passed_rows() > 0) {
      input += static_cast<Index32>(child.tiling.panels() - front.pivots / child.tiling.tile);
    }
  }
}

/// The most that a tiled front holds at once: its tiles, and what it has made of those that are gone.
/// Sets what it leaves behind.
double measure_tiled_front(const Fronts& all, const ScheduleOptions& options, Step& step) {
  const Front& front = all.fronts[step.fronts.first_front];
  const Tiling& tiling = step.tiling;
  const Index32* const stair = all.stair_of(front).data();
  step.r_entries = front.r_band(options.carried).entries();
  step.passed_entries = front.passed_band(options.carried).entries();
  double peak = 0;
  for (Index32 k = 0; k < tiling.panels(); ++k) {
    const auto end = static_cast<Index32>(tiling.end_tile_row(stair, k));
    Index reflectors = 0;
    for (Index i = k; i < end; ++i) reflectors += tiling.sweep(k, i).entries(stair + tiling.first_block(k));
    const Index first = Index{k} * tiling.tile;
    const Index rows = std::min<Index>(Index{end} * tiling.tile, tiling.rows) - first;
    const Index packed = packed_offset(std::min(first + tiling.tile, tiling.reflectors()), tiling.width);
    peak = std::max(peak, static_cast<double>(rows * (tiling.width - first) + packed +
                                              step.reflector_entries + reflectors));
    if (options.keep_q) step.reflector_entries += reflectors;
  }
  return peak;
}

}  // namespace

template <class T>
Schedule make_schedule(const Fronts& fronts, const ScheduleOptions& options) {
  Schedule schedule;
  std::vector<Index32> step_of(fronts.fronts.size());
  std::vector<Step>& steps = schedule.steps = cut_into_steps(fronts, options, step_of);
  const auto count = static_cast<Index32>(steps.size());
  schedule.tiles_per_task =
      std::clamp(32 / options.workers, 2, options.tile_size ? 3 : PanelPart::most_tiles);
  schedule.placements.resize(fronts.fronts.size());

  for (Index32 s = count - 1; s >= 0; --s) {
    const Index32 above = fronts.fronts[steps[s].fronts.end_front - 1].parent;
    if (above == none) continue;
    steps[s].parent = step_of[above];
    steps[s].cost_above = steps[step_of[above]].cost_above + steps[step_of[above]].cost;
  }
  schedule.children = group(count, [&](auto add) {
    for (Index32 s = 0; s < count; ++s) {
      if (steps[s].parent != none) add(steps[s].parent, s);
    }
  });

  double alive = 0;
  double largest_scratch = 0;
  for (Index32 s = 0; s < count; ++s) {
    Step& step = steps[s];
    for (Index32 f = step.fronts.first_front; f < step.fronts.end_front; ++f) {
      step.largest_side = std::max({step.largest_side, fronts.fronts[f].rows, fronts.fronts[f].cols});
      schedule.placements[f].tile = step.tiling.tile;
    }
    number_inputs(fronts, schedule, s);
    if (step.tiled()) {
      schedule.peak_entries =
          std::max(schedule.peak_entries, alive + measure_tiled_front(fronts, options, step));
    } else {
      measure_subtree<T>(fronts, options, step, schedule.placements);
      largest_scratch = std::max(largest_scratch, static_cast<double>(step.scratch_entries));
    }
    alive += static_cast<double>(step.r_entries + step.reflector_entries + step.passed_entries);
    schedule.peak_entries = std::max(schedule.peak_entries, alive);
    for (const Index32 child : schedule.children[s])
      alive -= static_cast<double>(steps[child].passed_entries);
  }
  schedule.peak_entries += largest_scratch * std::min(options.workers, count);
  return schedule;
}

#define TESSERA_INSTANTIATE(T) template Schedule make_schedule<T>(const Fronts&, const ScheduleOptions&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
