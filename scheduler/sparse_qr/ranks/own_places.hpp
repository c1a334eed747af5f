#pragma once

// A rank after the first numbers its own rows and columns from zero, so that its vectors have no others.

#include <tessera/detail/messages.hpp>

#include "sparse_qr/plan/plan.hpp"

namespace tessera::qr {

enum class Side : std::uint8_t { rows, pivots };

struct OwnPlace {
  /// In the row order or the column order.
  Index32 place;
  /// The rank leads its node, and so has its results.
  bool is_led;
};

/// Those of the nodes that a rank works on, by their numbers there.
std::vector<OwnPlace> own_places(const Schedule& schedule, int rank, Side side);

void for_each_own_front(const Fronts& fronts, const Schedule& schedule, int rank, auto visit) {
  for (const TaskNode& node : schedule.nodes) {
    for (Index32 f = node.fronts.first_front; f < node.fronts.end_front && node.ranks().has(rank); ++f)
      visit(fronts.fronts[f]);
  }
}

/// What every rank needs of a schedule.
void transfer_task_tree(detail::Wire& wire, const Schedule& schedule);
/// What one needs beside that: the fronts and maps of its nodes and of their children. The rest stay unset.
void transfer_own_fronts(detail::Wire& wire, const Fronts& fronts, const Schedule& schedule, int rank);

/// Gives those fronts the rank's numbers. Their non-pivotal columns all get the number 0: only a column's
/// scale would go by that, and the rank gets its rows scaled.
void renumber(Fronts& fronts, const Schedule& schedule, int rank);

}  // namespace tessera::qr
