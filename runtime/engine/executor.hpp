#pragma once

#include "data/allocator.hpp"
#include "engine/failures.hpp"
#include "mpi/job.hpp"
#include "starpu/task_description.hpp"

namespace tessera::detail {

/// Runs the bodies of tasks, unless they are cancelled, and passes on their failures.
class Executor final : public TaskRunner {
 public:
  /// `job` is null in a single process.
  Executor(const Machine& machine, const Allocator& memory, Activity& activity, Observer& observer,
           Failures& failures, const TaskDescriber& describer, Job* job, spdlog::logger& log)
      : machine_(machine),
        memory_(memory),
        activity_(activity),
        observer_(observer),
        failures_(failures),
        describer_(describer),
        job_(job),
        log_(log) {}

  /// A brief task passes no buffers, and runs on its data's own memory.
  void run(Task& task, void** buffers, Device device) override;
  void end_on_gpu(const Task& task) override;
  void finish(std::unique_ptr<Task> task) override;
  double predicted_seconds(const Task& task, int worker) const override {
    return observer_.predicted(*task.observation, worker);
  }

 private:
  void run_body(Task& task, void** buffers, Device device);

  const Machine& machine_;
  const Allocator& memory_;
  Activity& activity_;
  Observer& observer_;
  Failures& failures_;
  const TaskDescriber& describer_;
  Job* job_;
  spdlog::logger& log_;
};

}  // namespace tessera::detail
