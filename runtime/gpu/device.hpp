#pragma once

// The runtime's own calls to CUDA. A build without it has no devices, and reaches only count_devices.
// Nothing here makes a context on a device before a task or a copy needs one.

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include <tessera/runtime.hpp>

namespace tessera::detail::device {

extern const bool compiled;

/// Zero when there is no driver.
int count_devices();
/// With all of its free memory as its limit. Throws Error if it cannot be used.
Gpu describe(int id);
/// The id of the device whose own memory that is.
std::optional<int> owner_of(const void* address);

/// StarPU changes the current device of whichever thread moves or frees data. This keeps the caller's.
void keeping_callers_device(const Machine& machine, const std::function<void()>& call);

/// From before StarPU starts until after it has stopped, a CUDA call that fails in it is a fault, and does
/// not end the process. A fault may have invalidated any data, so it lasts until the runtime ends.
void catch_faults(bool catching);
bool has_fault();
void rethrow_fault();

/// Each of StarPU's CUDA workers gets its streams, libraries and temporaries between these two calls.
void start_workers(const Machine& machine);
void stop_workers();

/// Failing to pin only leaves copies slower.
void pin(void* host_memory, std::size_t bytes);
void unpin(void* host_memory);

enum class Direction : std::uint8_t { upload, download };
/// Queues a copy of a tile between the host and the current device.
void queue_copy(const Buffer& from, const Buffer& to, Direction direction, CUstream_st* stream);

// These are for a CUDA worker's own thread.
CudaContext begin_task(const char* name);
/// Calls a body with its scratch space, and then makes the task's stream wait for its second. Throws Error if
/// a launch was refused.
void run_body(const CudaContext& gpu, std::size_t scratch_bytes, const std::function<void(std::byte*)>& body);
/// Fills a compact tile from host memory, which may be freed at once; or with zeros if that is null.
void fill(const CudaContext& gpu, const Buffer& buffer, const void* values);
/// Once the stream has run dry. If what the task queued went wrong, that is a fault.
void end_task();

/// What some bodies queue, as a CUDA graph. Calls must not overlap, and must all be on one worker.
class CudaGraph {
 public:
  /// Has the effect of `queue`, which it calls the first time, and then only to capture it: the second time,
  /// and when the addresses of the data have changed. If that cannot be captured, it is always called.
  void launch(const CudaContext& gpu, std::vector<void*> addresses, const std::function<void()>& queue);

 private:
  void capture(const CudaContext& gpu, const std::function<void()>& queue);

  enum class State : std::uint8_t { untried, capturable, uncapturable };

  State state_ = State::untried;
  std::size_t temporary_bytes_ = 0;
  std::vector<void*> addresses_;
  std::shared_ptr<void> executable_;
};

}  // namespace tessera::detail::device
