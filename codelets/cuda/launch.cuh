#pragma once

#include "cuda/launch.hpp"

// The simulated GPU reads the lists of kernels with a macro of its own.
#ifndef TESSERA_LAUNCH

namespace tessera::cuda {

template <class N>
struct DeviceBlock {
  static constexpr int threads = StreamLauncher::threads;

  __device__ Index index() const { return blockIdx.x; }
  __device__ int thread() const { return static_cast<int>(threadIdx.x); }
  __device__ void sync() const { __syncthreads(); }
  template <class R>
  __device__ void add(R& target, R value) const {
    atomicAdd(&target, value);
  }

  N* shared;
};

/// The blocks that a multiprocessor should have registers for.
template <class Kernel>
constexpr int resident_blocks = 1;
template <class Kernel>
requires requires {
  Kernel::resident_blocks;
}
constexpr int resident_blocks<Kernel> = Kernel::resident_blocks;

template <class Kernel>
__global__ void __launch_bounds__(StreamLauncher::threads, resident_blocks<Kernel>) run(Kernel kernel) {
  extern __shared__ __align__(16) unsigned char shared[];
  DeviceBlock<typename Kernel::Element> block{reinterpret_cast<typename Kernel::Element*>(shared)};
  kernel(block);
}

template <class Kernel>
void StreamLauncher::launch(CUstream_st* stream, Index blocks, const Kernel& kernel) {
  constexpr int bytes = shared_entries<Kernel>(threads) * sizeof(typename Kernel::Element);
  static_assert(bytes <= 99 * 1024, "that is what every device from sm_80 on can give a block");
  if (blocks <= 0) return;
  // More than this has to be asked for, on each device.
  if (bytes > 48 * 1024)
    cudaFuncSetAttribute(run<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  run<Kernel><<<static_cast<unsigned>(blocks), threads, bytes, stream>>>(kernel);
}

}  // namespace tessera::cuda

/// Compiles a kernel for the device. It stands in the namespace tessera.
#define TESSERA_LAUNCH(...) \
  template void cuda::StreamLauncher::launch(CUstream_st*, Index, const __VA_ARGS__&);

#endif
