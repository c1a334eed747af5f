#pragma once

// Waiting for less time than it takes to sleep and wake.

#include <sched.h>

#include <atomic>
#include <chrono>
#include <cstddef>

namespace tessera::detail {

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

inline void prefetch(const void* start, std::size_t bytes) {
  for (std::size_t offset = 0; start != nullptr && offset < bytes; offset += 64)
    __builtin_prefetch(static_cast<const std::byte*>(start) + offset);
}

/// A busy wait. After `eager`, it offers its core to other threads at every turn.
class Spin {
 public:
  using Microseconds = std::chrono::microseconds;
  /// About ten times what it costs to sleep and be woken.
  static constexpr Microseconds usual_limit{500};

  explicit Spin(Microseconds eager = Microseconds(20), Microseconds limit = usual_limit)
      : eager_(eager), limit_(limit) {}

  /// Waits a moment, and says whether the limit is still to come.
  bool again() {
    const auto now = std::chrono::steady_clock::now();
    if (turns_++ == 0) start_ = now;
    waited_ = now - start_;
    if (waited_ < eager_) {
      relax();
    } else {
      sched_yield();
    }
    return waited_ < limit_;
  }
  void restart() {
    turns_ = 0;
    waited_ = {};
  }
  std::chrono::nanoseconds waited() const { return waited_; }

 private:
  Microseconds eager_;
  Microseconds limit_;
  long turns_ = 0;
  std::chrono::steady_clock::time_point start_;
  std::chrono::nanoseconds waited_{0};
};

/// For a few instructions. A mutex would put its waiter to sleep.
class SpinLock {
 public:
  void lock() {
    constexpr int eager_turns = 100;
    for (int turn = 0; held_.exchange(true, std::memory_order_acquire);) {
      while (held_.load(std::memory_order_relaxed)) {
        if (turn < eager_turns) {
          ++turn;
          relax();
        } else {
          sched_yield();
        }
      }
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace tessera::detail
