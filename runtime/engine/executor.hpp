#pragma once

#include "data/allocator.hpp"
#include "engine/failures.hpp"
#include "mpi/job.hpp"
#include "starpu/task_description.hpp"

namespace tessera::detail {

/// A task with its data where they are at home.
struct BoundTask {
  Task* task;
  std::span<const Buffer* const> buffers;
};

/// Runs the bodies of tasks, unless they are cancelled, and passes on their failures.
class Executor final : public TaskRunner {
 public:
  /// `job` is null in a single process.
  Executor(const Machine& machine, const Allocator& memory, Activity& activity, Observer& observer,
           Failures& failures, Crew& crew, Job* job, spdlog::logger& log)
      : machine_(machine),
        memory_(memory),
        activity_(activity),
        observer_(observer),
        failures_(failures),
        crew_(crew),
        job_(job),
        log_(log) {}

  void run(Task& task, void** buffers, Device device) override {
    crew_.taken_from_starpu();
    run(task, task, {buffers, device});
  }
  void run_at_home(Task& task) override { run(task, task, {}); }
  /// Runs tasks of a launch one after another, on the CPU.
  void run_in_launch(std::span<const BoundTask> tasks, const Task& launch, std::byte* scratch);
  void end_on_gpu(const Task& task) override;
  void finish(std::unique_ptr<Task> task) override;
  double predicted_seconds(const Task& task, int worker) const override {
    return observer_.predicted(*task.observation, worker);
  }

 private:
  struct Site {
    /// With none, it runs on its data's own memory.
    void** buffers = nullptr;
    Device device = Device::cpu;
    /// By default its worker's.
    std::byte* scratch = nullptr;
  };

  /// See Failures::cancelling.
  void run(Task& task, const Task& submitted, Site site);
  Failures::Pointer caught(const Task& task, const Task& submitted);
  void run_body(Task& task, Site site);

  const Machine& machine_;
  const Allocator& memory_;
  Activity& activity_;
  Observer& observer_;
  Failures& failures_;
  Crew& crew_;
  Job* job_;
  spdlog::logger& log_;
};

}  // namespace tessera::detail
