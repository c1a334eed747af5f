#pragma once

#include "sparse_qr/constrained/equalities.hpp"

namespace tessera::qr {

/// A Problem under C X = D, by weighting and deferred correction (Van Loan, SIAM J. Numer. Anal. 22(5),
/// 1985). Each iterate is the exact solution for its own C X, so its residual there says how good it is. It
/// keeps views of both matrices.
template <class T>
class ConstrainedProblem {
 public:
  ConstrainedProblem(const Caller& caller, const QrOptions& options, SparseView<T> C)
      : caller_(caller), options_(options), C_(C) {}

  void factorize(SparseView<T> A, Objective objective);
  /// D has a column for each of B. Both throw InputError if the constraints are inconsistent.
  DenseMatrix<T> solve(MatrixView<const T> B, MatrixView<const T> D);
  DenseMatrix<T> solve_once(SparseView<T> A, MatrixView<const T> B, MatrixView<const T> D);
  DenseMatrix<T> multipliers(MatrixView<const T> X, MatrixView<const T> B);

  const Objective& objective() const { return options_.objective; }
  QrSummary& summary() { return summary_; }
  std::vector<Index> fixed_unknowns() { return equalities_->fixed_unknowns(); }
  /// A over the constraints, with the weights on those that come nearest to infinite ones before rounding
  /// spoils them. It is factorized when it is first needed.
  Problem<T>& limit();
  /// The same with the first weights, which has the same null space.
  Problem<T>& penalised();

 private:
  /// Makes `stacked_`, and a Problem for it unless the last one has its pattern.
  void prepare(SparseView<T> A, Objective objective);
  Objective with_penalty(double penalty) const;
  /// From the first solution of the penalised problem.
  DenseMatrix<T> finish(DenseMatrix<T> X, MatrixView<const T> B, MatrixView<const T> D);
  /// Goes on for as long as that gains, and returns what is left.
  typename Equalities<T>::Violation correct(Problem<T>& problem, DenseMatrix<T>& X, MatrixView<const T> B,
                                            MatrixView<const T> D);

  const Caller& caller_;
  QrOptions options_;
  SparseView<T> A_;
  SparseView<T> C_;
  std::optional<Equalities<T>> equalities_;
  SparseMatrix<T> stacked_;
  std::shared_ptr<Analyses> analyses_;
  std::optional<Problem<T>> penalised_;
  std::unique_ptr<Problem<T>> limit_;
  bool has_factors_ = false;
  QrSummary summary_;
};

/// These throw InputError unless C suits A, and unless X has those rows and `cols` columns, one or none. The
/// result has `cols`.
template <class T>
void check_constraints(SparseView<T> C, const SparsePattern& A);
template <class T>
DenseMatrix<T> for_each_right_hand_side(const char* name, StridedView<const T> X, Index rows, Index cols);

}  // namespace tessera::qr
