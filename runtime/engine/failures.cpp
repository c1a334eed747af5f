#include "engine/failures.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "data/datum.hpp"
#include "engine/scope_state.hpp"

namespace tessera::detail {
namespace {

bool is_reported(const Failure& failure) {
  return failure.last_stopped <= failure.reported_through;
}

/// The caller now knows of it, and of those of its own that it came from.
void note_report(Failure& failure, std::uint64_t through) {
  for (Failure* each = &failure; each != nullptr; each = each->origin.get()) {
    if (each->scope->answers_to(ScopeState::current()))
      each->reported_through = std::max(each->reported_through, through);
  }
}

std::string with_name(const Task& task, const std::string& message) {
  if (message.starts_with("task '")) return message;
  const std::string label = task.label.str();
  return fmt::format("task '{}'{}: {}", task.name(), label.empty() ? "" : " (" + label + ")", message);
}

/// Returns the message of the exception that is being handled, and puts the task's name before it there.
/// Assigning to the standard base that holds a message leaves the exception's type and its own members alone.
std::string name_task_in_exception(const Task& task) {
  const auto rename = [&]<class Base>(Base& error) {
    std::string message = error.what();
    if (const std::string named = with_name(task, message); named != message) error = Base(named);
    return message;
  };
  try {
    throw;
  } catch (std::runtime_error& error) {
    return rename(error);
  } catch (std::logic_error& error) {
    return rename(error);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace

Failures::Pointer Failures::add(Failure failure) {
  if (failures_.size() == failures_.capacity()) {
    std::erase_if(failures_, [](const Pointer& each) { return each.use_count() == 1 && is_reported(*each); });
    failures_.reserve(2 * failures_.size());
  }
  has_any_ = true;
  return failures_.emplace_back(std::make_shared<Failure>(std::move(failure)));
}

Failures::Pointer Failures::own_copy(const Task& task, const Pointer& failure) {
  if (failure != nullptr && &failure->scope->heir() == task.scope.get()) return failure;
  const auto found = std::ranges::find_if(failures_, [&](const Pointer& each) {
    return each->scope == task.scope && each->origin == failure && (failure != nullptr || each->text.empty());
  });
  if (found != failures_.end()) return *found;
  if (failure == nullptr) return add({std::make_exception_ptr(Cancelled()), task.scope, {}, task.number});
  return add({failure->exception, task.scope, failure->text, task.number, 0, false, failure});
}

Failures::Pointer Failures::cancelling(const Task& task, const Task& submitted) {
  const auto is_invalid = [](const Task::Access& access) {
    return access.mode != Mode::write && access.datum->is_invalid;
  };
  const bool is_stopped = submitted.scope->is_stopped();
  if (!is_stopped && std::ranges::none_of(task.accesses, is_invalid)) return nullptr;

  const std::lock_guard lock(mutex_);
  Pointer cause;
  for (const Task::Access& access : task.accesses) {
    if (!is_invalid(access) || access.datum->failure->forgotten) continue;
    Pointer other = own_copy(submitted, access.datum->failure);
    if (other == cause) continue;
    // Where two failures meet, one travels on and speaks for both. It is one that is still news, if any is.
    if (cause == nullptr || is_reported(*cause)) std::swap(cause, other);
    if (other != nullptr) other->reported_through = std::max(other->reported_through, other->last_stopped);
  }
  if (cause == nullptr && is_stopped) cause = own_copy(submitted, nullptr);
  if (cause != nullptr) cause->last_stopped = std::max(cause->last_stopped, submitted.number);
  return cause;
}

Failures::Pointer Failures::caught(const Task& task, const Task& submitted) {
  const std::lock_guard lock(mutex_);
  const std::string cause = name_task_in_exception(task);
  return add({.exception = std::current_exception(),
              .scope = submitted.scope,
              .text = with_name(task, cause),
              .last_stopped = submitted.number,
              .cause = cause});
}

void Failures::mark_outputs(const Task& task, const Pointer& failure) {
  for (const Task::Access& access : task.accesses) {
    if (access.mode == Mode::read || (failure == nullptr && !access.datum->is_invalid)) continue;
    const std::lock_guard lock(mutex_);
    access.datum->failure = failure;
    access.datum->is_invalid = failure != nullptr;
  }
}

bool Failures::is_invalid(const Datum& datum) {
  if (!datum.is_invalid) return false;
  const std::lock_guard lock(mutex_);
  return datum.failure != nullptr && !datum.failure->forgotten;
}

std::exception_ptr Failures::take(std::span<const DatumPointer> data, std::uint64_t submitted) {
  std::exception_ptr first;
  for (const DatumPointer& datum : data) {
    if (!datum->is_invalid) continue;
    const std::lock_guard lock(mutex_);
    const Pointer failure = datum->failure;
    if (failure == nullptr) continue;
    if (failure->forgotten || failure->scope->answers_to(ScopeState::current())) {
      datum->is_invalid = false;
      datum->failure = nullptr;
    }
    if (failure->forgotten) continue;
    note_report(*failure, submitted);
    if (!first) first = failure->exception;
  }
  return first;
}

template <class Predicate>
std::exception_ptr Failures::take_if(Predicate is_taken) {
  if (!has_any_) return nullptr;
  const std::lock_guard lock(mutex_);
  std::exception_ptr first;
  for (const Pointer& failure : failures_) {
    if (!is_taken(*failure->scope)) continue;
    if (!first && !is_reported(*failure)) {
      first = failure->exception;
      note_report(*failure, failure->last_stopped);
    }
    failure->forgotten = true;
  }
  std::erase_if(failures_, [](const Pointer& failure) { return failure->forgotten; });
  has_any_ = !failures_.empty();
  return first;
}

std::exception_ptr Failures::take(const ScopeState& scope) {
  return take_if([&](const ScopeState& owner) { return &owner.heir() == &scope; });
}

std::exception_ptr Failures::take_callers() {
  return take_if([](const ScopeState& owner) { return owner.answers_to(ScopeState::current()); });
}

std::string Failures::take_unreported() {
  const std::lock_guard lock(mutex_);
  std::erase_if(failures_, [](const Pointer& each) { return is_reported(*each) || each->text.empty(); });
  const std::vector<Pointer> left = std::exchange(failures_, {});
  if (left.empty()) return {};
  const auto others = std::ranges::count_if(
      left, [&](const Pointer& each) { return each->exception != left.front()->exception; });
  return left.front()->text + (others > 0 ? fmt::format(" (and {} more)", others) : "");
}

}  // namespace tessera::detail
