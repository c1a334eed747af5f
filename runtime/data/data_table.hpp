#pragma once

#include <list>
#include <set>

#include "data/transfers.hpp"

namespace tessera::detail {

/// Every datum of a runtime, from its registration until its owner and its last task have let go of it.
class DataTable {
 public:
  DataTable(const Engine* engine, Activity& activity, Transfers& transfers)
      : engine_(engine), activity_(activity), transfers_(transfers) {}

  DatumPointer add(const Buffer& home, const Place& place, bool read_only, std::shared_ptr<void> owner);
  /// Unregisters the data after waiting for their tasks. The caller's own memory gets their values.
  void remove(std::span<const DatumPointer> data);
  /// Has the data unregistered some time after their tasks have run. Their values are lost.
  void release(std::span<const DatumPointer> data);
  /// Unregisters the released data whose tasks have run. Workers may not.
  void collect_released();
  bool has_collectable() const { return any_collectable_.load(std::memory_order_relaxed); }
  /// Unless at most `bytes` of released data are left, blocks until that holds or collecting would leave
  /// well under it. Returns whether it blocked.
  bool wait_for_released(std::size_t bytes);
  /// The part of the released data that only GPUs have used, whose host memory may never be touched.
  std::size_t released_on_gpus() const { return released_on_gpus_; }
  /// These two are for a runtime that has stopped.
  std::vector<DatumPointer> all() const { return {registered_.begin(), registered_.end()}; }
  void clear();

  /// Gives up one count of a datum's users, and says whether a thread was waiting for that.
  bool let_go(Datum& datum);
  void wait_until_idle(Datum& datum);
  /// Fetches the writable data that no task is using: those that a scope used last, or all if it is null.
  void fetch_idle(const ScopeState* scope);
  /// Before a wait that will fetch them: each starts for home as soon as its last task ends.
  static void want_home(std::span<const DatumPointer> data);
  void want_home(const ScopeState* scope);

 private:
  void unregister(Datum& datum);

  const Engine* engine_;
  Activity& activity_;
  Transfers& transfers_;

  std::mutex list_mutex_;
  std::list<DatumPointer> registered_;

  /// It guards the list of released data whose tasks have run.
  alignas(64) std::mutex released_mutex_;
  Datum* collectable_ = nullptr;
  std::atomic<bool> any_collectable_ = false;
  std::atomic<std::size_t> released_bytes_ = 0;
  std::atomic<std::size_t> released_on_gpus_ = 0;
  /// The part of those whose tasks have run.
  std::size_t collectable_bytes_ = 0;
  /// For each thread that waits, the released bytes with unfinished tasks at which it wakes.
  std::multiset<std::size_t> wake_levels_;
  std::condition_variable freed_;
};

}  // namespace tessera::detail
