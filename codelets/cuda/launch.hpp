#pragma once

// A kernel is a struct that is called with a Block, and uses nothing of CUDA but what that gives it. So tests
// run the same source on host threads. A Block has
//   columns, lanes, threads = columns × lanes (a power of two);
//   index() of the block and thread() within it;
//   sync(), a barrier;
//   add(target, value), an atomic sum of real numbers;
//   shared, with room for shared_per_thread × threads of the kernel's Element.

#include <tessera/types.hpp>

struct CUstream_st;

namespace tessera::cuda {

inline constexpr int shared_per_thread = 4;

/// Queues a kernel on a stream. Each family's cuda_launch.cu instantiates this for its kernels.
struct StreamLauncher {
  static constexpr int columns = 32;
  static constexpr int threads = 256;

  template <class Kernel>
  static void launch(CUstream_st* stream, Index blocks, const Kernel& kernel);
};

}  // namespace tessera::cuda
