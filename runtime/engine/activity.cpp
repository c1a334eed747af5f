#include "engine/activity.hpp"

namespace tessera::detail {
namespace {

/// Enough queued tasks that no worker runs dry while the submitter wakes, in a few megabytes.
constexpr Index least_half_window = 1024, half_window_per_worker = 128;
constexpr std::chrono::milliseconds idle_period(10);

}  // namespace

Activity::Activity(Workers& workers, Crew& crew, HostScratch& scratch)
    : workers_(workers),
      crew_(crew),
      scratch_(scratch),
      half_window_(least_half_window +
                   half_window_per_worker * (workers.machine().planned_threads + workers.machine().gpus)) {}

void Activity::watch(std::function<void()> when_idle) {
  watcher_ = std::thread([this, collect = std::move(when_idle)] {
    std::unique_lock lock(submit_mutex_);
    while (!stopping_) {
      watcher_sleeps_ = !workers_.awake();
      woken_.wait(lock, [&] { return stopping_ || !watcher_sleeps_; });
      const std::uint64_t submitted_before = submitted_;
      if (woken_.wait_for(lock, idle_period, [&] { return stopping_; })) break;
      if (submitted_ != submitted_before || !is_idle()) continue;
      lock.unlock();
      collect();
      rest_if_idle();
      lock.lock();
    }
  });
}

void Activity::stop_watching() {
  {
    const std::lock_guard lock(submit_mutex_);
    stopping_ = true;
  }
  woken_.notify_one();
  watcher_.join();
}

std::uint64_t Activity::number_next_task() {
  const std::uint64_t number = submitted_.load(std::memory_order_relaxed) + 1;
  submitted_.store(number, std::memory_order_relaxed);
  return number;
}

void Activity::wake(Index weight) {
  unfinished_ += weight;
  if (workers_.awake()) return;
  workers_.wake();
  if (std::exchange(watcher_sleeps_, false)) woken_.notify_one();
}

void Activity::begin() {
  wake(1);
  workers_.drive();
}

void Activity::begin(const Task& task) {
  wake(weight_of(task));
  if (!crew_.takes(task)) workers_.drive();
}

void Activity::end(Index weight) {
  const Index left = unfinished_ -= weight;
  if (left == 0 || (left <= half_window_ && left + weight > half_window_)) notify_counted_waiters();
}

void Activity::wait_for_room() {
  if (unfinished_.load(std::memory_order_relaxed) < 2 * half_window_ || Workers::inside_task()) return;
  const TracedWait waiting("wait for room");
  wait_until([&] { return unfinished_ <= half_window_; });
}

void Activity::notify() {
  // Taking the lock first keeps the notice from slipping between a waiter's test and its sleep.
  { const std::lock_guard lock(wait_mutex_); }
  progress_.notify_all();
}

TracedWait Activity::trace_wait() {
  const std::uint64_t count = submitted_.load(std::memory_order_relaxed);
  return TracedWait("wait for tasks", Tracer::is_recording() &&
                                          (submitted_at_last_wait_.exchange(count) != count || !is_idle()));
}

void Activity::rest_if_idle() {
  const std::lock_guard lock(submit_mutex_);
  if (!is_idle()) return;
  if (workers_.awake()) workers_.rest();
  scratch_.trim();
}

}  // namespace tessera::detail
