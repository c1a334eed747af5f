#include "engine/submitter.hpp"

#include "engine/dependencies.hpp"
#include "engine/scope_state.hpp"

namespace tessera::detail {
namespace {

/// Whether the task could run at once, on its data where the caller keeps them.
bool is_ready_at_home(const Task& task) {
  return std::ranges::all_of(task.accesses, [](const Task::Access& access) {
    const Datum& datum = *access.datum;
    return (datum.read_only || datum.idle()) && datum.home_node == STARPU_MAIN_RAM && !datum.may_be_remote;
  });
}

/// A recording or a calibration may send every task to one kind of worker, but not a task that asks for a
/// CPU.
TaskPlacement placement_of(const Task& task, const TaskOptions& options) {
  TaskPlacement placement{options.device, options.gpu, task.needs_first_stream};
  if (task.observation == nullptr) return placement;
  // Others on its device would lengthen the time that a law is fitted to.
  if (task.observation->learner != nullptr) placement.on_first_stream = true;
  if (task.observation->device && options.device != Device::cpu) placement.device = task.observation->device;
  return placement;
}

}  // namespace

void Submitter::check_suits_gpu(const Task& task) const {
  if (!task.has_cuda_body()) task.refuse("cannot go to a GPU, as it has no CUDA body");
  if (const std::size_t bytes = describer_.gpu_bytes(task); bytes > machine_.largest_gpu_task()) {
    throw MemoryError(fmt::format("task '{}' on a GPU", task.name()), static_cast<double>(bytes),
                      static_cast<double>(machine_.largest_gpu_task()), "use smaller tiles");
  }
}

void Submitter::wait_for_room() {
  activity_.wait_for_room();
  if (data_.has_collectable() && !Workers::inside_task()) data_.collect_released();
}

void Submitter::use(Datum& datum, const ScopeState* scope) const {
  ++datum.users;
  if (machine_.memory_nodes == 1 || datum.read_only || datum.handle == nullptr) return;
  datum.may_be_remote = true;
  datum.last_scope = scope;
}

void Submitter::submit(std::unique_ptr<Task> task, const TaskOptions& options) {
  wait_for_room();
  task->runner = &executor_;
  task->scope = ScopeState::current().shared_from_this();
  task->take_options(options);

  const auto lock = activity_.lock_submission();
  task->number = activity_.number_next_task();
  if (observer_.wanted() && task->job == nullptr) task->observation = observer_.submitted(*task, options);
  const bool needs_worker = (task->observation && task->observation->device) || options.gpu ||
                            (options.device == Device::cuda && machine_.gpus > 0);
  if (options.brief && !needs_worker && !Workers::inside_task() && is_ready_at_home(*task)) {
    const OneBlasThread while_it_runs;
    return executor_.run_at_home(*task);
  }

  if (const auto kind = task->observation ? task->observation->confined_to : std::nullopt;
      kind && kind->device == Device::cpu)
    task->core = kind->core;
  crew_.make_room(activity_.unfinished() + 1);
  starpu_task* const description = describer_.place(*task, placement_of(*task, options));
  if (machine_.ranks == 1) Dependencies::enter(*task, description);
  for (const Task::Access& access : task->accesses) use(*access.datum, task->scope.get());
  if (machine_.memory_nodes > 1 && !TaskDescriber::is_for_gpus_only(description)) {
    for (const Task::Access& access : task->accesses) access.datum->is_used_on_host = true;
  }
  if (task->scope->parent != nullptr) ++task->scope->unfinished_tasks;
  activity_.begin(*task);
  Task& submitted = *task.release();
  if (machine_.ranks > 1 || submitted.dependencies->let_start()) crew_.start(submitted, description);
}

void Submitter::post(Network& network, Datum& datum, Network::Message message) {
  wait_for_room();
  const auto lock = activity_.lock_submission();
  message.handle = ensure_handle(datum);
  const std::shared_ptr<Tracer> tracer = message.sending ? nullptr : Tracer::recording();
  if (tracer != nullptr) datum.history = {Tracer::next_task_id()};
  message.done = [this, &datum, tracer, peer = message.peer,
                  id = datum.history.writer](Clock::time_point began) {
    if (tracer != nullptr) {
      tracer->transfer(fmt::format("rank {} to {}", peer, machine_.rank), datum.home.bytes(), began,
                       Clock::now(), false, id);
    }
    const bool watched = data_.let_go(datum);
    activity_.end();
    if (watched) activity_.notify();
  };
  use(datum, nullptr);
  activity_.begin();
  network.post(std::move(message));
}

}  // namespace tessera::detail
