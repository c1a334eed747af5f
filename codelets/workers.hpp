#pragma once

// What a body that is written once sees of the worker that runs it: launch(blocks, kernel) for kernels of our
// own (see cuda/launch.hpp), call(BLAS call), and temporary<T>(count). on(fork()) is a worker for a second
// stream; see CudaContext.

#include <bit>

#include <tessera/codelet.hpp>

#include "blas/call.hpp"
#include "cuda/entries.hpp"

namespace tessera {

struct CpuWorker {
  static constexpr bool is_gpu = false;

  /// A kernel's whole block is one thread.
  template <class Element>
  struct Block {
    static constexpr int threads = 1;

    Index index() const { return block_index; }
    static int thread() { return 0; }
    static void sync() {}

    Index block_index;
    Element* shared;
  };

  /// The kernel is a copy, so that the compiler knows that its stores leave the kernel's fields alone.
  template <class Kernel>
  static void launch(Index blocks, const Kernel kernel) {
    typename Kernel::Element shared[cuda::shared_entries<Kernel>(1)];
    for (Block<typename Kernel::Element> block{0, shared}; block.block_index < blocks; ++block.block_index)
      kernel(block);
  }

  template <class T>
  static void call(const blas::Call<T>& call) {
    blas::call_openblas(call);
  }

  template <class T>
  static std::shared_ptr<T> temporary(Index count) {
    const auto values = std::make_shared<std::vector<T>>(count);
    return {values, values->data()};
  }

  static CudaContext fork() { return {}; }
  static CpuWorker on(CudaContext& /*other*/) { return {}; }
  static void wait_for(const CpuWorker& /*other*/) {}
};

/// Launcher and Library are StreamLauncher and blas::Cublas, or stand-ins that tests run on the host.
template <class Launcher, class Library>
struct GpuWorker {
  static constexpr bool is_gpu = true;

  template <class Kernel>
  void launch(Index blocks, const Kernel& kernel) const {
    Launcher::launch(context.stream, blocks, kernel);
  }

  template <class T>
  void call(const blas::Call<T>& call) const {
    Library::call(context, call);
  }

  /// LAPACK's QR of a compact column-major matrix.
  template <class T>
  void geqrf(int rows, int cols, T* matrix, T* tau) const {
    Library::geqrf(context, rows, cols, matrix, tau);
  }

  /// Device memory for what is queued from now until the pointer is dropped.
  template <class T>
  std::shared_ptr<T> temporary(Index count) const {
    return std::static_pointer_cast<T>(Library::allocate(context, count * sizeof(T)));
  }

  CudaContext fork() const { return Library::fork(context); }
  static GpuWorker on(CudaContext& other) { return {other}; }
  void wait_for(const GpuWorker& other) const { Library::wait(context, other.context); }

  CudaContext& context;
};

using DeviceWorker = GpuWorker<cuda::StreamLauncher, blas::Cublas>;

template <class T>
auto entries_of(const StridedView<T>& view) {
  using N = cuda::Number<std::remove_const_t<T>>;
  using Entry = std::conditional_t<std::is_const_v<T>, const N, N>;
  return cuda::Entries<Entry>{reinterpret_cast<Entry*>(view.data()), view.rows(), view.cols(),
                              view.row_step(), view.col_step()};
}

template <class T>
cuda::Coefficient<cuda::Number<T>> coefficient_of(const Value<T>& value) {
  return {std::bit_cast<cuda::Number<T>>(value.host), reinterpret_cast<const cuda::Number<T>*>(value.data)};
}

}  // namespace tessera
