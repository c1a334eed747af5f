#include "sparse_qr/plan/plan.hpp"

#include <malloc.h>

#include <algorithm>

#include "sparse_qr/plan/gpu_choice.hpp"
#include "sparse_qr/plan/prediction.hpp"

namespace tessera::qr {
namespace {

/// Runs on a GPU or among ranks take longer than predicted, so they must promise this much.
constexpr double gain_from_leaving = 1.2;

struct TiledSchedule {
  Schedule schedule;
  bool has_reference_tiles = true;
};

template <class T>
TiledSchedule for_ranks(const PlanRequest& request, std::span<const Work> work, ScheduleOptions options,
                        int ranks) {
  const Fronts& fronts = request.analysis->fronts;
  options.ranks = ranks;
  auto [choices, is_reference] = choose_tiles<T>(fronts, work, options, request.tunes_tiles);
  if (ranks > 1) options.gpus = {};
  Schedule schedule = make_schedule<T>(fronts, work, choices, options);
  // Fronts are weighed one by one, so the whole has to gain too.
  if (ranks == 1 && choose_for_gpus<T>(fronts, work, options, choices)) {
    Schedule with_gpus = make_schedule<T>(fronts, work, choices, options);
    if (request.batches == true || request.forces_gpus ||
        gain_from_leaving * with_gpus.factorize_seconds < schedule.factorize_seconds)
      schedule = std::move(with_gpus);
  }
  return {std::move(schedule), is_reference};
}

/// On one rank, or on all, half or a quarter of them and so on.
template <class T>
TiledSchedule fastest_schedule(const PlanRequest& request, std::span<const Work> work,
                               const ScheduleOptions& options) {
  TiledSchedule best = for_ranks<T>(request, work, options, request.forces_ranks ? request.ranks : 1);
  if (request.forces_ranks || request.forces_gpus || request.batches == true) return best;
  const double alone = best.schedule.factorize_seconds;
  double to_beat = alone / gain_from_leaving;
  for (int ranks = request.ranks; ranks > 1 && alone / ranks < to_beat; ranks /= 2) {
    if (alone / ranks + seconds_to_hand_out(request.analysis->fronts, ranks, options.costs, sizeof(T)) >=
        to_beat)
      continue;
    TiledSchedule other = for_ranks<T>(request, work, options, ranks);
    if (other.schedule.factorize_seconds >= to_beat) continue;
    to_beat = other.schedule.factorize_seconds;
    best = std::move(other);
  }
  return best;
}

}  // namespace

template <class T>
std::shared_ptr<const Plan> Plan::make(Runtime& runtime, const symbolic::Host& host,
                                       const PlanRequest& request) {
  const Phase phase("plan the tasks");
  const Fronts& fronts = request.analysis->fronts;
  const int workers = runtime.machine().planned_threads;
  ScheduleOptions options{workers, TaskCosts::of<T>(*runtime.planning_profile(), workers), request.appended,
                          request.keep_q, request.tile_size};
  if (!request.cpu_only) {
    options.gpus = GpuCosts::of<T>(runtime, options.tiles_per_task());
    options.batches = request.batches;
    options.forces_gpus = request.forces_gpus;
  }
  auto [schedule, is_reference] = fastest_schedule<T>(request, work_of_fronts<T>(host, fronts), options);
  // Beside the graphs, A is scaled and measured, and the check of the rank goes over vectors.
  constexpr double to_plan_front = 500, of_entry = 1.5, of_column = 25, of_call = 100e3;
  const double beside =
      of_call + of_entry * std::ssize(fronts.entry_sources) + of_column * std::ssize(fronts.column_order);
  const auto seconds_of = [&](double nanoseconds) { return options.costs.step({.counts = {nanoseconds}}); };
  schedule.analyse_seconds =
      seconds_of(request.analysis->nanoseconds + to_plan_front * std::ssize(fronts.fronts) + beside);
  schedule.factorize_seconds += seconds_of(beside);

  const bool has_gpus = options.gpus.count > 0 && schedule.ranks.size() == 1;
  const bool may_round_otherwise = std::ranges::any_of(schedule.nodes, [&](const TaskNode& node) {
    return node.batched || (node.tiled() && has_gpus && request.may_use_gpus(node));
  });
  return std::make_shared<Plan>(runtime, request, std::move(schedule), is_reference && !may_round_otherwise);
}

Plan::Plan(Runtime& runtime, PlanRequest request, Schedule schedule, bool has_reference_tiling)
    : runtime_(runtime),
      request_(std::move(request)),
      schedule_(std::move(schedule)),
      has_reference_tiling_(has_reference_tiling),
      rank_(ranks() > 1 ? runtime.machine().rank : 0),
      structure_(runtime, {schedule_.fronts, fronts().children, fronts().column_order, fronts().row_order,
                           fronts().row_in_front, fronts().nonpivotal_columns, fronts().column_in_parent,
                           fronts().row_in_parent, fronts().stairs}) {
  for (Index32 s = 0; s < std::ssize(schedule_.nodes); ++s) {
    const TaskNode& node = schedule_.nodes[s];
    if (!node.batched) continue;
    const BatchPlan& batch = *node.batch;
    batch_arrays_[s] = {
        {runtime, batch.fronts},
        {runtime, batch.maps},
        {runtime, batch.jobs},
        {runtime, batch.bands},
        {runtime, std::span<const Index32>(fronts().row_in_front).subspan(node.first_own_row, node.own_rows)},
        {runtime, batch.reflectors}};
  }
}

Index32 Plan::node_of(Index32 front) const {
  const auto end_front = [](const TaskNode& node) { return node.fronts.end_front; };
  return static_cast<Index32>(std::ranges::upper_bound(schedule_.nodes, front, {}, end_front) -
                              schedule_.nodes.begin());
}

void Plan::describe(QrSummary& summary) const {
  summary.tiled_fronts = std::ranges::count_if(schedule_.nodes, &TaskNode::tiled);
  summary.batches = std::ranges::count_if(schedule_.nodes, &TaskNode::batched);
  summary.subtree_tasks = std::ssize(schedule_.nodes) - summary.tiled_fronts - summary.batches;
  summary.largest_tile = 0;
  for (const TaskNode& node : schedule_.nodes)
    summary.largest_tile = std::max<Index>(summary.largest_tile, node.tiling.tile);
  summary.predicted_seconds = {schedule_.analyse_seconds, schedule_.factorize_seconds,
                               schedule_.solve_seconds};
  summary.predicted_seconds_by_rank.clear();
  // The first rank has the singletons' rows too.
  summary.r_entries_by_rank = {static_cast<std::size_t>(request_.analysis->r_entries)};
  for (const RankLoad& load : schedule_.ranks) {
    summary.predicted_seconds_by_rank.push_back(load.seconds);
    if (&load == &schedule_.ranks.front()) continue;
    summary.r_entries_by_rank.push_back(load.r_entries);
    summary.r_entries_by_rank.front() -= load.r_entries;
  }
}

Plan::Options Plan::task_options(std::stop_token stop) const {
  if (!Tracing::active() || schedule_.nodes.empty()) return {schedule_, std::move(stop), -1};
  const std::lock_guard lock(trace_mutex_);
  if (!is_traced_node(first_traced_node_)) {
    std::vector<TreeNode> tree;
    for (const TaskNode& node : schedule_.nodes) {
      const auto own = std::span(fronts().fronts)
                           .subspan(node.fronts.first_front, node.fronts.end_front - node.fronts.first_front);
      const Front& dearest = *std::ranges::max_element(own, {}, &Front::flops);
      TreeNode& traced =
          tree.emplace_back(TreeNode{{}, node.label(), std::ssize(own), dearest.rows, dearest.cols});
      if (node.parent != none) traced.parent = node.parent;
      for (const Front& front : own) traced.flops += front.flops;
    }
    first_traced_node_ = trace_tree(tree);
  }
  return {schedule_, std::move(stop), first_traced_node_};
}

void trim_heap(const Plan& plan, std::size_t scalar_bytes) {
  constexpr double worth_the_call = 32e6;
  if (static_cast<double>(scalar_bytes) * plan.schedule().ranks[0].peak_entries > worth_the_call)
    malloc_trim(0);
}

#define TESSERA_INSTANTIATE(T) \
  template std::shared_ptr<const Plan> Plan::make<T>(Runtime&, const symbolic::Host&, const PlanRequest&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
