#include "separator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tessera::symbolic {
namespace {

using enum Separator::Side;

double cost_of(const std::array<Index, 3>& weights) {
  constexpr double least_share = 0.15;
  const auto sides = static_cast<double>(weights[left] + weights[right]);
  const double share = static_cast<double>(std::min(weights[left], weights[right])) / sides;
  if (!(share >= least_share)) return INFINITY;
  const double balance = 4 * share * (1 - share);
  return static_cast<double>(weights[between] + 1) / (balance * balance);
}

/// Each component's search starts at its first node among `roots`.
Levels search(const Graph& graph, auto roots) {
  Levels levels{Array<Index32>(graph.nodes() + 1), {}, {}};
  std::vector<std::uint8_t> is_new(graph.nodes_with_halo(), 0);
  std::fill_n(is_new.begin(), graph.nodes(), 1);
  Index32* const order = levels.order.data();
  std::uint8_t* const unseen = is_new.data();
  for (Index32 next = 0, end = 0, k = 0; end < graph.nodes(); ++k) {
    if (std::exchange(unseen[roots(k)], 0) == 0) continue;
    order[end++] = roots(k);
    for (bool goes_on = true; goes_on;) {
      goes_on = next < end;
      levels.starts.push_back(next);
      Index weight = 0;
      for (const Index32 level_end = end; next < level_end; ++next) {
        // The lists are far apart in memory, and the queue says which come next.
        constexpr Index32 ahead = 6;
        __builtin_prefetch(&graph.starts[order[std::min(next + 2 * ahead, end - 1)]]);
        __builtin_prefetch(graph[order[std::min(next + ahead, end - 1)]].data());
        weight += graph.weights[order[next]];
        for (const Index32 other : graph[order[next]]) {
          order[end] = other;
          end += std::exchange(unseen[other], 0);
        }
      }
      levels.weights.push_back(weight);
    }
  }
  levels.starts.push_back(graph.nodes());
  return levels;
}

Separator cut_at_best_level(const Graph& graph, const Levels& levels) {
  Separator best;
  std::size_t chosen = 0;
  std::array<Index, 3> weights = {0, std::accumulate(levels.weights.begin(), levels.weights.end(), Index{0}),
                                  0};
  double least = INFINITY;
  for (std::size_t k = 0; k < levels.weights.size(); ++k) {
    weights[left] += std::exchange(weights[between], levels.weights[k]);
    weights[right] -= weights[between];
    const double cost = cost_of(weights);
    // If no level will do, the one in the middle is left for refinement.
    const bool is_nearer_middle = std::isinf(least) && weights[left] <= weights[right] + weights[between];
    if (cost < least || is_nearer_middle)
      std::tie(least, chosen, best.weights) = std::tuple(cost, k, weights);
  }
  best.sides.assign(graph.nodes(), right);
  best.sides.resize(graph.nodes_with_halo(), halo);
  for (Index32 k = 0; k < levels.starts[chosen + 1]; ++k)
    best.sides[levels.order[k]] = k < levels.starts[chosen] ? left : between;
  return best;
}

/// Pushes a separator towards one side at a time. A node that leaves it draws in its neighbours on that side.
class Refiner {
 public:
  Refiner(const Graph& graph, Separator& separator)
      : graph_(graph),
        separator_(separator),
        sides_(separator.sides),
        weights_(separator.weights),
        places_(graph.nodes()) {
    for (Index32 node = 0; node < graph.nodes(); ++node) {
      if (sides_[node] == between) members_.push_back(node);
    }
  }

  /// Returns whether the cost has fallen.
  bool push_into(Separator::Side shrinking) {
    const Separator::Side growing = shrinking == left ? right : left;
    heap_.clear();
    for (const Index32 node : members_) {
      Index32 gain = graph_.weights[node];
      for (const Index32 other : graph_[node]) gain -= sides_[other] == shrinking ? graph_.weights[other] : 0;
      insert(node, gain);
    }
    constexpr std::size_t longest_detour = 128;
    // A separator has to get worse before it can pass a bump, which is at most about as large as itself.
    const std::size_t patience = std::min(longest_detour, members_.size());
    std::array<Index, 3> best = weights_;
    double least = badness();
    bool has_improved = false;
    undo_.clear();
    for (std::size_t since_best = 0; !heap_.empty() && since_best <= patience; ++since_best) {
      const Index32 node = take_best();
      move(node, growing);
      for (const Index32 other : graph_[node]) {
        if (sides_[other] == shrinking) draw_in(other, shrinking);
      }
      if (badness() >= least) continue;
      std::tie(least, best, since_best, has_improved) = std::tuple(badness(), weights_, 0, true);
      undo_.clear();
    }
    for (; !undo_.empty(); undo_.pop_back()) sides_[undo_.back().first] = undo_.back().second;
    weights_ = best;
    std::erase_if(members_, [&](Index32 node) { return sides_[node] != between; });
    return has_improved;
  }

 private:
  struct Candidate {
    /// The gain, and then the later of equals first.
    Index key;
    Index32 node;
  };

  /// While the cost is infinite, the lighter side has to grow.
  double badness() const {
    constexpr double unsound = 1e15;
    return std::min(cost_of(weights_),
                    unsound - static_cast<double>(std::min(weights_[left], weights_[right])));
  }

  void move(Index32 node, Separator::Side side) {
    undo_.emplace_back(node, sides_[node]);
    separator_.move(graph_, node, side);
  }

  void draw_in(Index32 node, Separator::Side shrinking) {
    move(node, between);
    members_.push_back(node);
    const Index32 weight = graph_.weights[node];
    Index32 gain = weight;
    for (const Index32 other : graph_[node]) {
      if (sides_[other] == between) {
        rise(places_[other], {key_of((heap_[places_[other]].key >> 32) + weight), other});
      } else {
        gain -= sides_[other] == shrinking ? graph_.weights[other] : 0;
      }
    }
    insert(node, gain);
  }

  Index key_of(Index gain) { return gain * (Index{1} << 32) + ++clock_; }

  void insert(Index32 node, Index32 gain) {
    heap_.emplace_back();
    rise(static_cast<Index32>(heap_.size()) - 1, {key_of(gain), node});
  }

  void put(Index32 place, Candidate candidate) { places_[(heap_[place] = candidate).node] = place; }

  void rise(Index32 place, Candidate candidate) {
    for (; place > 0 && heap_[(place - 1) / 2].key < candidate.key; place = (place - 1) / 2)
      put(place, heap_[(place - 1) / 2]);
    put(place, candidate);
  }

  Index32 take_best() {
    const Index32 best = heap_.front().node;
    const auto last = static_cast<Index32>(heap_.size()) - 1;
    Index32 hole = 0;
    for (Index32 child = 1; child < last; child = 2 * hole + 1) {
      child += child + 1 < last && heap_[child + 1].key > heap_[child].key ? 1 : 0;
      put(std::exchange(hole, child), heap_[child]);
    }
    rise(hole, heap_.back());
    heap_.pop_back();
    return best;
  }

  const Graph& graph_;
  Separator& separator_;
  Array<Separator::Side>& sides_;
  std::array<Index, 3>& weights_;
  std::vector<Index32> members_;
  /// Of the separator's nodes, with each one's place in it.
  std::vector<Candidate> heap_;
  Array<Index32> places_;
  std::uint32_t clock_ = 0;
  std::vector<std::pair<Index32, Separator::Side>> undo_;
};

}  // namespace

double Separator::cost() const {
  return cost_of(weights);
}

Probe::Probe(const Graph& graph)
    : levels(search(graph, std::identity())), separator(cut_at_best_level(graph, levels)) {}

Separator separate_by_levels(const Graph& graph, const Probe& probe) {
  if (probe.separator.is_empty()) return probe.separator;
  Separator second = cut_at_best_level(
      graph, search(graph, [&](Index32 k) { return probe.levels.order[graph.nodes() - 1 - k]; }));
  if (probe.separator.cost() < second.cost()) return probe.separator;
  return second;
}

void refine(const Graph& graph, Separator& separator) {
  constexpr int most_passes = 12;
  Refiner refiner(graph, separator);
  Separator::Side side = separator.weights[left] > separator.weights[right] ? left : right;
  for (int pass = 0, failures = 0; pass < most_passes && failures < 2;
       ++pass, side = side == left ? right : left)
    failures = refiner.push_into(side) ? 0 : failures + 1;
}

}  // namespace tessera::symbolic
