#pragma once

#include <optional>

#include "column_tree.hpp"

namespace tessera::symbolic {

/// The graph of AᵀA, or a part of it. A part has a *halo*: the neighbours of its nodes that are eliminated
/// after all of them. Those are numbered last, and have weights but no lists.
struct Graph {
  Array<Index32> starts = {0};
  Array<Index32> neighbours;
  /// The columns in each node.
  Array<Index32> weights;

  Index32 nodes() const { return static_cast<Index32>(starts.size() - 1); }
  Index32 nodes_with_halo() const { return static_cast<Index32>(weights.size()); }
  /// Each counts at both ends.
  Index32 edges() const { return starts.back(); }
  std::span<const Index32> operator[](Index32 node) const {
    return {neighbours.data() + starts[node], neighbours.data() + starts[node + 1]};
  }
};

/// Long loops call it every millisecond or so. It throws to end them.
using Checkpoint = std::function<void()>;

/// What forming the graph takes: a step for each node of a row and each other node there. A few dense rows
/// would join everything and hide the rest of the structure, so they are left out.
struct GraphCost {
  double steps = 0;
  bool leaves_rows_out = false;
  /// These rows of A are left out too.
  Interval ignored_rows{};
};

GraphCost graph_cost(const CompressedPattern& pattern, Interval ignored_rows = {});

/// Joins the nodes that share a row. It gives up if the edges cannot be counted in 32 bits.
std::optional<Graph> column_graph(const Host& host, const SparsePattern& A, const CompressedPattern& pattern,
                                  GraphCost cost, double bytes_held);

}  // namespace tessera::symbolic
