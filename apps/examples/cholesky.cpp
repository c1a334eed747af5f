// A tiled Cholesky factorization, A = L Lᵀ, as a task graph over the caller's own matrix.

#include <cblas.h>
#include <lapacke.h>

#include <cstdio>
#include <stdexcept>

#include <tessera/tessera.hpp>

using tessera::In;
using tessera::Index;
using tessera::InOut;

void cholesky(tessera::Runtime& runtime, tessera::TiledMatrix<double>& A) {
  const tessera::Codelet factorize("potrf", [](InOut<double> a) {
    if (LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', a.rows(), a.data(), a.stride()) != 0) {
      throw std::runtime_error("the matrix is not positive definite");
    }
  });
  const tessera::Codelet solve("trsm", [](In<double> l, InOut<double> b) {
    cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, b.rows(), b.cols(), 1.0,
                l.data(), l.stride(), b.data(), b.stride());
  });
  const tessera::Codelet update_diagonal("syrk", [](In<double> a, InOut<double> c) {
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, c.rows(), a.cols(), -1.0, a.data(), a.stride(), 1.0,
                c.data(), c.stride());
  });
  const tessera::Codelet update("gemm", [](In<double> a, In<double> b, InOut<double> c) {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, c.rows(), c.cols(), a.cols(), -1.0, a.data(),
                a.stride(), b.data(), b.stride(), 1.0, c.data(), c.stride());
  });

  const Index n = A.row_tiles();
  for (Index k = 0; k < n; ++k) {
    runtime.submit(tessera::Priority{2}, factorize, A.tile(k, k));
    for (Index i = k + 1; i < n; ++i) runtime.submit(tessera::Priority{1}, solve, A.tile(k, k), A.tile(i, k));
    for (Index j = k + 1; j < n; ++j) {
      runtime.submit(update_diagonal, A.tile(j, k), A.tile(j, j));
      for (Index i = j + 1; i < n; ++i) runtime.submit(update, A.tile(i, k), A.tile(j, k), A.tile(i, j));
    }
  }
}

int main() try {
  // The factor of this matrix is all ones.
  constexpr Index n = 1500;
  tessera::DenseMatrix<double> A(n, n);
  for (Index j = 0; j < n; ++j) {
    for (Index i = j; i < n; ++i) A(i, j) = static_cast<double>(j + 1);
  }

  tessera::Runtime runtime;
  tessera::TiledMatrix<double> tiles(runtime, A, 256, 256);
  cholesky(runtime, tiles);
  runtime.wait();

  double error = 0;
  for (Index j = 0; j < n; ++j) {
    for (Index i = j; i < n; ++i) error += std::abs(A(i, j) - 1);
  }
  std::printf("error in the factor: %.1e\n", error);
  return error < 1e-9 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
