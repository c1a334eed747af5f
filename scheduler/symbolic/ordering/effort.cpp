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

std::optional<Separator> if_balanced(Separator separator) {
  return std::isfinite(separator.cost()) ? std::optional(std::move(separator)) : std::nullopt;
}

}  // namespace

std::optional<Separator> Separators::by_metis(const Graph& part) const {
  if (part.nodes() < smallest_part) return std::nullopt;
  // METIS keeps a weighted graph for each level of coarsening, and their edges thin out slowly.
  constexpr double bytes_per_edge = 48, bytes_per_node = 150;
  host.require_memory("the METIS ordering",
                      bytes_held + bytes_per_edge * part.edges() + bytes_per_node * part.nodes(),
                      "try the colamd ordering");
  Separator separator = separate_by_metis(part);
  separator.nanoseconds = metis_over_coarsening * time_of_separator(part);
  return if_balanced(std::move(separator));
}

std::optional<Separator> Separators::where_they_pay(const Graph& part, Dissection::Place place,
                                                    const Checkpoint& checkpoint) const {
  // What each is likely to save of a part's flops, for the time of one separator by coarsening. METIS is
  // seldom better, but can be by far where a mesh has shortcuts.
  constexpr double gain_of_level = 0.2, gain_of_coarsening = 0.4, gain_of_coarsening_if_regular = 0.03;
  constexpr double gain_of_metis = 0.005, gain_of_retry = 0.005;
  constexpr int shared_levels = 2, most_retries = 3;
  constexpr double longest_leaf = 3 * least_shared_time;
  const auto worth = [&](Index separator) {
    return factorizations * time_of_flop * flops_under(separator) / time_of_separator(part);
  };
  const bool is_large = time_of_minimum_fill(part) > least_shared_time;
  const bool is_shared =
      (is_large && place.depth < shared_levels) || time_of_minimum_fill(part) > longest_leaf;
  // A part's own separator is about half its halo. Under an empty one nothing is known yet.
  const Index halo_columns =
      std::accumulate(part.weights.begin() + part.nodes(), part.weights.end(), Index{0});
  const bool may_pay = place.parent_separator == 0 ? is_large || place.depth == 0
                                                   : gain_of_level * worth(halo_columns / 2) > 1;
  if (part.nodes() < smallest_part || !(is_shared || may_pay)) return std::nullopt;

  Separator best = place.depth == 0 && probe != nullptr ? separate_by_levels(part, *probe)
                                                        : separate_by_levels(part, Probe(part));
  const double unrefined = best.cost();
  refine(part, best);
  // In a regular mesh, refinement hardly improves a level, and nor does anything else.
  bool is_regular = std::isfinite(unrefined) && best.cost() >= 0.97 * unrefined;
  const auto pays = [&](double gain) { return gain * worth(best.weights[Separator::between]) > 1; };
  double spent = levels_over_coarsening;
  const auto take_if_better = [&](std::optional<Separator> other, double time = 1) {
    spent += time;
    if (!other || other->cost() >= best.cost()) return;
    best = std::move(*other);
    is_regular = false;
  };
  if (std::isinf(best.cost()) || pays(is_regular ? gain_of_coarsening_if_regular : gain_of_coarsening))
    take_if_better(separate_by_coarsening(checkpoint, part, 0));
  if (!is_regular && pays(gain_of_metis)) take_if_better(by_metis(part), metis_over_coarsening);
  for (int retry = 1; retry <= most_retries && pays(gain_of_retry / retry); ++retry)
    take_if_better(separate_by_coarsening(checkpoint, part, retry));
  best.nanoseconds = spent * time_of_separator(part);
  return if_balanced(std::move(best));
}

}  // namespace tessera::symbolic
