// Copies between the host and a device. CUDA copies pageable memory on the calling thread, which here drives
// every stream of the device. So a large copy goes in pieces through pinned buffers, and the host's half of
// each piece is a function in the same stream.

#include <cstring>
#include <map>
#include <mutex>

#include "gpu/cuda.hpp"

namespace tessera::detail::device {
namespace {

constexpr std::size_t piece_bytes = std::size_t{4} << 20;
/// A shorter copy takes the calling thread about a tenth of a millisecond.
constexpr std::size_t least_staged_bytes = std::size_t{1} << 20;

/// Runs of bytes at a fixed distance.
struct Piece {
  std::byte* target;
  std::size_t target_pitch;
  const std::byte* source;
  std::size_t source_pitch;
  std::size_t width;
  std::size_t count;

  cudaError_t queue_on_bus(cudaStream_t stream) const {
    return count == 1 ? cudaMemcpyAsync(target, source, width, cudaMemcpyDefault, stream)
                      : cudaMemcpy2DAsync(target, target_pitch, source, source_pitch, width, count,
                                          cudaMemcpyDefault, stream);
  }

  cudaError_t queue_on_host(cudaStream_t stream) const {
    const auto run = [](void* argument) {
      const std::unique_ptr<Piece> piece(static_cast<Piece*>(argument));
      for (std::size_t k = 0; k < piece->count; ++k)
        std::memcpy(piece->target + k * piece->target_pitch, piece->source + k * piece->source_pitch,
                    piece->width);
    };
    return cudaLaunchHostFunc(stream, run, new Piece(*this));
  }
};

/// A pinned buffer, with the stream that keeps its uses in order.
struct Stage {
  void* buffer = nullptr;
  cudaStream_t stream = nullptr;
  cudaEvent_t mark = nullptr;

  bool start() {
    return (buffer != nullptr || cudaHostAlloc(&buffer, piece_bytes, cudaHostAllocDefault) == cudaSuccess) &&
           (stream != nullptr || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess) &&
           (mark != nullptr || cudaEventCreateWithFlags(&mark, cudaEventDisableTiming) == cudaSuccess);
  }
};

/// Two, so that the host fills one while the other is on the bus.
using Stages = std::array<Stage, 2>;

std::mutex staging_mutex;
std::map<std::pair<int, Direction>, Stages> staging;

void require(cudaError_t status) {
  if (status != cudaSuccess) note_fault(cudaGetErrorString(status));
}

void queue_staged(const Piece& whole, Direction direction, Stages& stages, cudaStream_t stream) {
  const std::size_t width = std::min(whole.width, piece_bytes), count = piece_bytes / width;
  std::size_t turn = 0;
  for (std::size_t first = 0; first < whole.count; first += count) {
    for (std::size_t left = 0; left < whole.width; left += width) {
      const Stage& stage = stages[turn++ % stages.size()];
      auto* const buffer = static_cast<std::byte*>(stage.buffer);
      const std::size_t bytes = std::min(width, whole.width - left),
                        runs = std::min(count, whole.count - first);
      const Piece in{buffer, bytes, whole.source + first * whole.source_pitch + left, whole.source_pitch,
                     bytes,  runs};
      const Piece out{
          whole.target + first * whole.target_pitch + left, whole.target_pitch, buffer, bytes, bytes, runs};
      require(direction == Direction::upload ? in.queue_on_host(stage.stream)
                                             : in.queue_on_bus(stage.stream));
      require(direction == Direction::upload ? out.queue_on_bus(stage.stream)
                                             : out.queue_on_host(stage.stream));
    }
  }
  for (const Stage& stage : stages) {
    require(cudaEventRecord(stage.mark, stage.stream));
    require(cudaStreamWaitEvent(stream, stage.mark));
  }
  // The next copy starts with the other.
  if (turn % 2 == 1) std::swap(stages[0], stages[1]);
}

bool is_pageable(const void* address) {
  cudaPointerAttributes attributes{};
  return cudaPointerGetAttributes(&attributes, address) == cudaSuccess &&
         attributes.type == cudaMemoryTypeUnregistered;
}

}  // namespace

void queue_copy(const Buffer& from, const Buffer& to, Direction direction, CUstream_st* stream) {
  const bool is_compact = from.cols == 1 || (from.stride == from.rows && to.stride == to.rows);
  const Piece whole{static_cast<std::byte*>(to.data),
                    to.stride * to.element_bytes,
                    static_cast<const std::byte*>(from.data),
                    from.stride * from.element_bytes,
                    is_compact ? from.bytes() : from.rows * from.element_bytes,
                    static_cast<std::size_t>(is_compact ? 1 : from.cols)};
  if (from.bytes() >= least_staged_bytes &&
      is_pageable(direction == Direction::upload ? from.data : to.data)) {
    int id = 0;
    cudaGetDevice(&id);
    const std::lock_guard lock(staging_mutex);
    if (Stages& stages = staging[{id, direction}]; std::ranges::all_of(stages, &Stage::start))
      return queue_staged(whole, direction, stages, stream);
    cudaGetLastError();
  }
  require(whole.queue_on_bus(stream));
}

void free_staging() {
  const std::lock_guard lock(staging_mutex);
  for (const auto& entry : std::exchange(staging, {})) {
    on_device(entry.first.first, [&] {
      for (const Stage& stage : entry.second) {
        if (stage.mark != nullptr) cudaEventDestroy(stage.mark);
        if (stage.stream != nullptr) cudaStreamDestroy(stage.stream);
        if (stage.buffer != nullptr) cudaFreeHost(stage.buffer);
      }
    });
  }
}

}  // namespace tessera::detail::device
