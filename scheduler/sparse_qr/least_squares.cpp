#include <fmt/format.h>

#include <algorithm>

#include <tessera/sparse_qr.hpp>

#include "common/qr_checks.hpp"
#include "sparse_qr/problem.hpp"
#include "sparse_qr/ranks/results.hpp"
#include "sparse_qr/ranks/same_call.hpp"
#include "sparse_qr/ranks/whole_rows.hpp"
#include "sparse_qr/solve/objective.hpp"

namespace tessera {

std::string_view name_of(Ordering ordering) {
  switch (ordering) {
    case Ordering::amd:
      return "amd";
    case Ordering::colamd:
      return "colamd";
    case Ordering::metis:
      return "metis";
    case Ordering::natural:
      return "natural";
    case Ordering::dissection:
      return "dissection";
    case Ordering::automatic:
      break;
  }
  return "auto";
}

void require_memory_for_qr(const Runtime& runtime, Index rows, Index cols) {
  const double bytes =
      std::min(symbolic::analysis_bytes(rows, cols, 0), symbolic::analysis_bytes(cols, rows, 0));
  const auto limit = static_cast<double>(runtime.machine().memory_limit);
  if (bytes > limit) throw MemoryError(fmt::format("factorizing a {} x {} matrix", rows, cols), bytes, limit);
}

void on_first_rank(Runtime& runtime, const std::function<void()>& job) {
  qr::check_same_call(runtime, __func__, std::tie(), false);
  runtime.ranks() == 1 ? job() : qr::Team(runtime).run(job);
}

template <Scalar T>
LeastSquares<DenseMatrix<T>> least_squares(Runtime& runtime, SparseView<T> A,
                                           std::type_identity_t<MatrixView<const T>> B,
                                           const QrOptions& given) {
  qr::WholeRows<T> whole(runtime, given.shares);
  const QrOptions& options = whole.gather(given);
  A = whole.gather(A);
  B = whole.gather(B);
  qr::check_same_call(runtime, __func__, std::tie(A, B, options), qr::is_empty(A));
  return qr::with_team(runtime, [&] {
    const qr::Caller caller{runtime, options.stop};
    qr::check_matrix(A, qr::Steps(caller, options));
    qr::check_right_hand_sides(B, A.rows);
    qr::check_options(options, A);
    qr::Problem<T> problem(caller, options);
    DenseMatrix<T> X = problem.solve_once(A, B);
    problem.count_factorizations();
    return LeastSquares<DenseMatrix<T>>{std::move(X), problem.summary()};
  });
}

template <Scalar T>
QrSummary plan_least_squares(Runtime& runtime, SparseView<T> A, Index right_hand_sides,
                             const QrOptions& given) {
  qr::WholeRows<T> whole(runtime, given.shares);
  const QrOptions& options = whole.gather(given);
  A = whole.gather(A);
  qr::check_same_call(runtime, __func__, std::tie(A, right_hand_sides, options), qr::is_empty(A));
  return qr::with_team(runtime, [&] {
    const qr::Caller caller{runtime, options.stop};
    qr::check_matrix(A, qr::Steps(caller, options));
    qr::check_options(options, A);
    if (right_hand_sides < 0)
      throw InputError(fmt::format("there cannot be {} right-hand sides", right_hand_sides));
    qr::Problem<T> problem(caller, options);
    problem.plan(A, right_hand_sides);
    return problem.summary();
  });
}

template <Scalar T>
Accuracy measure_accuracy(SparseView<T> A, MatrixView<const T> X, MatrixView<const T> B,
                          const Objective& objective) {
  qr::check_objective(objective, A);
  qr::check_right_hand_sides(B, A.rows);
  Accuracy accuracy =
      measure_accuracy<T>(qr::stack(A, objective).view(), X, qr::stack(B, A.cols, objective).view());
  if (objective.damping) accuracy.residual_norm = norm<T>(qr::weighted_residual(A, objective, X, B).values());
  return accuracy;
}

#define TESSERA_INSTANTIATE(T)                                                                      \
  template Accuracy measure_accuracy(SparseView<T>, MatrixView<const T>, MatrixView<const T>,       \
                                     const Objective&);                                             \
  template QrSummary plan_least_squares(Runtime&, SparseView<T>, Index, const QrOptions&);          \
  template LeastSquares<DenseMatrix<T>> least_squares(Runtime&, SparseView<T>, MatrixView<const T>, \
                                                      const QrOptions&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera
