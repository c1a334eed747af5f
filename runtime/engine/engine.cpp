#include "engine/engine.hpp"

#include <spdlog/spdlog.h>

#include "engine/log.hpp"
#include "engine/scope_state.hpp"
#include "gpu/device.hpp"
#include "graph/capture.hpp"
#include "mpi/agreement.hpp"
#include "starpu/tile_interface.hpp"

namespace tessera::detail {
namespace {

std::shared_ptr<const Profile> read_profile(const RuntimeOptions& options, Job* job, const Hardware& hardware,
                                            spdlog::logger& log) {
  auto profile =
      std::make_shared<const Profile>(options.profile.value_or(Profile::default_path(hardware)), hardware);
  if (!profile->problem().empty()) log.warn("{}; using built-in estimates", profile->problem());
  return job != nullptr ? std::make_shared<const Profile>(common_profile(*job, *profile)) : profile;
}

/// It goes to the application's logger if there is one, and is otherwise printed at any level.
void print_unreported(std::string_view failure) {
  const std::string line = fmt::format("no wait reported this failure: {}", failure);
  if (const auto registered = spdlog::get("tessera")) return registered->error(line);
  std::fprintf(stderr, "tessera: %s\n", line.c_str());
}

}  // namespace

Engine::Engine(const RuntimeOptions& options) : Engine(options, Job::for_runtime(options)) {}

Engine::Engine(const RuntimeOptions& options, Job* job)
    : Engine(options, job, job != nullptr ? share_of_machine(*job, find_allowance()) : find_allowance()) {}

Engine::Engine(const RuntimeOptions& options, Job* job, const Allowance& allowance)
    : log_(make_logger()),
      first_profile_(read_profile(options, job, allowance.hardware, *log_)),
      workers_(std::in_place, options, job, allowance, *first_profile_, *log_),
      machine_(workers_->machine()),
      observer_(machine_, std::move(first_profile_)),
      pool_(std::make_shared<MemoryPool>(machine_.memory_limit)),
      scratch_(machine_.workers.size() + 1),
      describer_(machine_),
      crew_(*workers_, describer_),
      activity_(*workers_, crew_, scratch_),
      transfers_(machine_, activity_),
      data_(this, activity_, transfers_),
      allocator_{static_cast<std::size_t>(machine_.planned_threads + machine_.gpus), *pool_, scratch_, data_,
                 observer_},
      executor_(machine_, allocator_, activity_, observer_, failures_, crew_, job, *log_),
      submitter_(machine_, activity_, data_, observer_, executor_, describer_, crew_),
      exchange_(job != nullptr ? std::make_unique<Exchange>(*job, allocator_, submitter_) : nullptr) {
  device::rethrow_fault();
  if (options.learn_costs && machine_.rank == 0) observer_.set_learner(std::make_shared<Learner>());
  watch_transfers(&observer_, pool_.get());
  activity_.watch([this] { data_.collect_released(); });
}

void Engine::stop() noexcept {
  const bool is_news = !fault_reported_;
  try {
    // While an exception leaves, the other ranks may not be taking part.
    std::optional<OnThisRank> alone;
    if (std::uncaught_exceptions() > 0) alone.emplace();
    wait_for_every_task();
    report_fault();
    print_unreported_failures();
  } catch (const std::exception& error) {
    if (is_news) print_unreported(error.what());
  }
  activity_.stop_watching();
  crew_.dismiss();
  if (exchange_) exchange_->forget(data_.all());
  data_.clear();
  scratch_.trim();
  exchange_.reset();
  workers_.reset();
  watch_transfers(nullptr, nullptr);
  pool_.reset();
  claim_.reset();
  try {
    if (const std::shared_ptr<Learner> learner = observer_.set_learner(nullptr))
      learner->store_in(*observer_.profile());
  } catch (const std::exception& error) {
    log_->warn("the costs of this run were not stored: {}", error.what());
  }
  log_->info("stopped after {} tasks", activity_.submitted());
}

void Engine::submit(std::unique_ptr<Task> task, const TaskOptions& options) {
  ProcessClaim::refuse_if_inherited();
  if (Workers::inside_brief_task) throw Error("a brief task cannot submit");
  if (options.gpu) {
    transfers_.check_gpu(*options.gpu);
    submitter_.check_suits_gpu(*task);
  }
  if (Capture* const capture = Capture::current()) return capture->add(std::move(task), options);
  if (exchange_ && Exchange::concerns(*task, options)) {
    if (!OnThisRank::active()) return exchange_->submit(std::move(task), options);
    exchange_->check_is_own(*task);
  }
  submitter_.submit(std::move(task), options);
}

void Engine::stop_sharing(std::span<const DatumPointer> data) {
  if (exchange_) exchange_->forget(data);
}

void Engine::check_may_wait() {
  ProcessClaim::refuse_if_inherited();
  if (Workers::inside_task()) throw Error("a task cannot wait");
  Runtime::refuse_inside_record();
}

void Engine::check_own(std::span<const DatumPointer> data, const char* action) const {
  for (const DatumPointer& datum : data) {
    if (datum == nullptr || datum->engine != this)
      throw InputError(fmt::format("cannot {} a tile whose owner or runtime is gone", action));
  }
}

void Engine::wait_for_every_task() {
  check_may_wait();
  const TracedWait waiting = activity_.trace_wait();
  if (exchange() != nullptr) exchange_->write_back_all();
  if (machine_.gpus > 0) data_.want_home(nullptr);
  activity_.wait_until([&] { return activity_.is_idle(); });
  data_.collect_released();
  fetch_idle_data(nullptr);
}

void Engine::fetch_idle_data(const ScopeState* scope) {
  if (machine_.memory_nodes > 1) data_.fetch_idle(scope);
  activity_.rest_if_idle();
}

void Engine::wait() {
  wait_for_every_task();
  const std::exception_ptr exception = failures_.take_callers();
  report_fault();
  if (exception) std::rethrow_exception(exception);
}

void Engine::wait_for_values(std::span<const DatumPointer> data, Fetch fetch) {
  check_may_wait();
  const TracedWait waiting = activity_.trace_wait();
  check_own(data, "wait for");
  if (exchange() != nullptr && fetch == Fetch::yes) exchange_->write_back(data);
  if (machine_.gpus > 0 && fetch == Fetch::yes) DataTable::want_home(data);
  for (const DatumPointer& datum : data) {
    data_.wait_until_idle(*datum);
    if (fetch == Fetch::yes) transfers_.fetch(*datum);
  }
  data_.collect_released();
  activity_.rest_if_idle();
}

void Engine::wait(std::span<const DatumPointer> data, Fetch fetch) {
  wait_for_values(data, fetch);
  const std::exception_ptr exception = failures_.take(data, activity_.submitted());
  report_fault();
  if (exception) std::rethrow_exception(exception);
}

void Engine::copy_to_gpu(std::span<const DatumPointer> data, int gpu) {
  check_may_wait();
  transfers_.check_gpu(gpu);
  check_own(data, "copy");
  for (const DatumPointer& datum : data) {
    data_.wait_until_idle(*datum);
    transfers_.copy_to_gpu(*datum, gpu);
  }
  activity_.rest_if_idle();
  report_fault();
}

void Engine::wait_for_tasks(const ScopeState& scope) {
  if (scope.unfinished_tasks == 0) return;
  const TracedWait waiting = activity_.trace_wait();
  activity_.wait_until([&] { return scope.unfinished_tasks == 0; }, {.scope = &scope});
  data_.collect_released();
  activity_.rest_if_idle();
}

void Engine::fetch(const ScopeState& scope) {
  check_may_wait();
  // Ranks gather their results together.
  if (exchange() != nullptr) return wait_for_every_task();
  if (machine_.gpus > 0) data_.want_home(&scope);
  wait_for_tasks(scope);
  fetch_idle_data(&scope);
}

std::exception_ptr Engine::take_failure(const ScopeState& scope) {
  wait_for_tasks(scope);
  return failures_.take(scope);
}

void Engine::print_unreported_failures() noexcept {
  if (const std::string text = failures_.take_unreported(); !text.empty()) print_unreported(text);
}

void Engine::report_fault() {
  if (device::has_fault()) fault_reported_ = true;
  device::rethrow_fault();
}

}  // namespace tessera::detail
