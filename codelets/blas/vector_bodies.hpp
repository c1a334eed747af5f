#pragma once

// The bodies of level 1, and of the codelets that scale and copy matrices.

#include "blas/arguments.hpp"

namespace tessera::blas {

template <class T>
struct Scale {
  static constexpr const char* name = "blas.scale";

  static Work work(Scaling /*scaling*/, Value<T> /*factor*/, StridedView<T> X) {
    return Work::of<T>(0.5 * X.rows() * X.cols());
  }
  static void run(auto worker, Scaling scaling, Value<T> factor, StridedView<T> X) {
    if (X.cols() > 1 && X.row_step() != 1) {
      X = X.transposed();
      scaling = {-scaling.last_diagonal, -scaling.first_diagonal, scaling.zero_clears};
    }
    worker.launch(Pieces{X.rows()}.blocks(X.cols()),
                  ScaleKernel<cuda::Number<T>>{scaling, coefficient_of(factor), entries_of(X)});
  }
};

template <class T>
struct Copy {
  static constexpr const char* name = "blas.copy";

  static Work work(auto&&... /*parameters*/) { return {}; }
  static void run(auto worker, Copying copying, StridedView<const T> source, List<Part<In<Real<T>>>> scales,
                  StridedView<T> target) {
    copy_entries(worker, copying, source, scales.size() > 0 ? scales[0] : Part<In<Real<T>>>(), target);
  }
};

template <class T>
struct Axpy {
  static constexpr const char* name = "blas.axpy";

  static Work work(Value<T> /*alpha*/, StridedView<const T> x, StridedView<T> /*y*/) {
    return Work::of<T>(x.rows() * x.cols());
  }
  template <class Worker>
  static void run(Worker worker, Value<T> alpha, StridedView<const T> x, StridedView<T> y) {
    if constexpr (Worker::is_gpu) {
      // cuBLAS does not promise to leave x unread if an alpha on the device is 0.
      worker.launch(Pieces{y.rows()}.blocks(y.cols()),
                    AxpyKernel<cuda::Number<T>>{coefficient_of(alpha), entries_of(x), entries_of(y)});
    } else {
      using With = Arguments<T, Worker>;
      worker.call(Call<T>{.routine = Routine::axpy,
                          .n = With::size(x.rows() * x.cols()),
                          .a = With::vector(x),
                          .c = With::vector(y),
                          .alpha = alpha.data != nullptr ? alpha.data : &alpha.host});
    }
  }
};

template <class T>
struct Dot {
  static constexpr const char* name = "blas.dot";

  static Work work(Conjugates /*conjugates*/, StridedView<const T> x, auto&&... /*others*/) {
    return Work::of<T>(x.rows());
  }
  template <class Worker>
  static void run(Worker worker, Conjugates conjugates, StridedView<const T> x, StridedView<const T> y,
                  StridedView<T> result) {
    using With = Arguments<T, Worker>;
    Array<const T> first = With::vector(x);
    if (conjugates.a) first.form = Form::adjoint;
    worker.call(Call<T>{.routine = Routine::dot,
                        .n = With::size(x.rows()),
                        .a = first,
                        .b = With::vector(y),
                        .c = {result.data()},
                        .scalars_on_device = true});
  }
};

template <class T>
struct Nrm2 {
  static constexpr const char* name = "blas.nrm2";

  static Work work(StridedView<const T> x, StridedView<Real<T>> /*result*/) {
    return Work::of<T>((is_complex<T> ? 0.5 : 1) * x.rows());
  }
  template <class Worker>
  static void run(Worker worker, StridedView<const T> x, StridedView<Real<T>> result) {
    using With = Arguments<T, Worker>;
    // BLAS gives zero for a negative increment, and the order does not matter.
    const Array<const T> entries = With::vector(x);
    worker.call(Call<T>{.routine = Routine::nrm2,
                        .n = With::size(x.rows()),
                        .a = {entries.data, std::abs(entries.step)},
                        .c = {reinterpret_cast<T*>(result.data())},
                        .scalars_on_device = true});
  }
};

template <class T>
struct Sum {
  static constexpr const char* name = "blas.sum";

  static Work work(auto&&... /*parameters*/) { return Work::of<T>(0); }
  static void run(auto worker, bool norms, List<Part<In<T>>> terms, StridedView<T> total) {
    using Fold = FoldKernel<cuda::Number<T>>;
    worker.launch(1, Fold{Fold::Fold::set, {}, entries_of(total).data});
    for (Index k = 0; k < terms.size(); ++k) {
      worker.launch(1, Fold{norms ? Fold::Fold::add_norm : Fold::Fold::add,
                            {{}, entries_of(terms[k]).data},
                            entries_of(total).data});
    }
  }
};

template <class T>
struct Rotg {
  static constexpr const char* name = "blas.rotg";

  static Work work(auto&&... /*parameters*/) { return {}; }
  static void run(auto worker, const auto&... numbers) {
    worker.launch(1, RotgKernel<cuda::Number<T>>{entries_of(numbers).data...});
  }
};

template <class T>
struct Rot {
  static constexpr const char* name = "blas.rot";

  static Work work(Value<Real<T>> /*c*/, Value<T> /*s*/, StridedView<T> x, StridedView<T> /*y*/) {
    return Work::of<T>(3.0 * x.rows());
  }
  static void run(auto worker, Value<Real<T>> c, Value<T> s, StridedView<T> x, StridedView<T> y) {
    worker.launch(Pieces{x.rows()}.blocks(), RotKernel<cuda::Number<T>>{coefficient_of(c), coefficient_of(s),
                                                                        entries_of(x), entries_of(y)});
  }
};

template <class R>
struct Rotmg {
  static constexpr const char* name = "blas.rotmg";

  static Work work(auto&&... /*parameters*/) { return {}; }
  static void run(auto worker, StridedView<R> d1, StridedView<R> d2, StridedView<R> x1, Value<R> y1,
                  StridedView<R> parameters) {
    worker.launch(
        1, RotmgKernel<R>{d1.data(), d2.data(), x1.data(), coefficient_of(y1), entries_of(parameters)});
  }
};

template <class R>
struct Rotm {
  static constexpr const char* name = "blas.rotm";

  static Work work(StridedView<const R> /*parameters*/, StridedView<R> x, StridedView<R> /*y*/) {
    return Work::of<R>(3.0 * x.rows());
  }
  static void run(auto worker, StridedView<const R> parameters, StridedView<R> x, StridedView<R> y) {
    worker.launch(Pieces{x.rows()}.blocks(),
                  RotmKernel<R>{entries_of(parameters), entries_of(x), entries_of(y)});
  }
};

}  // namespace tessera::blas
