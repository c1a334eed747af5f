#include "engine/executor.hpp"

#include <cstring>

#include "engine/dependencies.hpp"
#include "engine/scope_state.hpp"
#include "gpu/device.hpp"

namespace tessera::detail {

void TaskContext::fill(const Buffer& buffer, const void* value) const {
  const std::span entry(static_cast<const std::byte*>(value), buffer.element_bytes);
  const auto repeat = [&](std::byte* target) {
    for (std::size_t at = 0; at < buffer.bytes(); at += entry.size()) std::ranges::copy(entry, target + at);
  };
  if (buffer.bytes() == 0) return;
  if (std::ranges::count(entry, std::byte{0}) == std::ssize(entry)) {
    if (cuda != nullptr) return device::fill(*cuda, buffer, nullptr);
    std::memset(buffer.data, 0, buffer.bytes());
  } else if (cuda != nullptr) {
    std::vector<std::byte> values(buffer.bytes());
    repeat(values.data());
    device::fill(*cuda, buffer, values.data());
  } else {
    repeat(static_cast<std::byte*>(buffer.data));
  }
}

void Executor::run_body(Task& task, Site site) {
  if (machine_.gpus > 0) device::rethrow_fault();
  thread_local std::vector<const Buffer*> in_order;
  in_order.clear();
  for (const Task::Access& access : task.accesses) {
    const bool is_at_home = access.slot == Task::Access::at_home;
    in_order.push_back(is_at_home ? &access.datum->home : static_cast<Buffer*>(site.buffers[access.slot]));
  }
  Recorder* const recorder = task.observation != nullptr ? task.observation->recorder.get() : nullptr;
  if (site.device == Device::cuda) {
    CudaContext cuda = device::begin_task(task.name());
    device::run_body(cuda, task.scratch_bytes, [&](std::byte* scratch) {
      task.run({in_order, task.windows, scratch, &cuda});
    });
  } else if (recorder != nullptr && recorder->options().guards) {
    task.run({in_order, task.windows, recorder->allocate(memory_.pool, task.scratch_bytes).get()});
  } else if (task.scratch_bytes > 0 && site.scratch == nullptr) {
    const HostScratch::Lease scratch(memory_.scratch, memory_.pool, Workers::current() + 1,
                                     task.scratch_bytes);
    task.run({in_order, task.windows, scratch.get()});
  } else {
    task.run({in_order, task.windows, site.scratch});
  }
}

void Executor::run(Task& task, const Task& submitted, Site site) {
  Failures::Pointer failure = failures_.cancelling(task, submitted);
  Observation* const observation = task.observation.get();
  const bool runs = failure == nullptr && !task.stop.stop_requested();
  if (observation != nullptr) observation->run = {Workers::current(), Clock::now(), {}, !runs, {}};
  if (runs) {
    Workers::inside_brief_task = task.brief;
    ScopeState* const threads_scope = ScopeState::enter(submitted.scope.get());
    try {
      run_body(task, site);
    } catch (...) {
      failure = caught(task, submitted);
      if (observation != nullptr) observation->run.error = failure->cause;
    }
    ScopeState::enter(threads_scope);
    Workers::inside_brief_task = false;
  }
  if (failure != nullptr && task.shared) {
    const std::string cause = failure->text.empty() ? "its scope was stopped" : failure->text;
    job_->fail(runs ? cause : fmt::format("task '{}' was cancelled; {}", task.name(), cause), 1);
  }
  failures_.mark_outputs(task, failure);
  if (observation != nullptr && site.device == Device::cpu) observer_.finished(task.info(), *observation);
}

void Executor::run_in_launch(std::span<const BoundTask> tasks, const Task& launch, std::byte* scratch) {
  ScopeState* const threads_scope = ScopeState::enter(launch.scope.get());
  bool& inside_brief_task = Workers::inside_brief_task;
  for (const BoundTask& bound : tasks) {
    Task& task = *bound.task;
    if (failures_.has_any() || launch.scope->is_stopped()) {
      run(task, launch, {.scratch = scratch});
    } else if (!task.stop.stop_requested()) {
      inside_brief_task = task.brief;
      try {
        task.run({bound.buffers, task.windows, scratch});
      } catch (...) {
        failures_.mark_outputs(task, caught(task, launch));
      }
    }
  }
  inside_brief_task = false;
  ScopeState::enter(threads_scope);
}

Failures::Pointer Executor::caught(const Task& task, const Task& submitted) {
  log_.debug("task '{}' threw; what depends on it is cancelled", task.name());
  return failures_.caught(task, submitted);
}

void Executor::end_on_gpu(const Task& task) {
  device::end_task();
  if (task.observation != nullptr) observer_.finished(task.info(), *task.observation);
}

void Executor::finish(std::unique_ptr<Task> task) {
  if (task->dependencies != nullptr)
    task->dependencies->end([&](Task& ready, starpu_task* description) { crew_.start(ready, description); });
  const Index weight = Activity::weight_of(*task);
  const std::vector<Task::Access> accesses = std::move(task->accesses);
  const std::shared_ptr<ScopeState> scope = std::move(task->scope);
  task.reset();
  // A thread that waits for one of these data wakes only after the task has stopped counting, so that it
  // finds the runtime idle and puts it to rest.
  bool watched = false;
  if (machine_.gpus > 0 && machine_.ranks == 1) {
    for (const Task::Access& access : accesses) {
      Datum& datum = *access.datum;
      // The other user is its owner.
      if (datum.is_wanted_home && !datum.is_released && datum.users % Datum::watcher == 2 &&
          datum.is_wanted_home.exchange(false))
        Transfers::start_fetch(datum);
    }
  }
  for (const Task::Access& access : accesses) watched = memory_.data.let_go(*access.datum) || watched;
  const bool ends_scope = scope->parent != nullptr && --scope->unfinished_tasks == 0;
  activity_.end(weight);
  if (watched) {
    activity_.notify();
  } else if (ends_scope) {
    activity_.notify_counted_waiters();
  }
}

}  // namespace tessera::detail
