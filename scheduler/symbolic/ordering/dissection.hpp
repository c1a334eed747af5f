#pragma once

#include "minimum_fill.hpp"
#include "separator.hpp"

namespace tessera::symbolic {

/// Nested dissection as a graph of steps: each splits a part, or orders a leaf or a separator by minimum
/// fill. Minimum fill alone is the dissection that finds no separator.
class Dissection {
 public:
  /// Where a part is in the tree.
  struct Place {
    int depth = 0;
    /// The columns in its parent's separator.
    Index parent_separator = 0;
  };

  /// What a method has found for a part, and other attempts at a separator, which may run side by side. The
  /// one that costs least is taken. With none of finite cost, the part is a leaf.
  struct Search {
    using Attempt = std::function<Separator(const Graph& part, const Checkpoint& checkpoint)>;
    static constexpr int most_attempts = 4;

    std::optional<Separator> best{};
    std::vector<Attempt> attempts{};
    /// A guess of what all of it takes.
    double nanoseconds = 0;
  };

  struct Method {
    std::function<Search(const Graph& part, Place place, const Checkpoint& checkpoint)> search{};
    /// Each part down to this depth has steps of its own. It does not affect the result.
    int depth_of_steps = 0;
  };

  /// Some nodes of the graph.
  struct Subgraph {
    Graph graph;
    /// The pattern's number for each node, and the number in the parent's separator for each node of the
    /// halo.
    Array<Index32> names;
    Array<Index32> halo_in_parent;
  };

  /// It sets aside the *hubs*: nodes with so many neighbours that an ordering would spend its time on their
  /// lists, only to put them last.
  explicit Dissection(Graph graph);

  /// The graph with the hubs as its halo.
  const Graph& core() const { return core_->graph; }

  /// Runs the methods side by side. If the first one's tree `suffices`, the others are given up.
  std::vector<ColumnTree> run(const Host& host, std::span<const Method> methods, double nanoseconds,
                              const std::function<bool(const ColumnTree&)>& suffices = {}) const;

 private:
  Elimination add_hubs(const Checkpoint& checkpoint, Elimination core) const;

  std::shared_ptr<const Subgraph> core_;
  Subgraph hubs_;
};

}  // namespace tessera::symbolic
