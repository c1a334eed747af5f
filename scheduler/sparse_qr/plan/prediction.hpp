#pragma once

// The time and the memory that a schedule will take on each rank.

#include <functional>

#include "sparse_qr/plan/schedule.hpp"

namespace tessera::qr {

/// For the first rank to give the others the plan and their rows, and to get their pivots.
double seconds_to_hand_out(const Fronts& fronts, int ranks, const TaskCosts& costs, std::size_t scalar_bytes);

/// What factorizing a node takes of its busiest rank, with the messages. More workers move those no faster.
Forecast forecast_of_share(const Schedule& schedule, const TaskNode& node, const TaskCosts& costs,
                           std::size_t scalar_bytes);

struct Prediction {
  double seconds = 0;
  /// How much of that each rank works.
  std::vector<double> busy;
};

/// When the nodes end, if each takes forecast_of(node) of each of its ranks: not before all the work is done,
/// nor before any path is.
Prediction predict(const Schedule& schedule, int workers,
                   const std::function<Forecast(const TaskNode&)>& forecast_of);

/// For each rank, the most scalars that are alive if the nodes run one by one in that order, apart from
/// scratch space.
std::vector<double> peak_entries_of(const Schedule& schedule, std::span<const Index32> order);

/// What a rank may hold of a shared front beyond its share: rows of tiles and panels on their way.
double entries_in_transit(const TaskNode& node);

}  // namespace tessera::qr
