#pragma once

// Where a test runs CUDA bodies: on host threads everywhere, and on a GPU where there is one.

#include <gtest/gtest.h>

#include "support/host_launcher.hpp"
#ifdef TESSERA_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace tessera::test {

struct OnHostThreads {
  using Launcher = HostLauncher;
  static bool present() { return true; }
  static void* allocate(std::size_t bytes) { return std::malloc(bytes); }
  static void free(void* memory) { std::free(memory); }
  static void finish() {}
};

#ifdef TESSERA_WITH_CUDA
struct OnDevice {
  using Launcher = cuda::StreamLauncher;
  static bool present() {
    int devices = 0;
    return cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0;
  }
  static void* allocate(std::size_t bytes) {
    void* memory = nullptr;
    EXPECT_EQ(cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal), cudaSuccess);
    return memory;
  }
  static void free(void* memory) { cudaFree(memory); }
  static void finish() {
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }
};
#endif

#ifdef TESSERA_WITH_CUDA
using Places = testing::Types<OnHostThreads, OnDevice>;
#else
using Places = testing::Types<OnHostThreads>;
#endif

}  // namespace tessera::test
