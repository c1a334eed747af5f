#include <tessera/runtime.hpp>

#include "engine/engine.hpp"
#include "engine/scope_state.hpp"
#include "graph/capture.hpp"
#include "machine/limits.hpp"
#include "starpu/tile_interface.hpp"

namespace tessera {

void CudaContext::fail(std::string_view cause) const {
  throw Error(fmt::format("task '{}' failed on GPU {}: {}", task, device, cause));
}

std::size_t Machine::largest_gpu_task() const {
  // A body's temporaries may be twice its data.
  return devices.empty() ? 0 : std::ranges::min(devices, {}, &Gpu::memory_limit).memory_limit / 8;
}

std::vector<WorkerKind> Machine::kinds() const {
  std::vector<WorkerKind> all = workers;
  std::ranges::sort(all, {}, detail::Observation::index_of);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

std::string Machine::workers_in_words() const {
  std::string words;
  for (const WorkerKind kind : kinds())
    words +=
        fmt::format("{}{} {}", words.empty() ? "" : ", ",
                    kind.device == Device::cuda ? gpus : std::ranges::count(workers, kind), name_of(kind));
  return words;
}

namespace {

std::atomic<Runtime*> living_runtime = nullptr;

}  // namespace

Runtime::Runtime(const RuntimeOptions& options) : engine_(std::make_shared<detail::Engine>(options)) {
  living_runtime = this;
}

Runtime::~Runtime() {
  living_runtime = nullptr;
  if (!detail::ProcessClaim::is_inherited()) {
    engine_->stop();
    return;
  }
  // Destroying it would wait for threads that this process does not have.
  [[maybe_unused]] static const auto* const kept = new (std::nothrow) std::shared_ptr(std::move(engine_));
}

Runtime& Runtime::shared() {
  detail::ProcessClaim::refuse_if_inherited();
  static std::mutex starting;
  const std::lock_guard lock(starting);
  if (living_runtime != nullptr) return *living_runtime;
  // It is never destroyed, so that destructors of statics can still use it.
  static Runtime* const lasting = new Runtime;
  std::atexit([] {
    if (!detail::ProcessClaim::is_inherited()) lasting->engine_->print_unreported_failures();
  });
  return *lasting;
}

const Machine& Runtime::machine() const {
  return engine_->machine();
}

int Runtime::rank() const {
  return engine_->exchange() != nullptr ? machine().rank : 0;
}

int Runtime::ranks() const {
  return engine_->exchange() != nullptr ? machine().ranks : 1;
}

Traffic Runtime::traffic() const {
  Traffic traffic = engine_->exchange() != nullptr ? engine_->exchange()->traffic() : Traffic();
  detail::add_gpu_traffic(traffic);
  return traffic;
}

void Runtime::broadcast_bytes(std::span<std::byte> bytes, int root) {
  const detail::Exchange* const exchange = engine_->exchange();
  if (exchange == nullptr) return;
  detail::Engine::check_may_wait();
  exchange->check_rank(root);
  exchange->job().broadcast(bytes, root);
}

void Runtime::claim(std::span<const detail::DatumPointer> data, bool may_change) {
  detail::Exchange* const exchange = engine_->exchange();
  if (exchange == nullptr) return;
  if (detail::Capture* const capture = detail::Capture::current()) return capture->claim(data, may_change);
  exchange->claim(data, may_change);
}

std::shared_ptr<const Profile> Runtime::profile() const {
  return engine_->observer().profile();
}

std::shared_ptr<const Profile> Runtime::planning_profile() const {
  return machine().reproducible ? std::make_shared<const Profile>(std::filesystem::path(), machine().hardware)
                                : profile();
}

void Runtime::set_profile(Profile profile) {
  engine_->observer().set_profile(std::make_shared<const Profile>(std::move(profile)));
}

bool Runtime::is_observed() const {
  return engine_->observer().wanted() && !inside_task();
}

std::optional<int> Runtime::current_worker() {
  const int worker = detail::Workers::current();
  return worker >= 0 ? std::optional(worker) : std::nullopt;
}

void Runtime::enqueue(detail::Submission& submission, const TaskOptions& options) {
  if (detail::Exchange* const exchange = engine_->exchange()) {
    for (const auto& [contribution, combine] : submission.reductions)
      exchange->adopt_contribution(*contribution.tile(0, 0), *submission.task, *combine->accesses[0].datum,
                                   options);
  }
  engine_->submit(std::move(submission.task), options);
  for (detail::Submission::Reduction& reduction : submission.reductions) {
    TaskOptions on_a_cpu = options;
    on_a_cpu.gpu.reset();
    on_a_cpu.rank.reset();
    engine_->submit(std::move(reduction.combine), on_a_cpu);
    reduction.contribution.release();
  }
}

std::shared_ptr<void> Runtime::set_aside(std::size_t bytes) {
  return engine_->pool().set_aside(bytes);
}

void Runtime::reserve(const char* job, double bytes, std::string_view advice) {
  engine_->pool().reserve(detail::ScopeState::current(), job, bytes, advice);
}

std::size_t Runtime::memory_left() const {
  return engine_->pool().bytes_left();
}

void Runtime::refuse_inside_record() {
  if (detail::Capture::current() == nullptr) return;
  throw Error(
      "nothing runs inside record, so a wait or a call on plain views cannot be there; only submit tasks");
}

bool Runtime::inside_task() {
  return detail::Workers::inside_task();
}

void Runtime::wait() {
  engine_->wait();
}

void Runtime::upload(std::span<const detail::DatumPointer> data, int gpu) {
  engine_->copy_to_gpu(data, gpu);
}

void Runtime::wait_for(std::span<const detail::DatumPointer> data, Fetch fetch) {
  engine_->wait(data, fetch);
}

std::size_t available_memory() {
  return detail::find_allowance().memory;
}

std::string version() {
  return TESSERA_VERSION;
}

}  // namespace tessera
