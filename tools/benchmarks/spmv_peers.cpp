#include <omp.h>
#include <rsb.h>

#include <Eigen/SparseCore>
#include <memory>

#include "spmv_contender.hpp"

namespace bench {
namespace {

template <int order>
void multiply_with_eigen(const CompressedRows& A, Job job, auto vectors) {
  using Dense = Eigen::Matrix<double, Eigen::Dynamic, vectors(), order>;
  const Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor>> matrix(
      A.rows, A.cols, A.starts.back(), A.starts.data(), A.columns.data(), A.values.data());
  const Eigen::Map<const Dense> X(job.X, A.cols, vectors);
  Eigen::Map<Dense> Y(job.Y, A.rows, vectors);
  if (A.one_triangle) {
    Y.noalias() = matrix.selfadjointView<Eigen::Lower>() * X;
  } else {
    Y.noalias() = matrix * X;
  }
}

void check_librsb(rsb_err_t status) {
  if (status != RSB_ERR_NO_ERROR) throw tessera::Error("librsb failed with code " + std::to_string(status));
}

}  // namespace

Product prepare_plain(const CompressedRows& A, Job job) {
  return [&A, job] {
#pragma omp parallel for num_threads(job.threads) if (job.threads > 1)
    for (int i = 0; i < A.rows; ++i) {
      double sum = 0;
      for (int k = A.starts[i]; k < A.starts[i + 1]; ++k) sum += A.values[k] * job.X[A.columns[k]];
      job.Y[i] = sum;
    }
  };
}

Product prepare_eigen(const CompressedRows& A, Job job) {
  return [&A, job] {
    Eigen::setNbThreads(job.threads);
    // Eigen is faster when it knows the number of vectors as it compiles.
    if (job.vectors == 1)
      return multiply_with_eigen<Eigen::ColMajor>(A, job, std::integral_constant<int, 1>());
    const std::integral_constant<int, 8> eight;
    job.row_major ? multiply_with_eigen<Eigen::RowMajor>(A, job, eight)
                  : multiply_with_eigen<Eigen::ColMajor>(A, job, eight);
  };
}

Product prepare_librsb(const CompressedRows& A, Job job) {
  static const rsb_err_t started = rsb_lib_init(RSB_NULL_INIT_OPTIONS);
  check_librsb(started);
  check_librsb(rsb_lib_set_opt(RSB_IO_WANT_EXECUTING_THREADS, &job.threads));
  const rsb_flags_t flags =
      RSB_FLAG_DEFAULT_RSB_MATRIX_FLAGS | (A.one_triangle ? RSB_FLAG_LOWER_SYMMETRIC : 0);
  rsb_err_t status = RSB_ERR_NO_ERROR;
  rsb_mtx_t* tuned =
      rsb_mtx_alloc_from_csr_const(A.values.data(), A.starts.data(), A.columns.data(), A.starts.back(),
                                   RSB_NUMERICAL_TYPE_DOUBLE, A.rows, A.cols, 1, 1, flags, &status);
  check_librsb(status);

  static constexpr double one = 1;
  static constexpr double zero = 0;
  const rsb_flags_t order = job.row_major ? RSB_FLAG_WANT_ROW_MAJOR_ORDER : RSB_FLAG_WANT_COLUMN_MAJOR_ORDER;
  const int x_stride = job.row_major ? job.vectors : A.cols;
  const int y_stride = job.row_major ? job.vectors : A.rows;
  // With no rounds and no time given, it tunes the structure as it does by default.
  check_librsb(rsb_tune_spmm(&tuned, nullptr, nullptr, 0, 0, RSB_TRANSPOSITION_N, &one, nullptr, job.vectors,
                             order, job.X, x_stride, &zero, job.Y, y_stride));
  return [=, matrix = std::shared_ptr<rsb_mtx_t>(tuned, rsb_mtx_free)] {
    check_librsb(job.vectors == 1
                     ? rsb_spmv(RSB_TRANSPOSITION_N, &one, matrix.get(), job.X, 1, &zero, job.Y, 1)
                     : rsb_spmm(RSB_TRANSPOSITION_N, &one, matrix.get(), job.vectors, order, job.X, x_stride,
                                &zero, job.Y, y_stride));
  };
}

}  // namespace bench
