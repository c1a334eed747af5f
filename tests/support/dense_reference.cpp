#include "support/dense_reference.hpp"

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

#include <algorithm>
#include <tuple>

namespace tessera::test {
namespace {

using Complex = std::complex<double>;

/// With a spare column: some of OpenBLAS's kernels read a little past a matrix.
std::vector<Complex> padded(const Reference& A) {
  std::vector<Complex> values(A.values().begin(), A.values().end());
  values.resize(values.size() + A.rows() + A.cols());
  return values;
}

}  // namespace

Reference identity(Index n) {
  Reference unit(n, n);
  for (Index j = 0; j < n; ++j) unit(j, j) = 1;
  return unit;
}

Reference adjoint_of(const Reference& A) {
  Reference B(A.cols(), A.rows());
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index i = 0; i < A.rows(); ++i) B(j, i) = std::conj(A(i, j));
  }
  return B;
}

Reference without_columns(Reference A, const std::vector<Index>& columns) {
  for (const Index j : columns) std::ranges::fill(A.view().column(j), 0.0);
  return A;
}

std::vector<double> singular_values(const Reference& A) {
  std::vector<double> values(std::min(A.rows(), A.cols()));
  std::vector<double> unused(values.size());
  if (!values.empty() &&
      LAPACKE_zgesvd(LAPACK_COL_MAJOR, 'N', 'N', A.rows(), A.cols(), padded(A).data(), A.rows(),
                     values.data(), nullptr, 1, nullptr, 1, unused.data()) != 0) {
    throw Error("zgesvd failed");
  }
  return values;
}

Reference with_unit_columns(Reference A) {
  for (Index j = 0; j < A.cols(); ++j) {
    const double size = norm<Complex>(A.view().column(j));
    for (Complex& value : A.view().column(j)) value /= size > 0 ? size : 1;
  }
  return A;
}

Reference pseudoinverse_solution(const Reference& A, const Reference& B, double cut) {
  Reference X(A.cols(), B.cols());
  if (A.values().empty() || B.cols() == 0) return X;
  Reference work(std::max(A.rows(), A.cols()), B.cols() + 1);
  for (Index k = 0; k < B.cols(); ++k) std::copy_n(&B(0, k), B.rows(), &work(0, k));
  std::vector<double> values(work.rows());
  lapack_int rank = 0;
  if (LAPACKE_zgelss(LAPACK_COL_MAJOR, A.rows(), A.cols(), B.cols(), padded(A).data(), A.rows(),
                     work.values().data(), work.rows(), values.data(), cut, &rank) != 0) {
    throw Error("zgelss failed");
  }
  for (Index k = 0; k < B.cols(); ++k) std::copy_n(&work(0, k), X.rows(), &X(0, k));
  return X;
}

std::vector<double> dgels_solution(DenseMatrix<double> A, std::vector<double> b) {
  const auto rows = static_cast<int>(A.rows()), cols = static_cast<int>(A.cols());
  if (LAPACKE_dgels(LAPACK_COL_MAJOR, 'N', rows, cols, 1, A.values().data(), rows, b.data(), rows) != 0)
    throw std::runtime_error("dgels failed");
  b.resize(cols);
  return b;
}

Reference gglse_solution(const Reference& A, const Reference& b, const Reference& C, const Reference& d) {
  Reference x(A.cols(), 1);
  if (LAPACKE_zgglse(LAPACK_COL_MAJOR, A.rows(), A.cols(), C.rows(), padded(A).data(),
                     std::max<Index>(A.rows(), 1), padded(C).data(), std::max<Index>(C.rows(), 1),
                     padded(b).data(), padded(d).data(), x.values().data()) != 0)
    throw Error("zgglse failed");
  return x;
}

Reference null_space(const Reference& A, double cut) {
  const Index n = A.cols();
  if (A.values().empty()) return identity(n);
  std::vector<double> values(n), unused(n);
  std::vector<Complex> right = padded(Reference(n, n));
  if (LAPACKE_zgesvd(LAPACK_COL_MAJOR, 'N', 'A', A.rows(), n, padded(A).data(), A.rows(), values.data(),
                     nullptr, 1, right.data(), n, unused.data()) != 0)
    throw Error("zgesvd failed");
  const Index rank = std::ranges::count_if(values, [&](double value) { return value > cut * values[0]; });
  Reference N(n, n - rank);
  for (Index k = rank; k < n; ++k) {
    for (Index j = 0; j < n; ++j) N(j, k - rank) = std::conj(right[k + j * n]);
  }
  return N;
}

Reference product(const Reference& A, const Reference& X) {
  Reference Y(A.rows(), X.cols());
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index i = 0; i < A.rows(); ++i) {
      for (Index k = 0; k < X.cols() && A(i, j) != 0.0; ++k) Y(i, k) += A(i, j) * X(j, k);
    }
  }
  return Y;
}

Reference difference(Reference A, const Reference& B) {
  if (A.rows() != B.rows() || A.cols() != B.cols()) throw Error("the matrices differ in size");
  std::ranges::transform(A.values(), B.values(), A.values().begin(), std::minus());
  return A;
}

double distance(const Reference& A, const Reference& B) {
  return norm<Complex>(difference(A, B).values());
}

template <class T>
void lapack_geqrf(int rows, int cols, T* matrix, T* tau) {
  // Some of OpenBLAS's kernels read a little past a matrix.
  std::vector<T> copy(matrix, matrix + Index{rows} * cols);
  copy.resize(copy.size() + rows + 64);
  const auto geqrf = std::get<lapack_int (*)(int, lapack_int, lapack_int, T*, lapack_int, T*)>(
      std::tuple(&LAPACKE_sgeqrf, &LAPACKE_dgeqrf, &LAPACKE_cgeqrf, &LAPACKE_zgeqrf));
  if (geqrf(LAPACK_COL_MAJOR, rows, cols, copy.data(), rows, tau) != 0) throw Error("geqrf failed");
  std::copy_n(copy.begin(), Index{rows} * cols, matrix);
}

#define TESSERA_INSTANTIATE(T) \
  template void lapack_geqrf(int, int, std::add_pointer_t<T>, std::add_pointer_t<T>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::test
