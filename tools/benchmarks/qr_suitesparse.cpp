// The peer, with its default ordering and tolerance. It is GPL, so it lives in this program alone.

#include <SuiteSparseQR.hpp>

#include "qr_harness.hpp"

namespace {

void run(const bench::Problem& problem) {
  cholmod_common common;
  cholmod_l_start(&common);
  const tessera::SparseView<double> view = problem.A;
  cholmod_sparse* A =
      cholmod_l_allocate_sparse(view.rows, view.cols, view.entries(), 1, 1, 0, CHOLMOD_REAL, &common);
  cholmod_dense* b = cholmod_l_allocate_dense(view.rows, problem.b.cols(), view.rows, CHOLMOD_REAL, &common);
  if (A == nullptr || b == nullptr) throw std::bad_alloc();
  std::copy(view.column_starts.begin(), view.column_starts.end(), static_cast<std::int64_t*>(A->p));
  std::copy(view.row_indices.begin(), view.row_indices.end(), static_cast<std::int64_t*>(A->i));
  std::copy(view.values.begin(), view.values.end(), static_cast<double*>(A->x));
  std::copy(problem.b.values().begin(), problem.b.values().end(), static_cast<double*>(b->x));

  const bench::MemoryMeter memory;
  bench::measure(problem, memory, [&] {
    cholmod_dense* x = SuiteSparseQR<double>(SPQR_ORDERING_DEFAULT, SPQR_DEFAULT_TOL, A, b, &common);
    if (x == nullptr) throw tessera::Error("SuiteSparseQR failed");
    bench::Answer answer{{view.cols, problem.b.cols()}, common.SPQR_istat[4], common.SPQR_flopcount};
    std::copy_n(static_cast<const double*>(x->x), answer.x.values().size(), answer.x.values().begin());
    cholmod_l_free_dense(&x, &common);
    return answer;
  });
  cholmod_l_free_dense(&b, &common);
  cholmod_l_free_sparse(&A, &common);
  cholmod_l_finish(&common);
}

}  // namespace

int main(int argc, char** argv) {
  return bench::guarded([&] { run(bench::load_problem(argc, argv)); });
}
