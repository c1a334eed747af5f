#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "engine/crew.hpp"
#include "memory/scratch.hpp"
#include "trace/record/tracer.hpp"

namespace tessera::detail {

/// Counts the unfinished tasks and transfers. It wakes the workers for them, puts them to rest afterwards,
/// and blocks the threads that wait.
class Activity {
 public:
  Activity(Workers& workers, Crew& crew, HostScratch& scratch);

  /// Starts a thread that calls `when_idle` and puts the workers to rest, for a caller who submits and never
  /// waits.
  void watch(std::function<void()> when_idle);
  void stop_watching();

  /// StarPU adds a task to its handles one at a time, so two submissions at once could form a cycle. This
  /// lock orders them. The next three need it.
  [[nodiscard]] std::unique_lock<std::mutex> lock_submission() { return std::unique_lock(submit_mutex_); }
  std::uint64_t number_next_task();
  /// A transfer or a message.
  void begin();
  void begin(const Task& task);
  void end(Index weight = 1);
  /// How many tasks it counts for, by the memory that it holds.
  static Index weight_of(const Task& task) {
    return task.job != nullptr ? 1 + std::ssize(task.accesses) / 16 : 1;
  }

  std::uint64_t submitted() const { return submitted_; }
  Index unfinished() const { return unfinished_; }
  bool is_idle() const { return unfinished_ == 0; }
  /// Blocks while thousands of tasks and messages are unfinished.
  void wait_for_room();
  /// The condition is tested when the runtime falls idle, and at each call of notify or
  /// notify_counted_waiters.
  template <class Condition>
  void wait_until(Condition condition, Awaited awaited = {}) {
    help_until(condition, awaited);
    ++waiters_;
    wait_for_notice(condition);
    --waiters_;
  }
  /// See Crew. It comes before any sleep.
  void help_until(const std::function<bool()>& condition, Awaited awaited) {
    crew_.help_until(condition, awaited);
  }
  /// The condition is tested at each call of notify.
  template <class Condition>
  void wait_for_notice(Condition condition) {
    std::unique_lock lock(wait_mutex_);
    progress_.wait(lock, condition);
  }
  void notify();
  void notify_counted_waiters() {
    if (waiters_ > 0) notify();
  }
  /// A wait with nothing new to wait for is left out of the trace.
  TracedWait trace_wait();
  void rest_if_idle();

 private:
  void wake(Index weight);

  Workers& workers_;
  Crew& crew_;
  HostScratch& scratch_;
  /// Submission blocks at twice this many unfinished tasks, until they are down to it.
  Index half_window_;

  /// It also guards waking and resting.
  std::mutex submit_mutex_;
  std::atomic<std::uint64_t> submitted_ = 0;
  std::atomic<std::uint64_t> submitted_at_last_wait_ = 0;
  std::condition_variable woken_;
  bool stopping_ = false;
  bool watcher_sleeps_ = false;
  std::thread watcher_;

  alignas(64) std::atomic<Index> unfinished_ = 0;
  std::atomic<int> waiters_ = 0;
  alignas(64) std::mutex wait_mutex_;
  std::condition_variable progress_;
};

}  // namespace tessera::detail
