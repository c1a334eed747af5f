#include "sparse_qr/plan/node_order.hpp"

#include <numeric>
#include <queue>

namespace tessera::qr {
namespace {

std::vector<Index32> with_groups_last(const Schedule& schedule, std::vector<Index32> order) {
  if (schedule.ranks.size() > 1)
    std::ranges::stable_sort(order, {}, [&](Index32 s) { return schedule.nodes[s].group.count; });
  return order;
}

}  // namespace

std::vector<Index32> postorder_of(const Schedule& schedule) {
  std::vector<Index32> order(schedule.nodes.size());
  std::iota(order.begin(), order.end(), 0);
  return with_groups_last(schedule, std::move(order));
}

std::vector<Index32> order_for_workers(const Schedule& schedule, int workers) {
  if (workers == 1) return postorder_of(schedule);
  const std::span<const TaskNode> nodes = schedule.nodes;
  const auto count = static_cast<Index32>(nodes.size());
  // A node is due when the workers would reach it in postorder, or sooner if its path to the root would
  // otherwise end after all the work.
  std::vector<double> due(count);
  double end = 0;
  for (Index32 s = 0; s < count; ++s) due[s] = std::exchange(end, end + nodes[s].cost.work / workers);
  for (Index32 s = 0; s < count; ++s) due[s] = std::min(due[s], end - nodes[s].span - nodes[s].span_above);

  const auto share_of = [&](const TaskNode& node) {
    return node.cost.work > node.span ? std::min<double>(node.cost.work / node.span, workers) : 1;
  };
  using Timed = std::pair<double, Index32>;
  std::priority_queue<Timed, std::vector<Timed>, std::greater<>> ready, running;
  std::vector<Index32> unfinished_children(count), order;
  for (Index32 s = 0; s < count; ++s) {
    unfinished_children[s] = static_cast<Index32>(schedule.children[s].size());
    if (unfinished_children[s] == 0) ready.emplace(due[s], s);
  }
  for (double now = 0, idle = workers; std::ssize(order) < count;) {
    if (!ready.empty() && (idle >= 0.5 || running.empty())) {
      const Index32 s = order.emplace_back(ready.top().second);
      ready.pop();
      idle -= share_of(nodes[s]);
      running.emplace(now + nodes[s].span, s);
      continue;
    }
    now = running.top().first;
    const TaskNode& node = nodes[running.top().second];
    running.pop();
    idle += share_of(node);
    if (node.parent != none && --unfinished_children[node.parent] == 0)
      ready.emplace(due[node.parent], node.parent);
  }
  return with_groups_last(schedule, std::move(order));
}

}  // namespace tessera::qr
