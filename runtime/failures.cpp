#include "runtime/failures.hpp"

#include <algorithm>

#include "runtime/datum.hpp"

namespace tessera::detail {
namespace {

bool is_reported(const Failure& failure) {
  return failure.last_stopped <= failure.reported_through;
}

}  // namespace

Failures::Pointer Failures::cancelling(const Task& task) {
  Pointer cause;
  for (const Task::Access& access : task.accesses) {
    const Pointer& failure = access.datum->failure;
    if (failure == nullptr || failure == cause || access.mode == Mode::write) continue;
    const std::lock_guard lock(mutex_);
    if (failure->forgotten) continue;
    // Where two failures meet, one travels on and speaks for both. It is one that is still news, if any is.
    Pointer other = failure;
    if (cause == nullptr || is_reported(*cause)) std::swap(cause, other);
    cause->last_stopped = std::max(cause->last_stopped, task.number);
    if (other != nullptr) other->reported_through = std::max(other->reported_through, other->last_stopped);
  }
  return cause;
}

Failures::Pointer Failures::caught(const Task& task) {
  const std::lock_guard lock(mutex_);
  std::erase_if(failures_,
                [](const Pointer& failure) { return failure.use_count() == 1 && is_reported(*failure); });
  return failures_.emplace_back(std::make_shared<Failure>(Failure{std::current_exception(), task.number}));
}

void Failures::mark_outputs(const Task& task, const Pointer& failure) {
  for (const Task::Access& access : task.accesses) {
    if (access.mode != Mode::read && access.datum->failure != failure) access.datum->failure = failure;
  }
}

std::exception_ptr Failures::take(std::span<const DatumPointer> data, std::uint64_t submitted) {
  std::exception_ptr first;
  for (const DatumPointer& datum : data) {
    if (datum->failure == nullptr) continue;
    const Pointer failure = std::move(datum->failure);
    const std::lock_guard lock(mutex_);
    if (failure->forgotten) continue;
    failure->reported_through = submitted;
    if (!first) first = failure->exception;
  }
  return first;
}

std::exception_ptr Failures::take_all() {
  const std::lock_guard lock(mutex_);
  std::exception_ptr first;
  for (const Pointer& failure : failures_) {
    if (!first && !is_reported(*failure)) first = failure->exception;
    failure->forgotten = true;
  }
  failures_.clear();
  return first;
}

}  // namespace tessera::detail
