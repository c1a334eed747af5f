#pragma once

#include "sparse_qr/plan/schedule.hpp"

namespace tessera::qr {

/// Gives each node its group and its leader, and each band of R its holder. The nodes must have their costs
/// and sizes.
///
/// It is the subforest-to-subcube mapping: a group's subtrees are split between its two halves, and while
/// that cannot be done evenly, the root of the heaviest goes to the whole group. The first rank counts as
/// having `entries_of_first` entries already.
void deal_to_ranks(Schedule& schedule, int ranks, double entries_of_first);

/// Of a tiled front's row of tiles, without the right-hand sides.
Index r_entries_of_row(const TaskNode& node, Index i);

}  // namespace tessera::qr
