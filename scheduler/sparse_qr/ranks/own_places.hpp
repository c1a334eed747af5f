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

/// Gives the fronts a rank's numbers. Returns the new number of each column of A.
std::vector<Index32> renumber(Fronts& fronts, const Schedule& schedule, int rank);

/// What the other ranks need of a plan. They get no entries of A with it.
void transfer_plan(detail::Wire& wire, const Fronts& fronts, const Schedule& schedule);

}  // namespace tessera::qr
