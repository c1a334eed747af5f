#include "sparse_qr/problem.hpp"

#include <algorithm>

#include "common/qr_checks.hpp"
#include "common/stopwatch.hpp"
#include "common/views.hpp"
#include "sparse_qr/statistics/condition.hpp"
#include "sparse_qr/statistics/leverages.hpp"

namespace tessera::qr {
namespace {

/// Of the roots of the weights.
double weight_spread(const Objective& objective) {
  const Range range = weight_range(objective);
  return std::sqrt(range.largest) / std::sqrt(range.least);
}

/// Of each damped column's damping over its norm, from its entries in the stacked matrix.
template <class T>
Range relative_damping(SparseView<T> stacked) {
  Range range;
  for (Index j = 0; j < stacked.cols; ++j) {
    const std::span<const T> values = stacked.column_values(j);
    if (const double size = norm(values.first(values.size() - 1)); size > 0)
      range.add(std::abs(values.back()) / size);
  }
  return range;
}

/// How far a random null vector of the solver's matrix is from being one of `level`, with unit columns.
template <class T>
double error_of_null_vector(Solver<T>& solver, SparseView<T> level) {
  SplitFactorization<T>& factors = solver.factors();
  const Scaling<T> scaling(level, {});
  DenseMatrix<T> x = random_dense<T>(level.cols, 1), product(level.rows, 1);
  for (Index j = 0; j < level.cols; ++j) x(j, 0) *= factors.is_dead(j) ? scaling.scales[j] : 0;
  factors.solve(x);
  multiply_add<T>(T(1), level, x, product);
  for (Index j = 0; j < level.cols; ++j) x(j, 0) *= scaling.inverse_scales[j] * scaling.norms[j];
  return norm<T>(product.values()) / norm<T>(x.values());
}

}  // namespace

template <class T>
void Problem<T>::factorize(SparseView<T> A, Objective objective, StackedMatrix<T> stacked, Values values) {
  A_ = A;
  stacked_ = std::move(stacked);
  options_.objective = std::move(objective);
  factorize({}, options_.keep_q, values);
}

// Each Solver analyses, factorizes, checks and mends; see reveal_rank. Most problems need only the first.
template <class T>
void Problem<T>::factorize(MatrixView<const T> appended, bool keep_q, Values values) try {
  Stopwatch watch;
  const double analysed_before = caller_.effort.analysis_seconds;
  const Objective& objective = options_.objective;
  plain_.reset();
  undamped_.reset();
  damped_by_weights_.reset();
  direct_.reset();
  if (stiff_ && (values == Values::changed || !stiff_->suits(objective))) stiff_.reset();
  summary_ = {};

  if (factorize_stacked(appended, keep_q)) {
    stiff_.reset();
  } else {
    direct_.reset();
    if (!stiff_) stiff_ = std::make_unique<StiffSolver<T>>(caller_, options_, *analyses_, A_, objective);
  }
  check_row_sizes();
  if (stiff_) stiff_->weigh(objective);

  summarise();
  summary_.seconds.analyse = caller_.effort.analysis_seconds - analysed_before;
  summary_.seconds.factorize = watch.lap() - summary_.seconds.analyse;
} catch (...) {
  direct_.reset();
  stiff_.reset();
  throw;
}

template <class T>
bool Problem<T>::factorize_stacked(MatrixView<const T> appended, bool keep_q) {
  const SparseView<T> A = stacked_.view();
  const double spread = weight_spread(options_.objective);
  if (is_wide()) {
    direct_.emplace(caller_, options_, transposed_analyses_, A,
                    SolverUse{.transposed = true, .keep_q = keep_q});
    // Weights matter only if the rows depend on one another.
    const bool weights_cost_digits = spread > harmless_loss<T>() && !direct_->null_space().is_trivial();
    if (transposed_rank_holds(*direct_) && !weights_cost_digits) return true;
  }
  if (spread > harmless_loss<T>() * penalty_) return false;

  const Range damping = is_damped() ? relative_damping(A) : Range();
  const bool is_damped_at_all = damping.largest > 0;
  direct_.emplace(caller_, options_, *analyses_, A,
                  SolverUse{.keep_q = keep_q,
                            .policy = is_damped_at_all ? RankPolicy::check : RankPolicy::reveal,
                            .refines = is_damped_at_all && damping.least > harmless_loss<T>()},
                  appended);
  const RankEvidence& evidence = direct_->evidence();
  if (!evidence.has_passed) return false;

  // Weights move each singular value by at most their spread.
  const bool is_deficient = !direct_->null_space().is_trivial();
  const double near = evidence.cut * spread * clear_gap<T>(direct_->factors().rank(), A.cols);
  if (spread > 1 &&
      (evidence.is_doubtful || evidence.dropped * spread > evidence.cut * clear_gap<T>(0, 1) ||
       (evidence.inverse_norm * near * sampling_margin >= 1 && direct_->least_singular_value() <= near)))
    return false;

  // Where only damping holds a direction, rounding in A enters the solution over the square of the damping.
  const double enough = std::pow(epsilon<T>, std::same_as<Real<T>, double> ? 0.25 : 1.0 / 3);
  if (!is_damped_at_all || damping.least >= enough) return true;
  return !is_deficient && direct_->least_singular_value() >= std::min(enough, 2 * damping.largest);
}

template <class T>
void Problem<T>::check_row_sizes() {
  Solver<T>* const solver = chooser();
  if (is_damped() || solver->is_transposed() || solver->null_space().is_trivial()) return;
  const Steps steps(caller_, options_);
  std::vector<double> sizes = uneven_row_sizes(A_, Scaling<T>(A_, {}, {}, steps), steps);
  if (sizes.empty()) return;
  const Objective& objective = options_.objective;
  std::vector<double> factors(sizes.size());
  for (Index i = 0; i < A_.rows; ++i) factors[i] = has_weight(objective, i) ? 1 / sizes[i] : 0;
  const double error = error_of_null_vector<T>(*solver, scale_and_stack<T>(A_, factors, {}, {}));
  const double cut = std::max(solver->factors().scaling().tolerance, default_tolerance<T>);
  if (error <= clear_gap<T>(0, 1) * cut) return;
  if (solver->evidence().is_doubtful || options_.absolute_tolerance) {
    summary_.row_sizes_hide_rank = error > harmless_loss<T>() * harmless_loss<T>() * cut || error > 0.01;
    return;
  }

  // The null vectors do not suit the small rows: either they are no null vectors, or they have lost digits.
  auto level =
      std::make_unique<StiffSolver<T>>(caller_, options_, *analyses_, A_, objective, std::move(sizes));
  summary_.row_sizes_hide_rank = level->basis()->factors().rank() > solver->factors().rank();
  // It may be the units of the columns that make the rows uneven, and then those sizes only do harm.
  if (level->basis()->factors().rank() != solver->factors().rank() || level->basis()->evidence().is_doubtful)
    return;
  // Only least norm needs better null vectors, and a basic solution must not depend on those units.
  if (options_.solution == Solution::basic) return;
  direct_.reset();
  stiff_ = std::move(level);
}

template <class T>
void Problem<T>::summarise() {
  const bool row_sizes_hide_rank = summary_.row_sizes_hide_rank;
  summary_ = direct_ ? direct_->factors().summary() : stiff_->plan();
  Solver<T>* const solver = chooser();
  summary_.transposed = direct_ && direct_->is_transposed();
  summary_.tolerance = options_.tolerance.value_or(default_tolerance<T>);
  summary_.rank = solver != nullptr ? solver->factors().rank() : A_.cols;
  summary_.row_sizes_hide_rank = row_sizes_hide_rank;
  summary_.rank_is_doubtful =
      row_sizes_hide_rank || (direct_ ? direct_->evidence().is_doubtful : stiff_->truncates());
  if (solver != nullptr) summary_.dependent_columns = solver->dependent_columns();
}

template <class T>
QrSummary Problem<T>::copy_of_summary() const {
  const std::lock_guard lock(summary_mutex_);
  return summary_;
}

template <class T>
void Problem<T>::count_factorizations() {
  summary_.factorizations = caller_.effort.factorizations;
}

template <class T>
bool Problem<T>::is_wide() const {
  return options_.solution == Solution::minimum_norm && stacked_.view().rows < A_.cols;
}

/// More right-hand sides would widen every front by more than keeping Q costs.
template <class T>
bool Problem<T>::appends(Index right_hand_sides) const {
  return !is_wide() && right_hand_sides <= 32;
}

template <class T>
void Problem<T>::require_factors() const {
  if (!direct_ && !stiff_) throw Error("there are no factors, because the last factorization failed");
}

template <class T>
void Problem<T>::require_memory_for(MatrixView<const T> B) const {
  caller_.require_memory(
      "the solve",
      2.0 * sizeof(T) * static_cast<double>(stacked_rows() + A_.cols) * static_cast<double>(B.cols()),
      B.cols() > 1 ? "solve for fewer right-hand sides at a time" : "");
}

template <class T>
void Problem<T>::plan(SparseView<T> A, Index right_hand_sides) {
  A_ = A;
  stacked_ = stack(A, options_.objective);
  const bool appended = appends(right_hand_sides), keep_q = !appended && options_.keep_q;
  SplitFactorization<T> factors(caller_, options_of_factorization(options_, is_wide()), *analyses_);
  if (is_wide()) {
    factors.plan(adjoint(stacked_.view()), 0, keep_q);
  } else {
    factors.plan(stacked_.view(), appended ? right_hand_sides : 0, keep_q);
  }
  summary_ = factors.summary();
  summary_.transposed = is_wide();
  summary_.seconds.analyse = caller_.effort.analysis_seconds;
}

template <class T>
DenseMatrix<T> Problem<T>::solve_once(SparseView<T> A, MatrixView<const T> B) {
  A_ = A;
  stacked_ = stack(A, options_.objective);
  require_memory_for(B);
  if (appends(B.cols())) {
    factorize(stack(B, A.cols, options_.objective).view(), false, Values::changed);
  } else {
    factorize({}, options_.keep_q, Values::changed);
  }
  return finish(B);
}

template <class T>
DenseMatrix<T> Problem<T>::solve(MatrixView<const T> B) {
  require_factors();
  require_memory_for(B);
  return finish(B);
}

// For a correction, the seminormal equations lose no more than the solution that it corrects has.
template <class T>
DenseMatrix<T> Problem<T>::solve_for_last_rows(MatrixView<const T> R, std::optional<Fit> fit) {
  if (R.rows() == 0) return {A_.cols, R.cols()};
  const Index first = A_.rows - R.rows();
  if (!direct_ || direct_->is_transposed()) return solve(on_top_of<T>(DenseMatrix<T>(first, R.cols()), R));
  DenseMatrix<T> rows(stacked_rows(), R.cols()), G(A_.cols, R.cols());
  if (fit) {
    rows = *stack<T>(on_top_of(fit->B, R), A_.cols, options_.objective).changed;
    multiply_add<T>(T(-1), stacked_.view(), fit->X, rows);
  }
  std::vector<Real<T>> sizes;
  for (Index k = 0; k < R.cols(); ++k) {
    // R is then also those rows' own residual.
    for (Index i = first; i < A_.rows; ++i)
      rows(i, k) =
          R(i - first, k) * static_cast<Real<T>>((fit ? 2 : 1) * std::sqrt(options_.objective.weights[i]));
    const std::span<T> column = rows.view().column(k);
    sizes.push_back(std::max(static_cast<Real<T>>(norm<T>(column)), std::numeric_limits<Real<T>>::min()));
    for (T& value : column) value /= sizes[k];
  }
  adjoint_multiply_add<T>(T(1), stacked_.view(), rows, G);
  G = direct_->solve_normal_equations(G, options_.solution);
  for (Index k = 0; k < R.cols(); ++k) {
    for (T& value : G.view().column(k)) value *= sizes[k];
  }
  return G;
}

template <class T>
DenseMatrix<T> Problem<T>::finish(MatrixView<const T> B) {
  const Phase phase("solve");
  Stopwatch watch;
  if (options_.progress) options_.progress("solve", 0);
  caller_.check_stop();
  Solved<T> solved =
      direct_ ? direct_->solve(stack(B, A_.cols, options_.objective).view()) : stiff_->solve(B);
  check_solution(solved.X);
  const double residual =
      direct_ && !is_damped() && solved.residual_norm
          ? *solved.residual_norm
          : norm<T>(
                weighted_residual<T>(A_, options_.objective, solved.X, B, Steps(caller_, options_)).values());
  const std::lock_guard lock(summary_mutex_);
  summary_.refinement_steps = solved.refinement_steps;
  if (solved.is_short_of_least_norm) summary_.rank_is_doubtful = true;
  summary_.residual_norm = residual;
  summary_.seconds.solve = watch.lap();
  return std::move(solved.X);
}

template <class T>
Problem<T>& Problem<T>::undamped() {
  require_factors();
  if (!is_damped() && !summary_.transposed) return *this;
  if (!undamped_) {
    QrOptions options = options_;
    options.solution = Solution::basic;
    options.keep_q =
        options.keep_q && (summary_.transposed || weight_spread(options.objective) > harmless_loss<T>());
    if (options.objective.damping) options.objective.damping = 0;
    auto made = std::make_unique<Problem>(caller_, options, analyses_);
    made->factorize(A_, options.objective, stack(A_, options.objective));
    undamped_ = std::move(made);
  }
  return *undamped_;
}

template <class T>
Problem<T>& Problem<T>::with(Damping damping) {
  require_factors();
  if (damping == Damping::left_out || !is_damped()) return undamped();
  if (direct_) return *this;
  if (!damped_by_weights_) {
    const Scaling<T> scaling(A_, {});
    QrOptions options = options_;
    options.solution = Solution::basic;
    options.keep_q = false;
    options.objective = {.weights = options_.objective.weights};
    options.objective.weights.resize(A_.rows, 1);
    // Rows of their columns' sizes leave the rank clear.
    const std::vector<double> sizes(scaling.inverse_scales.begin(), scaling.inverse_scales.end());
    for (Index j = 0; j < A_.cols; ++j) {
      const double root = damping_of(options_.objective, j) / sizes[j];
      options.objective.weights.push_back(root > 0 ? std::clamp(root * root, 1e-300, 1e300) : 0);
    }
    with_damping_rows_ = scale_and_stack<T>(A_, {}, {}, sizes);
    auto made = std::make_unique<Problem>(caller_, options, analyses_);
    made->factorize(with_damping_rows_, options.objective,
                    stack(with_damping_rows_.view(), options.objective));
    damped_by_weights_ = std::move(made);
  }
  return *damped_by_weights_;
}

template <class T>
Solver<T>& Problem<T>::basis(Damping damping) {
  return *with(damping).chooser();
}

template <class T>
std::vector<double> Problem<T>::leverages(Damping damping) {
  const Phase phase("find the leverages");
  Problem& problem = with(damping);
  std::vector<double> values = problem.stiff_
                                   ? problem.stiff_->leverages()
                                   : qr::leverages(problem.direct_->factors(), problem.direct_->matrix());
  values.resize(A_.rows);
  return values;
}

template <class T>
DenseMatrix<T> Problem<T>::solve_normal_equations(MatrixView<const T> C, Damping damping) {
  Problem& problem = with(damping);
  require_memory_for(C);
  DenseMatrix<T> X = problem.stiff_ ? problem.stiff_->solve_normal_equations(
                                          C, problem.options_.objective.weights, options_.solution)
                                    : problem.direct_->solve_normal_equations(C, options_.solution);
  check_solution(X);
  return X;
}

// Y = A (Aᴴ A)⁺ C is as accurate as Q R⁻ᴴ C, unless the fit of heavy rows cancels in the product.
template <class T>
DenseMatrix<T> Problem<T>::solve_adjoint(MatrixView<const T> C) {
  Problem& problem = undamped();
  require_memory_for(C);
  DenseMatrix<T> Y;
  if (weight_spread(options_.objective) <= harmless_loss<T>()) {
    Y = DenseMatrix<T>(problem.stacked_rows(), C.cols());
    multiply_add<T>(T(1), problem.stacked_.view(), solve_normal_equations(C, Damping::left_out), Y);
  } else if (options_.keep_q) {
    Y = copy_of<T>(C);
    if (options_.solution == Solution::minimum_norm) basis().null_space().project_out(Y);
    problem.factors_of_basis().adjoint_solve(Y);
    Y = problem.factors_of_basis().q(Y);
  } else {
    throw Error("with weights so uneven, a solve with the adjoint needs Q; set keep_q");
  }
  check_solution(Y);
  return Y.rows() == A_.rows ? std::move(Y) : copy_of<T>(Y.view().block(0, 0, A_.rows, Y.cols()));
}

template <class T>
std::vector<Wide<T>> Problem<T>::scaled_covariance(const Selection& selection, Damping damping) {
  const Phase phase("find the covariance");
  Problem& problem = with(damping);
  if (problem.stiff_) return problem.stiff_->scaled_covariance(selection);
  const std::vector<T> values =
      qr::scaled_covariance(problem.direct_->factors(), problem.direct_->matrix(), selection);
  return {values.begin(), values.end()};
}

template <class T>
Condition Problem<T>::condition() {
  Problem& problem = undamped();
  const SparseView<T> A = problem.stacked_.view();
  return problem.direct_ ? estimate_condition(problem.direct_->factors(), A)
                         : estimate_condition(problem.factors_of_basis(), A);
}

template <class T>
Factorization<T>& Problem<T>::plain_factors() {
  require_factors();
  Problem& problem = summary_.transposed ? undamped() : *this;
  const bool has_them = problem.direct_ && !problem.direct_->factors().is_split();
  return has_them ? problem.direct_->factors().sparse() : problem.factors_of_basis();
}

template <class T>
Factorization<T>& Problem<T>::factors_of_basis() {
  if (plain_) return *plain_;
  ColumnChoice choice{std::vector(A_.cols, Fate::strict), options_.last_columns};
  for (const Index j : summary_.dependent_columns) choice.fates[j] = Fate::dead;
  QrOptions options = options_of_factorization(options_, false);
  options.tolerance = 0;
  auto made = std::make_unique<Factorization<T>>(caller_, options, plain_analysis_);
  made->factorize(stacked_.view(), {}, options.keep_q, choice);
  if (made->rank() != summary_.rank)
    throw Error("the weights or the damping are too uneven for R to be formed in this precision");
  return *(plain_ = std::move(made));
}

#define TESSERA_INSTANTIATE(T) template class Problem<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
