#pragma once

#include <atomic>
#include <mutex>

#include "engine/recorder.hpp"
#include "model/learner.hpp"
#include "trace/record/tracer.hpp"

namespace tessera::detail {

/// What is kept of a task that is placed by its cost, traced, recorded or timed.
struct Observation {
  static constexpr int kinds = WorkerKind::most_cores + 1;
  static int index_of(WorkerKind kind) { return kind.device == Device::cuda ? kinds - 1 : kind.core; }

  Work work;
  /// Seconds on each kind of worker that the runtime has.
  std::array<double, kinds> predicted{};
  /// It runs there if it can.
  std::optional<WorkerKind> confined_to;
  std::optional<Device> device;

  std::shared_ptr<Tracer> tracer;
  TracedTask traced;
  TaskRun run;
  std::shared_ptr<Recorder> recorder;
  std::shared_ptr<TaskRecord> record;
  std::shared_ptr<Learner> learner;
};

/// Predicts the engine's tasks, and reports them to whatever is watching: a trace, a Recording or a Learner.
/// While nothing is, and the policy is blind to costs, a task pays only for `wanted`.
class Observer {
 public:
  Observer(const Machine& machine, std::shared_ptr<const Profile> profile);

  std::shared_ptr<const Profile> profile() const;
  void set_profile(std::shared_ptr<const Profile> profile);
  std::shared_ptr<Recorder> recorder() const;
  /// Null ends it. Throws Error if there is one already.
  void set_recorder(std::shared_ptr<Recorder> recorder);
  /// Returns the learner that it replaces.
  std::shared_ptr<Learner> set_learner(std::shared_ptr<Learner> learner,
                                       std::optional<WorkerKind> confined_to = {});

  bool places_by_cost() const { return places_by_cost_; }
  bool wanted() const { return places_by_cost_ || is_watched(); }
  bool is_watched() const { return watched_.load(std::memory_order_relaxed) || Tracer::is_recording(); }

  /// Its seconds on a CPU, if it states its work or has a fitted law.
  std::optional<double> predict(const Task& task) const;

  /// Calls must be in the order of submission.
  std::unique_ptr<Observation> submitted(const Task& task, const TaskOptions& options);
  /// The observation's run is complete but for its end, which is now.
  void finished(const CodeletInfo& codelet, Observation& observation);

  double predicted(const Observation& observation, int worker) const {
    return observation.predicted[Observation::index_of(kind_of(worker))];
  }

 private:
  WorkerKind kind_of(int worker) const { return worker >= 0 ? machine_.workers[worker] : WorkerKind{}; }
  std::unique_ptr<Observation> begin(const CodeletInfo& codelet, const Work& work);
  void publish();

  const Machine& machine_;
  bool places_by_cost_;
  std::vector<WorkerKind> kinds_;
  /// When each worker last finished a task. Only that worker touches it.
  std::vector<Clock::time_point> free_since_;
  std::atomic<bool> watched_ = false;

  mutable std::mutex mutex_;
  std::shared_ptr<const Profile> profile_;
  std::shared_ptr<Recorder> recorder_;
  std::shared_ptr<Learner> learner_;
  std::optional<WorkerKind> confined_to_;
  /// The last tracer that was told about the workers.
  Index introduced_to_ = 0;
};

}  // namespace tessera::detail
