#include <tessera/scope.hpp>

#include "engine/engine.hpp"
#include "engine/scope_state.hpp"

namespace tessera {
namespace detail {
namespace {

thread_local ScopeState* current_scope = nullptr;

thread_local bool is_exiting = false;

struct ThreadsOwn {
  std::shared_ptr<ScopeState> outermost = std::make_shared<ScopeState>();
  /// It keeps current_scope alive, even if a Scope is destroyed out of turn or by another thread.
  std::shared_ptr<ScopeState> latest;

  ~ThreadsOwn() {
    outermost->has_ended = is_exiting = true;
    // Destructors that run later may still submit.
    static const auto* const ownerless = [] {
      // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): a thread that is ending cannot report it
      const auto* const made = new std::shared_ptr(std::make_shared<ScopeState>());
      (*made)->has_ended = true;
      return made;
    }();
    current_scope = ownerless->get();
  }
};

thread_local ThreadsOwn threads_own;

}  // namespace

ScopeState& ScopeState::current() {
  if (current_scope == nullptr) current_scope = threads_own.outermost.get();
  while (current_scope->parent != nullptr && current_scope->has_ended)
    current_scope = current_scope->parent.get();
  return *current_scope;
}

ScopeState* ScopeState::enter(ScopeState* scope) {
  return std::exchange(current_scope, scope);
}

const ScopeState& ScopeState::heir() const {
  return parent != nullptr && has_ended ? parent->heir() : *this;
}

bool ScopeState::answers_to(const ScopeState& scope) const {
  const ScopeState& owner = heir();
  for (const ScopeState* around = &scope; around != nullptr; around = around->parent.get()) {
    if (around == &owner) return true;
  }
  return owner.has_ended;
}

bool ScopeState::is_stopped() const {
  return stop.stop_requested() || (parent != nullptr && obeys_parents_stop && parent->is_stopped());
}

CallScope::CallScope(Runtime& runtime) : Scope(runtime), exceptions_before_(std::uncaught_exceptions()) {}

CallScope::~CallScope() {
  if (std::uncaught_exceptions() > exceptions_before_ && !ProcessClaim::is_inherited())
    engine_->take_failure(*state_);
}

}  // namespace detail

Scope::Scope(Runtime& runtime, const ScopeOptions& options)
    : engine_(runtime.engine_), state_(std::make_shared<detail::ScopeState>()) {
  detail::Engine::check_may_wait();
  state_->parent = detail::ScopeState::current().shared_from_this();
  state_->stop = options.stop;
  if (options.reserved_bytes > 0)
    engine_->pool().reserve(*state_, "the scope", static_cast<double>(options.reserved_bytes), {});
  detail::ScopeState::enter(state_.get());
  if (!detail::is_exiting) detail::threads_own.latest = state_;
}

Scope::~Scope() {
  if (detail::current_scope == state_.get()) detail::current_scope = state_->parent.get();
  if (detail::ProcessClaim::is_inherited()) return;
  engine_->wait_for_tasks(*state_);
  if (state_->reservation != nullptr) detail::MemoryPool::end_reservation(*state_);
  state_->has_ended = true;
}

void Scope::wait() const {
  engine_->fetch(*state_);
  check();
}

bool Scope::stop_requested() {
  return detail::ScopeState::current().is_stopped();
}

void Scope::check() const {
  detail::Engine::check_may_wait();
  const std::exception_ptr exception = engine_->take_failure(*state_);
  engine_->report_fault();
  if (exception) std::rethrow_exception(exception);
}

}  // namespace tessera
