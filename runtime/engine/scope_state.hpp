#pragma once

#include <atomic>
#include <memory>
#include <stop_token>

#include <tessera/types.hpp>

namespace tessera::detail {

struct Reservation;

/// What the tasks of a Scope share. Each thread has one too, with no parent, for tasks outside any Scope.
struct ScopeState : std::enable_shared_from_this<ScopeState> {
  /// The innermost one of the calling thread, or of the task that it is running.
  static ScopeState& current();
  /// Makes another the current one, and returns the one that was. It is null if the thread had none yet.
  static ScopeState* enter(ScopeState* scope);

  /// The scope that answers for this one's failures: itself, or once it has ended the nearest around it.
  const ScopeState& heir() const;
  /// Whether that is `scope` or lies around it, or is a thread that has ended.
  bool answers_to(const ScopeState& scope) const;
  bool is_stopped() const;

  std::shared_ptr<ScopeState> parent;
  std::stop_token stop;
  bool obeys_parents_stop = true;
  /// See let_run_ahead.
  std::size_t slack_bytes = 0;
  /// The memory pool's lock guards it.
  std::shared_ptr<Reservation> reservation;
  /// A thread's own are not counted.
  std::atomic<Index> unfinished_tasks = 0;
  std::atomic<bool> has_ended = false;
};

}  // namespace tessera::detail
