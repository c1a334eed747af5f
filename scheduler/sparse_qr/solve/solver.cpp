#include "sparse_qr/solve/solver.hpp"

#include <algorithm>

#include "common/views.hpp"
#include "sparse_qr/solve/refinement.hpp"

namespace tessera::qr {

QrOptions options_of_factorization(QrOptions options, bool transposed) {
  options.objective = {};
  if (transposed) options.last_columns.clear();
  return options;
}

template <class T>
Solver<T>::Solver(const Caller& caller, const QrOptions& options, Analyses& analyses, SparseView<T> A,
                  SolverUse use, MatrixView<const T> appended)
    : least_norm_(options.solution == Solution::minimum_norm),
      use_(use),
      A_(A),
      factors_(caller, options_of_factorization(options, use.transposed), analyses) {
  if (use.transposed) {
    factors_.factorize(adjoint(A), {}, use.keep_q, use.policy);
  } else {
    factors_.factorize(A, appended, use.keep_q, use.policy);
    has_appended_ = appended.cols() > 0;
  }
  null_space_.emplace(factors_);
}

template <class T>
double Solver<T>::least_singular_value() {
  if (!least_singular_value_)
    least_singular_value_ = qr::least_singular_value<T>(factors_, factors_.scaling().norms);
  return *least_singular_value_;
}

template <class T>
std::vector<Index> Solver<T>::dependent_columns() const {
  std::vector<Index> columns;
  for (Index j = 0; j < A_.cols && !use_.transposed && factors_.rank() < A_.cols; ++j) {
    if (factors_.is_dead(j)) columns.push_back(j);
  }
  return columns;
}

// A row's size is its entry of |A| |x| + |b|, which the units of the columns do not change. Large rows can
// spoil the unknowns that only small rows have, which leaves a gradient there. Or they make A
// ill-conditioned.
template <class T>
bool Solver<T>::has_lost_digits(std::span<const T> x, std::span<const T> b,
                                std::vector<double>& residual_norms) const {
  // A truncated solution has no digits to keep.
  if (evidence().is_doubtful && factors_.rank() < A_.cols) return false;
  const double tolerable = std::pow(harmless_loss<T>(), 1.5);
  struct Row {
    T residual;
    Real<T> size;
  };
  Array<Row> rows(b.size());
  const symbolic::Host& host = factors_.steps();
  const double nanoseconds = 1.5 * static_cast<double>(A_.entries()) + 4.0 * static_cast<double>(A_.rows);
  const std::vector<symbolic::Interval> parts = symbolic::cut_rows(host, A_, nanoseconds);
  const auto weigh = [&](Index k, symbolic::Slice<Row> own) {
    for (Index i = parts[k].first; i < parts[k].end; ++i) own[i] = {b[i], largest_part(b[i])};
    symbolic::for_each_entry_in_rows(A_, parts[k], 0, [&](Index j, Index e) {
      const T product = A_.values[e] * x[j];
      Row& row = own[A_.row_indices[e]];
      row = {row.residual - product, row.size + largest_part(product)};
    });
    Range sizes;
    for (Index i = parts[k].first; i < parts[k].end; ++i) sizes.add(own[i].size);
    return sizes;
  };
  Range range;
  for (const Range sizes : symbolic::run_loop(host, {"weigh the residual", std::ssize(parts), nanoseconds},
                                              weigh, symbolic::Output(rows, parts)))
    range = {std::min(range.least, sizes.least), std::max(range.largest, sizes.largest)};
  double squares = 0;
  for (const Row& row : rows)
    squares += range.largest > 0 ? std::norm(Wide<T>(row.residual) / range.largest) : 0;
  if (squares > negligible_squares<double>) residual_norms.push_back(range.largest * std::sqrt(squares));
  const double condition = std::min(range.spread(), evidence().inverse_norm / std::sqrt(A_.cols));
  // The residual enters with the square of the condition number.
  if (condition > tolerable || condition * std::pow(squares / A_.rows, 0.25) > harmless_loss<T>())
    return true;
  if (range.spread() <= tolerable) return false;

  const Scaling<T>& scaling = factors_.scaling();
  const double largest = largest_entry(x);
  for (Index j = 0; j < A_.cols; ++j) {
    T gradient = 0;
    Real<T> size = 0;
    for (Index e = A_.column_starts[j]; e < A_.column_starts[j + 1]; ++e) {
      const T entry = A_.values[e] * scaling.scales[j];
      gradient += conjugate(entry) * rows[A_.row_indices[e]].residual;
      size += largest_part(entry) * rows[A_.row_indices[e]].size;
    }
    // An unknown that should be zero has no digits, and is judged beside the others.
    const double floor = largest * scaling.inverse_scales[j] * scaling.norms[j] * scaling.norms[j];
    if (largest_part(gradient) > tolerable * epsilon<T> * std::max<double>(size, floor) &&
        !factors_.is_dead(j))
      return true;
  }
  return false;
}

template <class T>
Solved<T> Solver<T>::solve(MatrixView<const T> B) {
  Solved<T> solved;
  if (use_.transposed) {
    solve_transposed(B, solved);
    return solved;
  }
  const bool was_appended = has_appended_, projects = was_appended || use_.keep_q;
  if (was_appended) has_appended_ = false;
  const bool minimises = least_norm_ && !null_space_->is_trivial();
  DenseMatrix<T> projected;
  DenseMatrix<T>& X = solved.X;
  if (!projects) {
    X = DenseMatrix<T>(A_.cols, B.cols());
  } else if (was_appended && !minimises && !factors_.is_split()) {
    X = factors_.sparse().solve_appended();
  } else {
    X = was_appended ? factors_.take_projected() : factors_.project(B);
    if (minimises) projected = X;
    factors_.solve(X);
  }

  const bool must_refine = !projects || factors_.is_split();
  bool refines = must_refine || use_.refines;
  std::vector<double> residual_norms;
  for (Index k = 0; k < B.cols() && !refines; ++k)
    refines = has_lost_digits(X.view().column(k), B.column(k), residual_norms);
  if (!refines && !minimises && std::ssize(residual_norms) == B.cols())
    solved.residual_norm = norm<double>(residual_norms);
  const auto make_accurate = [&] {
    if (must_refine) return refine_or_throw(B, solved);
    refine(B, solved);
  };
  const auto solve_from_dead_entries = [&] {
    for (Index k = 0; k < X.cols(); ++k) {
      for (Index j = 0; j < X.rows(); ++j) X(j, k) = factors_.is_dead(j) ? X(j, k) : projected(j, k);
    }
    factors_.solve(X);
  };
  if (refines) make_accurate();
  if (!minimises) return solved;
  refines ? minimise_norm(solved, B, make_accurate) : minimise_norm(solved, B, solve_from_dead_entries, true);
  // Null vectors are no more accurate than a first solution.
  if (factors_.is_split() && !null_space_->is_pivoted()) make_accurate();
  return solved;
}

template <class T>
DenseMatrix<T> Solver<T>::solve_normal_equations(MatrixView<const T> C, Solution solution) {
  DenseMatrix<T> target = copy_of<T>(C);
  if (solution == Solution::minimum_norm) null_space_->project_out(target);
  DenseMatrix<T> X = target;
  factors_.solve_normal_equations(X);
  // Taking in dense rows may have cost digits.
  for (double last = norm<T>(X.values()); factors_.is_split() && last > epsilon<T> * norm<T>(X.values());) {
    DenseMatrix<T> step = target, product(A_.rows, X.cols());
    multiply_add<T>(T(1), A_, X, product);
    adjoint_multiply_add<T>(T(-1), A_, product, step);
    factors_.solve_normal_equations(step);
    const double size = norm<T>(step.values());
    if (!(size < std::exchange(last, size) / 2)) break;
    std::ranges::transform(X.values(), step.values(), X.values().begin(), std::plus());
  }
  if (solution == Solution::minimum_norm) null_space_->project_out(X);
  return X;
}

// Null vectors are null only to the tolerance, and with unit columns. Where the columns differ vastly in
// size, the least norm may ask for such multiples of them that the fit suffers. The step is then shortened.
template <class T>
void Solver<T>::minimise_norm(Solved<T>& solved, MatrixView<const T> B, const std::function<void()>& restore,
                              bool from_dead_entries) {
  constexpr double larger_residual = 1.01, shortest_step = 1.0 / 256;
  DenseMatrix<T>& X = solved.X;
  if (null_space_->is_trivial() || !std::ranges::all_of(X.values(), is_finite<T>)) return;
  const DenseMatrix<T> basic = X;
  null_space_->minimise_norm(X, restore, from_dead_entries);

  const Scaling<T>& scaling = factors_.scaling();
  const auto scaled_norm = [&](std::span<const T> x) {
    std::vector<T> scaled(x.size());
    for (std::size_t j = 0; j < x.size(); ++j)
      scaled[j] = x[j] * scaling.inverse_scales[j] * scaling.norms[j];
    return norm<T>(scaled);
  };
  for (Index k = 0; k < X.cols(); ++k) {
    const std::span<T> x = X.view().column(k);
    const std::span<const T> start = basic.view().column(k);
    const double size = norm(B.column(k)), noise = std::sqrt(epsilon<T>) * size;
    if (scaled_norm(x) * std::max(evidence().cut, epsilon<T>) <= noise) continue;
    const auto residual = [&](std::span<const T> y) {
      DenseMatrix<T> r = copy_of<T>(B.block(0, k, B.rows(), 1));
      multiply_add<T>(T(-1), A_, MatrixView<const T>(y.data(), A_.cols, 1), r);
      return norm<T>(r.values());
    };
    const double least = residual(start);
    const double allowed =
        std::min(larger_residual * least + 4 * epsilon<T> * scaled_norm(start), std::max(least, size)) +
        noise;
    for (double step = 1; !(residual(x) <= allowed) && step >= shortest_step; step /= 2) {
      for (Index j = 0; j < A_.cols; ++j)
        x[j] = step > shortest_step ? (x[j] + start[j]) / Real<T>(2) : start[j];
      solved.is_short_of_least_norm = true;
    }
  }
}

// A = Rᴴ Qᴴ. The range of Rᴴ is all that is orthogonal to the null space of R, and X = Q Y has least norm.
template <class T>
void Solver<T>::solve_transposed(MatrixView<const T> B, Solved<T>& solved) {
  DenseMatrix<T> Y = copy_of<T>(B);
  null_space_->project_out(Y);
  // What is left of the null space is magnified by the condition of the basis, which may be far the worse.
  null_space_->project_out(Y);
  if (use_.keep_q && !factors_.is_split()) {
    factors_.adjoint_solve(Y);
    solved.X = factors_.sparse().q(Y);
    return;
  }
  solved.X = DenseMatrix<T>(A_.cols, B.cols());
  refine_or_throw(Y, solved);
}

template <class T>
bool Solver<T>::refine(MatrixView<const T> B, Solved<T>& solved) {
  using Shape = typename Refinement<T>::Shape;
  const Scaling<T>& scaling = factors_.scaling();
  const double loss = 10 * epsilon<T> * evidence().inverse_norm;
  const RefinementPlan<T> plan{
      .solve = [&](DenseMatrix<T>& G) { factors_.solve_normal_equations(G, Units::scaled); },
      // The unknown of a small column is small among the scaled ones.
      .goal = epsilon<T> * std::clamp(harmless_loss<T>() / scaling.sizes.spread(), epsilon<T>, 1.0),
      .tolerable = std::max(std::sqrt(epsilon<T>), loss),
      .rate = loss > 0 && !factors_.is_split() ? std::min(loss, 1.0) : 1};
  bool has_converged = true;
  int steps = 0;
  for (Index first = 0; first < B.cols(); first += columns_refined_at_once) {
    const Index count = std::min(columns_refined_at_once, B.cols() - first);
    const MatrixView<T> X = solved.X.view().block(0, first, A_.cols, count);
    Refinement<T> refinement(A_, use_.transposed ? Shape::wide : Shape::tall, scaling.scales,
                             B.block(0, first, B.rows(), count), X);
    if (refinement.run(plan)) {
      refinement.write_solution(X);
    } else {
      has_converged = false;
    }
    steps = std::max(steps, refinement.steps());
  }
  solved.refinement_steps += steps;
  return has_converged;
}

template <class T>
void Solver<T>::refine_or_throw(MatrixView<const T> B, Solved<T>& solved) {
  if (refine(B, solved)) return;
  throw Error(factors_.is_split()
                  ? "the matrix is too ill-conditioned to solve with its dense rows split off; keep them in "
                    "R, or raise the tolerance"
                  : "the matrix is too ill-conditioned to solve without Q; keep Q, or raise the tolerance");
}

#define TESSERA_INSTANTIATE(T) template class Solver<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
