// What a CUDA body works with: streams, the libraries' handles, and temporaries.

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <fmt/format.h>
#include <starpu.h>

#include "gpu/cuda.hpp"

namespace tessera {
namespace detail::device {
namespace {

/// By StarPU's number for the worker.
std::vector<CudaLane> lanes;

CudaContext context_of(CudaStream& stream, const char* task) {
  CudaContext context{stream.stream, {&stream}, {&stream}, stream.lane->device, task, &stream};
  if (stream.mark == nullptr) check(context, cudaEventCreateWithFlags(&stream.mark, cudaEventDisableTiming));
  return context;
}

void follow(const CudaContext& gpu, const CudaStream& later, const CudaStream& earlier) {
  check(gpu, cudaEventRecord(earlier.mark, earlier.stream));
  check(gpu, cudaStreamWaitEvent(later.stream, earlier.mark));
}

void join(const CudaContext& gpu) {
  CudaLane& lane = *gpu.state->lane;
  if (std::exchange(lane.has_forked, false)) follow(gpu, lane.main, lane.side);
}

/// The device's own pool would give its memory back after every task, and is the application's to tune.
cudaMemPool_t pool_of(const CudaContext& gpu) {
  CudaLane& first = gpu.state->lane->of_device.front();
  if (first.pool != nullptr) return first.pool;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, gpu.device};
  std::uint64_t kept = first.temporary_limit;
  check(gpu, cudaMemPoolCreate(&first.pool, &properties));
  check(gpu, cudaMemPoolSetAttribute(first.pool, cudaMemPoolAttrReleaseThreshold, &kept));
  return first.pool;
}

std::shared_ptr<std::byte> from_pool(const CudaContext& gpu, std::size_t bytes, std::size_t counted) {
  void* memory = nullptr;
  if (bytes == 0) return nullptr;
  check(gpu, cudaMallocFromPoolAsync(&memory, bytes, pool_of(gpu), gpu.stream));
  *gpu.state->held += counted;
  return {static_cast<std::byte*>(memory),
          [stream = gpu.stream, held = gpu.state->held, counted](void* block) {
            cudaFreeAsync(block, stream);
            *held -= counted;
          }};
}

void destroy(CudaLane& lane) {
  for (CudaStream* const stream : {&lane.main, &lane.side}) {
    if (stream->cusolver != nullptr) cusolverDnDestroy(stream->cusolver);
    if (stream->cublas != nullptr) cublasDestroy(stream->cublas);
    if (stream->mark != nullptr) cudaEventDestroy(stream->mark);
  }
  if (lane.side.stream != nullptr) cudaStreamDestroy(lane.side.stream);
  if (lane.pool != nullptr) cudaMemPoolDestroy(lane.pool);
}

}  // namespace

void start_workers(const Machine& machine) {
  lanes = std::vector<CudaLane>(static_cast<std::size_t>(machine.gpus) * machine.gpu_streams);
  for (int k = 0; CudaLane & lane : lanes) {
    const int position = k++ / machine.gpu_streams;
    const Gpu& gpu = machine.devices[position];
    lane = {gpu.id, std::span(lanes).subspan(machine.first_worker_of(position), machine.gpu_streams),
            gpu.memory_limit - gpu.tile_memory()};
    lane.main.lane = lane.side.lane = &lane;
  }
}

void stop_workers() {
  for (const CudaLane& first : lanes) {
    const auto has_run = [](const CudaLane& lane) { return lane.main.mark != nullptr; };
    if (&first != first.of_device.data() || std::ranges::none_of(first.of_device, has_run)) continue;
    on_device(first.device, [&] { std::ranges::for_each(first.of_device, destroy); });
  }
  lanes.clear();
  free_staging();
}

// The bodies of the other lanes have returned, so all that they will free is in their streams.
void make_room(const CudaContext& gpu, std::size_t bytes) {
  CudaStream& stream = *gpu.state;
  CudaLane& own = *stream.lane;
  if (bytes <= stream.peak) return;
  const std::size_t beside = *(&stream == &own.main ? own.side : own.main).held;
  if (bytes > own.temporary_limit || bytes + beside > own.temporary_limit) {
    gpu.fail(fmt::format("it needs {} of temporaries, and the limit on the GPU's memory leaves {}",
                         format_bytes(static_cast<double>(bytes) + static_cast<double>(beside)),
                         format_bytes(static_cast<double>(own.temporary_limit))));
  }
  std::size_t total = bytes - stream.peak;
  for (const CudaLane& lane : own.of_device) total += lane.main.peak + lane.side.peak;
  for (CudaLane& lane : own.of_device) {
    if (total <= own.temporary_limit || own.is_capturing) break;
    if (&lane == &own || lane.main.peak + lane.side.peak == 0) continue;
    follow(gpu, own.main, lane.main);
    if (own.has_forked) follow(gpu, own.side, lane.main);
    // It stands for that lane from now on, since it ends after it.
    stream.peak += std::exchange(lane.main.peak, 0) + std::exchange(lane.side.peak, 0);
  }
  stream.peak = std::max(stream.peak, bytes);
}

CudaContext begin_task(const char* name) {
  cudaGetLastError();  // StarPU leaves one behind when it has to evict data.
  note_running_task(name);
  CudaLane& lane = lanes[starpu_worker_get_id()];
  lane.main.stream = starpu_cuda_get_local_stream();
  lane.forbids_capture = false;
  return context_of(lane.main, name);
}

void run_body(const CudaContext& gpu, std::size_t scratch_bytes,
              const std::function<void(std::byte*)>& body) {
  const std::shared_ptr<std::byte> scratch = gpu.allocate(scratch_bytes);
  try {
    body(scratch.get());
  } catch (...) {
    join(gpu);
    throw;
  }
  join(gpu);
  check(gpu, cudaGetLastError());
}

// A copy from pageable memory returns once it has been staged.
void fill(const CudaContext& gpu, const Buffer& buffer, const void* values) {
  if (values == nullptr) return check(gpu, cudaMemsetAsync(buffer.data, 0, buffer.bytes(), gpu.stream));
  gpu.state->lane->forbids_capture = true;
  check(gpu, cudaMemcpyAsync(buffer.data, values, buffer.bytes(), cudaMemcpyHostToDevice, gpu.stream));
}

void end_task() {
  CudaLane& lane = lanes[starpu_worker_get_id()];
  if (const cudaError_t status = cudaStreamQuery(starpu_cuda_get_local_stream());
      status != cudaSuccess && status != cudaErrorNotReady)
    note_fault(cudaGetErrorString(status));
  for (CudaStream* const stream : {&lane.main, &lane.side}) stream->peak = *stream->held;
  note_running_task(nullptr);
}

}  // namespace detail::device

template <>
LibraryHandle<cublasContext>::operator cublasContext*() const {
  if (owner->cublas == nullptr && (cublasCreate(&owner->cublas) != CUBLAS_STATUS_SUCCESS ||
                                   cublasSetStream(owner->cublas, owner->stream) != CUBLAS_STATUS_SUCCESS))
    throw Error(fmt::format("cuBLAS did not start on GPU {}", owner->lane->device));
  return owner->cublas;
}

template <>
LibraryHandle<cusolverDnContext>::operator cusolverDnContext*() const {
  // It does not promise to work inside a capture.
  owner->lane->forbids_capture = true;
  if (owner->cusolver == nullptr &&
      (cusolverDnCreate(&owner->cusolver) != CUSOLVER_STATUS_SUCCESS ||
       cusolverDnSetStream(owner->cusolver, owner->stream) != CUSOLVER_STATUS_SUCCESS))
    throw Error(fmt::format("cuSOLVER did not start on GPU {}", owner->lane->device));
  return owner->cusolver;
}

std::shared_ptr<std::byte> CudaContext::allocate(std::size_t bytes) const {
  detail::device::make_room(*this, std::max(bytes, bytes + *state->held));
  return detail::device::from_pool(*this, bytes, bytes);
}

std::shared_ptr<std::byte> CudaContext::allocate_workspace(std::size_t bytes) const {
  return detail::device::from_pool(*this, bytes, 0);
}

CudaContext CudaContext::fork() const {
  detail::CudaLane& lane = *state->lane;
  if (lane.side.stream == nullptr) {
    int least = 0, greatest = 0;
    detail::device::check(*this, cudaDeviceGetStreamPriorityRange(&least, &greatest));
    detail::device::check(*this,
                          cudaStreamCreateWithPriority(&lane.side.stream, cudaStreamNonBlocking, greatest));
  }
  const CudaContext side = detail::device::context_of(lane.side, task);
  side.wait_for(*this);
  lane.has_forked = true;
  return side;
}

void CudaContext::wait_for(const CudaContext& other) const {
  detail::device::follow(*this, *state, *other.state);
}

}  // namespace tessera
