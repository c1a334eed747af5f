#include <tessera/detail/messages.hpp>

#include "engine/engine.hpp"
#include "engine/scope_state.hpp"

namespace tessera::detail {
namespace {

bool is_an_end(const Runtime& runtime, int from, int to) {
  return from != to && (runtime.machine().rank == from || runtime.machine().rank == to);
}

/// `move` takes some bytes from the sender to the receivers.
void move_values(bool sends, const Contents& contents,
                 const std::function<void(std::span<std::byte>)>& move) {
  Wire measured(Wire::Mode::measure);
  if (sends) contents(measured);
  std::size_t size = measured.size();
  move(std::as_writable_bytes(std::span(&size, 1)));
  std::vector<std::byte> bytes(size);
  Wire wire(sends ? Wire::Mode::write : Wire::Mode::read, bytes.data());
  if (sends) contents(wire);
  move(bytes);
  if (!sends) contents(wire);
}

}  // namespace

void pass_values(Runtime& runtime, int from, int to, const Contents& contents) {
  if (!is_an_end(runtime, from, to)) return;
  move_values(runtime.machine().rank == from, contents,
              [&](std::span<std::byte> bytes) { Engine::of(runtime).ranks().pass(bytes, from, to); });
}

void spread_values(Runtime& runtime, const Contents& contents) {
  move_values(runtime.machine().rank == 0, contents,
              [&](std::span<std::byte> bytes) { Engine::of(runtime).ranks().pass(bytes, 0, every_rank); });
}

void pass_tile(Runtime& runtime, std::span<const DatumPointer> tile, int from, int to, int priority) {
  if (is_an_end(runtime, from, to)) Engine::of(runtime).ranks().pass(*tile.front(), from, to, priority);
}

SharedScope::SharedScope(Runtime& runtime) : CallScope(runtime) {
  state_->obeys_parents_stop = false;
}

void let_run_ahead(std::size_t bytes) {
  ScopeState::current().slack_bytes = bytes;
}

}  // namespace tessera::detail
