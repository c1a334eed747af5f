#pragma once

#include <starpu.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>

#include <tessera/detail/storage.hpp>

namespace tessera::detail {

struct Failure;

struct Datum {
  /// One count in `users`, for a thread that waits on the datum. It shares the word so that a task can
  /// let go and learn whether to wake anyone in one step; after that step the datum may be gone.
  static constexpr std::uint64_t watcher = std::uint64_t{1} << 40;

  /// Null once its owner has let go of it.
  Engine* engine = nullptr;
  /// Null once it is unregistered.
  starpu_data_handle_t handle = nullptr;
  Buffer home;
  bool read_only = false;
  /// Keeps the runtime's memory, or an Object's value, alive.
  std::shared_ptr<void> owner;
  std::list<DatumPointer>::iterator registration;

  /// Its owner and its unfinished accesses, plus watchers.
  std::atomic<std::uint64_t> users = 1;
  /// A task may have moved it to another memory node since it was last brought home.
  std::atomic<bool> away = false;
  std::shared_ptr<Failure> failure;

  /// The last task submitted with it, and its buffer in that task.
  std::uint64_t last_task = 0;
  int slot = 0;

  bool idle() const { return users % watcher <= 1; }
};

}  // namespace tessera::detail
