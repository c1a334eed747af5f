#pragma once

#include <starpu.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <memory>

#include "data/history.hpp"

namespace tessera::detail {

class Dependencies;
struct Failure;
struct ScopeState;

/// Where a tile lies in its array; see DataUse.
struct Place {
  std::uint64_t array = 0;
  const void* origin = nullptr;
  Index first_row = 0;
  Index first_col = 0;
  bool tail = false;
};

/// What every rank knows of a tile that has an owner.
struct Sharing {
  /// The same on every rank.
  std::uint64_t number = 0;
  int owner = 0;
  /// Every rank has a place for it, which a wait fills.
  bool whole = false;
  /// The owner, unless another rank has written it since.
  int source = 0;
  bool is_gathered = true;
  /// The other ranks that have its values, and its place among their copies.
  std::map<int, std::list<Datum*>::iterator> copies{};
  /// This rank's, if it is one of those.
  DatumPointer copy{};
};

struct Datum {
  /// One count in `users`, for a thread that waits on the datum. It shares the word so that a task can
  /// let go and learn whether to wake anyone in one step; after that step the datum may be gone.
  static constexpr std::uint64_t watcher = std::uint64_t{1} << 40;

  /// Null once its owner has let go of it.
  const Engine* engine = nullptr;
  bool registered = true;
  /// Null until something may take it from its home, so data that stay there cost StarPU nothing.
  starpu_data_handle_t handle = nullptr;
  Buffer home;
  /// The memory that `home` is in.
  int home_node = STARPU_MAIN_RAM;
  Place place;
  std::atomic<bool> read_only = false;
  /// Null if every rank has its own.
  std::unique_ptr<Sharing> sharing;
  /// Keeps the runtime's memory, or an Object's value, alive.
  std::shared_ptr<void> owner;
  std::list<DatumPointer>::iterator registration;
  /// The list of released data runs through them, since an allocation that failed there could not be
  /// reported.
  Datum* next_released = nullptr;

  /// Its owner and its unfinished accesses, plus watchers.
  std::atomic<std::uint64_t> users = 1;
  /// Its only valid copy may be on another memory node than its home.
  std::atomic<bool> may_be_remote = false;
  /// A task that a CPU may run has used it.
  std::atomic<bool> is_used_on_host = false;
  /// A wait wants its values, so they start for home as soon as its last task ends.
  std::atomic<bool> is_wanted_home = false;
  std::atomic<bool> is_released = false;
  bool is_released_on_gpu = false;
  /// Whether it has a failure, which only Failures may touch.
  std::atomic<bool> is_invalid = false;
  std::shared_ptr<Failure> failure;
  /// Of the last task that may have moved it. It is only compared.
  std::atomic<const ScopeState*> last_scope = nullptr;

  /// In a single process, these order its tasks.
  std::shared_ptr<Dependencies> last_writer;
  std::vector<std::shared_ptr<Dependencies>> readers_since;
  /// The last task submitted with it, and its buffer in that task.
  std::uint64_t last_task = 0;
  int slot = 0;
  /// Of the tasks that a trace or a Recording has seen.
  History history;

  bool idle() const { return users % watcher <= 1; }
};

}  // namespace tessera::detail
