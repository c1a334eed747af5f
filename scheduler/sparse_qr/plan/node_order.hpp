#pragma once

// The order in which the nodes of the task tree are submitted.

#include "sparse_qr/plan/schedule.hpp"

namespace tessera::qr {

/// It needs the least memory.
std::vector<Index32> postorder_of(const Schedule& schedule);

/// Memory lets the submitter run only a little ahead, and in postorder the next few nodes mostly wait for one
/// another. This is the order in which they would start on so many workers.
std::vector<Index32> order_for_workers(const Schedule& schedule, int workers);

/// The most scalars that are alive if the nodes run one by one in that order, apart from scratch space.
double peak_entries_of(const Schedule& schedule, std::span<const Index32> order);

}  // namespace tessera::qr
