#include "sparse_qr/plan/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "sparse_qr/plan/front_work.hpp"
#include "sparse_qr/plan/node_order.hpp"
#include "sparse_qr/plan/prediction.hpp"
#include "sparse_qr/plan/rank_choice.hpp"

namespace tessera::qr {
namespace {

/// The runtime's part of a subtree task, which has about eight tiles and makes four, and of its task in a
/// solve.
double subtree_overhead(const TaskCosts& costs) {
  return costs.overhead(2, 8, 4) + costs.subtree.fixed;
}

/// The seconds of a full subtree task. Tasks of length s cost each worker overhead total / (s workers), and
/// at the end workers wait s / 2 for the last; this is the s at which the sum is least. The end of a task may
/// wake a worker and the submitter.
double full_task_seconds(double total, const ScheduleOptions& options) {
  // A forced tile size asks for a fine graph, however small the matrix.
  const int workers = options.workers * options.ranks;
  if (options.tile_size) return total / (16 * workers);
  const double best =
      std::sqrt(2 * (subtree_overhead(options.costs) + 2 * options.costs.wake({})) * total / workers);
  // Ranks can be given only whole tasks.
  return options.ranks > 1 ? std::min(best, total / (4 * options.ranks)) : best;
}

/// Cuts the postorder into nodes. A *light* front heads a whole subtree that one task can take. Light
/// siblings share a task until it is full, and so do the fronts of a chain.
std::vector<TaskNode> cut_into_nodes(const Fronts& all, std::span<const Work> work,
                                     std::span<const FrontChoice> choices, const ScheduleOptions& options,
                                     std::vector<Index32>& node_of) {
  const std::span<const Front> fronts = all.fronts;
  const auto count = static_cast<Index32>(fronts.size());
  const auto cost_of = [&](Index32 f) {
    return options.costs.subtree(work[f]) - options.costs.subtree.fixed;
  };
  const auto in_subtree = [&](Index32 f) { return choices[f] == FrontChoice(); };
  std::vector<double> below(count, 0.0);
  double total = 0;
  for (Index32 f = 0; f < count; ++f) {
    below[f] += in_subtree(f) ? cost_of(f) : std::numeric_limits<double>::infinity();
    if (in_subtree(f)) total += cost_of(f);
    if (fronts[f].parent != none) below[fronts[f].parent] += below[f];
  }
  const double full = full_task_seconds(total, options);
  const double negligible = options.tile_size ? 0 : subtree_overhead(options.costs);
  const auto is_light = [&](Index32 f) { return f != none && below[f] <= full; };

  std::vector<TaskNode> nodes;
  std::vector<Index32> feeding_nodes(count, 0);
  bool waits = false;  // The latest node needs the results of others.
  for (Index32 f = 0, first = 0; f < count; ++f) {
    const Front& front = fronts[f];
    if (is_light(front.parent) || choices[f].batch_end > f + 1) continue;
    const double cost = is_light(f) ? below[f] : cost_of(f);

    // Joining must not make real work wait for something that it does not need.
    bool joins = !nodes.empty() && !nodes.back().contributes_bands() && in_subtree(f) &&
                 nodes.back().cost.work + cost <= full;
    const Index32 latest_feeds = nodes.empty() ? none : fronts[first - 1].parent;
    if (joins && is_light(f)) {
      joins = latest_feeds == front.parent && (!waits || cost < negligible);
    } else if (joins) {
      joins = latest_feeds == f && (feeding_nodes[f] == 1 || nodes.back().cost.work < negligible);
    }
    if (!joins) {
      nodes.push_back({.fronts = {first, first},
                       .tiling = {choices[f].tile, front.rows, front.cols, front.cols + options.appended},
                       .tiles_per_task = choices[f].tiles_per_task,
                       .batched = choices[f].batch_end != 0,
                       .is_large_front = choices[f].is_large_front,
                       .on_gpu = choices[f].on_gpu && options.gpus.count > 0});
      waits = false;
    }
    waits = waits || feeding_nodes[f] > (joins ? 1 : 0);
    if (front.parent != none && !(joins && is_light(f))) ++feeding_nodes[front.parent];
    nodes.back().fronts.end_front = f + 1;
    nodes.back().cost.work += cost;
    for (; first <= f; ++first) node_of[first] = static_cast<Index32>(nodes.size()) - 1;
  }
  return nodes;
}

PlannedFront planned_from(const Front& front, Index32 appended) {
  return {size_of(front, appended), front.parent,           front.first_pivot,
          front.first_own_row,      front.own_rows,         front.first_child,
          front.child_count,        front.first_nonpivotal, front.first_contribution_row,
          front.first_stair};
}

/// Places what each front of a node hands to its parent, which takes size(front) entries: on a stack if the
/// parent is in the node, and otherwise after the others that leave. Returns the greatest height of the
/// stack, and the entries that leave.
std::pair<Index, Index> place_for_parents(const Fronts& all, const Subtree& range,
                                          std::span<PlannedFront> planned, Index PlannedFront::*place,
                                          auto size) {
  Index top = 0, highest = 0, leaving = 0;
  for (Index32 f = range.first_front; f < range.end_front; ++f) {
    PlannedFront& front = planned[f];
    for (const Index32 child : all.children_of(all.fronts[f])) {
      if (child >= range.first_front) top = std::min(top, planned[child].*place);
    }
    Index& end = front.parent != none && front.parent < range.end_front ? top : leaving;
    front.*place = std::exchange(end, end + size(front));
    highest = std::max(highest, top);
  }
  return {highest, leaving};
}

/// Lays out a subtree's stack and outputs.
template <class T>
void measure_subtree(const Fronts& all, const ScheduleOptions& options, TaskNode& node,
                     std::span<PlannedFront> planned) {
  Subtree& subtree = node.fronts;
  const auto [stack, leaving] =
      place_for_parents(all, subtree, planned, &PlannedFront::contribution_at,
                        [](const FrontSize& front) { return front.contribution_band().entries(); });
  subtree.stack_entries = round_up(stack, cache_line<T>);
  node.contribution_entries = leaving;
  Index largest_reflectors = 0;
  for (Index32 f = subtree.first_front; f < subtree.end_front; ++f) {
    PlannedFront& front = planned[f];
    const Index reflectors = front.block_reflector().entries(all.stair_of(all.fronts[f]).data());
    if (options.keep_q) {
      node.reflector_entries += reflectors;
    } else {
      largest_reflectors = std::max(largest_reflectors, reflectors);
    }
    front.r_at = std::exchange(node.r_entries, node.r_entries + front.r_band().entries());
    subtree.front_entries = std::max(subtree.front_entries, front.rows * padded_width<T>(front.width));
  }
  node.scratch_entries = subtree.front_entries + subtree.stack_entries + largest_reflectors;
}

/// What the traversals need of a node. Its reflectors have been measured.
void measure_traversals(const Fronts& all, const ScheduleOptions& options, TaskNode& node,
                        std::span<PlannedFront> planned) {
  std::tie(node.stack_rows, node.exchange_rows) = place_for_parents(
      all, node.fronts, planned, &PlannedFront::exchange_at, std::mem_fn(&FrontSize::nonpivotal_cols));
  node.first_pivot = planned[node.fronts.first_front].first_pivot;
  node.first_own_row = planned[node.fronts.first_front].first_own_row;
  node.through_q.entries = static_cast<double>(node.reflector_entries);
  for (Index32 f = node.fronts.first_front; f < node.fronts.end_front; ++f) {
    const Front& front = all.fronts[f];
    node.largest_side = std::max({node.largest_side, front.rows, front.cols});
    node.pivots += front.pivots;
    node.own_rows += front.own_rows;
    node.through_r.entries += static_cast<double>(front.r_entries());
    node.through_r.rows += front.r_rows();
    node.through_q.rows += front.rows;
    node.through_r.cols = node.through_q.cols += front.cols;
  }
  if (!node.tiled()) return;
  // A forced tile asks for a fine graph.
  const Index block = options.tile_size ? 2 * node.tiling.tile : round_up(least_block, node.tiling.tile);
  if (node.tiling.cols > 2 * block) node.block = static_cast<Index32>(block);
}

/// A subtree takes all the contribution blocks of its children as one list. A tiled front takes only the
/// subtrees' outputs so, and the bands of its other children one by one.
void number_inputs(const Fronts& all, Schedule& schedule, Index32 consumer) {
  Index32 input = 0, position = 0;
  for (const Index32 index : schedule.children[consumer]) {
    const TaskNode& child = schedule.nodes[index];
    const bool is_in_list = !child.contributes_bands() || !schedule.nodes[consumer].tiled();
    for (Index32 f = child.fronts.first_front; f < child.fronts.end_front; ++f) {
      if (all.fronts[f].parent < child.fronts.end_front) continue;
      schedule.fronts[f].child_node = position;
      if (is_in_list) schedule.fronts[f].input = input;
    }
    ++position;
    if (!is_in_list) continue;
    const Front& front = all.fronts[child.fronts.first_front];
    if (!child.tiled()) {
      ++input;
    } else if (front.contribution_rows() > 0) {
      input += static_cast<Index32>(child.tiling.panels() - front.pivots / child.tiling.tile);
    }
  }
}

/// Its children have been laid out.
template <class T>
void measure_batch(const Fronts& all, TaskNode& node, Schedule& schedule) {
  schedule.batches.push_back(
      std::make_unique<BatchPlan>(node.is_large_front ? plan_large_front<T>(all, node.fronts, schedule.fronts)
                                                      : plan_batch<T>(all, node.fronts, schedule.fronts)));
  node.batch = schedule.batches.back().get();
  node.reflector_entries = node.batch->reflector_entries;
  node.through_q.entries = static_cast<double>(node.reflector_entries);
  node.scratch_entries = node.batch->array_entries;
}

/// The most that a tiled front holds at once: its tiles, and what it has made of those that are gone.
/// Sets what it leaves behind.
template <class T>
double measure_tiled_front(const Fronts& all, const ScheduleOptions& options, TaskNode& node) {
  const Front& front = all.fronts[node.fronts.first_front];
  const Tiling& tiling = node.tiling;
  const Index32* const stair = all.stair_of(front).data();
  node.r_entries = size_of(front, options.appended).r_band().entries();
  node.contribution_entries = size_of(front, options.appended).contribution_band().entries();
  double peak = 0;
  for (Index32 k = 0; k < tiling.panels(); ++k) {
    const auto end = static_cast<Index32>(tiling.end_tile_row(stair, k));
    Index reflectors = 0;
    for (Index i = k; i < end; ++i)
      reflectors += tiling.block_reflector(k, i).entries(stair + tiling.first_block(k));
    const Index first = Index{k} * tiling.tile;
    const Index rows = std::min<Index>(Index{end} * tiling.tile, tiling.rows) - first;
    const Index packed = packed_offset(std::min(first + tiling.tile, tiling.reflectors()), tiling.width);
    const Index last = tiling.col_tiles() - 1;
    const Index width = (last - k) * padded_width<T>(tiling.tile) + padded_width<T>(tiling.tile_cols(last));
    peak = std::max(peak, static_cast<double>(rows * width + packed + node.reflector_entries + reflectors));
    node.made_reflector_entries += static_cast<double>(reflectors);
    if (options.keep_q) node.reflector_entries += reflectors;
  }
  return peak;
}

template <class T>
void forecast_node(const Fronts& all, std::span<const Work> work, const ScheduleOptions& options,
                   bool parent_is_on_gpu, TaskNode& node) {
  Subtree& fronts = node.fronts;
  if (node.tiled()) {
    FrontShape shape = shape_of(all, all.fronts[fronts.first_front], options);
    shape.tiles_per_task = node.tiles_per_task;
    node.cost = forecast_tiled<T>(shape, node.tiling.tile, node.on_gpu ? options.gpus.tasks : options.costs);
  } else if (node.on_gpu) {
    const BatchPlan& plan = *node.batch;
    const auto copied = static_cast<double>(sizeof(T) * (2 * plan.given_entries + node.pivots));
    node.cost.work = node.cost.path =
        (node.is_large_front ? options.gpus.front(plan.panels.work) : options.gpus.batch(plan.rounds.work)) +
        options.gpus.copy_seconds(copied);
  } else {
    fronts.work = Work::of<T>(0);
    for (Index32 f = fronts.first_front; f < fronts.end_front; ++f) fronts.work += work[f];
    node.cost.work = node.cost.path = options.costs.subtree(fronts.work) + options.costs.overhead(1, 8, 4);
  }
  if (node.parent != none && node.on_gpu != parent_is_on_gpu) {
    const double copying = options.gpus.copy_seconds(1.0 * sizeof(T) * node.contribution_entries);
    node.cost = {node.cost.work + copying, node.cost.path + copying};
  }
  node.span = node.cost.on(node.on_gpu ? options.gpus.count : options.workers);
  // Predictions count in CPU workers, and take the CPUs to be idle while the GPUs are full.
  if (node.on_gpu) node.cost.work *= static_cast<double>(options.workers) / options.gpus.count;
}

}  // namespace

template <class T>
Array<Work> work_of_fronts(const symbolic::Host& host, const Fronts& fronts) {
  const Index count = std::ssize(fronts.fronts);
  return symbolic::tabulate(host, "weigh the fronts", count, 40.0 * count + 6.0 * std::ssize(fronts.stairs),
                            [&](Index f) { return whole_front_work<T>(fronts, fronts.fronts[f], 0); });
}

template <class T>
Schedule make_schedule(const Fronts& fronts, std::span<const Work> work, std::span<const FrontChoice> choices,
                       const ScheduleOptions& options) {
  Schedule schedule;
  std::vector<Index32> node_of(fronts.fronts.size());
  std::vector<TaskNode>& nodes = schedule.nodes = cut_into_nodes(fronts, work, choices, options, node_of);
  const auto count = static_cast<Index32>(nodes.size());
  schedule.fronts.reserve(fronts.fronts.size());
  for (const Front& front : fronts.fronts) schedule.fronts.push_back(planned_from(front, options.appended));

  for (TaskNode& node : nodes) {
    if (const Index32 above = fronts.fronts[node.fronts.end_front - 1].parent; above != none)
      node.parent = node_of[above];
  }
  schedule.children = group(count, [&](auto add) {
    for (Index32 s = 0; s < count; ++s) {
      if (nodes[s].parent != none) add(nodes[s].parent, s);
    }
  });

  double largest_scratch = 0;
  for (Index32 s = 0; s < count; ++s) {
    TaskNode& node = nodes[s];
    node.fronts.keeps_q = options.keep_q;
    schedule.fronts[node.fronts.first_front].tile = node.tiling.tile;
    number_inputs(fronts, schedule, s);
    if (node.tiled()) {
      node.peak_entries = measure_tiled_front<T>(fronts, options, node);
    } else {
      measure_subtree<T>(fronts, options, node, schedule.fronts);
    }
    measure_traversals(fronts, options, node, schedule.fronts);
    if (node.batched) measure_batch<T>(fronts, node, schedule);
    if (!node.on_gpu) largest_scratch = std::max(largest_scratch, static_cast<double>(node.scratch_entries));
    if (node.batched) node.fronts.defers_repair = true;
    if (node.fronts.defers_repair && node.parent != none) nodes[node.parent].fronts.defers_repair = true;
  }
  for (Index32 s = count - 1; s >= 0; --s) {
    const TaskNode* const parent = nodes[s].parent != none ? &nodes[nodes[s].parent] : nullptr;
    forecast_node<T>(fronts, work, options, parent != nullptr && parent->on_gpu, nodes[s]);
    if (parent != nullptr) nodes[s].span_above = parent->span_above + parent->span;
  }
  // The first rank has the matrix and its analysis too. A forced tile size asks for a fine graph on all.
  const double analysis_bytes = symbolic::analysis_bytes(
      std::ssize(fronts.row_order), std::ssize(fronts.column_order), std::ssize(fronts.entry_sources));
  deal_to_ranks(schedule, options.ranks, options.tile_size ? 0 : analysis_bytes / sizeof(T));
  schedule.submission_order = order_for_workers(schedule, options.workers);
  const std::vector<double> in_postorder = peak_entries_of(schedule, postorder_of(schedule)),
                            as_submitted = peak_entries_of(schedule, schedule.submission_order);
  for (int rank = 0; rank < options.ranks; ++rank) {
    schedule.ranks[rank].least_entries = in_postorder[rank] + largest_scratch;
    schedule.ranks[rank].peak_entries =
        std::max(in_postorder[rank], as_submitted[rank]) + largest_scratch * std::min(options.workers, count);
  }

  const TaskCosts& costs = options.costs;
  const Prediction factorization = predict(schedule, options.workers, [&](const TaskNode& node) {
    return forecast_of_share(schedule, node, costs, sizeof(T));
  });
  const double peak = std::ranges::max(schedule.ranks, {}, &RankLoad::peak_entries).peak_entries;
  schedule.factorize_seconds = costs.wake({}) +
                               costs.fresh_memory({.bytes = sizeof(T) * peak}) / options.workers +
                               factorization.seconds;
  for (int rank = 0; rank < options.ranks; ++rank) schedule.ranks[rank].seconds = factorization.busy[rank];
  const auto solve_with = [&](const TaskNode& node) {
    if (node.batched && node.on_gpu) {
      const double on_gpu = options.gpus.traversal(batch_traversal_work<T>(node, Traversal::solve, 1)) +
                            options.gpus.copy_seconds(2.0 * sizeof(T) * node.pivots);
      return Forecast{on_gpu, on_gpu};
    }
    const double seconds =
        costs.traverse(traversal_work<T>(node.through_r, Traversal::solve, 1)) + costs.overhead(1, 3, 1);
    const double blocks = node.block > 0 ? 1.0 * node.tiling.cols / node.block : 1;
    const double messages = node.group.count > 1 ? costs.messages(2 * blocks, 0) : 0;
    return Forecast{seconds / node.ranks().count + messages, seconds / blocks + messages};
  };
  schedule.solve_seconds = costs.wake({}) + predict(schedule, options.workers, solve_with).seconds;
  if (options.ranks > 1) {
    schedule.solve_seconds +=
        costs.messages(4.0 * options.ranks, 2.0 * sizeof(T) * fronts.column_order.size());
    schedule.factorize_seconds += seconds_to_hand_out(fronts, options.ranks, costs, sizeof(T));
  }
  schedule.factorize_seconds += schedule.solve_seconds;
  return schedule;
}

#define TESSERA_INSTANTIATE(T)                                                                           \
  template Array<Work> work_of_fronts<T>(const symbolic::Host&, const Fronts&);                          \
  template Schedule make_schedule<T>(const Fronts&, std::span<const Work>, std::span<const FrontChoice>, \
                                     const ScheduleOptions&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
