#pragma once

#include "scheduler/sparse_qr/null_space.hpp"

namespace tessera::qr {

/// Turns a factorization, of A or of Aᴴ, into the solution that the options ask for. It takes A with its
/// objective worked in, and keeps a view of it.
template <class T>
class Solver {
 public:
  Solver(const Caller& caller, const SparsePattern& A, QrOptions options);

  void factorize(SparseView<T> A) { factorize(A, {}, options_.keep_q); }
  DenseMatrix<T> solve(MatrixView<const T> B);
  /// Both, without keeping Q if that can be helped.
  DenseMatrix<T> solve_once(SparseView<T> A, MatrixView<const T> B);
  void plan(SparseView<T> A, Index right_hand_sides);
  /// Factorizes the matrix again if rows were split off, and splits none from now on.
  void stop_splitting();

  /// These throw Error if the last factorization failed.
  SplitFactorization<T>& factors();
  NullSpace<T>& null_space();

  SparseView<T> matrix() const { return A_; }
  QrSummary& summary() { return factors_->summary(); }
  void share_analysis_with(Solver& other) {
    factors_->sparse().share_analysis_with(other.factors_->sparse());
  }

 private:
  std::unique_ptr<SplitFactorization<T>> make_factors(bool splits) const;
  DenseMatrix<T> factorize(SparseView<T> A, MatrixView<const T> B, bool keep_q);
  DenseMatrix<T> factorize_into(SplitFactorization<T>& factors, MatrixView<const T> B);
  void take_stock();
  bool carries(Index right_hand_sides) const;
  void require_memory_for(MatrixView<const T> B) const;

  /// `projected` is what factors().project(B) gives, if that is known already.
  DenseMatrix<T> finish(MatrixView<const T> B, std::optional<DenseMatrix<T>> projected);
  DenseMatrix<T> back_substitute(DenseMatrix<T> C);
  /// These return false if X is not accurate.
  bool solve_and_refine(MatrixView<const T> B, std::optional<DenseMatrix<T>> projected, DenseMatrix<T>& X);
  bool solve_transposed(MatrixView<const T> B, DenseMatrix<T>& X);
  /// By a factorization of its own, with neither a split nor refinement, if there is the memory.
  void solve_surely(MatrixView<const T> B, DenseMatrix<T>& X);
  void check_growth(MatrixView<const T> X, MatrixView<const T> B);

  const Caller& caller_;
  QrOptions options_;
  bool least_norm_;
  bool transposed_;
  SparseView<T> A_;
  bool has_q_ = false;
  bool is_for_one_solve_ = false;
  std::unique_ptr<SplitFactorization<T>> factors_;
  /// There is one exactly when there are factors.
  std::unique_ptr<NullSpace<T>> null_space_;
};

}  // namespace tessera::qr
