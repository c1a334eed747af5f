#include "memory/memory_pool.hpp"

#include <sys/mman.h>

#include <algorithm>

#include <tessera/dense.hpp>

#include "engine/process.hpp"
#include "engine/scope_state.hpp"
#include "gpu/device.hpp"
#include "trace/record/tracer.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
constexpr std::size_t guard_bytes = 64;
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
constexpr std::size_t guard_bytes = 0;
#endif

namespace tessera::detail {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t usual_arena = std::size_t{64} << 20;

std::shared_ptr<Reservation> reservation_of(const ScopeState& scope) {
  return scope.reservation != nullptr || scope.parent == nullptr ? scope.reservation
                                                                 : reservation_of(*scope.parent);
}

}  // namespace

MemoryPool::~MemoryPool() {
  for (const auto& [start, arena] : arenas_) unmap(start, arena);
}

void MemoryPool::unmap(std::byte* start, const Arena& arena) {
  if (arena.pinned) device::unpin(start);
  ASAN_UNPOISON_MEMORY_REGION(start, arena.bytes);
  munmap(arena.mapping, arena.bytes + huge_page);
}

void MemoryPool::count_gpu_copy(void* address, std::size_t bytes) {
  std::unique_lock lock(mutex_);
  auto* const place = static_cast<std::byte*>(address);
  const auto after = arenas_.upper_bound(place);
  if (after == arenas_.begin()) return;
  auto& [start, arena] = *std::prev(after);
  if (place >= start + arena.bytes || arena.pinned) return;
  if (std::exchange(arena.copied, arena.copied + bytes) < arena.bytes) return;
  arena.pinned = true;
  lock.unlock();
  device::pin(start, arena.bytes);
}

std::shared_ptr<std::byte> MemoryPool::allocate(std::size_t bytes) {
  std::unique_lock lock(mutex_);
  if (const std::size_t room = left(ScopeState::current()); bytes > room) {
    throw MemoryError("the runtime's data", static_cast<double>(limit_ - room) + static_cast<double>(bytes),
                      static_cast<double>(limit_));
  }
  const std::size_t size = round_up(std::max<std::size_t>(bytes, 1) + guard_bytes, alignment);
  if (free_by_size_.empty() || free_by_size_.rbegin()->first < size) {
    // Under a small limit on address space, a whole arena might not fit.
    add_arena(round_up(std::max(std::min(usual_arena, limit_ / 4), size), huge_page));
  }
  // The best fit fills holes in memory that has been touched before it takes from an arena's fresh end.
  const std::size_t available = free_by_size_.lower_bound({size, nullptr})->first;
  std::byte* const start = free_by_size_.lower_bound({size, nullptr})->second;
  erase_free(free_by_address_.find(start));
  if (available > size) insert_free(start + size, available - size);
  if (start == spare_arena_) spare_arena_ = nullptr;
  in_use_ += size;
  if (const auto tracer = Tracer::recording()) tracer->memory(in_use_);
  const Loan loan = borrow(size);
  lock.unlock();

  ASAN_UNPOISON_MEMORY_REGION(start, bytes);
  return {start,
          [pool = shared_from_this(), size, loan](std::byte* block) { pool->give_back(block, size, loan); }};
}

std::size_t MemoryPool::bytes_in_use() const {
  const std::lock_guard lock(mutex_);
  return in_use_;
}

std::size_t MemoryPool::bytes_left() const {
  const std::lock_guard lock(mutex_);
  return left(ScopeState::current());
}

std::shared_ptr<void> MemoryPool::set_aside(std::size_t bytes) {
  bytes = std::min(bytes, limit_);
  std::unique_lock lock(mutex_);
  set_aside_ += bytes;
  const Loan loan = borrow(bytes);
  lock.unlock();
  return {nullptr, [pool = shared_from_this(), bytes, loan](void* /*nothing*/) {
            if (ProcessClaim::is_inherited()) return;
            const std::lock_guard held(pool->mutex_);
            pool->set_aside_ -= bytes;
            pool->repay(loan);
          }};
}

std::size_t MemoryPool::left(const ScopeState& scope) const {
  const std::shared_ptr<Reservation> reservation = reservation_of(scope);
  return limit_ - std::min(limit_, in_use_ + set_aside_ - (reservation != nullptr ? reservation->left : 0));
}

MemoryPool::Loan MemoryPool::borrow(std::size_t bytes) {
  Loan loan{reservation_of(ScopeState::current())};
  if (loan.reservation == nullptr) return loan;
  loan.bytes = std::min(bytes, loan.reservation->left);
  loan.reservation->left -= loan.bytes;
  set_aside_ -= loan.bytes;
  return loan;
}

void MemoryPool::repay(const Loan& loan) {
  if (loan.reservation == nullptr || loan.reservation->has_ended) return;
  loan.reservation->left += loan.bytes;
  set_aside_ += loan.bytes;
}

void MemoryPool::reserve(ScopeState& scope, const char* job, double bytes, std::string_view advice) {
  const std::lock_guard lock(mutex_);
  if (const std::size_t room = left(scope); bytes > static_cast<double>(room))
    throw MemoryError(job, bytes + static_cast<double>(limit_ - room), static_cast<double>(limit_),
                      std::string(advice));
  if (scope.parent == nullptr || !(bytes > 0)) return;
  std::shared_ptr<Reservation> reservation = reservation_of(scope);
  if (reservation == nullptr)
    reservation = scope.reservation = std::make_shared<Reservation>(Reservation{shared_from_this()});
  const std::size_t more = std::max(reservation->left, static_cast<std::size_t>(bytes)) - reservation->left;
  reservation->left += more;
  set_aside_ += more;
}

void MemoryPool::end_reservation(ScopeState& scope) {
  const std::shared_ptr<MemoryPool> pool = std::move(scope.reservation->pool);
  const std::lock_guard lock(pool->mutex_);
  pool->set_aside_ -= std::exchange(scope.reservation->left, 0);
  scope.reservation->has_ended = true;
  scope.reservation = nullptr;
}

void MemoryPool::add_arena(std::size_t bytes) {
  std::size_t mapped = bytes + huge_page;
  void* const mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    throw MemoryError("the runtime's data", static_cast<double>(in_use_ + bytes),
                      static_cast<double>(in_use_), "the system refused more");
  }
  void* aligned = mapping;
  auto* const start = static_cast<std::byte*>(std::align(huge_page, bytes, aligned, mapped));
  prefer_huge_pages(start, bytes);
  ASAN_POISON_MEMORY_REGION(start, bytes);
  arenas_[start] = {bytes, mapping};
  insert_free(start, bytes);
}

void MemoryPool::give_back(std::byte* start, std::size_t bytes, const Loan& loan) {
  if (ProcessClaim::is_inherited()) return;
  ASAN_POISON_MEMORY_REGION(start, bytes);
  const std::lock_guard lock(mutex_);
  in_use_ -= bytes;
  repay(loan);
  if (const auto tracer = Tracer::recording()) tracer->memory(in_use_);
  if (const auto after = free_by_address_.find(start + bytes); after != free_by_address_.end()) {
    bytes += after->second;
    erase_free(after);
  }
  if (auto before = free_by_address_.lower_bound(start); before != free_by_address_.begin()) {
    if (--before; before->first + before->second == start) {
      start = before->first;
      bytes += before->second;
      erase_free(before);
    }
  }
  if (const auto arena = arenas_.find(start); arena != arenas_.end() && arena->second.bytes == bytes) {
    if ((spare_arena_ != nullptr && !arena->second.pinned) || bytes > usual_arena) {
      unmap(start, arena->second);
      arenas_.erase(arena);
      return;
    }
    spare_arena_ = start;
  }
  insert_free(start, bytes);
}

void MemoryPool::insert_free(std::byte* start, std::size_t bytes) {
  free_by_address_.emplace(start, bytes);
  free_by_size_.emplace(bytes, start);
}

void MemoryPool::erase_free(Blocks::iterator block) {
  free_by_size_.erase({block->second, block->first});
  free_by_address_.erase(block);
}

}  // namespace tessera::detail
