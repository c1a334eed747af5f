#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include <tessera/detail/task.hpp>

namespace tessera::detail {

/// An exception that a task threw. Every datum that it has spoiled points to it.
struct Failure {
  std::exception_ptr exception;
  /// The number of the last task that it stopped.
  std::uint64_t last_stopped = 0;
  /// A wait has told the caller about it, for the tasks up to this number.
  std::uint64_t reported_through = 0;
  /// A wait for everything has passed, so the data that point here count as sound again.
  bool forgotten = false;
};

/// Carries exceptions along the data flow, from the tasks that throw them to the waits that rethrow them.
/// A datum's failure needs no lock of its own: StarPU orders it with the datum's values.
class Failures {
 public:
  using Pointer = std::shared_ptr<Failure>;

  /// The failure that has spoiled an input of the task, or null if the task should run.
  Pointer cancelling(const Task& task);
  /// Records the exception that is being handled.
  Pointer caught(const Task& task);
  /// Marks what the task writes as spoiled by `failure`, or as sound if that is null.
  static void mark_outputs(const Task& task, const Pointer& failure);

  /// Makes these data sound again, and returns the first exception that had spoiled any.
  std::exception_ptr take(std::span<const DatumPointer> data, std::uint64_t submitted);
  /// Forgets every failure, and returns the earliest that no wait has reported.
  std::exception_ptr take_all();

 private:
  std::mutex mutex_;
  std::vector<Pointer> failures_;
};

}  // namespace tessera::detail
