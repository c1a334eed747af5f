#include "machine.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

extern "C" {
tessera::simulator::Controls tessera_simulator_controls;
}

namespace tessera::simulator {
namespace {

/// It is also the alignment.
constexpr std::size_t guard = 256;
constexpr std::byte poison{0xff};

std::size_t with_guards(std::size_t bytes) {
  return (bytes + 3 * guard - 1) / guard * guard;
}

}  // namespace

void violation(std::string_view what) {
  fmt::print(stderr, "simulated GPU: {}\n", what);
  std::abort();
}

bool is_worker() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return std::string_view(name.data()).starts_with("CUDA ");
}

Controls& controls() {
  return tessera_simulator_controls;
}

void check_waiting(const void* caller) {
  Dl_info library{};
  if (is_worker() &&
      (dladdr(caller, &library) == 0 || std::strstr(library.dli_fname, "libstarpu") == nullptr))
    violation("a task waited for the device");
}

Capture::~Capture() {
  const Machine machine;
  for (void* const block : memory) machine.gpu(device).free(block);
}

Gpu::Gpu(int id)
    : default_stream{id},
      memory_(static_cast<std::byte*>(
          mmap(nullptr, capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
      holes_{{memory_, capacity}} {
  // With few pages, changing their protection is quick.
  madvise(memory_, capacity, MADV_HUGEPAGE);
}

void Gpu::open(const std::function<void()>& call) {
  if (opened_++ == 0) mprotect(memory_, capacity, PROT_READ | PROT_WRITE);
  call();
  if (--opened_ == 0) mprotect(memory_, capacity, PROT_NONE);
}

void* Gpu::allocate(std::size_t bytes) {
  const std::size_t size = with_guards(std::min(bytes, capacity));
  const auto hole = std::ranges::find_if(holes_, [&](const auto& each) { return each.second >= size; });
  if (hole == holes_.end()) return nullptr;
  std::byte* const start = hole->first;
  if (hole->second > size) holes_.emplace(start + size, hole->second - size);
  holes_.erase(hole);
  open([&] { std::fill_n(start, size, poison); });
  return allocations_.emplace(start + guard, bytes).first->first;
}

bool Gpu::free(void* memory) {
  const auto found = allocations_.find(static_cast<std::byte*>(memory));
  if (found == allocations_.end()) return false;
  std::byte* const start = found->first - guard;
  const std::size_t size = with_guards(found->second);
  open([&] {
    const auto is_poison = [](std::byte value) { return value == poison; };
    if (!std::all_of(start, found->first, is_poison) ||
        !std::all_of(found->first + found->second, start + size, is_poison))
      violation(fmt::format("something wrote outside an allocation of {} bytes", found->second));
    std::fill_n(found->first, found->second, poison);
  });
  allocations_.erase(found);

  const auto join_next = [&](auto hole) {
    if (const auto next = holes_.find(hole->first + hole->second); next != holes_.end()) {
      hole->second += next->second;
      holes_.erase(next);
    }
  };
  const auto hole = holes_.emplace(start, size).first;
  join_next(hole);
  if (hole != holes_.begin()) join_next(std::prev(hole));
  return true;
}

std::size_t Gpu::free_bytes() const {
  std::size_t bytes = 0;
  for (const auto& hole : holes_) bytes += hole.second;
  return bytes;
}

bool Gpu::owns(const void* address) const {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(memory_) < capacity;
}

bool Gpu::holds(const void* start, std::size_t bytes) const {
  if (!owns(start)) return false;
  auto* const first = static_cast<std::byte*>(const_cast<void*>(start));
  const auto after = allocations_.upper_bound(first);
  return after != allocations_.begin() && first + bytes <= std::prev(after)->first + std::prev(after)->second;
}

bool Gpu::touch(const void* start, std::size_t bytes, std::string_view who) {
  if (bytes == 0 || holds(start, bytes)) return true;
  fmt::print(stderr, "simulated GPU: {} reached outside the device's allocations\n", who);
  fault = cudaErrorIllegalAddress;
  return false;
}

Stream& Gpu::make_stream(bool is_side) {
  return *streams.emplace_back(&all_streams_.emplace_back(Stream{default_stream.device, is_side}));
}

void Gpu::step(Stream& stream) {
  const Stream::Operation operation = std::move(stream.queue.front());
  while (operation.awaited != nullptr && operation.awaited->finished < operation.position)
    step(*operation.awaited);
  stream.queue.pop_front();
  if (fault == cudaSuccess) operation.run();
  ++stream.finished;
}

void Gpu::run(Stream& stream, std::uint64_t position) {
  if (stream.queue.empty()) return;
  const Order order =
      controls().order != Order::changing ? controls().order : static_cast<Order>(++waits_ % 3);
  const auto can_go_on = [](const Stream& other) {
    if (other.queue.empty()) return false;
    const Stream::Operation& next = other.queue.front();
    return next.awaited == nullptr || next.awaited->finished >= next.position;
  };
  open([&] {
    while (!stream.queue.empty() && stream.finished < position) {
      for (Stream* const other : streams) {
        if (other == &stream || order == Order::others_last) continue;
        if (can_go_on(*other)) step(*other);
        while (order == Order::others_first && can_go_on(*other)) step(*other);
      }
      step(stream);
    }
  });
}

void Gpu::run_all() {
  run(default_stream);
  for (Stream* const stream : streams) run(*stream);
}

thread_local int Machine::current = 0;
thread_local cudaError_t Machine::last_error = cudaSuccess;

Machine::State::State() {
  const char* const setting = std::getenv("TESSERA_SIMULATED_GPUS");
  for (int id = 0; id < (setting != nullptr ? std::atoi(setting) : 2); ++id) gpus.emplace_back(id);
}

Machine::State& Machine::state() {
  // It is never destroyed, since programs call CUDA as they exit.
  static State& all = *new State;
  return all;
}

Machine::Machine() : state_(state()), lock_(state_.mutex) {}

int Machine::owner_of(const void* address) const {
  for (int id = 0; id < count(); ++id) {
    if (gpu(id).owns(address)) return id;
  }
  return -1;
}

cudaError_t Machine::report(cudaError_t status) {
  if (status != cudaSuccess) last_error = status;
  return status;
}

cudaError_t Machine::queue(Stream* stream, std::function<void()> operation) const {
  if (stream == nullptr && is_worker()) violation("a task used the default stream");
  if (stream == nullptr) stream = &gpu().default_stream;
  if (stream->device != current)
    violation("work was queued on a stream of another device than the current one");
  if (stream->capture != nullptr) {
    stream->capture->operations.push_back(std::move(operation));
    stream->capture->unjoined.insert(stream);
  } else {
    stream->queue.push_back({std::move(operation)});
  }
  return status();
}

cudaError_t Machine::launch(Stream* stream, std::function<void()> operation, double library_flops) const {
  const cudaError_t queued = queue(stream, std::move(operation));
  if (stream == nullptr || stream->capture != nullptr) return queued;
  Counts& counts = controls().counts;
  ++counts.launches;
  counts.library_flops += library_flops;
  stream->is_computing = true;
  counts.busy_streams =
      std::max(counts.busy_streams, std::ranges::count_if(gpu().streams, [](const Stream* each) {
                 return each->is_computing && !each->is_side && !each->queue.empty();
               }));
  return queued;
}

cudaError_t Machine::refuse_in_capture(const Stream& stream) {
  stream.capture->is_invalid = true;
  return report(cudaErrorStreamCaptureUnsupported);
}

}  // namespace tessera::simulator
