#pragma once

#include <cstdlib>

#include "support/careless_geqrf.hpp"
#include "support/dense_reference.hpp"
#include "support/host_launcher.hpp"
#include "workers.hpp"

namespace tessera::test {

/// Stands for cuBLAS and cuSOLVER, in host memory that the sanitizers can watch.
struct HostBlas {
  template <class T>
  static void call(CudaContext& /*gpu*/, const blas::Call<T>& call) {
    blas::call_openblas(call);
  }

  template <class T>
  static void geqrf(CudaContext& /*gpu*/, int rows, int cols, T* matrix, T* tau) {
    lapack_geqrf(rows, cols, matrix, tau);
    spoil_after_underflow(rows, cols, matrix, rows, tau);
  }

  static CudaContext fork(const CudaContext& gpu) { return gpu; }
  static void wait(const CudaContext& /*gpu*/, const CudaContext& /*other*/) {}

  static std::shared_ptr<void> allocate(CudaContext& /*gpu*/, std::size_t bytes) {
    return {std::malloc(bytes), std::free};
  }
};

using HostGpu = GpuWorker<HostLauncher, HostBlas>;

}  // namespace tessera::test
