#pragma once

#include <cublas_v2.h>

#include <tessera/codelet.hpp>

namespace tessera::test {

/// Where the latest CUDA body of `doubling` ran, and where its tile was.
inline std::atomic<int> latest_device = -1;
inline std::atomic<const double*> latest_tile = nullptr;

/// y ← y + x
inline void add(const CudaContext& gpu, Index size, const double* x, double* y) {
  const double one = 1;
  cublasDaxpy(gpu.cublas, static_cast<int>(size), &one, x, 1, y, 1);
}

inline auto doubling() {
  Codelet codelet("double", [](InOut<double> x) {
    for (Index i = 0; i < x.size(); ++i) x[i] *= 2;
  });
  return codelet.on_cuda([](CudaContext& gpu, InOut<double> x) {
    add(gpu, x.size(), x.data(), x.data());
    int current = -1;
    cudaGetDevice(&current);
    latest_device = current == gpu.device ? current : -1;
    latest_tile = x.data();
  });
}

inline auto with_cuda_body(const char* name, const std::function<void(CudaContext&, InOut<double>)>& body) {
  return Codelet(name, [](InOut<double> /*x*/) {}).on_cuda(body);
}

}  // namespace tessera::test
