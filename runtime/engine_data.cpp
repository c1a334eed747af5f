#include "runtime/engine.hpp"
#include "runtime/tile_interface.hpp"

namespace tessera::detail {

std::shared_ptr<std::byte> Engine::allocate(std::size_t bytes) {
  while (!inside_task()) {
    collect_released();
    const std::size_t in_use = pool_->bytes_in_use();
    const std::size_t usual =
        std::max(Runtime::slack_bytes_per_worker * (machine_.threads + machine_.gpus), in_use / 16);
    // The tasks that will free it may need room for their scratch space first.
    const std::size_t slack = bytes + 4 * usual <= pool_->bytes_left() ? usual : 0;
    if (released_bytes_ <= slack) break;
    const TracedWait waiting("wait for memory");
    std::unique_lock lock(wait_mutex_);
    ++memory_waiters_;
    progress_.wait(lock, [&] { return collectable_ != nullptr || released_bytes_ <= slack; });
    --memory_waiters_;
  }
  const std::shared_ptr<Recorder> guarding = observer_.recorder();
  if (guarding) return guarding->allocate(*pool_, bytes);
  return inside_task() ? pool_->allocate(bytes) : scratch_.allocate_beside(*pool_, bytes);
}

DatumPointer Engine::add_datum(const Buffer& home, const Place& place, bool read_only,
                               std::shared_ptr<void> owner) {
  auto datum = std::make_shared<Datum>();
  datum->engine = this;
  datum->home = home;
  datum->place = place;
  datum->read_only = read_only;
  datum->owner = std::move(owner);
  const std::lock_guard lock(data_mutex_);
  datum->registration = registered_.insert(registered_.end(), datum);
  return datum;
}

void Engine::remove(std::span<const DatumPointer> data) {
  if (data.empty() || !data.front()->registered) return;
  if (inside_task()) return release(data);
  if (exchange_) exchange_->forget(data);
  const TracedWait waiting("wait for tasks",
                           Tracer::is_recording() && !std::ranges::all_of(data, &Datum::idle));
  for (const DatumPointer& datum : data) {
    wait_until_idle(*datum);
    bring_home(*datum);
    unregister(*datum);
  }
  rest_if_idle();
}

void Engine::release(std::span<const DatumPointer> data) {
  if (exchange_) exchange_->forget(data);
  for (const DatumPointer& datum : data) {
    if (!datum->registered) continue;
    datum->engine = nullptr;
    released_bytes_ += datum->home.bytes();
    let_go(*datum);
  }
}

bool Engine::let_go(Datum& datum) {
  const std::uint64_t users = --datum.users;
  if (users == 0) {
    const std::lock_guard lock(wait_mutex_);
    datum.next_released = std::exchange(collectable_, &datum);
    any_collectable_ = true;
    if (memory_waiters_ > 0) progress_.notify_all();
  }
  return users > Datum::watcher && users % Datum::watcher == 1;
}

void Engine::wait_until_idle(Datum& datum) {
  if (datum.idle()) return;
  datum.users += Datum::watcher;
  block_until([&] { return datum.idle(); });
  datum.users -= Datum::watcher;
}

/// Taking it for writing drops the other copies, so the caller may change the one at home.
void Engine::bring_home(Datum& datum) {
  if (datum.read_only || datum.engine == nullptr || !datum.away.exchange(false)) return;
  move(datum, datum.home_node);
}

void Engine::check_gpu(int gpu) const {
  if (gpu < 0 || gpu >= machine_.gpus)
    throw InputError(fmt::format("the runtime has {} GPUs, so none is at position {}", machine_.gpus, gpu));
}

void Engine::upload(std::span<const DatumPointer> data, int gpu) {
  ProcessClaim::refuse_if_inherited();
  if (inside_task()) throw Error("a task cannot wait");
  check_gpu(gpu);
  for (const DatumPointer& datum : data) {
    if (datum == nullptr || datum->engine != this)
      throw InputError("cannot copy a tile whose owner or runtime is gone");
    wait_until_idle(*datum);
    if (datum->home.bytes() <= largest_gpu_task_)
      move(*datum, static_cast<int>(starpu_worker_get_memory_node(gpu)), STARPU_R);
  }
  rest_if_idle();
  report_fault();
}

int Engine::node_holding(const void* address) const {
  const std::optional<int> id = machine_.gpus > 0 ? device::owner_of(address) : std::nullopt;
  if (!id) return STARPU_MAIN_RAM;
  const auto gpu = std::ranges::find(machine_.devices, *id, &Gpu::id);
  if (gpu == machine_.devices.end())
    throw InputError(fmt::format("this memory is on GPU {}, which the runtime does not use", *id));
  return static_cast<int>(starpu_worker_get_memory_node(gpu - machine_.devices.begin()));
}

void Engine::move(Datum& datum, int node, starpu_data_access_mode mode) {
  if (datum.handle == nullptr) {
    const std::lock_guard lock(submit_mutex_);
    datum.handle = register_tile(datum.home, datum.home_node);
  }
  const Activity activity(*this);
  starpu_data_acquire_on_node(datum.handle, node, mode);
  starpu_data_release_on_node(datum.handle, node);
  if (node != datum.home_node) datum.away = true;
}

void Engine::post(Datum& datum, Network::Message message) {
  wait_for_room();
  const std::lock_guard lock(submit_mutex_);
  if (datum.handle == nullptr) datum.handle = register_tile(datum.home, datum.home_node);
  message.handle = datum.handle;
  const std::shared_ptr<Tracer> tracer = message.sending ? nullptr : Tracer::recording();
  if (tracer != nullptr) {
    datum.writer = Tracer::next_task_id();
    datum.readers.clear();
  }
  message.done = [this, &datum, tracer, peer = message.peer, id = datum.writer](Clock::time_point began) {
    if (tracer != nullptr) {
      tracer->transfer(fmt::format("rank {} to {}", peer, machine_.rank), datum.home.bytes(), began,
                       Clock::now(), false, id);
    }
    const bool watched = let_go(datum);
    end_activity();
    if (watched) notify_waiters();
  };
  ++datum.users;
  if (machine_.memory_nodes > 1) datum.away = true;
  begin_activity();
  exchange_->job().network().post(std::move(message));
}

void Engine::unregister(Datum& datum) {
  DatumPointer keep;
  {
    const std::lock_guard lock(data_mutex_);
    keep = std::move(*datum.registration);
    registered_.erase(datum.registration);
  }
  if (datum.handle != nullptr) {
    // A prefetch to another node may still be under way.
    std::optional<Activity> activity;
    if (machine_.memory_nodes > 1) activity.emplace(*this);
    starpu_data_unregister_no_coherency(datum.handle);
  }
  datum.engine = nullptr;
  datum.registered = false;
  datum.handle = nullptr;
  datum.owner.reset();
  datum.failure.reset();
}

void Engine::collect_released() {
  if (!any_collectable_) return;
  Datum* ready = nullptr;
  {
    const std::lock_guard lock(wait_mutex_);
    ready = std::exchange(collectable_, nullptr);
    any_collectable_ = false;
  }
  std::size_t bytes = 0;
  while (ready != nullptr) {
    bytes += ready->home.bytes();
    unregister(*std::exchange(ready, ready->next_released));
  }
  const std::lock_guard lock(wait_mutex_);
  released_bytes_ -= bytes;
  if (memory_waiters_ > 0) progress_.notify_all();
}

}  // namespace tessera::detail
