#pragma once

#include "scheduler/sparse_qr/factorization.hpp"

namespace tessera::qr {

/// The dense rows cannot be taken in accurately, because the others are nearly singular without them.
struct SplitFailed : Error {
  SplitFailed() : Error("the dense rows could not be split off") {}
};

/// The factors of a matrix whose dense rows, if it has any, are kept out of R.
///
/// The other rows are Q M. In the unknowns y = M x the dense ones are [E₁ E₂], for live and for dead columns.
/// With [E₁ᴴ; I] = [P; ·] Lᴴ, the columns of L⁻¹ E₂ are as far from one another as the dead columns are in
/// the whole matrix, so the rank rule goes on there: L⁻¹ E₂ = U S, and the pivots of S are *revived*. Here M
/// stands for M with S in the rows of those.
template <class T>
class SplitFactorization {
 public:
  SplitFactorization(const Caller& caller, const QrOptions& options) : sparse_(caller, options) {}

  /// As in Factorization, with B projected on the way.
  DenseMatrix<T> factorize(SparseView<T> A, MatrixView<const T> B, bool keep_q);
  void plan(SparseView<T> A, Index carried, bool keep_q);

  /// M X for the basic solution X of min |AX - B|. It needs Q.
  DenseMatrix<T> project(MatrixView<const T> B);
  /// X ← M⁻¹ X and X ← M⁻ᴴ X.
  void solve(MatrixView<T> X);
  void adjoint_solve(MatrixView<T> X);
  /// What goes between those two in the inverse of Aᴴ A.
  void weigh(MatrixView<T> Y);
  /// X ← (Aᴴ A)⁻¹ X on the live columns, and zero on the others.
  void solve_normal_equations(MatrixView<T> X);
  /// Returns V and W, such that the dense rows add W Wᴴ - V Vᴴ to that inverse.
  std::pair<DenseMatrix<T>, DenseMatrix<T>> change_of_inverse();

  Index cols() const { return sparse_.cols(); }
  bool is_dead(Index column) const {
    return sparse_.is_dead(column) && (!is_split() || !is_revived_[column]);
  }
  bool is_split() const { return !dense_rows_.empty(); }
  /// Of the whole matrix.
  const Scaling<T>& scaling() const { return scaling_ ? *scaling_ : sparse_.scaling(); }
  /// The matrix with its dense rows emptied, and its factors.
  SparseView<T> sparse_rows(SparseView<T> A) const { return is_split() ? sparse_rows_.view() : A; }
  Factorization<T>& sparse() { return sparse_; }
  const Caller& caller() const { return sparse_.caller(); }
  QrSummary& summary() { return sparse_.summary(); }

 private:
  /// Chooses the dense rows, unless it has, and says whether there are any.
  bool splits(const SparsePattern& A);
  /// Sets sparse_rows_, and returns the adjoint of the dense ones.
  DenseMatrix<T> split(SparseView<T> A);
  void take_in(DenseMatrix<T> adjoint_rows);
  /// `G` is L⁻¹ E₂, with scaled columns.
  void revive(DenseMatrix<T> G);
  /// Y holds what the sparse rows ask of y, and B has the right-hand sides, if there are any.
  void correct(MatrixView<T> Y, MatrixView<const T> B);
  void solve_lower(MatrixView<T> H) const;

  Factorization<T> sparse_;
  bool has_chosen_ = false;
  std::vector<Index32> dense_rows_;
  SparseMatrix<T> sparse_rows_;
  std::optional<Scaling<T>> scaling_;

  DenseMatrix<T> P_;
  DenseMatrix<T> adjoint_l_;
  DenseMatrix<T> U_;
  /// It has a column for each of `dead_`, in the units of A.
  DenseMatrix<T> S_;
  /// The columns that are dead in the sparse rows, with the revived ones first.
  std::vector<Index32> dead_;
  std::vector<bool> is_revived_;
};

}  // namespace tessera::qr
