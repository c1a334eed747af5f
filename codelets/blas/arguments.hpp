#pragma once

#include <vector>

#include "blas/kernels.hpp"
#include "workers.hpp"

namespace tessera::blas {

template <class Worker, class T>
void copy_entries(Worker worker, Copying copying, StridedView<const T> source,
                  StridedView<const Real<T>> scales, StridedView<T> target) {
  const CopyKernel<cuda::Number<T>> kernel{copying, entries_of(source), entries_of(scales),
                                           entries_of(target)};
  worker.launch(divide_up(target.rows(), kernel.height()), kernel);
}

/// Turns a task's parts and values into the arguments of one BLAS call, and keeps the temporaries that a GPU
/// needs for them until the call is queued.
template <class T, class Worker>
class Arguments {
 public:
  explicit Arguments(Worker worker) : worker_(worker) {}

  static int size(Index value) {
    if (std::abs(value) > std::numeric_limits<int>::max())
      throw InputError("BLAS takes sizes and strides below 2^31; use smaller tiles or a compact copy");
    return static_cast<int>(value);
  }

  template <class U>
  static Array<U> vector(const StridedView<U>& x) {
    return {x.row_step() < 0 ? &x(x.rows() - 1, 0) : x.data(), size(x.row_step())};
  }

  /// The matrix is column-major.
  template <class U>
  static Array<U> matrix(const StridedView<U>& A, Form form = Form::plain) {
    return {A.data(), size(A.cols() > 1 ? A.col_step() : A.rows()), form};
  }

  /// What is stored, and the form that makes it A or its conjugate.
  Array<const T> factor(StridedView<const T> A, bool conjugated = false) {
    conjugated = conjugated && is_complex<T>;
    if (!A.is_column_major()) return matrix(A.transposed(), conjugated ? Form::adjoint : Form::transpose);
    if constexpr (Worker::is_gpu) {
      if (conjugated) return matrix(copy(A, true));
    }
    return matrix(A, conjugated ? Form::conjugate : Form::plain);
  }

  /// A column-major copy.
  StridedView<const T> copy(StridedView<const T> A, bool conjugated = false) {
    const StridedView<T> target = temporary_like(A);
    copy_entries(worker_, {.conjugated = conjugated}, A, {}, target);
    return target;
  }

  /// cuBLAS takes both scalars from one side, so a host value follows the other to the device. There it reads
  /// the factors even if alpha is 0, so for that case beta times the output is set aside and put back.
  void call(Call<T> call, StridedView<T> output, const Value<T>& alpha, const Value<T>* beta = nullptr) {
    call.scalars_on_device = alpha.data != nullptr || (beta != nullptr && beta->data != nullptr);
    call.alpha = address(alpha, call.scalars_on_device);
    if (beta != nullptr) call.beta = address(*beta, call.scalars_on_device);
    if constexpr (Worker::is_gpu) {
      if (alpha.data != nullptr) {
        Scaling part;
        if (call.routine == Routine::syrk || call.routine == Routine::syr2k)
          (call.triangle == Triangle::lower ? part.first_diagonal : part.last_diagonal) = 0;
        const auto if_zero = [&](const Value<T>& factor, StridedView<const T> source, StridedView<T> target) {
          worker_.launch(Pieces{output.rows()}.blocks(output.cols()),
                         IfZeroKernel<cuda::Number<T>>{coefficient_of(alpha), part, coefficient_of(factor),
                                                       entries_of(source), entries_of(target)});
        };
        if (beta == nullptr) {
          worker_.call(call);
          return if_zero({T{0}}, output, output);
        }
        const StridedView<T> aside = temporary_like(output);
        if_zero(*beta, output, aside);
        worker_.call(call);
        return if_zero({T{1}}, aside, output);
      }
    }
    worker_.call(call);
  }

 private:
  StridedView<T> temporary_like(StridedView<const T> A) {
    return MatrixView<T>(temporary(A.rows() * A.cols()), A.rows(), A.cols());
  }

  const T* address(const Value<T>& value, bool on_device) {
    if (value.data != nullptr) return value.data;
    if (!Worker::is_gpu || !on_device) return &value.host;
    using Fold = FoldKernel<cuda::Number<T>>;
    T* const place = temporary(1);
    worker_.launch(1,
                   Fold{Fold::Fold::set, coefficient_of(value), reinterpret_cast<cuda::Number<T>*>(place)});
    return place;
  }

  T* temporary(Index count) { return temporaries_.emplace_back(worker_.template temporary<T>(count)).get(); }

  Worker worker_;
  std::vector<std::shared_ptr<T>> temporaries_;
};

}  // namespace tessera::blas
