#include "sparse_qr/plan/node_order.hpp"

#include <numeric>
#include <queue>

namespace tessera::qr {

std::vector<Index32> postorder_of(const Schedule& schedule) {
  std::vector<Index32> order(schedule.nodes.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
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
  return order;
}

double peak_entries_of(const Schedule& schedule, std::span<const Index32> order) {
  double alive = 0, peak = 0;
  for (const Index32 s : order) {
    const TaskNode& node = schedule.nodes[s];
    // A batch's list of A's entries stays too.
    const Index listed = node.batched ? 2 * node.batch->given_entries : 0;
    const auto left =
        static_cast<double>(listed + node.r_entries + node.reflector_entries + node.contribution_entries);
    peak = std::max(peak, alive + std::max(node.peak_entries, left));
    alive += left;
    for (const Index32 child : schedule.children[s])
      alive -= static_cast<double>(schedule.nodes[child].contribution_entries);
  }
  return peak;
}

}  // namespace tessera::qr
