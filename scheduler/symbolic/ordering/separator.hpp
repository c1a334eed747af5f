#pragma once

#include <array>

#include "graph.hpp"

namespace tessera::symbolic {

/// Nodes without which a graph falls into two sides.
struct Separator {
  enum Side : std::uint8_t { left, right, between, halo };

  Array<Side> sides;
  /// The columns on the left, on the right and between them.
  std::array<Index, 3> weights{};

  /// Its columns, times a penalty for unequal sides. It is infinite if they are so unequal that dissection
  /// would not end soon.
  double cost() const;
  /// Whether the graph is in two parts without it.
  bool is_empty() const { return weights[between] == 0 && std::isfinite(cost()); }

  void move(const Graph& graph, Index32 node, Side side) {
    weights[sides[node]] -= graph.weights[node];
    weights[sides[node] = side] += graph.weights[node];
  }
};

/// The nodes in the order of a breadth-first search. An empty level lies between two components.
struct Levels {
  Array<Index32> order;
  std::vector<Index32> starts;
  std::vector<Index> weights;
};

/// A search from the first node, wherever that is, and its best level.
struct Probe {
  explicit Probe(const Graph& graph);

  Levels levels;
  Separator separator;
};

/// The better of the probe's and the best level of a search from where that ended, at the edge of the graph.
/// It is good in regular meshes, chains and graphs that are not connected.
Separator separate_by_levels(const Graph& graph, const Probe& probe);

/// Moves a separator while that lowers its cost, in the manner of Fiduccia and Mattheyses.
void refine(const Graph& graph, Separator& separator);

}  // namespace tessera::symbolic
