#include "sparse_qr/ranks/team.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sparse_qr/ranks/shared_dense_qr.hpp"
#include "sparse_qr/ranks/shared_factors.hpp"

namespace tessera::qr {
namespace {

enum class Outcome : std::uint8_t { done, bad_input, no_memory, cancelled, failed };

Outcome outcome_of(const std::function<void()>& job, std::string& message) {
  try {
    job();
    return Outcome::done;
  } catch (const std::bad_alloc&) {
    message = "the problem needs more memory than the system will give";
    return Outcome::no_memory;
  } catch (const std::exception& error) {
    message = error.what();
    return dynamic_cast<const InputError*>(&error) != nullptr    ? Outcome::bad_input
           : dynamic_cast<const MemoryError*>(&error) != nullptr ? Outcome::no_memory
           : dynamic_cast<const Cancelled*>(&error) != nullptr   ? Outcome::cancelled
                                                                 : Outcome::failed;
  }
}

/// Every rank calls it, and throws unless `rank` has succeeded.
void share_outcome(Runtime& runtime, Outcome outcome, std::string message, int rank) {
  runtime.broadcast(outcome, rank);
  if (outcome == Outcome::done) return;
  runtime.broadcast(message, rank);
  if (rank > 0) message = fmt::format("rank {}: {}", rank, message);
  if (outcome == Outcome::bad_input) throw InputError(message);
  if (outcome == Outcome::no_memory) throw MemoryError(message);
  if (outcome == Outcome::cancelled) throw Cancelled();
  throw Error(message);
}

struct Room {
  std::size_t left = 0;
  std::size_t limit = 0;
};

Room pass_room(Runtime& runtime, int rank) {
  Room room{runtime.memory_left(), runtime.machine().memory_limit};
  detail::pass_values(runtime, rank, 0, [&](detail::Wire& wire) { wire(room); });
  return room;
}

void follow_order(Runtime& runtime, const Team::Order& order, std::shared_ptr<void>& share) {
  const bool is_dense = order.step == Team::Step::take_columns || order.step == Team::Step::reflect;
#define TESSERA_FOLLOW(T)               \
  if (order.scalar == scalar_number<T>) \
    (is_dense ? SharedDenseQR<T>::follow : SharedFactors<T>::follow)(runtime, order.step, share);
  TESSERA_FOR_EACH_SCALAR(TESSERA_FOLLOW)
#undef TESSERA_FOLLOW
}

}  // namespace

void succeed_together(Runtime& runtime, const std::function<void()>& job) {
  std::string message;
  const Outcome outcome = outcome_of(job, message);
  for (int rank = 0; rank < runtime.ranks(); ++rank) share_outcome(runtime, outcome, message, rank);
}

void Team::run(const std::function<void()>& job) {
  Outcome outcome = Outcome::done;
  std::string message;
  if (const OnThisRank alone; runtime_.machine().rank > 0) {
    follow();
  } else {
    current_ = this;
    const auto forget = [](Team* /*team*/) { current_ = nullptr; };
    const std::unique_ptr<Team, decltype(forget)> afterwards(this, forget);
    outcome = outcome_of([&] { detail::in_own_scope(runtime_, job); }, message);
    Order leave;
    pass_order(leave);
  }
  share_outcome(runtime_, outcome, message, 0);
}

Team& Team::current() {
  if (current_ != nullptr) return *current_;
  throw Error("these factors are shared among the ranks, so every rank has to take part in the call");
}

int Team::size() {
  return current_ != nullptr ? current_->runtime_.machine().ranks : 1;
}

Team::Ticket Team::new_ticket() {
  Ticket ticket = std::make_shared<Index>(++current().tickets_given_);
  current().tickets_.push_back(ticket);
  return ticket;
}

void Team::lead(Step step, int scalar, const Ticket& ticket, const std::function<void()>& part) {
  Team& team = current();
  if (ticket && std::ranges::none_of(team.tickets_, [&](const auto& own) { return own.lock() == ticket; }))
    throw Error("the other ranks no longer have their shares of these factors");
  Order order{step, scalar, ticket ? *ticket : 0};
  team.pass_order(order);
  team.take_step(part);
}

void Team::pass_order(Order& order) {
  std::erase_if(tickets_, [](const auto& ticket) { return ticket.expired(); });
  std::vector<Index> alive;
  for (const auto& each : tickets_) {
    if (const Ticket ticket = each.lock()) alive.push_back(*ticket);
  }
  detail::spread_values(runtime_, [&](detail::Wire& wire) { wire(order, alive); });
  std::erase_if(shares_, [&](const auto& share) { return !std::ranges::binary_search(alive, share.first); });
}

void Team::take_step(const std::function<void()>& part) {
  // A progress callback cannot order a step inside this one.
  Team* const leading = std::exchange(current_, nullptr);
  std::string message;
  const auto in_shared_scope = [&] {
    const detail::SharedScope scope(runtime_);
    part();
    scope.check();
  };
  if (outcome_of(in_shared_scope, message) != Outcome::done) end_every_rank(message);
  current_ = leading;
}

void Team::follow() {
  for (Order order; pass_order(order), order.step != Step::leave;) {
    if (order.step == Step::tell_memory) {
      pass_room(runtime_, runtime_.machine().rank);
    } else {
      take_step([&] { follow_order(runtime_, order, shares_[order.ticket]); });
    }
  }
}

std::optional<MemoryError> Team::find_shortage(const char* job, std::span<const std::size_t> bytes) {
  if (bytes.size() == 1) return std::nullopt;
  Runtime& runtime = current().runtime_;
  std::optional<MemoryError> shortage;
  lead(Step::tell_memory, 0, nullptr, [&] {
    for (int rank = 1; rank < runtime.machine().ranks; ++rank) {
      const auto [left, limit] = pass_room(runtime, rank);
      if (shortage || rank >= std::ssize(bytes) || bytes[rank] <= left) continue;
      shortage.emplace(fmt::format("{} on rank {}", job, rank),
                       static_cast<double>(bytes[rank] + limit - left), static_cast<double>(limit));
    }
  });
  return shortage;
}

void Team::require_memory(const char* job, std::span<const std::size_t> bytes) {
  if (const std::optional<MemoryError> shortage = find_shortage(job, bytes)) throw MemoryError(*shortage);
}

}  // namespace tessera::qr
