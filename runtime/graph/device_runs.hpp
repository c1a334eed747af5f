#pragma once

#include <map>

#include "gpu/device.hpp"
#include "graph/capture.hpp"

namespace tessera::detail {

/// Consecutive tasks of a graph that are all bound for one GPU. Together they are one task, which launches a
/// CUDA graph.
class DeviceRun {
 public:
  /// By the position of their first tasks. None is of a single task, or has more data than a task may.
  static std::map<std::size_t, DeviceRun> find(const Machine& machine, const CapturedWork& work);

  std::size_t size() const { return tasks_.size(); }
  const TaskOptions& options() const { return options_; }
  /// The task keeps `owner` alive, which must keep this and the captured tasks.
  std::unique_ptr<Task> make_task(std::shared_ptr<void> owner);

 private:
  class Launch;
  struct Member {
    Task* task;
    /// Which of the run's accesses each of its own is.
    std::vector<std::size_t> positions;
  };

  /// What they would take on the device with one more.
  std::size_t bytes_with(const Task& task) const;
  void add(const CapturedWork::Submitted& each);
  void queue(const TaskContext& context) const;

  std::vector<Member> tasks_;
  std::vector<Task::Access> accesses_;
  std::unordered_map<const Datum*, std::size_t> position_of_;
  std::size_t data_bytes_ = 0;
  TaskOptions options_;
  device::CudaGraph graph_;
};

}  // namespace tessera::detail
