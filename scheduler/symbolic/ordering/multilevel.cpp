#include "multilevel.hpp"

#include <algorithm>
#include <random>
#include <utility>

namespace tessera::symbolic {
namespace {

using enum Separator::Side;

/// A graph whose nodes are clusters of a finer one. It has no halo.
struct Coarse {
  Graph graph;
  /// How many edges of the finest graph each stands for.
  Array<Index32> edge_weights;
  /// For each node of the finer graph. Its halo is in one more cluster.
  Array<Index32> cluster_of;
};

class Coarsener {
 public:
  Coarsener(const Graph& fine, std::span<const Index32> edge_weights, Index32 heaviest)
      : fine_(fine), edge_weights_(edge_weights), heaviest_(heaviest), next_member_(fine.nodes()) {}

  Coarse run(std::minstd_rand& random) {
    coarse_.cluster_of.assign(fine_.nodes(), none);
    coarse_.cluster_of.resize(fine_.nodes_with_halo(), in_halo);
    coarse_.graph.weights.reserve(fine_.nodes());
    first_members_.reserve(fine_.nodes());
    // The nodes come in a random order of runs, which keep the cache warm.
    constexpr Index32 fewest_runs = 64, longest_run = 256;
    const Index32 length = std::clamp(fine_.nodes() / fewest_runs, 1, longest_run);
    std::vector<Index32> runs(divide_up(fine_.nodes(), length));
    for (Index32 k = 0; k < std::ssize(runs); ++k) std::swap(runs[k] = k, runs[random() % (k + 1)]);
    for (const Index run : runs) {
      for (Index node = run * length; node < std::min<Index>(fine_.nodes(), (run + 1) * length); ++node) {
        if (coarse_.cluster_of[node] == none) gather_around(static_cast<Index32>(node));
      }
    }
    contract();
    return std::move(coarse_);
  }

 private:
  static constexpr Index32 in_halo = -2;

  void join(Index32 node, Index32 cluster) {
    coarse_.cluster_of[node] = cluster;
    coarse_.graph.weights[cluster] += fine_.weights[node];
    next_member_[node] = std::exchange(first_members_[cluster], node);
  }

  /// A node takes the free neighbours that it is most closely tied to. With none, it joins a neighbour's
  /// cluster.
  void gather_around(Index32 node) {
    // Against pairs, clusters of eight and then of four halve the time, and give separators as small.
    constexpr int taken_at_first = 7, taken_later = 3;
    const int most_taken = edge_weights_.empty() ? taken_at_first : taken_later;
    std::array<std::pair<float, Index32>, taken_at_first + 1> closest{};
    std::pair<float, Index32> refuge{0, none};
    const Array<Index32>& weights = coarse_.graph.weights;
    const Index32 room = heaviest_ - fine_.weights[node];
    for (Index32 edge = fine_.starts[node]; edge < fine_.starts[node + 1]; ++edge) {
      const Index32 other = fine_.neighbours[edge], cluster = coarse_.cluster_of[other];
      if (cluster == in_halo || (cluster != none && closest[0].first > 0)) continue;
      const Index32 weight = cluster == none ? fine_.weights[other] : weights[cluster];
      const float tie =
          (edge_weights_.empty() ? 1 : static_cast<float>(edge_weights_[edge])) / static_cast<float>(weight);
      if (weight > room) continue;
      if (cluster != none) {
        if (tie > refuge.first) refuge = {tie, cluster};
        continue;
      }
      int place = most_taken;
      for (; place > 0 && closest[place - 1].first < tie; --place) closest[place] = closest[place - 1];
      closest[place] = {tie, other};
    }
    if (closest[0].first == 0 && refuge.second != none) return join(node, refuge.second);
    const auto cluster = static_cast<Index32>(first_members_.size());
    first_members_.push_back(none);
    coarse_.graph.weights.push_back(0);
    join(node, cluster);
    for (int k = 0; k < most_taken && closest[k].first > 0; ++k) {
      if (weights[cluster] + fine_.weights[closest[k].second] <= heaviest_) join(closest[k].second, cluster);
    }
  }

  void contract() {
    const auto clusters = static_cast<Index32>(first_members_.size());
    std::fill(coarse_.cluster_of.begin() + fine_.nodes(), coarse_.cluster_of.end(), clusters);
    Graph& graph = coarse_.graph;
    graph.starts.resize(clusters + 1);
    const auto most_edges = std::min<Index>(fine_.edges(), Index{clusters} * clusters) + 1;
    graph.neighbours.resize(most_edges);
    coarse_.edge_weights.resize(most_edges);
    // The cluster itself and the halo start at one, and so are never listed.
    Array<Index32> ties(clusters + 1, 0);
    Index32* const found = graph.neighbours.data();
    for (Index32 cluster = 0, end = 0; cluster < clusters; graph.starts[++cluster] = end) {
      ties[cluster] = ties[clusters] = 1;
      for (Index32 node = first_members_[cluster]; node != none; node = next_member_[node]) {
        for (Index32 edge = fine_.starts[node], last = fine_.starts[node + 1]; edge < last; ++edge) {
          const Index32 other = found[end] = coarse_.cluster_of[fine_.neighbours[edge]];
          end += ties[other] == 0 ? 1 : 0;
          ties[other] += edge_weights_.empty() ? 1 : edge_weights_[edge];
        }
      }
      for (Index32 edge = graph.starts[cluster]; edge < end; ++edge)
        coarse_.edge_weights[edge] = std::exchange(ties[found[edge]], 0);
      ties[cluster] = 0;
    }
  }

  const Graph& fine_;
  std::span<const Index32> edge_weights_;
  Index32 heaviest_;
  Coarse coarse_;
  Array<Index32> first_members_;
  Array<Index32> next_member_;
};

/// Grows the left side from a node, each time by the neighbour that adds least to the edges that are cut. Its
/// boundary is the separator.
Separator grow_from(const Coarse& coarse, Index32 start, Index total) {
  const Graph& graph = coarse.graph;
  Separator separator{Array<Separator::Side>(graph.nodes(), right), {0, total, 0}};
  std::vector<Index> ties_to_left(graph.nodes(), 0), ties(graph.nodes());
  for (Index32 node = 0; node < graph.nodes(); ++node) {
    ties[node] = std::accumulate(coarse.edge_weights.begin() + graph.starts[node],
                                 coarse.edge_weights.begin() + graph.starts[node + 1], Index{0});
  }
  const auto merit = [&](Index32 node) {
    return std::tuple(separator.sides[node] == right, ties_to_left[node] > 0,
                      2 * ties_to_left[node] - ties[node]);
  };
  for (Index32 node = start; 2 * separator.weights[left] < total;) {
    separator.move(graph, node, left);
    for (Index32 edge = graph.starts[node]; edge < graph.starts[node + 1]; ++edge)
      ties_to_left[graph.neighbours[edge]] += coarse.edge_weights[edge];
    for (Index32 other = 0; other < graph.nodes(); ++other) node = merit(other) > merit(node) ? other : node;
  }
  const auto is_right = [&](Index32 node) { return separator.sides[node] == right; };
  for (Index32 node = 0; node < graph.nodes(); ++node) {
    if (!is_right(node) && std::ranges::any_of(graph[node], is_right)) separator.move(graph, node, between);
  }
  return separator;
}

/// Gives the nodes of the finer graph the sides of their clusters.
void project(const Coarse& coarse, Separator& separator) {
  separator.sides.resize(coarse.graph.nodes() + 1, halo);
  Array<Separator::Side> sides(coarse.cluster_of.size());
  std::ranges::transform(coarse.cluster_of, sides.begin(),
                         [&](Index32 cluster) { return separator.sides[cluster]; });
  separator.sides = std::move(sides);
}

}  // namespace

Separator separate_by_coarsening(const Checkpoint& checkpoint, const Graph& graph, std::uint32_t seed) {
  constexpr Index32 coarsest = 64, largest_grown = 512, tries = 3;
  constexpr double slowest_shrinking = 0.8;
  const Index total = std::accumulate(graph.weights.begin(), graph.weights.begin() + graph.nodes(), Index{0});
  const auto heaviest = static_cast<Index32>(2 * total / coarsest + 2);
  std::minstd_rand random(seed + 1);
  std::vector<Coarse> levels;
  const auto finer = [&]() -> const Graph& { return levels.size() > 1 ? levels.end()[-2].graph : graph; };
  levels.push_back(Coarsener(graph, {}, heaviest).run(random));
  while (levels.back().graph.nodes() > coarsest &&
         levels.back().graph.nodes() < slowest_shrinking * finer().nodes()) {
    checkpoint();
    levels.push_back(Coarsener(levels.back().graph, levels.back().edge_weights, heaviest).run(random));
  }

  const Graph& small = levels.back().graph;
  std::vector<Separator> candidates;
  for (int k = 0; k < tries && small.nodes() <= largest_grown; ++k)
    candidates.push_back(grow_from(levels.back(), static_cast<Index32>(random() % small.nodes()), total));
  if (candidates.empty()) candidates.push_back(separate_by_levels(small, Probe(small)));
  for (Separator& candidate : candidates) refine(small, candidate);
  for (; !levels.empty(); levels.pop_back()) {
    checkpoint();
    // All go on while that costs next to nothing.
    if (constexpr Index32 far_smaller = 32; finer().edges() >= graph.edges() / far_smaller)
      candidates = {*std::ranges::min_element(candidates, {}, &Separator::cost)};
    for (Separator& candidate : candidates) {
      project(levels.back(), candidate);
      refine(finer(), candidate);
    }
  }
  return std::move(candidates.front());
}

}  // namespace tessera::symbolic
