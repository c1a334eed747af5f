// The part of the CUDA runtime, the driver and NVML that StarPU and Tessera call, for devices and memory.

#include <cuda.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "machine.hpp"

using namespace tessera::simulator;

namespace {

/// The pinned range that holds an address, as its start and its end; or nulls.
std::pair<const std::byte*, const std::byte*> pinned_around(const Machine& machine, const void* address) {
  const auto* const place = static_cast<const std::byte*>(address);
  const auto after = machine.pinned().upper_bound(place);
  if (after == machine.pinned().begin()) return {};
  const auto [start, bytes] = *std::prev(after);
  return place < start + bytes ? std::pair(start, start + bytes)
                               : std::pair<const std::byte*, const std::byte*>();
}

struct Copy {
  void* target;
  std::size_t target_pitch;
  const void* source;
  std::size_t source_pitch;
  std::size_t width;
  std::size_t height;

  bool is_valid(const Machine& machine, cudaMemcpyKind kind) const {
    const auto side = [&](const void* start, std::size_t pitch, bool on_device) {
      const std::size_t bytes = (height - 1) * pitch + width;
      const int owner = machine.owner_of(start);
      if (owner >= 0)
        return (on_device || kind == cudaMemcpyDefault) && machine.gpu(owner).holds(start, bytes);
      const std::byte* const end = pinned_around(machine, start).second;
      return !on_device && (end == nullptr || static_cast<const std::byte*>(start) + bytes <= end);
    };
    const bool between = kind == cudaMemcpyDeviceToDevice;
    return width <= std::min(target_pitch, source_pitch) &&
           side(target, target_pitch, between || kind == cudaMemcpyHostToDevice) &&
           side(source, source_pitch, between || kind == cudaMemcpyDeviceToHost);
  }

  void operator()() const {
    const Machine machine;
    const auto with = [&](const void* address, const std::function<void()>& call) {
      const int owner = machine.owner_of(address);
      owner >= 0 ? machine.gpu(owner).open(call) : call();
    };
    with(source, [&] {
      with(target, [&] {
        for (std::size_t row = 0; row < height; ++row) {
          std::memcpy(static_cast<std::byte*>(target) + row * target_pitch,
                      static_cast<const std::byte*>(source) + row * source_pitch, width);
        }
      });
    });
  }

  cudaError_t queue(cudaMemcpyKind kind, Stream* stream) const {
    const Machine machine;
    if (machine.status() != cudaSuccess || width * height == 0) return machine.status();
    if (!is_valid(machine, kind)) return Machine::report(cudaErrorInvalidValue);
    const auto is_pageable = [&](const void* address) {
      return machine.owner_of(address) < 0 && pinned_around(machine, address).first == nullptr;
    };
    if (is_pageable(source) || is_pageable(target)) controls().counts.pageable_bytes += width * height;
    if (!is_pageable(source)) return machine.queue(stream, *this);
    // Pageable memory has been read when the call returns.
    std::vector<std::byte> values(width * height);
    Copy{values.data(), width, source, source_pitch, width, height}();
    return machine.queue(stream, [*this, values = std::move(values)] {
      Copy{target, target_pitch, values.data(), width, width, height}();
    });
  }

  cudaError_t run(cudaMemcpyKind kind, const void* caller) const {
    check_waiting(caller);
    const Machine machine;
    machine.gpu().run(machine.gpu().default_stream);
    if (machine.status() != cudaSuccess || width * height == 0) return machine.status();
    if (!is_valid(machine, kind)) return Machine::report(cudaErrorInvalidValue);
    (*this)();
    return cudaSuccess;
  }
};

Copy copy_of(const cudaMemcpy3DPeerParms& p) {
  return {p.dstPtr.ptr, p.dstPtr.pitch, p.srcPtr.ptr, p.srcPtr.pitch, p.extent.width, p.extent.height};
}

}  // namespace

#define CALLER __builtin_return_address(0)

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  *count = Machine().count();
  return *count > 0 ? cudaSuccess : Machine::report(cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int id) {
  if (id < 0 || id >= Machine().count()) return Machine::report(cudaErrorInvalidDevice);
  Machine::current = id;
  Machine().gpu();
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* id) {
  *id = Machine::current;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int id) {
  *properties = {};
  properties->pciBusID = id;
  std::strcpy(properties->name, "a simulated GPU");
  properties->major = 9;
  properties->totalGlobalMem = Gpu::capacity;
  properties->unifiedAddressing = properties->concurrentKernels = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*id*/) {
  *value = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int /*id*/, int /*peer*/) {
  *can = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceReset() {
  tessera::simulator::violation("a device was reset, with the application's memory on it");
}

cudaError_t cudaGetLastError() {
  const Machine machine;
  if (machine.count() > 0) Machine::report(machine.gpu(Machine::current).fault);
  return std::exchange(Machine::last_error, cudaSuccess);
}

cudaError_t cudaDeviceSynchronize() {
  check_waiting(CALLER);
  const Machine machine;
  machine.gpu().run_all();
  return machine.status();
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const Machine machine;
  *free = machine.gpu().free_bytes();
  *total = Gpu::capacity;
  return machine.status();
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  const Machine machine;
  if (machine.status() != cudaSuccess) return machine.status();
  *memory = machine.gpu().allocate(bytes);
  return *memory != nullptr ? cudaSuccess : Machine::report(cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void* memory) {
  check_waiting(CALLER);
  const Machine machine;
  if (memory == nullptr) return machine.status();
  const int owner = machine.owner_of(memory);
  machine.gpu(owner >= 0 ? owner : Machine::current).run_all();
  if (owner < 0) return cudaFreeHost(memory);
  return machine.gpu(owner).free(memory) ? machine.status() : Machine::report(cudaErrorInvalidValue);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  if (properties->allocType != cudaMemAllocationTypePinned ||
      properties->location.type != cudaMemLocationTypeDevice)
    return Machine::report(cudaErrorInvalidValue);
  *pool = reinterpret_cast<cudaMemPool_t>(&Machine().gpu(properties->location.id));
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/, void* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t /*pool*/) {
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  const Machine machine;
  if (reinterpret_cast<Gpu*>(pool) != &machine.gpu()) return Machine::report(cudaErrorInvalidValue);
  Gpu& gpu = machine.gpu();
  // What the stream has freed before is for it to use again.
  if (gpu.free_bytes() < Gpu::capacity / 4) gpu.run(*stream);
  if (const cudaError_t status = cudaMalloc(memory, bytes); status != cudaSuccess) return status;
  gpu.temporaries[*memory] = bytes;
  if (stream->capture != nullptr) stream->capture->memory.push_back(*memory);
  return machine.queue(stream, [&gpu, bytes] {
    std::size_t& most = controls().counts.temporary_bytes;
    most = std::max(most, gpu.temporary_bytes += bytes);
  });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  const Machine machine;
  Gpu& gpu = machine.gpu();
  const auto found = gpu.temporaries.extract(memory);
  if (found.empty()) violation("a temporary was freed twice");
  return machine.queue(stream, [&gpu, memory, bytes = found.mapped(), is_kept = stream->capture != nullptr] {
    gpu.temporary_bytes -= bytes;
    if (!is_kept) gpu.free(memory);
  });
}

cudaError_t cudaHostRegister(void* memory, std::size_t bytes, unsigned /*flags*/) {
  const Machine machine;
  machine.gpu();
  const auto* const start = static_cast<std::byte*>(memory);
  const auto next = machine.pinned().lower_bound(start);
  if (pinned_around(machine, start).first != nullptr ||
      (next != machine.pinned().end() && next->first < start + bytes))
    return Machine::report(cudaErrorHostMemoryAlreadyRegistered);
  machine.pinned().emplace(start, bytes);
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* memory) {
  Machine().gpu();
  return Machine().pinned().erase(static_cast<std::byte*>(memory)) > 0
             ? cudaSuccess
             : Machine::report(cudaErrorHostMemoryNotRegistered);
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned flags) {
  *memory = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  return cudaHostRegister(*memory, bytes, flags);
}

cudaError_t cudaMallocManaged(void** memory, std::size_t bytes, unsigned flags) {
  return cudaHostAlloc(memory, bytes, flags);
}

cudaError_t cudaFreeHost(void* memory) {
  const cudaError_t status = cudaHostUnregister(memory);
  if (status == cudaSuccess) std::free(memory);
  return status;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const Machine machine;
  machine.gpu();
  *attributes = {};
  attributes->device = machine.owner_of(address);
  if (attributes->device >= 0) attributes->type = cudaMemoryTypeDevice;
  if (pinned_around(machine, address).first != nullptr) attributes->type = cudaMemoryTypeHost;
  return cudaSuccess;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* names, void** values,
                                CUdeviceptr address) {
  const int owner = Machine().owner_of(reinterpret_cast<void*>(address));
  for (unsigned k = 0; k < count; ++k) {
    int& value = *static_cast<int*>(values[k]);
    value = names[k] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? owner : 0;
    if (names[k] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && owner >= 0) value = CU_MEMORYTYPE_DEVICE;
  }
  return CUDA_SUCCESS;
}

int nvmlInit_v2() {
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* bus, Gpu** gpu) {
  *gpu = &Machine().gpu(static_cast<int>(std::strtol(std::strchr(bus, ':') + 1, nullptr, 16)));
  return 0;
}

/// The total, the free and the used bytes.
int nvmlDeviceGetMemoryInfo(const Gpu* gpu, unsigned long long* memory) {
  const Machine machine;
  memory[0] = Gpu::capacity;
  memory[1] = gpu->free_bytes();
  memory[2] = memory[0] - memory[1];
  return 0;
}

cudaError_t cudaMemcpy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind) {
  return Copy{target, bytes, source, bytes, bytes, 1}.run(kind, CALLER);
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return Copy{target, bytes, source, bytes, bytes, 1}.queue(kind, stream);
}

cudaError_t cudaMemcpy2D(void* target, std::size_t target_pitch, const void* source, std::size_t source_pitch,
                         std::size_t width, std::size_t height, cudaMemcpyKind kind) {
  return Copy{target, target_pitch, source, source_pitch, width, height}.run(kind, CALLER);
}

cudaError_t cudaMemcpy2DAsync(void* target, std::size_t target_pitch, const void* source,
                              std::size_t source_pitch, std::size_t width, std::size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream) {
  return Copy{target, target_pitch, source, source_pitch, width, height}.queue(kind, stream);
}

cudaError_t cudaMemcpyPeer(void* target, int /*to*/, const void* source, int /*from*/, std::size_t bytes) {
  return Copy{target, bytes, source, bytes, bytes, 1}.run(cudaMemcpyDeviceToDevice, CALLER);
}

cudaError_t cudaMemcpyPeerAsync(void* target, int /*to*/, const void* source, int /*from*/, std::size_t bytes,
                                cudaStream_t stream) {
  return Copy{target, bytes, source, bytes, bytes, 1}.queue(cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* parameters) {
  return copy_of(*parameters).run(cudaMemcpyDeviceToDevice, CALLER);
}

cudaError_t cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* parameters, cudaStream_t stream) {
  return copy_of(*parameters).queue(cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemset2DAsync(void* memory, std::size_t pitch, int value, std::size_t width,
                              std::size_t height, cudaStream_t stream) {
  const Machine machine;
  if (!machine.gpu().holds(memory, (height - 1) * pitch + width))
    return Machine::report(cudaErrorInvalidValue);
  return machine.queue(stream, [=] {
    for (std::size_t row = 0; row < height; ++row)
      std::memset(static_cast<std::byte*>(memory) + row * pitch, value, width);
  });
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(memory, bytes, value, bytes, 1, stream);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
