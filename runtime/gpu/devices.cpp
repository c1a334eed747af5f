// Finding devices, and using them from the application's threads.

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <starpu.h>

#include <future>

#include "gpu/cuda.hpp"

#ifndef STARPU_USE_CUDA
#error "TESSERA_CUDA=ON needs a StarPU that was built with CUDA"
#endif

namespace tessera::detail::device {
namespace {

/// The oldest devices that the kernels are compiled for.
constexpr int least_capability = 8;

/// The driver's libraries are not linked, since a machine may lack them. Null if it does.
template <class Function>
Function* from_driver(const char* library, const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  if (void* const loaded = function == nullptr ? dlopen(library, RTLD_LAZY) : nullptr)
    function = dlsym(loaded, name);
  return reinterpret_cast<Function*>(function);
}

/// NVML knows it without a context. It is not believed if it has found another size of memory, as it does for
/// a part of a device.
std::optional<std::size_t> free_memory_by_nvml(const cudaDeviceProp& properties) {
  struct Memory {
    unsigned long long total, free, used;
  } memory{};
  constexpr const char* nvml = "libnvidia-ml.so.1";
  static auto* const start = from_driver<int()>(nvml, "nvmlInit_v2");
  static const bool has_started = start != nullptr && start() == 0;
  if (!has_started) return std::nullopt;
  const std::string bus = fmt::format("{:08x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID,
                                      properties.pciDeviceID);
  void* found = nullptr;
  if (from_driver<int(const char*, void**)>(nvml, "nvmlDeviceGetHandleByPciBusId_v2")(bus.c_str(), &found) !=
          0 ||
      from_driver<int(void*, Memory*)>(nvml, "nvmlDeviceGetMemoryInfo")(found, &memory) != 0 ||
      memory.total > properties.totalGlobalMem / 8 * 9)
    return std::nullopt;
  return memory.free > memory.total / 2 ? std::optional(memory.free) : std::nullopt;
}

/// The device that pinned memory last.
std::atomic<int> pinning_device = 0;

}  // namespace

const bool compiled = true;

void on_device(int id, const std::function<void()>& call) {
  std::async(std::launch::async, [&] {
    cudaSetDevice(id);
    call();
  }).get();
}

int count_devices() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();  // The application must not find this error later.
  return 0;
}

Gpu describe(int id) {
  const auto require = [&](cudaError_t status) {
    if (status == cudaSuccess) return;
    cudaGetLastError();
    throw Error(fmt::format("GPU {} cannot be used: {}", id, cudaGetErrorString(status)));
  };
  cudaDeviceProp properties{};
  require(cudaGetDeviceProperties(&properties, id));
  Gpu gpu{id, properties.name};
  if (properties.major < least_capability) {
    throw Error(fmt::format("GPU {} ({}) has compute capability {}.{}, and {}.0 is needed", id, gpu.name,
                            properties.major, properties.minor, least_capability));
  }
  int mode = cudaComputeModeDefault;
  require(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, id));
  // Only a context shows whether a device that is half full, or is not shared, can be had.
  if (const auto bytes = mode == cudaComputeModeDefault ? free_memory_by_nvml(properties) : std::nullopt) {
    gpu.memory_limit = *bytes;
    return gpu;
  }
  on_device(id, [&] {
    std::size_t total = 0;
    require(cudaGetLastError());
    require(cudaMemGetInfo(&gpu.memory_limit, &total));
  });
  return gpu;
}

// The runtime's function for this would make a context on the current device.
std::optional<int> owner_of(const void* address) {
  static auto* const ask =
      from_driver<decltype(cuPointerGetAttributes)>("libcuda.so.1", "cuPointerGetAttributes");
  std::array names = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0, is_managed = 0;
  int owner = 0;
  std::array<void*, 3> places = {&type, &is_managed, &owner};
  ask(names.size(), names.data(), places.data(), reinterpret_cast<CUdeviceptr>(address));
  return type == CU_MEMORYTYPE_DEVICE && is_managed == 0 ? std::optional(owner) : std::nullopt;
}

void keeping_callers_device(const Machine& machine, const std::function<void()>& call) {
  if (machine.gpus == 0) return call();
  int before = 0, after = 0;
  cudaGetDevice(&before);
  // Making a device current again would give it a context.
  if (std::ranges::count(machine.devices, before, &Gpu::id) == 0)
    return std::async(std::launch::async, call).get();
  call();
  if (cudaGetDevice(&after) == cudaSuccess && after != before) cudaSetDevice(before);
}

void pin(void* host_memory, std::size_t bytes) {
  int id = 0;
  cudaGetDevice(&id);
  pinning_device = id;
  if (cudaHostRegister(host_memory, bytes, cudaHostRegisterPortable) != cudaSuccess) cudaGetLastError();
}

void unpin(void* host_memory) {
  on_device(pinning_device, [&] { cudaHostUnregister(host_memory); });
}

}  // namespace tessera::detail::device
