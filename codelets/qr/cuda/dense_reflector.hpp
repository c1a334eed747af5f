#pragma once

// A block reflector through cuSOLVER and cuBLAS. This runs on the host and must not read any tile, since
// those are in device memory. Everything lies by rows, so BLAS sees transposes.

#include "qr/cuda/kernels.hpp"
#include "workers.hpp"

namespace tessera::qr::cuda {

template <class T>
auto* numbers(T* values) {
  using N = Number<std::remove_const_t<T>>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const N, N>*>(values);
}

template <class T>
auto numbers(Rows<T> rows) {
  return Rows<std::remove_pointer_t<decltype(numbers(rows.data))>>{numbers(rows.data), rows.stride};
}

/// Makes a block reflector with one geqrf, and stores it as a CPU would. Only its own columns change. `stair`
/// starts at its first block.
template <class T, class Worker>
void factorize_columns(const Worker& worker, BlockReflector H, const Index32* stair, Rows<T> upper,
                       Rows<T> lower, T* reflectors) {
  using N = Number<T>;
  Panel<N> panel{H, stair, numbers(upper), numbers(lower), nullptr, nullptr};
  const auto dense = worker.template temporary<T>((panel.height() + 1) * H.count);
  T* const tau = dense.get() + panel.height() * H.count;
  panel.dense = numbers(dense.get());
  panel.tau = numbers(tau);
  if constexpr (Worker::is_gpu) {
    worker.launch(H.blocks(), GatherKernel<N>{panel});
    worker.geqrf(static_cast<int>(panel.height()), H.count, dense.get(), tau);
  }
  worker.launch(1, GuardKernel<N>{panel, Worker::is_gpu});
  worker.launch(H.blocks(), ScatterKernel<N>{panel, numbers(reflectors)});
}

/// A stored block reflector as I - V L Vᴴ, with V as one matrix. L is held as its inverse, which is the lower
/// triangle of Vᴴ V with the inverse diagonal of the blocks.
template <class T>
class DenseReflector {
  using N = Number<T>;

 public:
  template <class Worker>
  DenseReflector(const Worker& worker, BlockReflector H, const Index32* stair, const T* reflectors)
      : H_(H), memory_(worker.template temporary<T>((Index{H.rows} + H.count + 1) * H.count)) {
    worker.launch(
        H.blocks(),
        ExpandKernel<N>{H, stair, numbers(reflectors), {numbers(V()), H.count}, numbers(diagonal())});
    gemm(worker, H.count, H.count, H.rows, {V(), H.count}, blas::Form::adjoint, {inverse(), H.count}, 1, 0);
    worker.launch(Pieces{H.count}.blocks(),
                  InverseKernel<N>{numbers(diagonal()), {numbers(inverse()), H.count}});
  }

  /// C ← (I - V L Vᴴ) C, or with Lᴴ, over that many columns. A stacked one also acts on `head`.
  template <class Worker>
  void apply(const Worker& worker, Rows<T> head, Rows<T> C, Index columns, Product product) const {
    using blas::Form;
    if (columns == 0) return;
    const int width = static_cast<int>(columns), step = static_cast<int>(C.stride);
    const auto W = worker.template temporary<T>(H_.count * columns);
    HeadKernel<N> heads{true, numbers(diagonal()), numbers(head), {numbers(W.get()), width}};
    if (H_.stacked) worker.launch(H_.count, heads);
    // W = L Vᴴ C
    gemm(worker, width, H_.count, H_.rows, {C.data, step}, Form::adjoint, {W.get(), width}, 1,
         H_.stacked ? 1 : 0);
    const T one = 1;
    worker.call(blas::Call<T>{.routine = blas::Routine::trsm,
                              .side = Side::right,
                              .triangle = Triangle::upper,
                              .m = width,
                              .n = H_.count,
                              .a = {inverse(), H_.count, product == Product::q ? Form::adjoint : Form::plain},
                              .c = {W.get(), width},
                              .alpha = &one});
    // C ← C - V W
    gemm(worker, width, H_.rows, H_.count, {W.get(), width}, Form::plain, {C.data, step}, -1, 1);
    heads.before = false;
    if (H_.stacked) worker.launch(H_.count, heads);
  }

 private:
  // NOLINTNEXTLINE(readability-identifier-naming)
  T* V() const { return memory_.get(); }
  T* inverse() const { return V() + Index{H_.rows} * H_.count; }
  T* diagonal() const { return inverse() + Index{H_.count} * H_.count; }

  /// Its second factor is V.
  void gemm(const auto& worker, int m, int n, int k, blas::Array<const T> a, blas::Form form,
            blas::Array<T> c, T alpha, T beta) const {
    worker.call(blas::Call<T>{
        .m = m, .n = n, .k = k, .a = a, .b = {V(), H_.count, form}, .c = c, .alpha = &alpha, .beta = &beta});
  }

  BlockReflector H_;
  std::shared_ptr<T> memory_;
};

}  // namespace tessera::qr::cuda
