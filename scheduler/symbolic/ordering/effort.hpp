#pragma once

// How much work an ordering is worth. Times are nanoseconds on one Zen 3 core, from the benchmark's matrices.
// Only their ratios matter, and no profile changes them.

#include "dissection.hpp"

namespace tessera::symbolic {

inline constexpr double time_of_flop = 0.035, time_of_entry_of_r = 10, time_of_graph_step = 8;
/// A shorter ordering is not worth sharing among the workers.
inline constexpr double least_shared_time = 4e6;
/// A part with fewer nodes is never split.
inline constexpr Index32 smallest_part = 128;

inline double time_of_minimum_fill(const Graph& graph) {
  return 400.0 * graph.nodes() + 25.0 * graph.edges();
}

/// In two and three dimensions, a whole dissection takes 5 to 20 times the cube of its first separator.
inline double flops_under(Index separator) {
  return 10 * std::pow(separator, 3);
}

/// Two ways to give a Dissection its separators.
struct Separators {
  /// By METIS, for every part that is not small.
  Dissection::Search by_metis(const Graph& part) const;
  /// The first parts are split so that the leaves can be ordered side by side. Any other effort has to save
  /// more time than it takes.
  Dissection::Search where_they_pay(const Graph& part, Dissection::Place place,
                                    const Checkpoint& checkpoint) const;

  const Host& host;
  /// The memory that the analysis has taken.
  double bytes_held;
  double factorizations;
  /// Of the whole graph, if it has been made.
  const Probe* probe = nullptr;
};

}  // namespace tessera::symbolic
