#include <mkl_service.h>
#include <mkl_spblas.h>

#include <memory>

#include "spmv_contender.hpp"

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
  constexpr int expected_calls = 100'000;
  const matrix_descr kind{A.one_triangle ? SPARSE_MATRIX_TYPE_SYMMETRIC : SPARSE_MATRIX_TYPE_GENERAL,
                          SPARSE_FILL_MODE_LOWER, SPARSE_DIAG_NON_UNIT};
  const sparse_layout_t layout = job.row_major ? SPARSE_LAYOUT_ROW_MAJOR : SPARSE_LAYOUT_COLUMN_MAJOR;
  check(job.vectors == 1 ? mkl_sparse_set_mv_hint(handle, plain, kind, expected_calls)
                         : mkl_sparse_set_mm_hint(handle, plain, kind, layout, job.vectors, expected_calls));
  check(mkl_sparse_set_memory_hint(handle, SPARSE_MEMORY_AGGRESSIVE));
  check(mkl_sparse_optimize(handle));
  return [=, &A] {
    check(job.vectors == 1 ? mkl_sparse_d_mv(plain, 1, matrix.get(), kind, job.X, 0, job.Y)
                           : mkl_sparse_d_mm(plain, 1, matrix.get(), kind, layout, job.X, job.vectors,
                                             job.row_major ? job.vectors : A.cols, 0, job.Y,
                                             job.row_major ? job.vectors : A.rows));
  };
}

}  // namespace bench
