#include "sparse_qr/solve/stiff_solver.hpp"

#include <algorithm>

#include "sparse_qr/solve/objective.hpp"
#include "sparse_qr/statistics/leverages.hpp"

namespace tessera::qr {

template <class T>
bool transposed_rank_holds(Solver<T>& solver) {
  const bool is_doubtful = solver.evidence().is_doubtful;
  if (solver.null_space().is_trivial() && !is_doubtful) return true;
  const double spread =
      std::max(solver.factors().scaling().sizes.spread(), Scaling<T>(solver.matrix(), {}).sizes.spread());
  return spread <= std::pow(harmless_loss<T>(), is_doubtful ? 1 : 2);
}

template <class T>
StiffSolver<T>::StiffSolver(const Caller& caller, const QrOptions& options, Analyses& analyses,
                            SparseView<T> A, const Objective& objective, std::vector<double> row_sizes)
    : caller_(caller),
      options_(options_of_factorization(options, false)),
      analyses_(analyses),
      objective_(objective),
      rows_(A.rows),
      row_factors_(std::move(row_sizes)),
      column_scales_(A.cols) {
  caller.require_memory("a factorization with these weights or this damping",
                        4.0 * (sizeof(W) + sizeof(Index32)) * static_cast<double>(A.entries() + A.cols));
  row_factors_.resize(A.rows, 1);
  for (Index i = 0; i < A.rows; ++i) row_factors_[i] = has_weight(objective, i) ? 1 / row_factors_[i] : 0;
  const Scaling<T> scaling(scale_and_stack<T>(A, row_factors_, {}, {}), {});
  std::vector<double> below(objective.damping ? A.cols : 0);
  Index damped = 0;
  for (Index j = 0; j < A.cols; ++j) {
    column_scales_[j] = std::ldexp(double{scaling.scales[j]}, -std::ilogb(scaling.norms[j]));
    if (damping_of(objective, j) == 0) continue;
    below[j] = scaling.inverse_scales[j];
    ++damped;
  }

  if (damped == 0 || damped < A.cols) {
    unweighted_ = scale_and_stack<T>(A, row_factors_, {}, below);
    basis_.emplace(caller, options_, analyses, unweighted_, SolverUse{});
    least_singular_value_ = std::min(basis_->least_singular_value(), 1.0);
  }
  if (damped > 0) reveal_null_space(A);

  std::vector<double> kept = column_scales_;
  for (Index j = 0; j < A.cols; ++j) {
    if (basis_ && basis_->factors().is_dead(j)) kept[j] = 0;
    if (!below.empty()) below[j] = below[j] > 0 ? 1 : 0;
  }
  scaled_ = scale_and_stack<W>(A, row_factors_, kept, below);
}

template <class T>
void StiffSolver<T>::reveal_null_space(SparseView<T> A) {
  // A column with no damping is all but free.
  Range range;
  for (Index j = 0; j < A.cols; ++j)
    range.add(metric_.emplace_back(damping_of(objective_, j) / *objective_.damping * column_scales_[j]));
  std::vector<double> scales(A.cols);
  for (Index j = 0; j < A.cols; ++j) {
    const double given = metric_[j] > 0 ? metric_[j] : range.least * std::sqrt(epsilon<T>);
    metric_[j] = std::max<double>(given / range.largest, std::sqrt(std::numeric_limits<Real<T>>::min()));
    scales[j] = column_scales_[j] / metric_[j];
  }
  QrOptions options = options_;
  options.solution = Solution::minimum_norm;
  if (options.absolute_tolerance)
    options = {.ordering = options.ordering, .dense_row_length = options.dense_row_length};
  if (A.rows < A.cols) {
    undamped_matrix_ = scale_and_stack<T>(A, row_factors_, scales, {});
    undamped_.emplace(caller_, options, transposed_analyses_, undamped_matrix_,
                      SolverUse{.transposed = true, .keep_q = options.keep_q});
    const bool suffers_from_columns = undamped_->least_singular_value() * harmless_loss<T>() < 1 &&
                                      Scaling<T>(undamped_matrix_, {}).sizes.spread() > harmless_loss<T>();
    if (suffers_from_columns || !transposed_rank_holds(*undamped_)) undamped_.reset();
  }
  if (!undamped_) {
    undamped_matrix_ = scale_and_stack<T>(A, row_factors_, scales, std::vector<double>(A.cols));
    undamped_.emplace(caller_, options, analyses_, undamped_matrix_, SolverUse{});
  }

  // A step leaves the square of the least damping over the least singular value. Unit rows say less about
  // that.
  const double least = std::min(undamped_->least_singular_value(), 1.0);
  const double cut = std::max(undamped_->evidence().cut, default_tolerance<double>);
  least_damping_ =
      is_doubtful() ? 4 * cut : std::max(cut, least * (undamped_->is_transposed() ? 1e-5 : 1e-2));
  least_singular_value_ = std::min(least_singular_value_, least_damping_);
}

template <class T>
bool StiffSolver<T>::is_doubtful() const {
  return (basis_ && basis_->evidence().is_doubtful) || (undamped_ && undamped_->evidence().is_doubtful);
}

template <class T>
bool StiffSolver<T>::truncates() const {
  const Stage& last = stages_.back();
  return (basis_ && basis_->evidence().is_doubtful) ||
         (is_doubtful() && last.scales != last.factorized_scales);
}

template <class T>
bool StiffSolver<T>::suits(const Objective& objective) const {
  for (Index i = 0; i < rows_; ++i) {
    if (has_weight(objective, i) != has_weight(objective_, i)) return false;
  }
  return (objective.damping > 0) == (objective_.damping > 0) &&
         objective.damping_scales == objective_.damping_scales;
}

template <class T>
std::vector<double> StiffSolver<T>::row_scales(const Objective& objective) const {
  std::vector<double> scales(scaled_.rows());
  for (Index i = 0; i < rows_; ++i) {
    if (row_factors_[i] > 0)
      scales[i] = (objective.weights.empty() ? 1 : std::sqrt(objective.weights[i])) / row_factors_[i];
  }
  for (Index j = 0; rows_ + j < scaled_.rows(); ++j) {
    if (const double damping = damping_of(objective, j); damping > 0)
      scales[rows_ + j] = std::clamp(damping * column_scales_[j], 1e-300, 1e290);
  }
  return scales;
}

template <class T>
double StiffSolver<T>::reach() const {
  // A step leaves ε times the condition number. The rounding of x, or of a projection, leaves ε times its
  // square.
  constexpr double share_left = 1e-4;
  const double rounding = undamped_ ? epsilon<T> : epsilon<double>;
  const double condition =
      std::min(share_left / epsilon<double>, std::sqrt(share_left / (epsilon<double> * rounding)));
  return std::clamp(condition * least_singular_value_, least_reach, most_reach_);
}

template <class T>
void StiffSolver<T>::weigh(const Objective& objective) {
  scales_ = row_scales(objective);
  factorize_stages();
}

template <class T>
bool StiffSolver<T>::take_more_care() {
  const auto is_split = [](const SplitFactorization<W>& factors) { return factors.is_split(); };
  Range range;
  for (const double scale : stages_.front().factorized_scales) range.add(scale);
  if (const double used = std::min(reach(), range.spread()); used > 100 * least_reach) {
    most_reach_ = std::max(used / 1000, 10 * least_reach);
  } else if (std::ranges::any_of(factors_, is_split)) {
    most_reach_ = widest_reach;
    options_.dense_row_length = QrOptions::never_split;
  } else {
    return false;
  }
  factorize_stages();
  return true;
}

template <class T>
void StiffSolver<T>::factorize_stages() try {
  factors_.clear();
  stages_ = plan_stages(scales_, rows_, least_damping_, reach());
  for (const Stage& stage : stages_) {
    SplitFactorization<W>& factors = factors_.emplace_back(caller_, options_, analyses_);
    factors.factorize(scale_and_stack<W>(scaled_.view(), stage.factorized_scales, {}, {}), {}, false,
                      RankPolicy::trust);
  }
} catch (...) {
  factors_.clear();
  throw;
}

template <class T>
void StiffSolver<T>::project(DenseMatrix<W>& X) {
  // With no gap there is no null space to speak of, and the least damping truncates the solution.
  if (!undamped_ || is_doubtful() || (!undamped_->is_transposed() && undamped_->factors().rank() == X.rows()))
    return;
  DenseMatrix<T> Y(X.rows(), X.cols());
  std::vector<double> sizes;
  for (Index k = 0; k < X.cols(); ++k) {
    const double size = sizes.emplace_back(std::max(largest_entry<W>(X.view().column(k)), 1e-300));
    if (!std::isfinite(size)) return;
    for (Index j = 0; j < X.rows(); ++j) Y(j, k) = static_cast<T>(X(j, k) / size * metric_[j]);
  }
  if (undamped_->is_transposed()) {
    DenseMatrix<T> fitted(rows_, Y.cols());
    multiply_add<T>(T(1), undamped_matrix_, Y, fitted);
    Y = undamped_->solve(fitted).X;
  } else {
    undamped_->null_space().project_out(Y);
    undamped_->null_space().minimise_norm(Y);
  }
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index j = 0; j < X.rows(); ++j) X(j, k) = W(Y(j, k)) / metric_[j] * sizes[k];
  }
  if (!basis_ || basis_->factors().rank() == X.rows()) return;

  // What that has put into dependent columns goes again, along null vectors that cost no damping.
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index j = 0; j < X.rows(); ++j)
      Y(j, k) = basis_->factors().is_dead(j) ? static_cast<T>(X(j, k) / sizes[k] * column_scales_[j]) : T(0);
  }
  basis_->factors().solve(Y);
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index j = 0; j < X.rows(); ++j)
      X(j, k) = basis_->factors().is_dead(j) ? W(0) : X(j, k) - W(Y(j, k)) / column_scales_[j] * sizes[k];
  }
}

template <class T>
std::optional<Solved<T>> StiffSolver<T>::refine(MatrixView<const T> B) {
  const double tolerable = std::max(std::sqrt(epsilon<T>), 10 * epsilon<T> / least_singular_value_);
  std::vector<RefinementPlan<W>> plans;
  for (std::size_t s = 0; s < stages_.size(); ++s) {
    const auto solve_stage = [this, s](DenseMatrix<W>& G) {
      factors_[s].solve_normal_equations(G);
      project(G);
    };
    const bool raises_damping = s + 1 == stages_.size() && is_doubtful();
    plans.push_back({solve_stage, raises_damping ? stages_[s].factorized_scales : stages_[s].scales,
                     stages_[s].roles, epsilon<T>, tolerable});
  }

  const Index cols = scaled_.cols();
  Solved<T> solved{DenseMatrix<T>(cols, B.cols())};
  for (Index first = 0; first < B.cols(); first += columns_refined_at_once) {
    DenseMatrix<W> targets(scaled_.rows(), std::min(columns_refined_at_once, B.cols() - first)),
        X(cols, targets.cols());
    for (Index k = 0; k < X.cols(); ++k) {
      for (Index i = 0; i < rows_; ++i) targets(i, k) = W(B(i, first + k)) * row_factors_[i];
    }
    Refinement<W> refinement(scaled_, Refinement<W>::Shape::tall, {}, targets);
    if (!refinement.run(plans)) return std::nullopt;
    refinement.write_solution(X);
    solved.refinement_steps = std::max(solved.refinement_steps, refinement.steps());
    for (Index k = 0; k < X.cols(); ++k) {
      for (Index j = 0; j < cols; ++j) solved.X(j, first + k) = static_cast<T>(X(j, k) * column_scales_[j]);
    }
  }
  return solved;
}

template <class T>
Solved<T> StiffSolver<T>::solve(MatrixView<const T> B) {
  // An earlier solve may have been stopped while it made them.
  if (factors_.empty()) factorize_stages();
  std::optional<Solved<T>> solved = refine(B);
  while (!solved && take_more_care()) solved = refine(B);
  if (!solved)
    throw Error(
        "the matrix is too ill-conditioned for weights or damping so uneven; bring them closer together, or "
        "raise the tolerance");
  if (basis_ && options_.solution == Solution::minimum_norm && !basis_->null_space().is_trivial()) {
    // Every row has to keep its fitted value.
    DenseMatrix<T> fitted(unweighted_.rows(), B.cols());
    multiply_add<T>(T(1), unweighted_, solved->X, fitted);
    basis_->minimise_norm(*solved, fitted);
  }
  return std::move(*solved);
}

// A factorization can tell apart row scales within the reach. Heavier rows are lowered, which overstates the
// variance of an unknown that they determine, so such unknowns go on to a heavier window. There lighter rows
// are raised, which does not matter to them.
template <class T>
std::vector<Wide<T>> StiffSolver<T>::scaled_covariance(const Selection& selection) {
  const double margin = std::cbrt(reach());
  const Selection asked = with_diagonal(selection, scaled_.cols());
  std::vector<W> results(selection.entries.size());
  std::vector<bool> is_found(scaled_.cols());
  Range range;
  for (const double scale : scales_) range.add(scale);

  for (double floor = std::isfinite(range.least) ? range.least : 1;;) {
    const double top = std::min(std::max(range.largest, floor), floor * reach());
    std::vector<double> window(scales_.size());
    std::vector<bool> is_lowered(scales_.size());
    double next_floor = 2 * range.largest / reach();
    for (std::size_t i = 0; i < scales_.size(); ++i) {
      window[i] = scales_[i] > 0 ? std::clamp(scales_[i], floor, top) / top : 0;
      is_lowered[i] = scales_[i] > top;
      if (scales_[i] > top / margin) next_floor = std::min(next_floor, scales_[i] / margin);
    }
    const SparseMatrix<W> A = scale_and_stack<W>(scaled_.view(), window, {}, {});
    std::optional<SplitFactorization<W>> own;
    if (factors_.size() != 1)
      own.emplace(caller_, options_, analyses_).factorize(A, {}, false, RankPolicy::trust);
    SplitFactorization<W>& factors = own ? *own : factors_.front();
    const std::vector<W> values = qr::scaled_covariance<W>(factors, A, asked);

    std::vector<bool> is_found_here(scaled_.cols(), true);
    if (top < range.largest) {
      const std::vector<double> parts = scaled_variances_from_rows<W>(factors, A, is_lowered);
      for (std::size_t e = results.size(); e < values.size(); ++e) {
        const Index32 j = asked.entries[e].first;
        is_found_here[j] = is_found[j] || parts[j] * margin * margin <= std::real(values[e]);
      }
    }
    const auto unit = [&](Index j) {
      return factors.scaling().scales[j] / top *
             (column_scales_[j] * basis_->factors().scaling().inverse_scales[j]);
    };
    for (std::size_t e = 0; e < results.size(); ++e) {
      if (const auto [i, j] = asked.entries[e]; !is_found[i] || !is_found[j])
        results[e] = values[e] * unit(i) * unit(j);
    }
    is_found = std::move(is_found_here);
    if (std::ranges::count(is_found, false) == 0) return results;
    floor = next_floor;
  }
}

// A row's leverage hardly changes if rows that are far heavier are lowered, or far lighter ones raised. So
// each band of scales gets a factorization in which the others lie within a margin of it.
template <class T>
std::vector<double> StiffSolver<T>::leverages() {
  constexpr double margin = 3e3;
  std::vector<double> results(scales_.size()), window(scales_.size());
  for (double done = 0;;) {
    Range left;
    for (const double scale : scales_) left.add(scale > done ? scale : 0);
    if (left.largest == 0) return results;
    const double floor = done == 0 ? left.least : left.least / margin, top = floor * widest_reach;
    for (std::size_t i = 0; i < scales_.size(); ++i)
      window[i] = scales_[i] > 0 ? std::clamp(scales_[i], floor, top) / top : 0;
    const SparseMatrix<W> A = scale_and_stack<W>(scaled_.view(), window, {}, {});
    SplitFactorization<W> factors(caller_, options_, analyses_);
    factors.factorize(A, {}, false, RankPolicy::trust);
    const std::vector<double> found = qr::leverages<W>(factors, A);
    for (std::size_t i = 0; i < scales_.size(); ++i) {
      if (scales_[i] > done) results[i] = found[i];
    }
    done = left.largest <= top ? left.largest : top / margin;
  }
}

// With any Y such that Aᴴ Y = C, these are the normal equations for the right-hand sides W⁻¹ Y.
template <class T>
DenseMatrix<T> StiffSolver<T>::solve_normal_equations(MatrixView<const T> C, std::span<const double> weights,
                                                      Solution solution) {
  DenseMatrix<T> Y(unweighted_.rows(), C.cols()), B(rows_, C.cols());
  multiply_add<T>(T(1), unweighted_, basis_->solve_normal_equations(C, solution), Y);
  for (Index k = 0; k < C.cols(); ++k) {
    for (Index i = 0; i < rows_; ++i) {
      if (row_factors_[i] > 0)
        B(i, k) = static_cast<T>(W(Y(i, k)) * (row_factors_[i] / (weights.empty() ? 1 : weights[i])));
    }
  }
  DenseMatrix<T> X = solve(B).X;
  if (solution == Solution::minimum_norm) basis_->null_space().project_out(X);
  return X;
}

#define TESSERA_INSTANTIATE(T)   \
  template class StiffSolver<T>; \
  template bool transposed_rank_holds(Solver<T>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
