#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <starpu.h>
#include <starpu_cublas_v2.h>

#include "runtime/device.hpp"

#ifndef STARPU_USE_CUDA
#error "TESSERA_CUDA=ON needs a StarPU that was built with CUDA"
#endif

namespace tessera::detail::device {
namespace {

void check(cudaError_t status, const std::string& action) {
  if (status != cudaSuccess)
    throw Error(fmt::format("{} failed on the GPU: {}", action, cudaGetErrorString(status)));
}

}  // namespace

const bool compiled = true;

int count_devices() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();  // The application must not find this error later.
  return 0;
}

void start_libraries() {
  starpu_cublas_init();
}

void stop_libraries() {
  starpu_cublas_shutdown();
}

CudaContext current_context() {
  return {starpu_cuda_get_local_stream(), starpu_cublas_get_local_handle()};
}

std::shared_ptr<std::byte> allocate(std::size_t bytes) {
  cudaStream_t stream = starpu_cuda_get_local_stream();
  void* memory = nullptr;
  check(cudaMallocAsync(&memory, bytes, stream), "allocating scratch space");
  return {static_cast<std::byte*>(memory), [stream](std::byte* block) { cudaFreeAsync(block, stream); }};
}

void fill_with_zeros(const Buffer& buffer) {
  if (buffer.bytes() == 0) return;
  check(cudaMemset2DAsync(buffer.data, buffer.stride * buffer.element_bytes, 0,
                          buffer.rows * buffer.element_bytes, buffer.cols, starpu_cuda_get_local_stream()),
        "clearing a tile");
}

void check_launches(const char* task_name) {
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    check(status, fmt::format("task '{}'", task_name));
  }
}

}  // namespace tessera::detail::device
