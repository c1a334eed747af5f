#include "sparse_qr/constrained/constrained_problem.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/qr_checks.hpp"
#include "common/stopwatch.hpp"
#include "common/views.hpp"

namespace tessera::qr {

template <class T>
void check_constraints(SparseView<T> C, const SparsePattern& A) {
  if (C.cols != A.cols)
    throw InputError(fmt::format("the constraints have {} columns, but the matrix has {}", C.cols, A.cols));
  if (C.rows > max_dimension - A.rows - A.cols)
    throw InputError(fmt::format("rows, constraints and columns together can be at most {}", max_dimension));
  check_matrix(C, {}, "the matrix of constraints");
}

template <class T>
DenseMatrix<T> for_each_right_hand_side(const char* name, StridedView<const T> X, Index rows, Index cols) {
  check_operand(X);
  DenseMatrix<T> each(rows, cols);
  if (X.rows() == 0 && X.cols() == 0) return each;
  if (X.rows() != rows || (X.cols() != cols && X.cols() != 1)) {
    throw InputError(fmt::format("{} is {} x {}, but must be {} x {}{}", name, X.rows(), X.cols(), rows, cols,
                                 cols == 1 ? "" : ", or one such column"));
  }
  check_finite(name, X);
  for (Index k = 0; k < cols; ++k) {
    for (Index i = 0; i < rows; ++i) each(i, k) = X(i, X.cols() == 1 ? 0 : k);
  }
  return each;
}

template <class T>
Objective ConstrainedProblem<T>::with_penalty(double penalty) const {
  Objective heavy = options_.objective;
  heavy.weights = equalities_->weights(options_.objective, A_.rows, penalty);
  return heavy;
}

template <class T>
void ConstrainedProblem<T>::prepare(SparseView<T> A, Objective objective) {
  A_ = A;
  has_factors_ = false;
  limit_.reset();
  options_.objective = std::move(objective);
  equalities_.emplace(caller_, options_, A, options_.objective, C_);
  SparseMatrix<T> stacked = on_top_of(A, equalities_->rows());
  if (!penalised_ || !same_pattern(stacked.view(), stacked_.view())) {
    QrOptions options = options_;
    options.objective = with_penalty(first_penalty<T>());
    penalised_.reset();
    analyses_ = analyses_with_constraints(A.rows, C_.rows);
    penalised_.emplace(caller_, options, analyses_).tolerate_penalty(first_penalty<T>());
  }
  stacked_ = std::move(stacked);
}

template <class T>
void ConstrainedProblem<T>::factorize(SparseView<T> A, Objective objective) {
  prepare(A, std::move(objective));
  Objective heavy = with_penalty(first_penalty<T>());
  StackedMatrix<T> weighted = stack(stacked_.view(), heavy);
  penalised_->factorize(stacked_, std::move(heavy), std::move(weighted));
  has_factors_ = true;
  summary_ = penalised_->summary();
}

template <class T>
Problem<T>& ConstrainedProblem<T>::penalised() {
  if (!has_factors_) throw Error("there are no factors, because the last factorization failed");
  return *penalised_;
}

template <class T>
Problem<T>& ConstrainedProblem<T>::limit() {
  if (limit_) return *limit_;
  QrOptions options = penalised().options();
  // The penalty leaves an error of (condition / penalty)². Its rounding, in double precision, leaves ε times
  // its ratio to the lightest row.
  const double spread =
      std::min(std::sqrt(weight_range(options_.objective).spread()), harmless_loss<double>());
  options.objective =
      with_penalty(std::cbrt(2 * std::pow(equalities_->condition(), 2) / (epsilon<double> * spread)));
  auto made = std::make_unique<Problem<T>>(caller_, options, analyses_);
  made->factorize(stacked_, options.objective, stack(stacked_.view(), options.objective));
  return *(limit_ = std::move(made));
}

template <class T>
typename Equalities<T>::Violation ConstrainedProblem<T>::correct(Problem<T>& problem, DenseMatrix<T>& X,
                                                                 MatrixView<const T> B,
                                                                 MatrixView<const T> D) {
  constexpr double slowest_rate = 0.2;
  // The heavy rows have left their rounding in X, so there is always one step.
  std::optional<typename Problem<T>::Fit> first{{X, B}};
  for (auto last = Equalities<T>::unsolved;; ++summary_.refinement_steps, first.reset()) {
    const auto violation = equalities_->violation(X, B, D);
    if (!violation.is_falling(std::exchange(last, violation), slowest_rate) && !first) return violation;
    const DenseMatrix<T> step = problem.solve_for_last_rows(equalities_->residual(X, D), first);
    std::ranges::transform(X.values(), step.values(), X.values().begin(), std::plus());
  }
}

template <class T>
DenseMatrix<T> ConstrainedProblem<T>::finish(DenseMatrix<T> X, MatrixView<const T> B, MatrixView<const T> D) {
  Stopwatch watch;
  summary_ = penalised_->summary();
  constexpr double tolerable = 32 * epsilon<T>;
  if (correct(*penalised_, X, B, D).own_share > tolerable) {
    X = limit().solve(on_top_of<T>(B, equalities_->targets(D)));
    if (const auto violation = correct(*limit_, X, B, D); violation.share > tolerable) {
      throw Error(
          fmt::format("constraint {} (counting from 0) cannot be made to hold, because the constraints are "
                      "nearly dependent; "
                      "remove some, or raise the tolerance",
                      violation.row));
    }
  }
  equalities_->check_consistent(X, B, D);
  summary_.residual_norm =
      norm<T>(weighted_residual<T>(A_, options_.objective, X, B, Steps(caller_, options_)).values());
  summary_.seconds.solve += watch.lap();
  return X;
}

template <class T>
DenseMatrix<T> ConstrainedProblem<T>::solve(MatrixView<const T> B, MatrixView<const T> D) {
  Problem<T>& problem = penalised();
  return finish(problem.solve(on_top_of<T>(B, equalities_->targets(D))), B, D);
}

template <class T>
DenseMatrix<T> ConstrainedProblem<T>::solve_once(SparseView<T> A, MatrixView<const T> B,
                                                 MatrixView<const T> D) {
  prepare(A, options_.objective);
  DenseMatrix<T> X = penalised_->solve_once(stacked_, on_top_of<T>(B, equalities_->targets(D)));
  has_factors_ = true;
  return finish(std::move(X), B, D);
}

template <class T>
DenseMatrix<T> ConstrainedProblem<T>::multipliers(MatrixView<const T> X, MatrixView<const T> B) {
  penalised();
  const Objective& objective = options_.objective;
  DenseMatrix<T> R = weighted_residual<T>(A_, objective, X, B, Steps(caller_, options_)),
                 G(A_.cols, X.cols());
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index i = 0; i < std::ssize(objective.weights); ++i)
      R(i, k) *= static_cast<Real<T>>(std::sqrt(objective.weights[i]));
    for (Index j = 0; j < A_.cols && objective.damping; ++j)
      G(j, k) = static_cast<T>(Wide<T>(-X(j, k)) * damping_of(objective, j) * damping_of(objective, j));
  }
  adjoint_multiply_add<T>(T(1), A_, R, G);
  if (std::ranges::all_of(G.values(), is_finite<T>)) return equalities_->multipliers(G);
  // They go with the square of A's size, and so may overflow where X does not.
  return {C_.rows, X.cols(), std::vector<T>(C_.rows * X.cols(), T(INFINITY))};
}

#define TESSERA_INSTANTIATE(T)                                          \
  template class ConstrainedProblem<T>;                                 \
  template void check_constraints(SparseView<T>, const SparsePattern&); \
  template DenseMatrix<T> for_each_right_hand_side(const char*, StridedView<const T>, Index, Index);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
