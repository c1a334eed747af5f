// Launches. nvcc's code gives each kernel's name, and this finds the same source compiled for the host. A
// block's threads are fibers that take turns between barriers, in an order that changes from block to block.

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <cstring>
#include <memory>
#include <span>
#include <tuple>
#include <typeinfo>

#include "cuda/launch.hpp"
#include "machine.hpp"

namespace tessera::simulator {
namespace {

namespace context = boost::context;

struct Launch {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

/// Copies a launch's arguments, and returns what runs it.
using Binder = std::function<std::function<void()>(const Launch&, void** arguments)>;

struct Registry {
  /// By demangled name, up to the parameters.
  std::map<std::string, Binder> host_versions;
  std::map<const void*, std::string> names;
  std::map<std::pair<const void*, int>, int> shared_bytes_allowed;
};

Registry& registry() {
  static Registry& all = *new Registry;
  return all;
}

/// Without spaces, in which demangled names differ.
std::string demangled(const char* name) {
  const std::unique_ptr<char, decltype(&std::free)> text(abi::__cxa_demangle(name, nullptr, nullptr, nullptr),
                                                         std::free);
  std::string result = text != nullptr ? text.get() : name;
  std::erase(result, ' ');
  return result.substr(0, result.find('('));
}

constexpr std::string_view uneven_barrier = "only some threads of a block came to a barrier";

template <class N>
struct Block {
  static constexpr int threads = cuda::StreamLauncher::threads;

  Index index() const { return block_index; }
  int thread() const { return thread_index; }
  void sync() const {
    if (!*others) violation(uneven_barrier);
    *others = std::move(*others).resume();
  }
  template <class R>
  static void add(R& target, R value) {
    target += value;
  }

  N* shared;
  Index block_index;
  int thread_index;
  context::fiber* others;
};

/// Calls body(block, thread, the fiber to resume at a barrier) for every thread of the grid.
void run_blocks(const Launch& launch, std::span<std::byte> shared,
                const std::function<void(Index, int, context::fiber&)>& body) {
  static context::pooled_fixedsize_stack& stacks =
      *new context::pooled_fixedsize_stack(std::size_t{64} << 10);
  static unsigned turn = 0;
  const auto threads = static_cast<int>(launch.block.x);
  const bool blocks_backwards = ++turn % 3 == 0;
  std::vector<context::fiber> fibers(threads);
  for (Index k = 0; k < launch.grid.x; ++k) {
    const Index index = blocks_backwards ? launch.grid.x - 1 - k : k;
    std::ranges::fill(shared, std::byte{0xff});
    const auto thread_at = [&](int place) { return (turn + k) % 2 == 0 ? place : threads - 1 - place; };
    const auto start = [&](int place) {
      return context::fiber(std::allocator_arg, stacks,
                            [&, place](context::fiber&& others) {
                              body(index, thread_at(place), others);
                              return std::move(others);
                            })
          .resume();
    };
    // If the first thread meets no barrier, the others need no fibers.
    fibers[0] = start(0);
    int waiting = fibers[0] ? 1 : 0;
    for (int place = 1; place < threads; ++place) {
      fibers[0] ? void(fibers[place] = start(place)) : body(index, thread_at(place), fibers[place]);
      waiting += fibers[place] ? 1 : 0;
    }
    while (waiting > 0) {
      if (waiting < threads) violation(uneven_barrier);
      waiting = 0;
      for (context::fiber& fiber : fibers) waiting += (fiber = std::move(fiber).resume()) ? 1 : 0;
    }
  }
}

template <class Kernel>
bool enter() {
  using N = typename Kernel::Element;
  registry().host_versions["voidtessera::cuda::run<" + demangled(typeid(Kernel).name()) + ">"] =
      [](const Launch& launch, void** arguments) -> std::function<void()> {
    if (launch.block.x != Block<N>::threads)
      violation("a kernel was launched with the wrong number of threads");
    return [launch, kernel = *static_cast<const Kernel*>(arguments[0])] {
      const std::size_t entries = launch.shared_bytes / sizeof(N);
      std::vector<N> shared(entries + 1);
      const std::span<std::byte> bytes = std::as_writable_bytes(std::span(shared));
      run_blocks(launch, bytes.first(launch.shared_bytes),
                 [&](Index index, int thread, context::fiber& others) {
                   Block<N> block{shared.data(), index, thread, &others};
                   kernel(block);
                 });
      if (std::ranges::count(bytes.last(sizeof(N)), std::byte{}) != sizeof(N))
        violation("a kernel wrote past its shared memory");
    };
  };
  return true;
}

// NOLINTBEGIN(readability-identifier-naming)
uint3 blockIdx, threadIdx;
dim3 blockDim;
// NOLINTEND(readability-identifier-naming)

/// For a plain kernel with no barriers.
template <class... Parameters>
bool enter(const char* name, void (*kernel)(Parameters...)) {
  registry().host_versions[name] = [kernel](const Launch& launch, void** arguments) -> std::function<void()> {
    return [=, values = std::tuple{*static_cast<Parameters*>(*arguments++)...}] {
      blockDim = launch.block;
      for (blockIdx.x = 0; blockIdx.x < launch.grid.x; ++blockIdx.x) {
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) std::apply(kernel, values);
      }
    };
  };
  return true;
}

#undef __global__
#define __global__  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)
#include "conjugate_gradient_kernels.cuh"

const bool examples = enter("step_on_gpu", step_on_gpu) && enter("turn_on_gpu", turn_on_gpu);

thread_local Launch pending;

}  // namespace
}  // namespace tessera::simulator

#define TESSERA_JOIN(a, b) a##b
#define TESSERA_ENTER(number, ...) \
  const bool TESSERA_JOIN(entered_, number) = simulator::enter<__VA_ARGS__>();
#define TESSERA_LAUNCH(...) TESSERA_ENTER(__COUNTER__, __VA_ARGS__)
// NOLINTBEGIN(bugprone-suspicious-include)
#include "blas/cuda/launch.cu"
#undef TESSERA_INSTANTIATE
#include "qr/cuda/launch.cu"
#undef TESSERA_INSTANTIATE
#include "sparse/cuda/launch.cu"
#undef TESSERA_INSTANTIATE
#include "statistics/cuda/launch.cu"
// NOLINTEND(bugprone-suspicious-include)

using namespace tessera::simulator;

// nvcc's code calls these. They are declared in the toolkit's crt/host_runtime.h and crt/device_functions.h.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

void** __cudaRegisterFatBinary(void* /*binary*/) {
  static void* handle = nullptr;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}
void __cudaUnregisterFatBinary(void** /*handle*/) {}

void __cudaRegisterFunction(void** /*handle*/, const char* stub, char* /*device_function*/, const char* name,
                            ...) {
  registry().names[stub] = demangled(name);
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(stub));
  return cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream) {
  pending = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes,
                                       cudaStream_t* stream) {
  std::tie(*grid, *block, *shared_bytes, *stream) =
      std::tie(pending.grid, pending.block, pending.shared_bytes, pending.stream);
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  const Machine machine;
  // The least of any device from sm_80 on.
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize || value > 99 * 1024)
    return Machine::report(cudaErrorInvalidValue);
  registry().shared_bytes_allowed[{stub, Machine::current}] = value;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               std::size_t shared_bytes, cudaStream_t stream) {
  const Machine machine;
  if (grid.x == 0 || grid.x > INT32_MAX || block.x == 0 || block.x > 1024)
    return Machine::report(cudaErrorInvalidConfiguration);
  if (static_cast<int>(shared_bytes) >
      std::max(48 * 1024, registry().shared_bytes_allowed[{kernel, Machine::current}]))
    return Machine::report(cudaErrorInvalidValue);
  const std::string& name = registry().names[kernel];
  const auto found = registry().host_versions.find(name);
  if (found == registry().host_versions.end())
    violation(fmt::format("the kernel {} has no host version", name));
  return machine.launch(stream, found->second({grid, block, shared_bytes, stream}, arguments));
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
