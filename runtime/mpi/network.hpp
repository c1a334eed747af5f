#pragma once

#include <starpu.h>

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>

namespace tessera::detail {

/// MPI and StarPU-MPI. It is a module of its own, so that a single process never loads them.
class Network {
 public:
  struct Message {
    starpu_data_handle_t handle = nullptr;
    int peer = 0;
    std::int64_t tag = 0;
    int priority = 0;
    bool sending = false;
    /// Called on any thread when the tile is free again, with the time at which it began to move.
    std::function<void(std::chrono::steady_clock::time_point)> done{};
  };

  virtual ~Network() = default;
  virtual int rank() const = 0;
  virtual int ranks() const = 0;

  /// Tiles move between these two calls, while StarPU is running.
  virtual void start() = 0;
  virtual void stop() = 0;
  /// Queues it behind the tasks that have been submitted with its tile.
  virtual void post(Message message) = 0;

  /// These leave the core to others while they wait. Both ends call the first, and every rank the others.
  virtual void pass(std::span<std::byte> bytes, int from, int to) = 0;
  virtual void broadcast(std::span<std::byte> bytes, int root) = 0;
  virtual void all_gather(std::span<const std::byte> own, std::span<std::byte> all) = 0;

  /// Short notes, apart from all else.
  virtual void tell(int rank, std::string_view note) = 0;
  virtual std::optional<std::string> listen() = 0;

  /// Ends MPI, unless the application started it.
  virtual void finalize() = 0;
  virtual void abort(int status) = 0;
};

/// The module's entry. It starts MPI if need be, and has `leaving` called as MPI ends. It returns null if MPI
/// cannot be called from several threads.
extern "C" Network* tessera_open_network(void (*leaving)());

}  // namespace tessera::detail
