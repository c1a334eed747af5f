#pragma once

#include <unordered_map>
#include <unordered_set>

#include <tessera/runtime.hpp>

#include "data/datum.hpp"

namespace tessera::detail {

/// What a thread submitted inside Runtime::record.
struct CapturedWork {
  struct Submitted {
    std::unique_ptr<Task> task;
    TaskOptions options{};
    bool is_on_this_rank = false;
  };
  /// A call of Runtime::claim, before the task at that position.
  struct Claim {
    std::size_t position;
    std::vector<DatumPointer> data;
    bool may_change;
  };
  /// How all the tasks together use a datum.
  struct Use {
    DatumPointer datum;
    Mode first;
    std::size_t first_task = 0;
    bool is_written = false;
  };

  std::vector<Submitted> tasks;
  std::vector<Claim> claims;
  std::unordered_map<const Datum*, Use> uses;
  /// The data in the runtime's memory that were given up while it was recorded.
  std::vector<Storage> temporaries;
};

/// While it lives, the calling thread's tasks go to it and not to the workers.
class Capture {
 public:
  /// Throws Error if the thread has one already.
  Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  static Capture* current() { return current_; }

  void add(std::unique_ptr<Task> task, const TaskOptions& options);
  void claim(std::span<const DatumPointer> data, bool may_change);
  void note_new(const Storage& storage) { made_.insert(storage.tiles().front().get()); }
  /// Takes over data in the runtime's memory, if a task has used them. Returns whether it did.
  bool adopt(Storage& storage);

  /// Ends it. Temporaries that are read and changed get tasks that give them their first values again.
  CapturedWork finish();

 private:
  static inline thread_local Capture* current_ = nullptr;

  CapturedWork work_;
  /// The first tile of each array that has been made since it began.
  std::unordered_set<const Datum*> made_;
};

}  // namespace tessera::detail
