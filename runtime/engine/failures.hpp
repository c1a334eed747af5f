#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include <tessera/detail/task.hpp>

namespace tessera::detail {

/// An exception that has stopped tasks of one scope. Every datum that it has invalidated points to it.
struct Failure {
  std::exception_ptr exception;
  std::shared_ptr<const ScopeState> scope;
  /// What happened, with the task's name, for the message if nobody waits. Empty for a stop that was asked
  /// for.
  std::string text;
  /// The number of the last task that it stopped.
  std::uint64_t last_stopped = 0;
  /// A wait has told the owner about it, for the tasks up to this number.
  std::uint64_t reported_through = 0;
  /// The owner has waited for everything, so the data that point here count as sound again.
  bool forgotten = false;
  /// The failure of another scope that it comes from, through data that they share.
  std::shared_ptr<Failure> origin{};
  /// The exception's own message, for a trace.
  std::string cause{};
};

/// Carries exceptions along the data flow, from the tasks that throw them to the waits that rethrow them.
class Failures {
 public:
  using Pointer = std::shared_ptr<Failure>;

  /// The failure that has invalidated an input of the task or stopped its scope, or null if the task should
  /// run. `submitted` has its scope and its number: it is the task itself, or the launch that it is part of.
  Pointer cancelling(const Task& task, const Task& submitted);
  /// Records the exception that is being handled, and puts the task's name into its message.
  Pointer caught(const Task& task, const Task& submitted);
  /// Marks what the task writes as invalidated by `failure`, or as sound if that is null.
  void mark_outputs(const Task& task, const Pointer& failure);
  /// If not, no data are invalid.
  bool has_any() const { return has_any_; }
  bool is_invalid(const Datum& datum);

  /// Returns the first exception that has invalidated any of these data. Those that the caller's own tasks
  /// have invalidated become sound again.
  std::exception_ptr take(std::span<const DatumPointer> data, std::uint64_t submitted);
  /// Forgets the failures of one scope, or all that the caller answers for, and returns the earliest that no
  /// wait has reported.
  std::exception_ptr take(const ScopeState& scope);
  std::exception_ptr take_callers();
  /// Forgets every failure. Returns the text of the earliest that no wait has reported, and how many more
  /// there are; or nothing.
  std::string take_unreported();

 private:
  Pointer add(Failure failure);
  /// The task's scope's own record of a failure; or of its stop, if that is null.
  Pointer own_copy(const Task& task, const Pointer& failure);
  template <class Predicate>
  std::exception_ptr take_if(Predicate is_taken);

  /// It also guards each datum's failure.
  std::mutex mutex_;
  std::vector<Pointer> failures_;
  std::atomic<bool> has_any_ = false;
};

}  // namespace tessera::detail
