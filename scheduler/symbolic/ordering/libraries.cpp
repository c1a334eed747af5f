#include "libraries.hpp"

#include <colamd.h>
#include <metis.h>

#include <algorithm>
#include <array>
#include <memory>

static_assert(sizeof(idx_t) == sizeof(tessera::Index32), "Tessera needs a METIS with 32-bit indices");

#include "metis_guard.hpp"

namespace tessera::symbolic {

Separator separate_by_metis(const Graph& graph) {
  Index32 nodes = graph.nodes(), size = 0;
  Array<Index32> starts(nodes + 1), neighbours(graph.edges() + 1), weights = graph.weights, sides(nodes);
  starts[0] = 0;
  for (Index32 node = 0, next = 0; node < nodes; starts[++node] = next) {
    for (const Index32 other : graph[node]) next += (neighbours[next] = other) < nodes ? 1 : 0;
  }
  if (starts.back() == 0) return separate_by_levels(graph, Probe(graph));

  const MetisGuard guard;
  if (METIS_ComputeVertexSeparator(&nodes, starts.data(), neighbours.data(), weights.data(), nullptr, &size,
                                   sides.data()) != METIS_OK)
    throw Error("METIS could not order the matrix; try another ordering");
  Separator separator{Array<Separator::Side>(graph.nodes_with_halo(), Separator::halo)};
  for (Index32 node = 0; node < nodes; ++node)
    separator.weights[separator.sides[node] = static_cast<Separator::Side>(sides[node])] += weights[node];
  return separator;
}

std::vector<Index32> order_by_colamd(const CompressedPattern& pattern) {
  const Lists columns = transpose(pattern.rows, pattern.nodes());
  const std::size_t space = colamd_l_recommended(columns.starts.back(), pattern.rows.size(), pattern.nodes());
  const auto run = [&]<class I>(I (*function)(I, I, I, I*, I*, double*, I*)) {
    const auto working = std::make_unique_for_overwrite<I[]>(space);
    std::ranges::copy(columns.items, working.get());
    std::vector<I> order(columns.starts.begin(), columns.starts.end());
    std::array<I, COLAMD_STATS> statistics{};
    if (function(pattern.rows.size(), pattern.nodes(), static_cast<I>(space), working.get(), order.data(),
                 nullptr, statistics.data()) == 0) {
      throw Error("COLAMD could not order the matrix; try another ordering");
    }
    return std::vector<Index32>(order.begin(), order.end() - 1);
  };
  return space <= max_dimension ? run(colamd) : run(colamd_l);
}

}  // namespace tessera::symbolic
