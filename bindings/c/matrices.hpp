#pragma once

// Between C's descriptions of matrices and the library's views.

#include <variant>

#include <tessera/sparse_arrays.hpp>

#include "handles.hpp"

namespace tessera::c {

template <class T>
constexpr tessera_type type_of = std::integral<T>          ? TESSERA_INDEX
                                 : std::same_as<T, double> ? TESSERA_DOUBLE
                                 : std::same_as<T, float>  ? TESSERA_FLOAT
                                 : sizeof(T) == 16         ? TESSERA_COMPLEX_DOUBLE
                                                           : TESSERA_COMPLEX_FLOAT;

/// One of a class template's four instances.
template <template <class> class Class>
using AnyScalar =
    std::variant<Class<double>, Class<float>, Class<std::complex<double>>, Class<std::complex<float>>>;

/// Calls body with a zero of that type.
auto with_scalar(tessera_type type, const auto& body) {
  if (type == TESSERA_DOUBLE) return body(double{});
  if (type == TESSERA_FLOAT) return body(float{});
  if (type == TESSERA_COMPLEX_DOUBLE) return body(std::complex<double>{});
  if (type == TESSERA_COMPLEX_FLOAT) return body(std::complex<float>{});
  throw InputError(fmt::format("{} is no type of scalar", static_cast<int>(type)));
}

/// Throws InputError unless it is a matrix of that type.
void check_dense(const tessera_dense* matrix, tessera_type type, std::size_t element_bytes, const char* name);

template <class T>
StridedView<T> view_of(const tessera_dense* matrix, const char* name) {
  check_dense(matrix, type_of<T>, sizeof(T), name);
  return {static_cast<T*>(matrix->data), matrix->rows, matrix->cols, matrix->row_step, matrix->col_step};
}

template <class T>
T number_or(const void* number, double otherwise) {
  return number != nullptr ? *static_cast<const T*>(number) : T(static_cast<Real<T>>(otherwise));
}

/// An input by columns. It is copied if it is stored in another way.
template <class T>
class Columns {
 public:
  Columns(const tessera_dense* matrix, const char* name) {
    const StridedView<const T> given = view_of<T>(matrix, name);
    if (given.is_column_major()) {
      view_ = {given.data(), given.rows(), given.cols(), given.cols() > 1 ? given.col_step() : given.rows()};
      return;
    }
    view_ = copy_ = DenseMatrix<T>(given.rows(), given.cols());
    for (Index j = 0; j < given.cols(); ++j) {
      for (Index i = 0; i < given.rows(); ++i) copy_(i, j) = given(i, j);
    }
  }
  operator MatrixView<const T>() const { return view_; }

 private:
  DenseMatrix<T> copy_;
  MatrixView<const T> view_;
};

/// Hands a result over: into the caller's matrix, or as it is if that is blank.
template <class T>
void give(DenseMatrix<T> result, tessera_dense* place, const char* name) {
  const Index rows = result.rows(), cols = result.cols();
  if (required(place, name).data == nullptr && place->rows == 0 && place->cols == 0) {
    *place = tessera_columns(type_of<T>, rows, cols, nullptr);
    if (rows * cols > 0)
      place->data = create<DenseMatrix<T>>(place->owner, std::move(result)).values().data();
    return;
  }
  const StridedView<T> target = view_of<T>(place, name);
  if (target.rows() != rows || target.cols() != cols) {
    throw InputError(fmt::format("{} is {} x {}, and the result is {} x {}", name, target.rows(),
                                 target.cols(), rows, cols));
  }
  for (Index j = 0; j < cols; ++j) {
    for (Index i = 0; i < rows; ++i) target(i, j) = result(i, j);
  }
}

template <class T>
void give(std::vector<T> column, tessera_dense* place, const char* name) {
  const Index rows = std::ssize(column);
  give(DenseMatrix<T>(rows, 1, std::move(column)), place, name);
}

template <Scalar T>
void give(SparseMatrix<T> result, int base, tessera_sparse* place);

template <Scalar T>
BorrowedSparse<T> borrow(const tessera_sparse* A, const char* name = "A");

}  // namespace tessera::c
