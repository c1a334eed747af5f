#pragma once

// The bodies of levels 2 and 3. BLAS wants a column-major output, so for any other they transpose the
// formula.

#include "blas/arguments.hpp"

namespace tessera::blas {

template <class T>
double entries_in(const StridedView<T>& view) {
  return static_cast<double>(view.rows()) * static_cast<double>(view.cols());
}

/// The triangle in which BLAS finds a triangle of the view.
template <class T>
Triangle as_stored(Triangle triangle, const StridedView<T>& view) {
  return view.is_column_major() ? triangle : opposite(triangle);
}

template <class T>
struct Gemm {
  static constexpr const char* name = "blas.gemm";
  using Input = StridedView<const T>;

  static Work work(Conjugates /*conjugates*/, Value<T> /*alpha*/, Input A, Input B, auto&&... /*others*/) {
    return Work::of<T>(entries_in(A) * B.cols());
  }

  template <class Worker>
  static void run(Worker worker, Conjugates conjugates, Value<T> alpha, Input A, Input B, Value<T> beta,
                  StridedView<T> C) {
    if (!C.is_column_major()) {
      return run(worker, {conjugates.b, conjugates.a}, alpha, B.transposed(), A.transposed(), beta,
                 C.transposed());
    }
    Arguments<T, Worker> with(worker);
    with.call({.routine = Routine::gemm,
               .m = with.size(C.rows()),
               .n = with.size(C.cols()),
               .k = with.size(A.cols()),
               .a = with.factor(A, conjugates.a),
               .b = with.factor(B, conjugates.b),
               .c = with.matrix(C)},
              C, alpha, &beta);
  }
};

template <class T>
struct Gemv {
  static constexpr const char* name = "blas.gemv";
  using Input = StridedView<const T>;

  static Work work(Conjugates /*conjugates*/, Value<T> /*alpha*/, Input A, auto&&... /*others*/) {
    return Work::of<T>(entries_in(A));
  }

  template <class Worker>
  static void run(Worker worker, Conjugates conjugates, Value<T> alpha, Input A, Input x, Value<T> beta,
                  StridedView<T> y) {
    Arguments<T, Worker> with(worker);
    const Input stored = A.is_column_major() ? A : A.transposed();
    with.call({.routine = Routine::gemv,
               .m = with.size(stored.rows()),
               .n = with.size(stored.cols()),
               .a = with.factor(A, conjugates.a),
               .b = with.vector(x),
               .c = with.vector(y)},
              y, alpha, &beta);
  }
};

template <class T>
struct Symv {
  static constexpr const char* name = "blas.symv";
  using Input = StridedView<const T>;

  static Work work(Triangle /*triangle*/, Value<T> /*alpha*/, Input A, auto&&... /*others*/) {
    return Work::of<T>(entries_in(A), entries_in(A) / 2);
  }

  template <class Worker>
  static void run(Worker worker, Triangle triangle, Value<T> alpha, Input A, Input x, Value<T> beta,
                  StridedView<T> y) {
    Arguments<T, Worker> with(worker);
    with.call({.routine = Routine::symv,
               .triangle = as_stored(triangle, A),
               .n = with.size(A.rows()),
               .a = with.factor(A),
               .b = with.vector(x),
               .c = with.vector(y)},
              y, alpha, &beta);
  }
};

/// syrk if B is empty. C is symmetric, so transposing it changes only which triangle is meant.
template <class T, class Worker>
void update_symmetric(Worker worker, Triangle triangle, Value<T> alpha, StridedView<const T> A,
                      StridedView<const T> B, Value<T> beta, StridedView<T> C) {
  Arguments<T, Worker> with(worker);
  const bool has_b = B.data() != nullptr;
  if (has_b && A.is_column_major() != B.is_column_major()) {
    // syr2k has one form for both.
    StridedView<const T>& by_rows = A.is_column_major() ? B : A;
    by_rows = with.copy(by_rows);
  }
  const StridedView<T> stored = C.is_column_major() ? C : C.transposed();
  with.call({.routine = has_b ? Routine::syr2k : Routine::syrk,
             .triangle = as_stored(triangle, C),
             .n = with.size(C.rows()),
             .k = with.size(A.cols()),
             .a = with.factor(A),
             .b = has_b ? with.factor(B) : Array<const T>(),
             .c = with.matrix(stored)},
            stored, alpha, &beta);
}

template <class T>
struct Syrk {
  static constexpr const char* name = "blas.syrk";

  static Work work(Triangle /*triangle*/, Value<T> /*alpha*/, StridedView<const T> A, auto&&... /*others*/) {
    return Work::of<T>(entries_in(A) * (A.rows() + 1) / 2);
  }
  static void run(auto worker, Triangle triangle, Value<T> alpha, StridedView<const T> A, Value<T> beta,
                  StridedView<T> C) {
    update_symmetric<T>(worker, triangle, alpha, A, {}, beta, C);
  }
};

template <class T>
struct Syr2k {
  static constexpr const char* name = "blas.syr2k";

  static Work work(Triangle /*triangle*/, Value<T> /*alpha*/, StridedView<const T> A, auto&&... /*others*/) {
    return Work::of<T>(entries_in(A) * (A.rows() + 1));
  }
  static void run(auto worker, const auto&... parameters) { update_symmetric<T>(worker, parameters...); }
};

template <class T, Routine routine>
struct WithTriangle {
  static constexpr const char* name = routine == Routine::trmm ? "blas.trmm" : "blas.trsm";

  static Work work(Triangular /*shape*/, Value<T> /*alpha*/, StridedView<const T> /*A*/, StridedView<T> B) {
    return Work::of<T>(entries_in(B) * (B.rows() + 1) / 2);
  }

  template <class Worker>
  static void run(Worker worker, Triangular shape, Value<T> alpha, StridedView<const T> A, StridedView<T> B) {
    const Side side = B.is_column_major() ? Side::left : Side::right;
    if (side == Side::right) {
      A = A.transposed();
      B = B.transposed();
      shape.triangle = opposite(shape.triangle);
    }
    Arguments<T, Worker> with(worker);
    with.call({.routine = routine,
               .side = side,
               .triangle = as_stored(shape.triangle, A),
               .diagonal = shape.diagonal,
               .m = with.size(B.rows()),
               .n = with.size(B.cols()),
               .a = with.factor(A, shape.conjugated),
               .c = with.matrix(B)},
              B, alpha);
  }
};

}  // namespace tessera::blas
