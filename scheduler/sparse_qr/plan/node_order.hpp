#pragma once

// The order in which the nodes of the task tree are submitted. All ranks follow one order, so that none
// waits for a message that another will never come to. In it, a node follows those of smaller groups.

#include "sparse_qr/plan/schedule.hpp"

namespace tessera::qr {

/// It needs the least memory.
std::vector<Index32> postorder_of(const Schedule& schedule);

/// Memory lets the submitter run only a little ahead, and in postorder the next few nodes mostly wait for one
/// another. This is the order in which they would start on so many workers.
std::vector<Index32> order_for_workers(const Schedule& schedule, int workers);

}  // namespace tessera::qr
