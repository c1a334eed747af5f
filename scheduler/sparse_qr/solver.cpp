#include "scheduler/sparse_qr/solver.hpp"

#include "scheduler/sparse_qr/checks.hpp"
#include "scheduler/sparse_qr/refinement.hpp"
#include "scheduler/stopwatch.hpp"
#include "scheduler/views.hpp"

namespace tessera::qr {

template <class T>
Solver<T>::Solver(const Caller& caller, const SparsePattern& A, QrOptions options)
    : caller_(caller),
      options_(std::move(options)),
      least_norm_(options_.solution == Solution::minimum_norm),
      transposed_(least_norm_ && A.rows < A.cols) {
  options_.objective = {};
  if (transposed_) options_.last_columns.clear();
  factors_ = make_factors(true);
}

template <class T>
std::unique_ptr<SplitFactorization<T>> Solver<T>::make_factors(bool splits) const {
  QrOptions options = options_;
  if (!splits) options.dense_row_length = QrOptions::never_split;
  auto made = std::make_unique<SplitFactorization<T>>(caller_, options);
  made->summary().transposed = transposed_;
  return made;
}

template <class T>
SplitFactorization<T>& Solver<T>::factors() {
  null_space();
  return *factors_;
}

template <class T>
NullSpace<T>& Solver<T>::null_space() {
  if (!null_space_) throw Error("there are no factors, because the last factorization failed");
  return *null_space_;
}

template <class T>
DenseMatrix<T> Solver<T>::factorize_into(SplitFactorization<T>& factors, MatrixView<const T> B) {
  return transposed_ ? factors.factorize(adjoint(A_), B, has_q_) : factors.factorize(A_, B, has_q_);
}

template <class T>
DenseMatrix<T> Solver<T>::factorize(SparseView<T> A, MatrixView<const T> B, bool keep_q) {
  null_space_.reset();
  A_ = A;
  has_q_ = keep_q;
  DenseMatrix<T> projected;
  try {
    projected = factorize_into(*factors_, B);
  } catch (const SplitFailed&) {
    factors_ = make_factors(false);
    projected = factorize_into(*factors_, B);
  }
  take_stock();
  return projected;
}

template <class T>
void Solver<T>::stop_splitting() {
  if (!factors().is_split()) return;
  auto whole = make_factors(false);
  factorize_into(*whole, {});
  null_space_.reset();
  factors_ = std::move(whole);
  take_stock();
}

template <class T>
void Solver<T>::take_stock() {
  null_space_ = std::make_unique<NullSpace<T>>(*factors_);
  summary().dependent_columns.clear();
  for (Index j = 0; j < A_.cols && !transposed_; ++j) {
    if (factors_->is_dead(j)) summary().dependent_columns.push_back(j);
  }
}

/// More right-hand sides would widen every front by more than keeping Q costs.
template <class T>
bool Solver<T>::carries(Index right_hand_sides) const {
  return !transposed_ && right_hand_sides <= 32;
}

template <class T>
void Solver<T>::plan(SparseView<T> A, Index right_hand_sides) {
  const bool carried = carries(right_hand_sides), keep_q = !carried && options_.keep_q;
  transposed_ ? factors_->plan(adjoint(A), 0, keep_q)
              : factors_->plan(A, carried ? right_hand_sides : 0, keep_q);
}

template <class T>
void Solver<T>::require_memory_for(MatrixView<const T> B) const {
  caller_.require_memory(
      "the solve", 2.0 * sizeof(T) * static_cast<double>(A_.rows + A_.cols) * static_cast<double>(B.cols()),
      B.cols() > 1 ? "solve for fewer right-hand sides at a time" : "");
}

template <class T>
DenseMatrix<T> Solver<T>::solve(MatrixView<const T> B) {
  factors();
  require_memory_for(B);
  return finish(B, std::nullopt);
}

template <class T>
DenseMatrix<T> Solver<T>::solve_once(SparseView<T> A, MatrixView<const T> B) {
  A_ = A;
  is_for_one_solve_ = true;
  require_memory_for(B);
  if (carries(B.cols())) return finish(B, factorize(A, B, false));
  factorize(A);
  return finish(B, std::nullopt);
}

template <class T>
DenseMatrix<T> Solver<T>::finish(MatrixView<const T> B, std::optional<DenseMatrix<T>> projected) {
  const Phase phase("solve");
  Stopwatch watch;
  factors_->sparse().report("solve", 0);
  summary().refinement_steps = 0;
  if (!projected && has_q_ && !transposed_) projected = factors_->project(B);
  DenseMatrix<T> X;
  if (projected && !factors_->is_split()) {
    X = back_substitute(std::move(*projected));
  } else if (!(transposed_ ? solve_transposed(B, X) : solve_and_refine(B, std::move(projected), X))) {
    solve_surely(B, X);
  }
  check_solution(X);
  check_growth(X, B);
  summary().seconds.solve = watch.lap();
  return X;
}

template <class T>
DenseMatrix<T> Solver<T>::back_substitute(DenseMatrix<T> C) {
  if (!least_norm_ || null_space_->is_trivial()) {
    factors_->solve(C);
    return C;
  }
  DenseMatrix<T> X(C.rows(), C.cols());
  const auto solve_from_dead_entries = [&] {
    for (Index k = 0; k < X.cols(); ++k) {
      for (const Index j : summary().dependent_columns) C(j, k) = X(j, k);
    }
    X = C;
    factors_->solve(X);
  };
  solve_from_dead_entries();
  null_space_->minimise_norm(X, solve_from_dead_entries, true);
  return X;
}

template <class T>
bool Solver<T>::solve_and_refine(MatrixView<const T> B, std::optional<DenseMatrix<T>> projected,
                                 DenseMatrix<T>& X) {
  X = projected ? std::move(*projected) : DenseMatrix<T>(A_.cols, B.cols());
  if (projected) factors_->solve(X);
  bool is_accurate = refine<T>(*factors_, A_, B, X);
  if (least_norm_ && std::isfinite(largest_entry<T>(X.values()))) {
    const auto refine_again = [&] { is_accurate = refine<T>(*factors_, A_, B, X); };
    null_space_->minimise_norm(X, refine_again);
    // Null vectors are no more accurate than a first solution.
    if (factors_->is_split() && !null_space_->is_trivial()) refine_again();
  }
  return is_accurate;
}

// A = Rᴴ Qᴴ. The range of Rᴴ is all that is orthogonal to the null space of R, and X = Q Y has least norm.
template <class T>
bool Solver<T>::solve_transposed(MatrixView<const T> B, DenseMatrix<T>& X) {
  DenseMatrix<T> Y = copy_of<T>(B);
  null_space_->project_out(Y);
  if (has_q_ && !factors_->is_split()) {
    factors_->adjoint_solve(Y);
    X = factors_->sparse().q(Y);
    return true;
  }
  X = DenseMatrix<T>(A_.cols, B.cols());
  return refine<T>(*factors_, A_, Y, X);
}

template <class T>
void Solver<T>::solve_surely(MatrixView<const T> B, DenseMatrix<T>& X) {  // NOLINT(misc-no-recursion)
  QrOptions options = options_;
  options.keep_q = true;
  options.dense_row_length = QrOptions::never_split;
  Solver sure(caller_, A_, options);
  if (!factors_->is_split()) share_analysis_with(sure);
  try {
    X = sure.solve_once(A_, B);
  } catch (const MemoryError&) {
    summary().rank_is_doubtful = true;
    return;
  }
  summary().rank_is_doubtful = summary().rank_is_doubtful || sure.summary().rank_is_doubtful;
  if (is_for_one_solve_) summary() = sure.summary();
}

/// A solution that is so much larger than its right-hand side shows A to be singular to working precision.
template <class T>
void Solver<T>::check_growth(MatrixView<const T> X, MatrixView<const T> B) {
  const Scaling<T>& scaling = factors_->scaling();
  for (Index k = 0; k < X.cols() && X.rows() > 0 && B.rows() > 0; ++k) {
    const double solution =
        transposed_ ? largest_entry(X.column(k)) : largest_entry(X.column(k), {scaling.inverse_scales});
    const double given =
        transposed_ ? largest_entry(B.column(k), {scaling.scales}) : largest_entry(B.column(k));
    if (solution * (100 * std::numeric_limits<Real<T>>::epsilon()) > given) summary().rank_is_doubtful = true;
  }
}

#define TESSERA_INSTANTIATE(T) template class Solver<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
