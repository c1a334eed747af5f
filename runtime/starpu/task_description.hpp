#pragma once

#include <starpu.h>

#include <tessera/runtime.hpp>

#include "starpu/tile_interface.hpp"

namespace tessera::detail {

/// What StarPU calls back for a task.
class TaskRunner {
 public:
  /// `buffers` has a Buffer for each Task::Access::slot.
  virtual void run(Task& task, void** buffers, Device device) = 0;
  /// On a CPU, for a task that StarPU never saw.
  virtual void run_at_home(Task& task) = 0;
  /// What a CUDA body queued has run. Its successors have not been released yet.
  virtual void end_on_gpu(const Task& task) = 0;
  virtual void finish(std::unique_ptr<Task> task) = 0;
  /// `worker` is a position in Machine::workers.
  virtual double predicted_seconds(const Task& task, int worker) const = 0;

 protected:
  ~TaskRunner() = default;
};

/// A StarPU task that is none of the runtime's own. It looks for work.
class Helper {
 public:
  virtual void serve(bool was_restricted) = 0;

 protected:
  ~Helper() = default;
};

/// Where a task may run. By default that is wherever it has a body and fits.
struct TaskPlacement {
  std::optional<Device> device{};
  std::optional<int> gpu{};
  /// So no other such task runs beside it on its GPU.
  bool on_first_stream = false;
};

/// Turns tasks into StarPU's.
class TaskDescriber {
 public:
  explicit TaskDescriber(const Machine& machine);

  /// Says where it may run, and which of its data StarPU has to bring there. That is null for a CPU and no
  /// data, which `start` can describe on any thread. Calls must not overlap.
  starpu_task* place(Task& task, const TaskPlacement& placement) const;
  static bool is_for_gpus_only(const starpu_task* description) {
    return description != nullptr && description->cl->cpu_funcs[0] == nullptr;
  }
  /// Submits a task, with what `place` gave.
  void start(Task& task, starpu_task* description) const noexcept;
  /// It runs on any CPU worker but the shunned one, if that is not negative.
  void start(Helper& helper, int priority, int shunned) const noexcept;
  /// What the task could make a GPU allocate.
  std::size_t gpu_bytes(const Task& task) const;

 private:
  starpu_task* describe_for_cpus(Task& task) const;
  /// Returns the number of buffers.
  int assign_slots(Task& task, bool runs_at_home) const;

  const Machine& machine_;
  std::size_t largest_gpu_task_;
  /// For each kind of core, StarPU's bitmap of its workers.
  std::array<std::vector<std::uint32_t>, WorkerKind::most_cores> workers_of_core_;
  /// The same for each GPU; for the CPUs and each GPU's first stream; and for all the workers but one.
  std::vector<std::vector<std::uint32_t>> workers_of_gpu_;
  std::vector<std::uint32_t> one_for_each_gpu_;
  std::vector<std::vector<std::uint32_t>> workers_without_;
};

}  // namespace tessera::detail
