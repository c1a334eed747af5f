#pragma once

#include "sparse_qr/solve/null_space.hpp"

namespace tessera::qr {

/// How a Solver factorizes its matrix.
struct SolverUse {
  /// It factorizes Aᴴ, for the solution of least norm of a wide matrix.
  bool transposed = false;
  bool keep_q = false;
  RankPolicy policy = RankPolicy::reveal;
  /// It refines every solution, and not only where it sees the need.
  bool refines = false;
};

template <class T>
struct Solved {
  DenseMatrix<T> X;
  int refinement_steps = 0;
  /// A solution stopped short of the least norm, which would have cost it its fit.
  bool is_short_of_least_norm = false;
  /// Of the solver's own matrix, if it was found on the way.
  std::optional<double> residual_norm{};
};

/// Least squares with one matrix, as it stands: its checked factors, and what turns them into the solution
/// that the options ask for. It keeps a view of the matrix.
template <class T>
class Solver {
 public:
  /// Factorizes A. Right-hand sides that are `appended` along must be those of the first solve.
  Solver(const Caller& caller, const QrOptions& options, Analyses& analyses, SparseView<T> A, SolverUse use,
         MatrixView<const T> appended = {});

  /// Throws Error if the solution cannot be made accurate.
  Solved<T> solve(MatrixView<const T> B);
  /// (Aᴴ A)⁺ C; or, for a basic solution, the inverse on the live columns. A must not be transposed.
  DenseMatrix<T> solve_normal_equations(MatrixView<const T> C, Solution solution);
  /// Whether a solve changes nothing in it, so that several may run at once.
  bool is_prepared() const { return !has_appended_ && (!least_norm_ || null_space_->is_prepared()); }
  /// Turns basic solutions into those of least norm. `restore` is as in NullSpace.
  void minimise_norm(Solved<T>& solved, MatrixView<const T> B, const std::function<void()>& restore = {},
                     bool from_dead_entries = false);

  SplitFactorization<T>& factors() { return factors_; }
  NullSpace<T>& null_space() { return *null_space_; }
  const RankEvidence& evidence() const { return factors_.evidence(); }
  SparseView<T> matrix() const { return A_; }
  std::vector<Index> dependent_columns() const;
  bool is_transposed() const { return use_.transposed; }
  /// Of the live columns of the matrix that was factorized, with unit norms; from above.
  double least_singular_value();

 private:
  void solve_transposed(MatrixView<const T> B, Solved<T>& solved);
  /// Returns whether it converged. Otherwise X stays as it was.
  bool refine(MatrixView<const T> B, Solved<T>& solved);
  void refine_or_throw(MatrixView<const T> B, Solved<T>& solved);
  /// Whether Householder reflectors may have mixed the rounding of large rows into small ones. It appends
  /// the norm of the residual, if it comes to know it.
  bool has_lost_digits(std::span<const T> x, std::span<const T> b, std::vector<double>& residual_norms) const;

  bool least_norm_;
  SolverUse use_;
  SparseView<T> A_;
  SplitFactorization<T> factors_;
  /// Until the first solve, which is for those right-hand sides.
  bool has_appended_ = false;
  std::optional<NullSpace<T>> null_space_;
  std::optional<double> least_singular_value_;
};

/// The options for a factorization of A, or of Aᴴ, that has its objective worked in.
QrOptions options_of_factorization(QrOptions options, bool transposed);

}  // namespace tessera::qr
