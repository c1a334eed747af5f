#pragma once

// Simulated GPUs, behind the C interfaces of the CUDA runtime, cuBLAS and cuSOLVER. StarPU's own CUDA driver
// and all of Tessera's CUDA code run on them unchanged; only the kernels are compiled again, for the host.
//
// - Nothing that is queued happens until someone waits for it or polls for it. The other streams then run in
//   any order that their events allow; see controls.hpp.
// - The host cannot touch device memory, fresh memory is NaNs, and every allocation has guards.
// - What a real device would refuse is refused with its status. An access outside device memory is an error
//   that every later call on that device repeats.
// - What a real device would let pass but is wrong or slow here is a *violation*, which ends the process.
//
// TESSERA_SIMULATED_GPUS says how many there are; by default 2.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

#include "controls.hpp"

namespace tessera::simulator {

/// What was queued on some streams while they were captured.
struct Capture {
  explicit Capture(int id) : device(id) {}
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  int device;
  std::vector<std::function<void()>> operations;
  /// Its temporaries keep their addresses from launch to launch.
  std::vector<void*> memory;
  std::vector<CUstream_st*> forked;
  /// Those with work that no stream has waited for.
  std::set<CUstream_st*> unjoined;
  bool is_invalid = false;
};

}  // namespace tessera::simulator

// NOLINTBEGIN(readability-identifier-naming)
struct CUstream_st {
  struct Operation {
    std::function<void()> run;
    /// It waits until so many operations of that stream have finished.
    CUstream_st* awaited = nullptr;
    std::uint64_t position = 0;
  };

  int device = 0;
  /// It has a priority.
  bool is_side = false;
  /// It has been given more than copies.
  bool is_computing = false;
  std::deque<Operation> queue{};
  std::uint64_t finished = 0;
  std::shared_ptr<tessera::simulator::Capture> capture{};
};

struct CUevent_st {
  CUstream_st* stream = nullptr;
  /// It has happened when this many of the stream's operations have.
  std::uint64_t position = 0;
  std::shared_ptr<tessera::simulator::Capture> capture{};
  int polls = 0;
};

struct CUgraph_st {
  std::shared_ptr<tessera::simulator::Capture> capture;
};
struct CUgraphExec_st {
  std::shared_ptr<tessera::simulator::Capture> capture;
};
// NOLINTEND(readability-identifier-naming)

namespace tessera::simulator {

using Stream = CUstream_st;

[[noreturn]] void violation(std::string_view what);
Controls& controls();
/// StarPU waits for the device on its workers' threads. Nothing else there may.
void check_waiting(const void* caller);

class Gpu {
 public:
  static constexpr std::size_t capacity = std::size_t{1} << 30;

  explicit Gpu(int id);

  /// Null if there is no room.
  void* allocate(std::size_t bytes);
  bool free(void* memory);
  std::size_t free_bytes() const;
  bool owns(const void* address) const;
  /// Whether the range lies in one allocation.
  bool holds(const void* start, std::size_t bytes) const;
  /// As holds, but if not the device fails as it does on an illegal address.
  bool touch(const void* start, std::size_t bytes, std::string_view who);

  Stream& make_stream(bool is_side);
  /// Runs a stream's operations until that many have finished.
  void run(Stream& stream, std::uint64_t position = UINT64_MAX);
  void run_all();
  /// Lets the host touch its memory for the length of the call.
  void open(const std::function<void()>& call);

  cudaError_t fault = cudaSuccess;
  Stream default_stream;
  std::vector<Stream*> streams;
  /// By address, what pools have given out; and the sum of those whose streams have come to them.
  std::map<void*, std::size_t> temporaries;
  std::size_t temporary_bytes = 0;

 private:
  /// Runs its next operation, after what that waits for.
  void step(Stream& stream);

  /// Events may outlive their streams, so these are never freed.
  std::deque<Stream> all_streams_;
  unsigned waits_ = 0;
  std::byte* memory_;
  std::map<std::byte*, std::size_t> allocations_;
  /// By start, with their sizes.
  std::map<std::byte*, std::size_t> holes_;
  int opened_ = 0;
};

/// Holds the one lock of the simulation, for the length of a call.
class Machine {
 public:
  Machine();

  int count() const { return static_cast<int>(state_.gpus.size()); }
  Gpu& gpu(int id) const { return state_.gpus[id]; }
  /// The current one, on which the call needs a context.
  Gpu& gpu() const {
    controls().counts.contexts |= 1U << current;
    return gpu(current);
  }
  /// Negative for host memory.
  int owner_of(const void* address) const;
  std::map<const std::byte*, std::size_t>& pinned() const { return state_.pinned; }

  /// Queues work on a stream of the current device. A worker has to use its own.
  cudaError_t queue(Stream* stream, std::function<void()> operation) const;
  /// The same for a kernel or a library's call.
  cudaError_t launch(Stream* stream, std::function<void()> operation, double library_flops = 0) const;
  static cudaError_t refuse_in_capture(const Stream& stream);
  /// Notes an error for cudaGetLastError, and returns it.
  static cudaError_t report(cudaError_t status);
  cudaError_t status() const { return report(gpu().fault); }

  static thread_local int current;
  static thread_local cudaError_t last_error;

 private:
  struct State {
    State();

    std::recursive_mutex mutex;
    std::deque<Gpu> gpus;
    std::map<const std::byte*, std::size_t> pinned;
  };
  static State& state();

  State& state_;
  std::lock_guard<std::recursive_mutex> lock_;
};

/// Whether the calling thread is one of StarPU's CUDA workers.
bool is_worker();

}  // namespace tessera::simulator
