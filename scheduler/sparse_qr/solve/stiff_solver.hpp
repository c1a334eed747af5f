#pragma once

#include <deque>

#include "sparse_qr/solve/solver.hpp"
#include "sparse_qr/solve/stages.hpp"
#include "sparse_qr/statistics/covariance.hpp"

namespace tessera::qr {

/// Least squares where weights or damping would hide the rank, or cost digits. The rank and the basis come
/// from the matrix without them. The basis is then factorized with them, in double precision, as a
/// preconditioner for refinement.
template <class T>
class StiffSolver {
  using W = Wide<T>;
  static constexpr double least_reach = 100, widest_reach = 1e9;

 public:
  /// Finds the rank. Row i counts as `row_sizes[i]` times a row of the unweighted matrix, if there are sizes.
  StiffSolver(const Caller& caller, const QrOptions& options, Analyses& analyses, SparseView<T> A,
              const Objective& objective, std::vector<double> row_sizes = {});

  /// Whether the same rank and basis hold under that objective.
  bool suits(const Objective& objective) const;
  /// Factorizes the basis under an objective that it suits.
  void weigh(const Objective& objective);
  /// B has no weights. Throws Error if the solution cannot be made accurate.
  Solved<T> solve(MatrixView<const T> B);
  /// There must be no damping. Each entry comes times the inverse scales of its row and its column in
  /// basis().
  std::vector<W> scaled_covariance(const Selection& selection);

  /// Nor for these two.
  std::vector<double> leverages();
  DenseMatrix<T> solve_normal_equations(MatrixView<const T> C, std::span<const double> weights,
                                        Solution solution);

  /// Null if every column is damped, and so independent.
  Solver<T>* basis() { return basis_ ? &*basis_ : nullptr; }
  /// Whether the solution rests on a choice of rank that has no clear gap.
  bool truncates() const;
  /// Of the last stage.
  QrSummary plan() { return factors_.back().summary(); }

 private:
  bool is_doubtful() const;
  void reveal_null_space(SparseView<T> A);
  /// Removes from scaled corrections their part in the null space of A, in the inner product of the damping.
  void project(DenseMatrix<W>& X);
  /// The ratio of row scales up to which refinement converges quickly.
  double reach() const;
  void factorize_stages();
  /// Factorizes for stages that converge more surely, at a higher cost. Returns false if there are none.
  bool take_more_care();
  /// The basic solution, if refinement converges.
  std::optional<Solved<T>> refine(MatrixView<const T> B);
  /// What undoes all but the scaling of the columns, for each row of `scaled_`.
  std::vector<double> row_scales(const Objective& objective) const;

  const Caller& caller_;
  QrOptions options_;
  Analyses& analyses_;
  /// The one that it was made for.
  Objective objective_;
  Index rows_;
  /// Powers of two, but zero for a row with no weight.
  std::vector<double> row_factors_;
  std::vector<double> column_scales_;
  /// A with both, over a 1 for each column that is damped; and with zeros in the dependent columns.
  SparseMatrix<W> scaled_;

  /// The same in A's units, with every column.
  SparseMatrix<T> unweighted_;
  std::optional<Solver<T>> basis_;
  /// With damping: A D⁻¹, whose solution of least norm has the least |D x|, and D on the scaled unknowns.
  SparseMatrix<T> undamped_matrix_;
  std::optional<Solver<T>> undamped_;
  std::vector<double> metric_;
  Analyses transposed_analyses_;
  /// Of the undamped matrix with unit columns; and the damping that keeps its null space from swamping a
  /// step.
  double least_singular_value_ = 1;
  double least_damping_ = 1;

  std::vector<double> scales_;
  double most_reach_ = widest_reach;
  std::vector<Stage> stages_;
  std::deque<SplitFactorization<W>> factors_;
};

/// Whether the factors of Aᴴ, which have unit rows, show the rank that A has with unit columns.
template <class T>
bool transposed_rank_holds(Solver<T>& solver);

}  // namespace tessera::qr
