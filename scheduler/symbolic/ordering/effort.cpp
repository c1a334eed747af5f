#include "effort.hpp"

#include "libraries.hpp"
#include "multilevel.hpp"

namespace tessera::symbolic {
namespace {

/// Of one separator by coarsening, and the split.
double time_of_separator(const Graph& graph) {
  return 50e3 + 60.0 * graph.nodes() + 15.0 * graph.edges();
}

constexpr double levels_over_coarsening = 0.5, metis_over_coarsening = 4;

void add_metis(const Separators& separators, const Graph& part, Dissection::Search& search) {
  // METIS keeps a weighted graph for each level of coarsening, and their edges thin out slowly.
  constexpr double bytes_per_edge = 48, bytes_per_node = 150;
  separators.host.require_memory(
      "the METIS ordering",
      separators.bytes_held + bytes_per_edge * part.edges() + bytes_per_node * part.nodes(),
      "try the colamd ordering");
  search.attempts.emplace_back(
      [](const Graph& graph, const Checkpoint& /*checkpoint*/) { return separate_by_metis(graph); });
  search.nanoseconds += metis_over_coarsening * time_of_separator(part);
}

}  // namespace

Dissection::Search Separators::by_metis(const Graph& part) const {
  Dissection::Search search;
  if (part.nodes() >= smallest_part) add_metis(*this, part, search);
  return search;
}

Dissection::Search Separators::where_they_pay(const Graph& part, Dissection::Place place,
                                              const Checkpoint& checkpoint) const {
  // What each is likely to save of a part's flops, for the time of one separator by coarsening. METIS is
  // seldom better, but can be by far where a mesh has shortcuts.
  constexpr double gain_of_level = 0.2, gain_of_coarsening = 0.4, gain_of_coarsening_if_regular = 0.03;
  constexpr double gain_of_metis = 0.005, gain_of_retry = 0.005;
  constexpr int shared_levels = 2, most_retries = Dissection::Search::most_attempts - 1;
  // Edges cost a split about what they cost minimum fill, so only nodes make a leaf too long to wait for.
  constexpr Index32 largest_leaf = 20'000;
  const auto worth = [&](Index separator) {
    return factorizations * time_of_flop * flops_under(separator) / time_of_separator(part);
  };
  const bool is_large = time_of_minimum_fill(part) > least_shared_time;
  const bool is_shared = (is_large && place.depth < shared_levels) || part.nodes() > largest_leaf;
  // A part's own separator is about half its halo. Under an empty one nothing is known yet.
  const Index halo_columns =
      std::accumulate(part.weights.begin() + part.nodes(), part.weights.end(), Index{0});
  const bool may_pay = place.parent_separator == 0 ? is_large || place.depth == 0
                                                   : gain_of_level * worth(halo_columns / 2) > 1;
  if (part.nodes() < smallest_part || !(is_shared || may_pay)) return {};

  Separator best = place.depth == 0 && probe != nullptr ? separate_by_levels(part, *probe)
                                                        : separate_by_levels(part, Probe(part));
  const double unrefined = best.cost();
  refine(part, best);
  // In a regular mesh, refinement hardly improves a level, and nor does anything else.
  bool is_regular = std::isfinite(unrefined) && best.cost() >= 0.97 * unrefined;
  const auto pays = [&](double gain) { return gain * worth(best.weights[Separator::between]) > 1; };
  Dissection::Search search{.nanoseconds = levels_over_coarsening * time_of_separator(part)};
  if (std::isinf(best.cost()) || pays(is_regular ? gain_of_coarsening_if_regular : gain_of_coarsening)) {
    search.nanoseconds += time_of_separator(part);
    if (Separator other = separate_by_coarsening(checkpoint, part, 0); other.cost() < best.cost()) {
      best = std::move(other);
      is_regular = false;
    }
  }
  if (!is_regular && pays(gain_of_metis)) add_metis(*this, part, search);
  for (int retry = 1; retry <= most_retries && pays(gain_of_retry / retry); ++retry) {
    search.attempts.emplace_back([retry](const Graph& graph, const Checkpoint& check) {
      return separate_by_coarsening(check, graph, retry);
    });
    search.nanoseconds += time_of_separator(part);
  }
  search.best = std::move(best);
  return search;
}

}  // namespace tessera::symbolic
