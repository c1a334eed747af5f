#include "graph.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tessera::symbolic {
namespace {

/// The graph, and the parts or the copy that an ordering works in.
constexpr double bytes_per_edge = 16;

std::size_t longest_sparse_row(const CompressedPattern& pattern) {
  return static_cast<std::size_t>(16 + 10 * std::sqrt(pattern.nodes()));
}

/// Calls visit(node, neighbours) for a range of nodes.
void for_each_neighbourhood(const Host& host, const SparsePattern& A, const CompressedPattern& pattern,
                            Interval ignored_rows, Interval range, auto visit) {
  constexpr Index nodes_between_checks = 256;
  const std::size_t dense = longest_sparse_row(pattern);
  std::vector<std::uint8_t> is_new(pattern.nodes(), 1);
  Array<Index32> found;
  for (auto node = static_cast<Index32>(range.first); node < range.end; ++node) {
    if (node % nodes_between_checks == 0) host.check_stop();
    std::uint8_t* const unseen = is_new.data();
    unseen[node] = 0;
    std::size_t count = 0;
    for (const Index32 i : A.column(pattern.members[node].front())) {
      const Index32 g = pattern.group_led_by[i];
      if (g == none || pattern.rows[g].size() > dense || (i >= ignored_rows.first && i < ignored_rows.end))
        continue;
      const std::span<const Index32> row = pattern.rows[g];
      if (count + row.size() > found.size()) found.resize(2 * (count + row.size()));
      for (Index32* const list = found.data(); const Index32 other : row) {
        list[count] = other;
        count += std::exchange(unseen[other], 0);
      }
    }
    unseen[node] = 1;
    for (const Index32 other : std::span(found.data(), count)) unseen[other] = 1;
    visit(node, std::span<const Index32>(found.data(), count));
  }
}

/// Into ranges whose columns have about as many entries.
std::vector<Interval> cut_nodes(const SparsePattern& A, const CompressedPattern& pattern, Index parts) {
  std::vector<Interval> ranges = cut_by_totals(A.column_starts, parts);
  const auto nodes = std::span(pattern.members.starts).first(pattern.nodes());
  const auto first_column = [&](Index start) { return pattern.members.items[start]; };
  for (Interval& range : ranges) {
    for (Index* bound : {&range.first, &range.end})
      *bound = std::ranges::lower_bound(nodes, *bound, {}, first_column) - nodes.begin();
  }
  return ranges;
}

}  // namespace

GraphCost graph_cost(const CompressedPattern& pattern, Interval ignored_rows) {
  const std::size_t dense = longest_sparse_row(pattern);
  std::size_t steps = 0, longest = 0;
  for (Index32 g = 0; g < pattern.rows.size(); ++g) {
    const std::size_t length = pattern.rows[g].size();
    steps += length <= dense ? length * (length - 1) : 0;
    longest = std::max(longest, length);
  }
  return {static_cast<double>(steps), longest > dense || ignored_rows.first < ignored_rows.end, ignored_rows};
}

std::optional<Graph> column_graph(const Host& host, const SparsePattern& A, const CompressedPattern& pattern,
                                  GraphCost cost, double bytes_held) {
  const Index32 nodes = pattern.nodes();
  const double nanoseconds =
      1.5 * cost.steps + 10.0 * static_cast<double>(pattern.rows.items.size()) + 30.0 * nodes;
  const std::vector<Interval> ranges = cut_nodes(A, pattern, host.parts_for(nanoseconds, 2));
  const Loop loop{"form the graph", std::ssize(ranges), nanoseconds};

  double most_edges = std::min(cost.steps, static_cast<double>(nodes) * nodes);
  if (most_edges > max_dimension || bytes_held + bytes_per_edge * most_edges > host.memory_left()) {
    const std::vector<double> counts = run_loop(host, loop, [&](Index k) {
      double count = 0;
      for_each_neighbourhood(host, A, pattern, cost.ignored_rows, ranges[k],
                             [&](Index32 /*node*/, std::span<const Index32> list) {
                               count += static_cast<double>(list.size());
                             });
      return count;
    });
    most_edges = std::accumulate(counts.begin(), counts.end(), 0.0);
    if (most_edges > max_dimension) return std::nullopt;
    host.require_memory("the analysis", bytes_held + bytes_per_edge * most_edges, "try the colamd ordering");
  }

  Graph graph{Array<Index32>(nodes + 1), {}, Array<Index32>(nodes)};
  const std::vector<Array<Index32>> parts = run_loop(
      host, loop,
      [&](Index k, Slice<Index32> starts, Slice<Index32> weights) {
        Array<Index32> part;
        part.reserve(static_cast<std::size_t>(std::min(most_edges, 4.0 * static_cast<double>(A.entries()))) /
                     ranges.size());
        for_each_neighbourhood(host, A, pattern, cost.ignored_rows, ranges[k],
                               [&](Index32 node, std::span<const Index32> list) {
                                 starts[node] = static_cast<Index32>(part.size());
                                 weights[node] = pattern.weight(node);
                                 part.insert(part.end(), list.begin(), list.end());
                               });
        return part;
      },
      Output(graph.starts, ranges), Output(graph.weights, ranges));

  std::vector<Interval> places(parts.size());
  for (std::size_t k = 0; k < parts.size(); ++k) {
    places[k].first = k > 0 ? places[k - 1].end : 0;
    places[k].end = places[k].first + std::ssize(parts[k]);
  }
  graph.neighbours.resize(graph.starts[nodes] = static_cast<Index32>(places.back().end));
  run_loop(
      host, {"join the parts of the graph", loop.steps, 1.5 * graph.edges()},
      [&](Index k, Slice<Index32> starts, Slice<Index32> neighbours) {
        for (Index node = ranges[k].first; node < ranges[k].end; ++node)
          starts[node] += static_cast<Index32>(places[k].first);
        std::ranges::copy(parts[k], neighbours.part(places[k].first, std::ssize(parts[k])).begin());
      },
      Output(graph.starts, ranges), Output(graph.neighbours, places));
  return graph;
}

}  // namespace tessera::symbolic
