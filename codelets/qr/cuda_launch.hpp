#pragma once

#include <tessera/types.hpp>

struct CUstream_st;

namespace tessera::qr::cuda {

/// Queues a kernel of cuda_kernels.hpp on a stream.
struct StreamLauncher {
  static constexpr int columns = 32;

  template <class Kernel>
  static void launch(CUstream_st* stream, Index blocks, const Kernel& kernel);
};

}  // namespace tessera::qr::cuda
