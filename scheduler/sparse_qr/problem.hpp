#pragma once

#include <mutex>

#include "sparse_qr/solve/objective.hpp"
#include "sparse_qr/solve/stiff_solver.hpp"

namespace tessera::qr {

/// One least-squares problem: a matrix, its objective, and whichever factors its answers need. It keeps a
/// view of the matrix, whose pattern must not change.
template <class T>
class Problem {
 public:
  /// Whether A has the values that the last factorization had.
  enum class Values : std::uint8_t { changed, same };

  Problem(const Caller& caller, const QrOptions& options,
          std::shared_ptr<Analyses> analyses = std::make_shared<Analyses>())
      : caller_(caller), options_(options), analyses_(std::move(analyses)) {}

  /// `stacked` is stack(A, objective), which the caller makes first because it can refuse them.
  void factorize(SparseView<T> A, Objective objective, StackedMatrix<T> stacked,
                 Values values = Values::changed);
  DenseMatrix<T> solve(MatrixView<const T> B);
  /// Both, without keeping Q if that can be helped.
  DenseMatrix<T> solve_once(SparseView<T> A, MatrixView<const T> B);
  /// Only the analysis of that.
  void plan(SparseView<T> A, Index right_hand_sides);

  /// Some rows are constraints, with this root of a weight beyond the others. The caller corrects the
  /// solution for them, so that this much spread needs no StiffSolver.
  void tolerate_penalty(double penalty) { penalty_ = penalty; }
  /// A solution, and its right-hand sides but for the last rows.
  struct Fit {
    MatrixView<const T> X;
    MatrixView<const T> B;
  };
  /// The correction for right-hand sides that are zero but for R in the last rows. There must be weights.
  /// Given the fit whose residual there is R, it also removes the rounding in that.
  DenseMatrix<T> solve_for_last_rows(MatrixView<const T> R, std::optional<Fit> fit);

  const QrOptions& options() const { return options_; }
  const QrSummary& summary() const { return summary_; }
  /// It may be taken while other threads solve.
  QrSummary copy_of_summary() const;
  /// Brings the summary's count up to date, after calls that may have factorized.
  void count_factorizations();
  /// Whether several threads may solve at once.
  bool shares_solves() const { return direct_ && direct_->is_prepared(); }
  Index stacked_rows() const { return stacked_.view().rows; }

  // These may need a factorization of their own, which is counted and kept. All throw Error if the last
  // factorization failed.

  /// Whether a result is that of the matrix with the rows of its damping.
  enum class Damping : std::uint8_t { left_out, included };
  Damping damping_of_covariance() const {
    return options_.damped_covariance ? Damping::included : Damping::left_out;
  }

  /// The checked factors that have chosen the columns of A.
  Solver<T>& basis(Damping damping = Damping::left_out);
  /// Each entry comes times the inverse scales of its row and its column in basis(), which keeps it in range.
  std::vector<Wide<T>> scaled_covariance(const Selection& selection, Damping damping);
  std::vector<double> leverages(Damping damping);
  DenseMatrix<T> solve_normal_equations(MatrixView<const T> C, Damping damping);
  DenseMatrix<T> solve_adjoint(MatrixView<const T> C);
  Condition condition();
  /// Of A with its weights and damping, neither transposed nor split.
  Factorization<T>& plain_factors();

 private:
  void factorize(MatrixView<const T> appended, bool keep_q, Values values);
  /// Returns whether the factors of the stacked matrix give its rank and the digits of its solution.
  bool factorize_stacked(MatrixView<const T> appended, bool keep_q);
  /// Looks at the rank again if the sizes of A's own rows may have decided it.
  void check_row_sizes();
  void summarise();
  DenseMatrix<T> finish(MatrixView<const T> B);

  bool is_wide() const;
  bool is_damped() const { return options_.objective.damping > 0; }
  bool appends(Index right_hand_sides) const;
  void require_factors() const;
  void require_memory_for(MatrixView<const T> B) const;
  /// Null if every column is damped and none has to be chosen.
  Solver<T>* chooser() { return direct_ ? &*direct_ : stiff_->basis(); }
  /// This one, unless it is damped or transposed.
  Problem& undamped();
  /// One that is not transposed, and has a StiffSolver only if it has no damping.
  Problem& with(Damping damping);
  /// Factorizes the stacked matrix as it stands, with the columns that were chosen.
  Factorization<T>& factors_of_basis();

  const Caller& caller_;
  QrOptions options_;
  double penalty_ = 1;
  std::shared_ptr<Analyses> analyses_;
  Analyses transposed_analyses_;
  SparseView<T> A_;
  StackedMatrix<T> stacked_;
  QrSummary summary_;
  /// Guards what a solve writes there.
  mutable std::mutex summary_mutex_;

  /// There is one of these exactly when there are factors.
  std::optional<Solver<T>> direct_;
  std::unique_ptr<StiffSolver<T>> stiff_;

  // Made when they are first needed.
  std::unique_ptr<Problem> undamped_;
  /// A over a row for each column, and the problem in which those rows' weights stand for the damping.
  SparseMatrix<T> with_damping_rows_;
  std::unique_ptr<Problem> damped_by_weights_;
  KeptAnalysis plain_analysis_;
  std::unique_ptr<Factorization<T>> plain_;
};

}  // namespace tessera::qr
