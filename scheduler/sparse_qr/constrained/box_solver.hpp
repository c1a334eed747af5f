#pragma once

#include "sparse_qr/constrained/box.hpp"
#include "sparse_qr/problem.hpp"

namespace tessera::qr {

/// An active-set method. Each round fixes some unknowns on their bounds, and solves for the others. A fixed
/// one's column is zero but for its diagonal row, so that every round has the same pattern.
class BoxSolver {
 public:
  /// `penalty` is as in Problem::tolerate_penalty. Every K must have the same pattern.
  BoxSolver(const Caller& caller, const QrOptions& options, std::shared_ptr<Analyses> analyses,
            double penalty = 1);

  /// To be called when K or the weights change.
  void forget_factors() { factorized_.reset(); }
  /// Moves x from a point of the box to a solution. The bounds that it is on are the first guess.
  void solve(const BoxedRows& rows, Values& x);

  // These are of the latest solve.

  /// b - K x, as if x had not been rounded. Heavy rows' residuals are otherwise all rounding.
  const Values& residual() const { return residual_; }
  /// Of K with a unit row for each unknown that was fixed.
  const QrSummary& summary() const { return problem_.summary(); }
  /// g ← (Kᵀ W K)⁺ g in the unknowns that were not fixed, and zero in the others.
  void solve_normal_equations(Values& g);
  /// The unknowns that could move in some direction at no cost, for all that their gradients and single rows
  /// say.
  std::vector<bool> loose(const BoxedRows& rows, const Values& x) const;
  /// Whether the columns of those are dependent, beyond doubt.
  bool are_dependent(const BoxedRows& rows, const std::vector<bool>& unknowns);

 private:
  /// Blocks of exchanges are fast, but may cycle. Careful rounds never raise the cost.
  enum class Rounds : std::uint8_t { in_blocks, careful };

  /// Returns whether x is a solution.
  bool run(const BoxedRows& rows, Values& x, Rounds rounds);
  /// What a column is scaled by, so that the length of a step does not depend on the units of x.
  double unit(Index j) const { return options_.absolute_tolerance ? 1 : 1 / norms_[j]; }
  void factorize(const BoxedRows& rows);
  /// The step that best fits `residual_`, which is left with what remains.
  Values fit_residual(const BoxedRows& rows);
  /// Frees the fixed unknowns whose gradient leads into the box, and returns how many. It may refine x.
  Index release(const BoxedRows& rows, Values& x);
  /// Moves along the projection of the step to a lower cost, and fixes what has met a bound.
  void search(const BoxedRows& rows, Values& x, const Values& step);
  /// Whether those changes to the rows are within their rounding at x.
  bool is_rounding(const BoxedRows& rows, const Values& x, const Values& changes) const;
  void snap_to_bounds(const BoxedRows& rows, Values& x) const;
  /// How large each unknown would be, if it were as large as the largest of its component.
  Values typical_sizes(const Values& x) const;

  const Caller& caller_;
  QrOptions options_;
  std::shared_ptr<Analyses> analyses_;
  Problem<double> problem_;
  /// Of the columns of K, in the rows that have any weight.
  Values norms_;
  std::vector<Index> components_;
  std::vector<bool> is_fixed_;
  /// What was fixed in `matrix_`, if that has factors.
  std::optional<std::vector<bool>> factorized_;
  SparseMatrix<double> matrix_;
  Values residual_;
  /// The least, over the rounds of a solve, of how far beyond its bound an unknown typically went; times its
  /// norm.
  double overshoot_ = 0;
};

}  // namespace tessera::qr
