#include "data/data_table.hpp"

namespace tessera::detail {

DatumPointer DataTable::add(const Buffer& home, const Place& place, bool read_only,
                            std::shared_ptr<void> owner) {
  auto datum = std::make_shared<Datum>();
  datum->engine = engine_;
  datum->home = home;
  datum->place = place;
  datum->read_only = read_only;
  datum->owner = std::move(owner);
  const std::lock_guard lock(list_mutex_);
  datum->registration = registered_.insert(registered_.end(), datum);
  return datum;
}

void DataTable::remove(std::span<const DatumPointer> data) {
  if (data.empty() || !data.front()->registered) return;
  if (Workers::inside_task()) return release(data);
  const TracedWait waiting("wait for tasks",
                           Tracer::is_recording() && !std::ranges::all_of(data, &Datum::idle));
  if (data.front()->owner == nullptr) want_home(data);
  for (const DatumPointer& datum : data) {
    wait_until_idle(*datum);
    if (datum->owner == nullptr) transfers_.fetch(*datum);
    unregister(*datum);
  }
  activity_.rest_if_idle();
}

void DataTable::release(std::span<const DatumPointer> data) {
  for (const DatumPointer& datum : data) {
    if (!datum->registered) continue;
    datum->engine = nullptr;
    datum->is_released.store(true, std::memory_order_relaxed);
    released_bytes_ += datum->home.bytes();
    datum->is_released_on_gpu = datum->may_be_remote && !datum->is_used_on_host;
    if (datum->is_released_on_gpu) released_on_gpus_ += datum->home.bytes();
    let_go(*datum);
  }
}

bool DataTable::let_go(Datum& datum) {
  const std::uint64_t users = --datum.users;
  if (users == 0) {
    const std::lock_guard lock(released_mutex_);
    datum.next_released = std::exchange(collectable_, &datum);
    any_collectable_ = true;
    collectable_bytes_ += datum.home.bytes();
    if (!wake_levels_.empty() && released_bytes_ - collectable_bytes_ <= *wake_levels_.rbegin())
      freed_.notify_all();
  }
  return users > Datum::watcher && users % Datum::watcher == 1;
}

void DataTable::wait_until_idle(Datum& datum) {
  if (datum.idle()) return;
  activity_.help_until([&] { return datum.idle(); }, {.datum = &datum});
  if (datum.idle()) return;
  datum.users += Datum::watcher;
  activity_.wait_for_notice([&] { return datum.idle(); });
  datum.users -= Datum::watcher;
}

bool DataTable::wait_for_released(std::size_t bytes) {
  if (released_bytes_ <= bytes) return false;
  const TracedWait waiting("wait for memory");
  std::unique_lock lock(released_mutex_);
  // Waking for every tile would take a worker's core as often, and waking late would let many workers run
  // dry.
  constexpr std::size_t enough_to_wake_for = std::size_t{4} << 20;
  const auto level = wake_levels_.insert(bytes - std::min(bytes / 3, enough_to_wake_for));
  freed_.wait(lock, [&] {
    return released_bytes_ <= bytes ||
           (collectable_ != nullptr && released_bytes_ - collectable_bytes_ <= *level);
  });
  wake_levels_.erase(level);
  return true;
}

void DataTable::collect_released() {
  if (!any_collectable_) return;
  Datum* ready = nullptr;
  {
    const std::lock_guard lock(released_mutex_);
    ready = std::exchange(collectable_, nullptr);
    any_collectable_ = false;
  }
  std::size_t bytes = 0;
  while (ready != nullptr) {
    bytes += ready->home.bytes();
    if (ready->is_released_on_gpu) released_on_gpus_ -= ready->home.bytes();
    unregister(*std::exchange(ready, ready->next_released));
  }
  const std::lock_guard lock(released_mutex_);
  released_bytes_ -= bytes;
  collectable_bytes_ -= bytes;
  freed_.notify_all();
}

void DataTable::fetch_idle(const ScopeState* scope) {
  const std::lock_guard lock(list_mutex_);
  for (const DatumPointer& datum : registered_) {
    if (!datum->read_only && datum->idle() && (scope == nullptr || datum->last_scope == scope))
      transfers_.fetch(*datum);
  }
}

void DataTable::want_home(std::span<const DatumPointer> data) {
  for (const DatumPointer& datum : data) {
    if (datum->may_be_remote && !datum->read_only) datum->is_wanted_home = true;
  }
}

void DataTable::want_home(const ScopeState* scope) {
  const std::lock_guard lock(list_mutex_);
  for (const DatumPointer& datum : registered_) {
    if (scope == nullptr || datum->last_scope == scope) want_home({&datum, 1});
  }
}

void DataTable::clear() {
  collect_released();
  while (!registered_.empty()) unregister(*registered_.front());
}

void DataTable::unregister(Datum& datum) {
  DatumPointer keep;
  {
    const std::lock_guard lock(list_mutex_);
    keep = std::move(*datum.registration);
    registered_.erase(datum.registration);
  }
  transfers_.unregister(datum);
  datum.engine = nullptr;
  datum.registered = false;
  datum.owner.reset();
  datum.failure.reset();
}

}  // namespace tessera::detail
