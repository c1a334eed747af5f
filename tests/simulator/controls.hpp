#pragma once

// What a test may set and read of the simulated GPUs, while no task is running.

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>

namespace tessera::simulator {

/// How the other streams run while one is waited for. A real device may choose any of these.
enum class Order : std::uint8_t {
  /// Only as far as it waits for them.
  others_last,
  /// As far as they can, before each of its operations.
  others_first,
  /// One operation of each, before each of its own.
  in_turn,
  /// Another of those at each wait.
  changing,
};

/// Waits between streams that are dropped, as if a program had forgotten them.
enum class LostWaits : std::uint8_t { none, of_side_streams, for_side_streams };

struct Counts {
  /// Real operations that cuBLAS and cuSOLVER were given, by LAPACK's formulas.
  double library_flops = 0;
  long geqrfs = 0;
  /// Kernels and library calls that were queued outside a graph, and graphs.
  long launches = 0;
  long graph_launches = 0;
  /// The most streams that had work queued at once, beside side streams and copies.
  long busy_streams = 0;
  /// The most that pools had given out at once, in the order that the streams ran.
  std::size_t temporary_bytes = 0;
  /// Copied to or from host memory that is not pinned.
  std::size_t pageable_bytes = 0;
  long library_handles = 0;
  /// A bit for each device that something needed a context on.
  unsigned contexts = 0;
};

struct Controls {
  Order order = Order::changing;
  LostWaits lost_waits = LostWaits::none;
  Counts counts{};
};

/// Null if the GPUs are real.
inline Controls* find_controls() {
  return static_cast<Controls*>(dlsym(RTLD_DEFAULT, "tessera_simulator_controls"));
}

}  // namespace tessera::simulator
