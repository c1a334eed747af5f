#include "sparse_qr/plan/prediction.hpp"

#include <algorithm>
#include <cmath>

#include "sparse_qr/plan/node_order.hpp"
#include "sparse_qr/plan/rank_choice.hpp"

namespace tessera::qr {
namespace {

/// What each of a node's ranks is sent of its children's contribution blocks: those that it gets whole, and
/// its share of those that go band by band.
std::pair<double, double> entries_from_other_ranks(const Schedule& schedule, const TaskNode& node) {
  double whole = 0, in_bands = 0;
  if (node.group.count == 1) return {};
  for (const Index32 s : schedule.children[&node - schedule.nodes.data()]) {
    const TaskNode& child = schedule.nodes[s];
    if (!node.is_shared() && !child.is_shared() && child.leader == node.leader) continue;
    (node.tiled() && child.tiled() ? in_bands : whole) += static_cast<double>(child.contribution_entries);
  }
  return {whole, in_bands / node.ranks().count};
}

/// The largest part of a node's work and tiles that one rank has. The last column of tiles alone has about
/// twice the mean.
double largest_share(const TaskNode& node) {
  return node.is_shared() ? std::max(1.0 / node.group.count, 2.0 / (node.tiling.col_tiles() + 1)) : 1;
}

}  // namespace

double seconds_to_hand_out(const Fronts& fronts, int ranks, const TaskCosts& costs,
                           std::size_t scalar_bytes) {
  // Each byte is also selected, packed and unpacked, into fresh memory.
  constexpr double seconds_to_pack = 1.4e-9;
  const std::size_t bytes =
      (sizeof(Front) + sizeof(PlannedFront)) * fronts.fronts.size() +
      2 * sizeof(Index32) * (fronts.nonpivotal_columns.size() + fronts.row_order.size()) +
      (scalar_bytes + sizeof(Index32)) * fronts.entry_sources.size() +
      6 * scalar_bytes * fronts.column_order.size();
  const double sent = static_cast<double>(bytes) * (1 - 1.0 / ranks);
  return costs.messages(10.0 * ranks, sent) + seconds_to_pack * sent;
}

Forecast forecast_of_share(const Schedule& schedule, const TaskNode& node, const TaskCosts& costs,
                           std::size_t scalar_bytes) {
  if (node.group.count == 1) return node.cost;
  const auto [whole, in_bands] = entries_from_other_ranks(schedule, node);
  // A band's rows fall in about two rows of its parent's tiles.
  double entries = whole + 2 * in_bands;
  double messages = 2.0 * std::ssize(schedule.children[&node - schedule.nodes.data()]);
  if (node.is_shared()) {
    // Every rank gets all the reflectors. A tile comes from its assembler, and may go to a holder.
    const double packed = static_cast<double>(node.r_entries + node.contribution_entries);
    const double in_tiles = (node.made_reflector_entries + 2 * packed) * largest_share(node);
    entries += node.made_reflector_entries + in_tiles;
    messages +=
        (node.made_reflector_entries / node.tiles_per_task + in_tiles) / std::pow(node.tiling.tile, 2);
  }
  const double moving = costs.messages(messages, entries * static_cast<double>(scalar_bytes));
  return {node.cost.work * largest_share(node) + costs.workers * moving, node.cost.path + moving};
}

Prediction predict(const Schedule& schedule, int workers,
                   const std::function<Forecast(const TaskNode&)>& forecast_of) {
  Prediction prediction{0, std::vector<double>(schedule.ranks.size())};
  std::vector<double> free_at(schedule.ranks.size());
  // For each node, the work on its own rank below it and when its children end.
  std::vector<Forecast> below(schedule.nodes.size());
  for (const Index32 s : postorder_of(schedule)) {
    const TaskNode& node = schedule.nodes[s];
    const Forecast own = forecast_of(node);
    const auto ranks = std::span(free_at).subspan(node.group.first, node.group.count);
    const double start =
        std::max(below[s].path, node.group.count == 1 ? below[s].work / workers : std::ranges::max(ranks));
    const double end = start + own.on(workers);
    for (int rank = node.ranks().first; rank < node.ranks().end(); ++rank) {
      prediction.busy[rank] += own.work / workers;
      free_at[rank] = std::max({free_at[rank], prediction.busy[rank], end});
    }
    if (node.parent == none) continue;
    below[node.parent].work += below[s].work + own.work;
    below[node.parent].path = std::max(below[node.parent].path, end);
  }
  prediction.seconds = std::ranges::max(free_at);
  return prediction;
}

double entries_in_transit(const TaskNode& node) {
  if (!node.is_shared()) return 0;
  const double panel = node.made_reflector_entries / static_cast<double>(node.tiling.panels());
  return 2 * (1.0 * node.tiling.tile * node.tiling.width + panel);
}

std::vector<double> peak_entries_of(const Schedule& schedule, std::span<const Index32> order) {
  std::vector<double> alive(schedule.ranks.size()), peaks(alive.size());
  const auto add = [&](const TaskNode& node, double entries) {
    for (int rank = node.ranks().first; rank < node.ranks().end(); ++rank)
      alive[rank] += entries / node.ranks().count;
  };
  for (const Index32 s : order) {
    const TaskNode& node = schedule.nodes[s];
    // A batch's list of A's entries stays too.
    const Index listed = node.batched ? 2 * node.batch->given_entries : 0;
    const auto left =
        static_cast<double>(listed + node.r_entries + node.reflector_entries + node.contribution_entries);
    const double passing = entries_from_other_ranks(schedule, node).first + entries_in_transit(node);
    for (int rank = node.ranks().first; rank < node.ranks().end(); ++rank) {
      peaks[rank] = std::max(peaks[rank],
                             alive[rank] + passing + largest_share(node) * std::max(node.peak_entries, left));
    }
    add(node, node.is_shared() ? left - node.through_r.entries : left);
    for (Index i = 0; node.is_shared() && i < node.tiling.panels(); ++i) {
      const int rank = schedule.holder_of_row(node, i);
      alive[rank] += static_cast<double>(r_entries_of_row(node, i));
      peaks[rank] = std::max(peaks[rank], alive[rank]);
    }
    for (const Index32 child : schedule.children[s])
      add(schedule.nodes[child], -static_cast<double>(schedule.nodes[child].contribution_entries));
  }
  return peaks;
}

}  // namespace tessera::qr
