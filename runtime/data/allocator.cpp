#include "data/allocator.hpp"

#include "engine/scope_state.hpp"

namespace tessera::detail {

std::shared_ptr<std::byte> Allocator::allocate(std::size_t bytes) const {
  // A large graph may run ahead by a sixteenth of its memory. Near the limit it may not run ahead at all,
  // since the tasks that will free memory may first need room for their scratch space.
  constexpr std::size_t slack_divisor = 16, slacks_from_limit = 4;
  const bool may_wait = !Workers::inside_task();
  while (may_wait) {
    data.collect_released();
    const std::size_t left = pool.bytes_left();
    const std::size_t slack =
        std::max({Runtime::slack_bytes_per_worker * workers, pool.bytes_in_use() / slack_divisor,
                  std::min(ScopeState::current().slack_bytes, left / (2 * slacks_from_limit))});
    const bool is_near_limit = bytes + slacks_from_limit * slack > left;
    if (!data.wait_for_released(is_near_limit ? 0 : slack + data.released_on_gpus())) break;
  }
  if (const std::shared_ptr<Recorder> guarding = observer.recorder()) return guarding->allocate(pool, bytes);
  return may_wait ? scratch.allocate_beside(pool, bytes) : pool.allocate(bytes);
}

}  // namespace tessera::detail
