#include "sparse_qr/constrained/bounded_problem.hpp"

#include <fmt/core.h>

#include "common/stopwatch.hpp"
#include "common/views.hpp"
#include "sparse_qr/constrained/box_solver.hpp"
#include "sparse_qr/constrained/box_starts.hpp"
#include "sparse_qr/constrained/equalities.hpp"

namespace tessera::qr {
namespace {

QrOptions for_many_rounds(QrOptions options) {
  constexpr Index usual_rounds = 3;
  options.expected_factorizations = std::max(options.expected_factorizations, usual_rounds);
  return options;
}

/// The rows of A, of the constraints and of the damping, within the box. The constraints come to hold by the
/// method of multipliers, whose inner problems have only bounds.
class BoundedSolver {
 public:
  BoundedSolver(const Caller& caller, const BoundedProblem& problem, const QrOptions& options)
      : caller_(caller),
        problem_(problem),
        options_(options),
        solver_(caller, for_many_rounds(options), analyses_with_constraints(problem.A.rows, problem.C.rows),
                problem.C.rows > 0 ? first_penalty<double>() : 1) {
    const SparseView<double> A = problem.A;
    caller.require_memory("a problem with bounds",
                          40.0 * (A.entries() + problem.C.entries() + 4 * (A.rows + A.cols)));
    const double root = std::sqrt(weight_range(options.objective).least);
    Values diagonal(A.cols);
    for (Index j = 0; j < A.cols; ++j) diagonal[j] = damping_of(options.objective, j) / root;
    if (problem.C.rows > 0) equalities_.emplace(caller, options, A, options.objective, problem.C);
    K_ =
        scale_and_stack<double>(equalities_ ? on_top_of(A, equalities_->rows()).view() : A, {}, {}, diagonal);
    if (!std::isfinite(largest_entry<double>(diagonal))) throw InputError("the damping overflows");
  }

  /// For one right-hand side.
  void solve(Index k, ConstrainedLeastSquares<double>& solved) {
    const Index n = K_.cols();
    Values x(n);
    for (Index j = 0; j < n; ++j) x[j] = problem_.box.clamp(j, problem_.start ? (*problem_.start)(j, k) : 0);
    b_.assign(problem_.B.column(k).begin(), problem_.B.column(k).end());
    b_.resize(K_.rows());
    weigh(first_penalty<double>());
    if (equalities_) {
      enforce(as_column(problem_.B.column(k)), as_column(problem_.D.column(k)), x);
      std::ranges::copy(multipliers().values(), solved.multipliers.view().column(k).begin());
    } else {
      if (!problem_.start) guess_by_gradients(caller_, rows(), x);
      solver_.solve(rows(), x);
    }
    const bool was_doubtful = std::exchange(solved.summary, solver_.summary()).rank_is_doubtful;
    const bool is_short_of_least_norm = options_.solution == Solution::minimum_norm && !minimise_norm(x);
    if (was_doubtful || is_short_of_least_norm) solved.summary.rank_is_doubtful = true;
    std::ranges::copy(x, solved.x.view().column(k).begin());
  }

 private:
  BoxedRows rows() const { return {K_, weights_, b_, problem_.box}; }

  void weigh(double penalty) {
    if (std::exchange(penalty_, penalty) == penalty) return;
    const Objective& objective = options_.objective;
    weights_ = equalities_ ? equalities_->weights(objective, problem_.A.rows, penalty) : objective.weights;
    if (!weights_.empty()) weights_.resize(K_.rows(), weight_range(objective).least);
    solver_.forget_factors();
  }

  void enforce(MatrixView<const double> b, MatrixView<const double> d, Values& x) {
    constexpr double slowest_rate = 0.1, tolerable = 64, growth = 100, heaviest = 1e11;
    const DenseMatrix<double> targets = equalities_->targets(d);
    const std::span<double> shifted = std::span(b_).subspan(problem_.A.rows, d.rows());
    std::ranges::copy(targets.values(), shifted.begin());
    for (auto last = Equalities<double>::unsolved;;) {
      solver_.solve(rows(), x);
      const auto violation = equalities_->violation(as_column<double>(x), b, d);
      const bool is_slow = !violation.is_falling(std::exchange(last, violation), slowest_rate);
      if (is_slow && violation.share <= tolerable * epsilon<double>) break;
      if (is_slow && penalty_ > heaviest) {
        throw InputError(
            fmt::format("the constraints cannot hold within the bounds: at best, row {} (counting from 0) is "
                        "off by {:.2g} of "
                        "its terms",
                        violation.row, violation.share));
      }
      // The shifts are the multipliers over the weight.
      const double kept = is_slow ? 1 / (growth * growth) : 1;
      const DenseMatrix<double> residual = equalities_->residual(as_column<double>(x), d);
      for (Index i = 0; i < targets.rows(); ++i)
        shifted[i] = targets(i, 0) + kept * (shifted[i] - targets(i, 0) + residual(i, 0));
      if (is_slow) weigh(penalty_ * growth);
    }
    equalities_->check_consistent(as_column<double>(x), b, d);
  }

  DenseMatrix<double> multipliers() {
    Values forces(K_.rows());
    for (Index i = problem_.A.rows; i < problem_.A.rows + problem_.C.rows; ++i)
      forces[i] = -solver_.residual()[i];
    return equalities_->multipliers(as_column<double>(rows().descent(forces)));
  }

  // All solutions have the same K x. So the least is the point of the box nearest to zero under those
  // constraints, in which only the loose unknowns can move. It returns whether it has found that point.
  bool minimise_norm(Values& x) {
    const std::vector<bool> is_loose = solver_.loose(rows(), x);
    if (!solver_.are_dependent(rows(), is_loose)) return true;
    const Phase phase("minimise the norm");
    const Index n = K_.cols();
    Values has_weight(K_.rows()), moves(is_loose.begin(), is_loose.end());
    for (Index i = 0; i < K_.rows(); ++i) has_weight[i] = rows().weight(i) > 0 ? 1 : 0;
    const SparseMatrix<double> C =
        without_zeros<double>(scale_and_stack<double>(K_.view(), has_weight, moves, {}));
    DenseMatrix<double> D(C.rows(), 1);
    multiply_add<double>(1, C, as_column<double>(x), D);
    Box box = problem_.box;
    std::vector<Triplet<double>> ones;
    for (Index j = 0; j < n; ++j) {
      ones.push_back({j, j, 1});
      if (!is_loose[j]) box.lower[j] = box.upper[j] = x[j];
    }
    const SparseMatrix<double> identity(n, n, ones);
    try {
      const ConstrainedLeastSquares<double> least =
          solve_within_bounds(caller_, {identity, DenseMatrix<double>(n, 1), C, D, box, as_column<double>(x)},
                              {.solution = Solution::basic,
                               .tolerance = options_.absolute_tolerance ? std::nullopt : options_.tolerance});
      x = values_of(least.x);
    } catch (const InputError&) {
      // x itself satisfies them, so they are too ill-conditioned for its null space to be known.
      return false;
    }
    return true;
  }

  const Caller& caller_;
  const BoundedProblem& problem_;
  const QrOptions& options_;
  std::optional<Equalities<double>> equalities_;
  SparseMatrix<double> K_;
  double penalty_ = 0;
  Values weights_;
  Values b_;
  BoxSolver solver_;
};

}  // namespace

ConstrainedLeastSquares<double> solve_within_bounds(const Caller& caller, const BoundedProblem& problem,
                                                    const QrOptions& options) {
  Stopwatch watch;
  const Index count = problem.B.cols();
  ConstrainedLeastSquares<double> solved{{problem.A.cols, count}, {}, {problem.C.rows, count}, {}};
  BoundedSolver solver(caller, problem, options);
  for (Index k = 0; k < count; ++k) solver.solve(k, solved);

  QrSummary& summary = solved.summary;
  summary.residual_norm =
      norm<double>(weighted_residual<double>(problem.A, options.objective, solved.x, problem.B).values());
  summary.seconds.analyse = caller.effort.analysis_seconds;
  summary.seconds.factorize = watch.lap() - summary.seconds.analyse - summary.seconds.solve;
  return solved;
}

}  // namespace tessera::qr
