#pragma once

#include <optional>
#include <vector>

#include "scheduler/sparse_qr/compressed_pattern.hpp"

namespace tessera::qr {

/// The graph of AᵀA, in the arrays that AMD and METIS take.
struct ColumnGraph {
  std::vector<Index32> starts;
  std::vector<Index32> neighbours;
};

/// Joins the nodes that share a row. A few dense rows would join everything and hide the rest of the
/// structure, so they are left out. Gives up if that takes more than `step_limit` steps, or 32-bit counts.
std::optional<ColumnGraph> column_graph(const CompressedPattern& pattern, double step_limit);

// Each gives the nodes in their order of elimination.
std::vector<Index32> order_by_amd(const ColumnGraph& graph);
std::vector<Index32> order_by_metis(ColumnGraph& graph, const CompressedPattern& pattern);
std::vector<Index32> order_by_colamd(const CompressedPattern& pattern);

}  // namespace tessera::qr
