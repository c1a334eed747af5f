#include "runtime/engine.hpp"

#include <chrono>

#include "runtime/log.hpp"

namespace tessera::detail {

Engine::Engine(const RuntimeOptions& options)
    : log_(make_logger()),
      workers_(std::in_place, options, *log_),
      machine_(workers_->machine()),
      pool_(std::make_shared<MemoryPool>(machine_.memory_limit)),
      profile_path_(options.profile),
      half_window_(1024 + 128 * (machine_.threads + machine_.gpus)),
      smallest_device_memory_(std::numeric_limits<std::size_t>::max()),
      scratch_(starpu_worker_get_count() + 1) {
  for (int node = 0; node < machine_.memory_nodes; ++node) {
    if (starpu_node_get_kind(node) != STARPU_CUDA_RAM) continue;
    smallest_device_memory_ =
        std::min(smallest_device_memory_, static_cast<std::size_t>(starpu_memory_get_total(node)));
  }
  idleness_watcher_ = std::thread([this] { watch_for_idleness(); });
}

void Engine::stop() noexcept {
  try {
    wait();
  } catch (const std::exception& error) {
    log_->error("a task failed and no wait reported it: {}", error.what());
  } catch (...) {
    log_->error("a task failed and no wait reported it");
  }
  {
    const std::lock_guard lock(submit_mutex_);
    stopping_ = true;
  }
  woken_.notify_one();
  idleness_watcher_.join();
  collect_released();
  while (!registered_.empty()) unregister(*registered_.front());
  scratch_.clear();
  pool_.reset();
  workers_.reset();
  log_->info("stopped after {} tasks", submitted_.load());
}

std::shared_ptr<const Profile> Engine::profile() {
  const std::lock_guard lock(profile_mutex_);
  if (profile_ == nullptr) {
    profile_ = std::make_shared<const Profile>(
        profile_path_.value_or(Profile::default_path(machine_.hardware)), machine_.hardware);
    if (!profile_->problem().empty()) log_->warn("{}; using built-in estimates", profile_->problem());
  }
  return profile_;
}

void Engine::set_profile(std::shared_ptr<const Profile> profile) {
  const std::lock_guard lock(profile_mutex_);
  profile_ = std::move(profile);
}

void Engine::set_recorder(std::shared_ptr<Recorder> recorder) {
  const std::lock_guard lock(recorder_mutex_);
  if (recorder_ != nullptr) throw Error("a runtime has one recording at a time");
  recorder_ = std::move(recorder);
  recording_ = true;
}

void Engine::drop_recorder() {
  const std::lock_guard lock(recorder_mutex_);
  recording_ = false;
  recorder_.reset();
}

std::shared_ptr<Recorder> Engine::recorder() {
  const std::lock_guard lock(recorder_mutex_);
  return recorder_;
}

void Engine::wait() {
  if (inside_task()) throw Error("a task cannot wait");
  ++waiters_;
  block_until([&] { return in_flight_ == 0; });
  --waiters_;
  collect_released();
  if (machine_.memory_nodes > 1) {
    const std::lock_guard lock(data_mutex_);
    for (const DatumPointer& datum : registered_) {
      if (datum->idle()) bring_home(*datum);
    }
  }
  rest_if_idle();
  if (const std::exception_ptr exception = failures_.take_all()) std::rethrow_exception(exception);
}

void Engine::wait(std::span<const DatumPointer> data) {
  if (inside_task()) throw Error("a task cannot wait");
  for (const DatumPointer& datum : data) {
    if (datum == nullptr || datum->engine != this)
      throw InputError("cannot wait for a tile whose owner or runtime is gone");
    wait_until_idle(*datum);
    bring_home(*datum);
  }
  collect_released();
  rest_if_idle();
  if (const std::exception_ptr exception = failures_.take(data, submitted_))
    std::rethrow_exception(exception);
}

Engine::Activity::Activity(Engine& engine) : engine_(engine) {
  const std::lock_guard lock(engine.submit_mutex_);
  engine.begin_activity();
}

void Engine::begin_activity() {
  ++in_flight_;
  if (workers_->awake()) return;
  workers_->wake();
  woken_.notify_one();
}

void Engine::end_activity() {
  const Index left = --in_flight_;
  if ((left == 0 || left == half_window_) && waiters_ > 0) notify_waiters();
}

void Engine::notify_waiters() {
  // Taking the lock first keeps the notice from slipping between a waiter's test and its sleep.
  { const std::lock_guard lock(wait_mutex_); }
  progress_.notify_all();
}

void Engine::rest_if_idle() {
  const std::lock_guard lock(submit_mutex_);
  if (in_flight_ != 0 || !workers_->awake()) return;
  workers_->rest();
  for (WorkerScratch& scratch : scratch_) scratch = {};
}

/// A wait puts the workers to rest at once. This does it for a caller who submits and does not wait.
void Engine::watch_for_idleness() {
  using namespace std::chrono_literals;
  std::unique_lock lock(submit_mutex_);
  while (!stopping_) {
    woken_.wait(lock, [&] { return stopping_ || workers_->awake(); });
    const std::uint64_t submitted_before = submitted_;
    if (woken_.wait_for(lock, 10ms, [&] { return stopping_; })) break;
    if (submitted_ != submitted_before || in_flight_ != 0) continue;
    lock.unlock();
    collect_released();
    rest_if_idle();
    lock.lock();
  }
}

}  // namespace tessera::detail
