#include <mkl_blas.h>
#include <mkl_service.h>
#include <mkl_spblas.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "spmv_iteration.hpp"

namespace bench {
namespace {

void check(sparse_status_t status) {
  if (status != SPARSE_STATUS_SUCCESS) throw tessera::Error("MKL failed with code " + std::to_string(status));
}

}  // namespace

Product prepare_mkl(const CompressedRows& A, Job job) {
  mkl_set_threading_layer(MKL_THREADING_GNU);  // It then shares its threads with the other peers.
  mkl_set_num_threads(job.threads);
  auto& arrays = const_cast<CompressedRows&>(A);
  sparse_matrix_t handle = nullptr;
  check(mkl_sparse_d_create_csr(&handle, SPARSE_INDEX_BASE_ZERO, A.rows, A.cols, arrays.starts.data(),
                                arrays.starts.data() + 1, arrays.columns.data(), arrays.values.data()));
  const std::shared_ptr<sparse_matrix> matrix(handle, mkl_sparse_destroy);

  constexpr sparse_operation_t plain = SPARSE_OPERATION_NON_TRANSPOSE;
  const matrix_descr kind{A.one_triangle ? SPARSE_MATRIX_TYPE_SYMMETRIC : SPARSE_MATRIX_TYPE_GENERAL,
                          SPARSE_FILL_MODE_LOWER, SPARSE_DIAG_NON_UNIT};
  const sparse_layout_t layout = job.row_major ? SPARSE_LAYOUT_ROW_MAJOR : SPARSE_LAYOUT_COLUMN_MAJOR;
  check(job.vectors == 1
            ? mkl_sparse_set_mv_hint(handle, plain, kind, expected_products)
            : mkl_sparse_set_mm_hint(handle, plain, kind, layout, job.vectors, expected_products));
  check(mkl_sparse_set_memory_hint(handle, SPARSE_MEMORY_AGGRESSIVE));
  check(mkl_sparse_optimize(handle));
  return [=, &A] {
    check(job.vectors == 1 ? mkl_sparse_d_mv(plain, 1, matrix.get(), kind, job.X, 0, job.Y)
                           : mkl_sparse_d_mm(plain, 1, matrix.get(), kind, layout, job.X, job.vectors,
                                             job.row_major ? job.vectors : A.cols, 0, job.Y,
                                             job.row_major ? job.vectors : A.rows));
  };
}

Solver prepare_mkl_iterations(const CompressedRows& A, int threads, std::span<const double> b,
                              int iterations) {
  const int n = A.rows;
  const auto vectors = std::make_shared<std::vector<double>>(4 * b.size());
  double *const x = vectors->data(), *const r = x + n, *const p = r + n, *const q = p + n;
  return [=, multiply = prepare_mkl(A, {.threads = threads, .X = p, .Y = q})] {
    std::fill_n(x, n, 0);
    std::ranges::copy(b, r);
    std::ranges::copy(b, p);
    // These names are MKL's alone. Those of CBLAS are OpenBLAS's here, as Tessera needs them to be.
    const int step = 1;
    const double one = 1;
    double rr = DDOT(&n, r, &step, r, &step);
    for (int k = 0; k < iterations; ++k) {
      multiply();
      const double alpha = rr / DDOT(&n, p, &step, q, &step), negated = -alpha;
      DAXPY(&n, &alpha, p, &step, x, &step);
      DAXPY(&n, &negated, q, &step, r, &step);
      const double before = std::exchange(rr, DDOT(&n, r, &step, r, &step)), beta = rr / before;
      DAXPBY(&n, &one, r, &step, &beta, p, &step);
    }
    return std::span<const double>(*vectors).first(n);
  };
}

}  // namespace bench
