#pragma once

#include "sparse_qr/problem.hpp"

namespace tessera::qr {

/// The constraints C x = d, as rows S C that are fit to stand under a matrix with a heavy weight. They have
/// norm 1 once that matrix has unit columns, and redundant ones are zero. It keeps a view of C.
template <class T>
class Equalities {
 public:
  struct Violation {
    /// The largest share that a row's residual is of its terms, if all unknowns were as large as the largest.
    double share = 0;
    Index row = 0;
    /// The same with the terms that it really has, unless those may all be rounding.
    double own_share = 0;

    /// Whether another correction is likely to gain, after one that started from `last`.
    bool is_falling(const Violation& last, double rate) const {
      return own_share > epsilon<T> && (own_share < rate * last.own_share || share < rate * last.share);
    }
  };
  static constexpr Violation unsolved = {INFINITY, 0, INFINITY};

  Equalities(const Caller& caller, const QrOptions& options, SparseView<T> A, const Objective& objective,
             SparseView<T> C);

  SparseView<T> rows() const { return rows_; }
  /// Of those rows, with the columns in those units.
  double condition() const { return condition_; }
  /// Those that the constraints alone determine.
  std::vector<Index> fixed_unknowns();
  /// The objective's weights, and then the heaviest of them times `penalty`² for each row that is not
  /// redundant.
  std::vector<double> weights(const Objective& objective, Index rows_of_a, double penalty) const;
  /// S D, and S (D - C X).
  DenseMatrix<T> targets(MatrixView<const T> D);
  DenseMatrix<T> residual(MatrixView<const T> X, MatrixView<const T> D);
  /// Among the rows that are not redundant. X is a fit to B.
  Violation violation(MatrixView<const T> X, MatrixView<const T> B, MatrixView<const T> D) const {
    return worst(X, B, D, false);
  }
  /// X must satisfy the other rows. Throws InputError if it violates a redundant one.
  void check_consistent(MatrixView<const T> X, MatrixView<const T> B, MatrixView<const T> D) const;
  /// The M that minimises |Cᴴ M - G|.
  DenseMatrix<T> multipliers(MatrixView<const T> G);

 private:
  /// Scales the rows for `sizes_`, and finds the redundant ones.
  void factorize();
  void orthonormalise();
  Violation worst(MatrixView<const T> X, MatrixView<const T> B, MatrixView<const T> D, bool redundant) const;

  const Caller& caller_;
  QrOptions options_;
  SparseView<T> C_;
  /// The norms of the other matrix's columns; and the columns in which C has entries.
  std::vector<double> sizes_;
  std::vector<Index> used_;
  std::vector<double> row_scales_;
  std::vector<bool> is_redundant_;
  /// The adjoint of those columns of C, with both scalings.
  SparseMatrix<T> adjoint_;
  std::optional<Problem<T>> factors_;
  /// S is the row scales, or else R⁻ᴴ of those factors times them.
  bool is_orthonormal_ = false;
  SparseMatrix<T> rows_;
  double condition_ = 1;
};

/// For a matrix that has so many such rows under those of A.
inline std::shared_ptr<Analyses> analyses_with_constraints(Index rows_of_a, Index count) {
  auto analyses = std::make_shared<Analyses>();
  analyses->whole.constraint_rows = analyses->split.constraint_rows = {rows_of_a, rows_of_a + count};
  return analyses;
}

/// The weight that the first try gives such rows, as a root. A correction leaves about its inverse square.
template <class T>
double first_penalty() {
  return harmless_loss<T>() / 2;
}

}  // namespace tessera::qr
