#pragma once

// What the files of this folder share in a build with CUDA.

#include <cuda_runtime_api.h>

#include <atomic>
#include <string_view>

#include "gpu/device.hpp"

namespace tessera::detail {

struct CudaLane;

/// A stream that bodies queue their work on.
struct CudaStream {
  CudaLane* lane = nullptr;
  cudaStream_t stream = nullptr;
  /// Other streams wait for it through this.
  cudaEvent_t mark = nullptr;
  cublasContext* cublas = nullptr;
  cusolverDnContext* cusolver = nullptr;
  /// Bytes of the temporaries that bodies hold, who may outlive this. And the most that the stream may be
  /// using until its task has ended.
  std::shared_ptr<std::atomic<std::size_t>> held = std::make_shared<std::atomic<std::size_t>>(0);
  std::size_t peak = 0;
};

/// One of StarPU's CUDA workers. One thread drives all the lanes of a device.
struct CudaLane {
  int device = 0;
  std::span<CudaLane> of_device{};
  std::size_t temporary_limit = 0;
  /// Only that of the device's first lane is made.
  cudaMemPool_t pool = nullptr;
  CudaStream main{};
  CudaStream side{};
  /// Since its task began, it has used the side stream; and something that a CUDA graph cannot hold.
  bool has_forked = false;
  bool forbids_capture = false;
  bool is_capturing = false;
};

namespace device {

inline void check(const CudaContext& gpu, cudaError_t status) {
  if (status != cudaSuccess) gpu.fail(cudaGetErrorString(status));
}

/// A kernel's error shows in whichever call comes next on its device, and that may be a transfer.
void note_fault(std::string_view cause);
/// Of the calling worker. Its codelet keeps the name alive. Null once it has ended.
void note_running_task(const char* name);

/// Calls it on a thread of its own whose current device is that one, and waits.
void on_device(int id, const std::function<void()>& call);

/// Lets the stream use that many bytes of temporaries at once, after others have freed theirs if need be.
void make_room(const CudaContext& gpu, std::size_t bytes);
void free_staging();

}  // namespace device
}  // namespace tessera::detail
