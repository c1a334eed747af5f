#pragma once

#include <vector>

#include <tessera/sparse.hpp>

namespace tessera::test {

/// References are computed in this type, whatever type is being tested.
using Reference = DenseMatrix<std::complex<double>>;

template <class T>
Reference widen(const DenseMatrix<T>& A) {
  return {A.rows(), A.cols(), {A.values().begin(), A.values().end()}};
}

template <class T>
DenseMatrix<T> with_zeros(const SparseMatrix<T>& A) {
  DenseMatrix<T> dense(A.rows(), A.cols());
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index k = 0; const Index i : A.view().column(j)) dense(i, j) = A.view().column_values(j)[k++];
  }
  return dense;
}

template <class T>
Reference widen(const SparseMatrix<T>& A) {
  return widen(with_zeros(A));
}

Reference identity(Index n);
Reference adjoint_of(const Reference& A);
/// With zeros in their place.
Reference without_columns(Reference A, const std::vector<Index>& columns);
/// By LAPACK, largest first.
std::vector<double> singular_values(const Reference& A);
/// Zero columns stay zero.
Reference with_unit_columns(Reference A);
/// The minimum-norm least-squares solution by LAPACK's SVD, with singular values under cut × the largest
/// dropped.
Reference pseudoinverse_solution(const Reference& A, const Reference& B, double cut);
/// The least-squares solution for a tall matrix of full rank, by LAPACK's QR.
std::vector<double> dgels_solution(DenseMatrix<double> A, std::vector<double> b);
/// min |A x - b| with C x = d, by LAPACK's gglse. C has full row rank, and A over C full column rank.
Reference gglse_solution(const Reference& A, const Reference& b, const Reference& C, const Reference& d);
/// An orthonormal basis, by LAPACK's SVD.
Reference null_space(const Reference& A, double cut);
Reference product(const Reference& A, const Reference& X);
Reference difference(Reference A, const Reference& B);
/// The Frobenius norm of A - B.
double distance(const Reference& A, const Reference& B);

/// Of a compact column-major matrix.
template <class T>
void lapack_geqrf(int rows, int cols, T* matrix, T* tau);

}  // namespace tessera::test
