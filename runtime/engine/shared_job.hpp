#pragma once

#include <atomic>
#include <bitset>
#include <cstdint>

#include <tessera/detail/task.hpp>

namespace tessera::detail {

/// What a thread is waiting for: the tasks of a scope, those that use a datum, or with neither all tasks.
struct Awaited {
  const ScopeState* scope = nullptr;
  const Datum* datum = nullptr;
};

/// A task that several threads work on at once, each in a seat of its own. See Crew.
class SharedJob : public Task {
 public:
  static constexpr int most_seats = 256;

  enum class Leaving : std::uint8_t {
    /// All the work has been taken, though others may still be doing theirs.
    exhausted,
    /// Nothing has been ready for a while, or nothing is and other work waits. Whoever makes something ready
    /// calls Crew::recall.
    stalled,
    /// Other work wants the worker.
    giving_way,
  };

  struct Demand {
    int seats = 1;
    /// It is expected to end before a waiting thread could sleep and wake to any profit.
    bool is_short = false;
  };

  SharedJob() { job = this; }

  /// Its data are ready, and nobody is working on it.
  virtual Demand begin() = 0;
  virtual Leaving work_in(int seat, bool may_give_way) = 0;
  /// All its work is done, and everyone has left. Returns whether it has more, and has to begin again.
  virtual bool end() = 0;
  virtual bool uses(const Datum& datum) const = 0;

  /// A helper that is called fetches it at once.
  const void* first_line = nullptr;
  std::atomic<bool> is_stalled = false;

 private:
  friend class Crew;

  bool has_cuda_body() const final { return false; }
  void run(const TaskContext& /*context*/) final { std::terminate(); }  // Only a Crew starts it.

  int wanted_helpers() const {
    if (is_exhausted_ || is_stalled) return 0;
    return seats_ - present_ - (keeps_first_seat_ && !taken_[0] ? 1 : 0);
  }

  int seats_ = 0;
  std::bitset<most_seats> taken_;
  std::atomic<int> present_ = 0;
  bool is_exhausted_ = false;
  /// A thread that waits for it may take a seat, and workers keep off that thread's processor.
  bool expects_waiter_ = false;
  bool keeps_first_seat_ = false;
  std::uint64_t ticket_ = 0;
};

}  // namespace tessera::detail
