#pragma once

#include "codelets/cuda/launch.hpp"

namespace tessera::cuda {

template <class N>
struct DeviceBlock {
  static constexpr int columns = StreamLauncher::columns;
  static constexpr int threads = StreamLauncher::threads;
  static constexpr int lanes = threads / columns;

  __device__ Index index() const { return blockIdx.x; }
  __device__ int thread() const { return static_cast<int>(threadIdx.x); }
  __device__ void sync() const { __syncthreads(); }
  template <class R>
  __device__ void add(R& target, R value) const {
    atomicAdd(&target, value);
  }

  N* shared;
};

template <class Kernel>
__global__ void __launch_bounds__(StreamLauncher::threads) run(Kernel kernel) {
  __shared__ typename Kernel::Element shared[shared_per_thread * StreamLauncher::threads];
  DeviceBlock<typename Kernel::Element> block{shared};
  kernel(block);
}

template <class Kernel>
void StreamLauncher::launch(CUstream_st* stream, Index blocks, const Kernel& kernel) {
  if (blocks > 0) run<Kernel><<<static_cast<unsigned>(blocks), threads, 0, stream>>>(kernel);
}

}  // namespace tessera::cuda

/// Compiles a kernel for the device. It stands in the namespace tessera.
#define TESSERA_LAUNCH(Kernel) template void cuda::StreamLauncher::launch(CUstream_st*, Index, const Kernel&);
