#include "sparse_qr/plan/rank_choice.hpp"

#include <algorithm>
#include <set>

namespace tessera::qr {
namespace {

/// By how much of their mean the ranks may differ.
constexpr double time_tolerance = 0.03, memory_tolerance = 0.1;

struct Burden {
  double seconds = 0;
  /// Of the factors.
  double entries = 0;

  void operator+=(const Burden& other) {
    seconds += other.seconds;
    entries += other.entries;
  }
};

Burden burden_of(const TaskNode& node) {
  // Neither may be zero, as sums of them are divisors.
  return {node.cost.work + 1e-12, static_cast<double>(node.r_entries + node.reflector_entries + 1)};
}

class Mapping {
 public:
  explicit Mapping(Schedule& schedule) : schedule_(schedule), subtrees_(schedule.nodes.size()) {
    for (std::size_t s = 0; s < subtrees_.size(); ++s) {
      subtrees_[s] += burden_of(schedule.nodes[s]);
      if (const Index32 parent = schedule.nodes[s].parent; parent != none) subtrees_[parent] += subtrees_[s];
    }
  }

  void map(std::vector<Index32> roots, RankGroup group) {
    if (group.count == 1) {
      while (!roots.empty()) {
        const Index32 s = roots.back();
        roots.pop_back();
        schedule_.nodes[s].group = group;
        std::ranges::copy(schedule_.children[s], std::back_inserter(roots));
      }
    } else if (!roots.empty()) {
      const std::array<RankGroup, 2> halves = {
          {{group.first, group.count / 2}, {group.first + group.count / 2, group.count - group.count / 2}}};
      auto [first, second] = split(roots, group, halves);
      map(std::move(first), halves[0]);
      map(std::move(second), halves[1]);
    }
  }

 private:
  using Sides = std::array<std::vector<Index32>, 2>;
  /// Roots by weight, the heaviest first.
  using Forest = std::set<std::pair<double, Index32>, std::greater<>>;

  Sides split(std::span<const Index32> roots, RankGroup group, std::array<RankGroup, 2> halves) {
    Burden total;
    for (const Index32 s : roots) total += subtrees_[s];
    const Burden allowed{time_tolerance * total.seconds / group.count,
                         memory_tolerance * total.entries / group.count};
    const auto weight_of = [&](const Burden& burden) {
      return burden.seconds / allowed.seconds + burden.entries / allowed.entries;
    };
    Forest forest;
    for (const Index32 s : roots) forest.emplace(weight_of(subtrees_[s]), s);

    for (Burden left = total; !forest.empty();) {
      const Index32 heaviest = forest.begin()->second;
      TaskNode& node = schedule_.nodes[heaviest];
      // A node that is too small to share keeps the rest of its group waiting.
      const double lost = node.block > 0 ? 0 : node.span * (1 - 1.0 / group.count);
      const auto is_even = [&](const Burden& burden, int ranks) {
        return burden.seconds / ranks - left.seconds / group.count <= std::max(allowed.seconds, lost) &&
               burden.entries / ranks - left.entries / group.count <= allowed.entries;
      };
      if (is_even(subtrees_[heaviest], halves[1].count)) {
        Sides sides;
        std::array<Burden, 2> loads;
        for (const auto& [weight, s] : forest) {
          const auto then = [&, more = weight](int k) {
            return (weight_of(loads[k]) + more) / halves[k].count;
          };
          // The first rank has the matrix too, so a tie goes the other way.
          const int side = then(0) < then(1) ? 0 : 1;
          sides[side].push_back(s);
          loads[side] += subtrees_[s];
        }
        if (is_even(loads[0], halves[0].count) && is_even(loads[1], halves[1].count)) return sides;
      }
      node.group = group;
      left += {-burden_of(node).seconds, -burden_of(node).entries};
      forest.erase(forest.begin());
      for (const Index32 child : schedule_.children[heaviest])
        forest.emplace(weight_of(subtrees_[child]), child);
    }
    return {};
  }

  Schedule& schedule_;
  std::vector<Burden> subtrees_;
};

/// Gives the factors of nodes with several ranks to those that have the least.
class Holdings {
 public:
  Holdings(Schedule& schedule, double entries_of_first)
      : schedule_(schedule), entries_(schedule.ranks.size()), mean_(entries_of_first / std::ssize(entries_)) {
    entries_[0] = entries_of_first;
    for (TaskNode& node : schedule.nodes) {
      mean_ += burden_of(node).entries / std::ssize(entries_);
      if (node.group.count == 1) give_whole(node, node.group.first);
    }
  }

  void place(Index32 s) {
    TaskNode& node = schedule_.nodes[s];
    if (node.is_shared()) return share(node);
    // A chain stays on one rank until that has its share.
    for (const Index32 child : schedule_.children[s]) {
      const int rank = schedule_.nodes[child].leader;
      if (entries_[rank] + burden_of(node).entries <= (1 + memory_tolerance) * mean_)
        return give_whole(node, rank);
    }
    give_whole(node, emptiest_of(node.group));
  }

 private:
  int emptiest_of(RankGroup group) const {
    int emptiest = group.end() - 1;
    for (int rank = emptiest; rank >= group.first; --rank) {
      if (entries_[rank] < entries_[emptiest]) emptiest = rank;
    }
    return emptiest;
  }

  void give_whole(TaskNode& node, int rank) {
    node.leader = rank;
    entries_[rank] += burden_of(node).entries;
    schedule_.ranks[rank].r_entries += static_cast<Index>(node.through_r.entries);
  }

  void share(TaskNode& node) {
    node.leader = emptiest_of(node.group);
    node.first_row_holder = std::ssize(schedule_.row_holders);
    for (Index i = 0; i < node.tiling.panels(); ++i) {
      const Index row = i * node.tiling.tile;
      const int rank = row >= node.pivots      ? node.assembler_of_row(i)
                       : row % node.block == 0 ? emptiest_of(node.group)
                                               : schedule_.row_holders.back();
      schedule_.row_holders.push_back(rank);
      entries_[rank] += static_cast<double>(r_entries_of_row(node, i));
      schedule_.ranks[rank].r_entries += r_entries_of_row(node, i);
    }
    for (int rank = node.group.first; rank < node.group.end(); ++rank)
      entries_[rank] += static_cast<double>(node.reflector_entries) / node.group.count;
  }

  Schedule& schedule_;
  std::vector<double> entries_;
  double mean_;
};

}  // namespace

Index r_entries_of_row(const TaskNode& node, Index i) {
  return node.tiling.within({0, std::min(node.pivots, node.tiling.rows), node.tiling.cols}, i).entries();
}

void deal_to_ranks(Schedule& schedule, int ranks, double entries_of_first) {
  schedule.ranks.resize(ranks);
  if (ranks == 1) return;
  const auto count = static_cast<Index32>(schedule.nodes.size());
  std::vector<Index32> roots;
  for (Index32 s = 0; s < count; ++s) {
    if (schedule.nodes[s].parent == none) roots.push_back(s);
  }
  Mapping(schedule).map(std::move(roots), {0, ranks});
  Holdings holdings(schedule, entries_of_first);
  for (Index32 s = 0; s < count; ++s) {
    if (schedule.nodes[s].group.count > 1) holdings.place(s);
  }
}

}  // namespace tessera::qr
