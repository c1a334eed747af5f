#pragma once

#include <map>
#include <mutex>
#include <typeindex>

#include <tessera/qr_options.hpp>

#include "qr/arrays.hpp"
#include "sparse_qr/plan/schedule.hpp"

namespace tessera::qr {

/// All that a plan depends on, beside the runtime's workers.
struct PlanRequest {
  std::shared_ptr<const Analysis> analysis;
  std::shared_ptr<const Profile> profile;
  /// A stiff problem factorizes one pattern in two precisions, whose rows are padded differently.
  std::type_index scalar;
  Index32 appended = 0;
  bool keep_q = false;
  /// Whether the tiles may differ from the reference tiling, which is that of a reproducible run.
  bool tunes_tiles = false;
  bool cpu_only = false;
  std::optional<Index> tile_size{};
  std::optional<bool> batches{};
  bool forces_gpus = false;
  /// It may use so many, and with the flag it must.
  int ranks = 1;
  bool forces_ranks = false;

  /// A forced tile size leaves each task's place to the policy.
  bool may_use_gpus(const TaskNode& node) const { return !cpu_only && (node.on_gpu || tile_size); }
  bool operator==(const PlanRequest&) const = default;
};

/// The arrays of a BatchPlan, which stay on a device from one factorization or solve to the next.
struct BatchArrays {
  Vector<const BatchFront> fronts;
  Vector<const Index32> maps;
  Vector<const BatchJob> jobs;
  Vector<const ChildBand> bands;
  Vector<const Index32> own_positions;
  Vector<const StoredReflector> reflectors;
};

/// A schedule, with the arrays that its tasks read. Factorizations and threads share it.
class Plan {
 public:
  template <class T>
  static std::shared_ptr<const Plan> make(Runtime& runtime, const symbolic::Host& host,
                                          const PlanRequest& request);

  Plan(Runtime& runtime, PlanRequest request, Schedule schedule, bool has_reference_tiling);

  Runtime& runtime() const { return runtime_; }
  const PlanRequest& request() const { return request_; }
  const Fronts& fronts() const { return request_.analysis->fronts; }
  const Schedule& schedule() const { return schedule_; }
  const Registered<Structure>& structure() const { return structure_; }
  const BatchArrays& arrays_of(Index32 batch) const { return batch_arrays_.at(batch); }
  /// Whether the rounding is that of a reproducible run.
  bool has_reference_tiling() const { return has_reference_tiling_; }
  int ranks() const { return static_cast<int>(schedule_.ranks.size()); }
  /// Which of them this process is.
  int rank() const { return rank_; }
  Index32 node_of(Index32 front) const;
  /// Fills in what a summary says of the tasks.
  void describe(QrSummary& summary) const;

  /// What the tasks of one graph share of their options.
  struct Options {
    const Schedule& schedule;
    std::stop_token stop;
    /// Negative if there is no trace.
    Index first_traced_node;

    TaskOptions of_node(Index32 s) const {
      return {.label = schedule.nodes[s].label(),
              .node = first_traced_node < 0 ? -1 : first_traced_node + s,
              .stop = stop};
    }
  };
  /// Adds the task tree to the trace, if there is one that lacks it.
  Options task_options(std::stop_token stop) const;

 private:
  Runtime& runtime_;
  PlanRequest request_;
  Schedule schedule_;
  bool has_reference_tiling_;
  int rank_;
  Registered<Structure> structure_;
  /// By node.
  std::map<Index32, BatchArrays> batch_arrays_;
  mutable std::mutex trace_mutex_;
  mutable Index first_traced_node_ = -1;
};

/// Before a large factorization. The heap would hold on to the working space of the analysis, a fifth of the
/// peak, and fronts do not come from it.
void trim_heap(const Plan& plan, std::size_t scalar_bytes);

}  // namespace tessera::qr
