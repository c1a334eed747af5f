#pragma once

#include "sparse_qr/rank/rank_check.hpp"

namespace tessera::qr {

/// What the factorizations of one pattern share, with its dense rows split off and whole.
struct Analyses {
  std::optional<std::vector<Index32>> dense_rows;
  KeptAnalysis split;
  KeptAnalysis whole;
};

/// The checked factors of a matrix whose dense rows, if it has any, are kept out of R.
///
/// The other rows are Q M. In the unknowns y = M x the dense ones are [E₁ E₂], for live and for dead columns.
/// With [E₁ᴴ; I] = [P; ·] Lᴴ, the columns of L⁻¹ E₂ are as far from one another as the dead columns are in
/// the whole matrix, so the rank rule goes on there: L⁻¹ E₂ = U S, and the pivots of S are *revived*. Here M
/// stands for M with S in the rows of those.
template <class T>
class SplitFactorization {
 public:
  SplitFactorization(const Caller& caller, QrOptions options, Analyses& analyses)
      : caller_(caller), options_(std::move(options)), analyses_(analyses) {}

  /// Each is called once. As in reveal_rank, with B projected on the way. If the dense rows cannot be taken
  /// in accurately it factorizes the whole matrix, unless the policy is only to check.
  void factorize(SparseView<T> A, MatrixView<const T> B, bool keep_q, RankPolicy policy);
  void plan(SparseView<T> A, Index appended, bool keep_q);

  /// What project(B) would give for that B. It is called at most once.
  DenseMatrix<T> take_projected() {
    return is_split() ? std::exchange(projected_, {}) : sparse_->take_projected();
  }
  /// M X for the basic solution X of min |AX - B|. It needs Q.
  DenseMatrix<T> project(MatrixView<const T> B);
  /// X ← M⁻¹ X and X ← M⁻ᴴ X.
  void solve(MatrixView<T> X, Units units = Units::given);
  void adjoint_solve(MatrixView<T> X);
  /// X ← (Aᴴ A)⁻¹ X on the live columns, and zero on the others.
  void solve_normal_equations(MatrixView<T> X, Units units = Units::given);
  /// The entries of a dead column's null vector, in the columns that are dead in the sparse rows.
  std::vector<std::pair<Index32, T>> dead_entries_of_null_vector(Index32 column) const;
  /// Returns V and W, such that the dense rows add W Wᴴ - V Vᴴ to that inverse.
  std::pair<DenseMatrix<T>, DenseMatrix<T>> change_of_inverse();
  /// There is one for each row of A.
  void set_leverages_of_dense_rows(std::span<double> leverages);

  Index cols() const { return sparse_->cols(); }
  Index rank() const { return sparse_->rank() + S_.rows(); }
  bool is_dead(Index column) const {
    return sparse_->is_dead(column) && (!is_split() || places_[column] >= S_.rows());
  }
  bool is_split() const { return !dense_rows_.empty(); }
  const RankEvidence& evidence() const { return evidence_; }
  /// Of the whole matrix.
  const Scaling<T>& scaling() const { return is_split() ? *scaling_ : sparse_->scaling(); }
  /// The matrix with its dense rows emptied, and its factors.
  SparseView<T> sparse_rows(SparseView<T> A) const { return is_split() ? sparse_rows_.view() : A; }
  Factorization<T>& sparse() { return *sparse_; }
  Steps steps() const { return {caller_, options_}; }
  const Caller& caller() const { return caller_; }
  /// Its plan.
  QrSummary summary() const;

 private:
  /// Makes sparse_ for the dense rows that the pattern has. Returns their adjoint.
  DenseMatrix<T> split(SparseView<T> A);
  /// These return false if the result would not be accurate.
  bool take_in(DenseMatrix<T> adjoint_rows);
  bool check(SparseView<T> A, RankPolicy policy);
  /// `G` is L⁻¹ E₂, with scaled columns.
  void revive(DenseMatrix<T> G);
  /// Y holds what the sparse rows ask of y, and B has the right-hand sides, if there are any.
  void correct(MatrixView<T> Y, MatrixView<const T> B);
  /// X ← diag(scales) X if the units are scaled.
  void convert(MatrixView<T> X, Units units, std::span<const Real<T>> scales) const;
  void solve_lower(MatrixView<T> H) const;

  const Caller& caller_;
  QrOptions options_;
  Analyses& analyses_;
  std::optional<Factorization<T>> sparse_;
  RankEvidence evidence_;
  std::span<const Index32> dense_rows_;
  SparseMatrix<T> sparse_rows_;
  std::optional<Scaling<T>> scaling_;

  DenseMatrix<T> projected_;
  DenseMatrix<T> P_;
  /// The rows under P, which are L⁻ᴴ.
  DenseMatrix<T> under_p_;
  DenseMatrix<T> adjoint_l_;
  DenseMatrix<T> U_;
  /// It has a column for each of `dead_`, in the units of A.
  DenseMatrix<T> S_;
  /// The columns that are dead in the sparse rows, with the revived ones first.
  std::vector<Index32> dead_;
  /// By column of A, its place among those.
  std::vector<Index32> places_;
};

}  // namespace tessera::qr
