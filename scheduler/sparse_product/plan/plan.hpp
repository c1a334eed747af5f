#pragma once

#include <functional>

#include <tessera/partition.hpp>
#include <tessera/product_options.hpp>

#include "sparse_product/plan/costs.hpp"
#include "sparse_product/plan/survey.hpp"

namespace tessera::sparse {

/// Waking workers and waiting for them takes 50 µs on a quiet machine, and several times that on a shared
/// one. A job that saves less than this is done at once.
inline constexpr double brief_seconds = 250e-6;
/// The same for a product that is replayed, with the workers still awake from the last.
inline constexpr double brief_replayed_seconds = 5e-6;

struct Plan {
  /// The chosen one is first.
  std::vector<FormatEstimate> candidates;
  bool calibrated = false;
  /// Of the first candidate, and of the next ones if they are worth timing against it.
  std::vector<Partition> bands;
  bool for_gpus = false;
};

/// The runtime's GPUs, of which there may be none.
struct Gpus {
  int count = 0;
  /// Of one band's product, and of copies.
  CostLaw product{}, upload{}, download{};
  /// What all of them can keep of a matrix, and see Machine::largest_gpu_task.
  double memory = 0;
  double largest_task = 0;
};

struct PlanRequest {
  SparsePattern pattern;
  NumberType type;
  ProductOptions options;
  int workers = 1;
  /// What sharing a product has to save.
  double least_saving = brief_seconds;
  /// The bytes that are free for timing several formats, if a clock may decide.
  double room_for_trials = 0;
  bool blocks_only = false;
  /// Whether one triangle can stand for the matrix. Checking takes a pass, so it is asked only if that would
  /// win.
  std::function<bool()> is_symmetric;
  /// `workers` are the CPUs beside these.
  Gpus gpus{};
};

/// Throws InputError for a bad option.
Plan make_plan(const PlanRequest& request, const Costs& costs);

}  // namespace tessera::sparse
