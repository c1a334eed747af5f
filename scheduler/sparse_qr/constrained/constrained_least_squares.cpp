#include <tessera/constraints.hpp>

#include "common/qr_checks.hpp"
#include "common/views.hpp"
#include "sparse_qr/constrained/bounded_problem.hpp"
#include "sparse_qr/constrained/constrained_problem.hpp"
#include "sparse_qr/ranks/results.hpp"
#include "sparse_qr/ranks/same_call.hpp"
#include "sparse_qr/ranks/whole_rows.hpp"

namespace tessera {
namespace {

template <class U, class T>
DenseMatrix<U> converted(const DenseMatrix<T>& X, double factor = 1) {
  DenseMatrix<U> Y(X.rows(), X.cols());
  std::ranges::transform(X.values(), Y.values().begin(),
                         [&](T value) { return static_cast<U>(value * factor); });
  return Y;
}

/// The nearest bounds within these that a T can be on, unless no T is between them.
template <class T>
void round_inwards(qr::Box& box) {
  const auto rounded = [](double bound) {
    return std::abs(bound) > std::numeric_limits<T>::max() ? T(std::copysign(INFINITY, bound))
                                                           : static_cast<T>(bound);
  };
  for (std::size_t j = 0; j < box.lower.size(); ++j) {
    T lower = rounded(box.lower[j]), upper = rounded(box.upper[j]);
    if (lower < upper && lower < box.lower[j]) lower = std::nextafter(lower, upper);
    if (lower < upper && upper > box.upper[j]) upper = std::nextafter(upper, lower);
    box.lower[j] = lower;
    box.upper[j] = upper;
  }
}

/// It works in double precision, with the rank rule of T.
template <std::floating_point T>
ConstrainedLeastSquares<T> solve_bounded(const qr::Caller& caller, SparseView<T> A, const DenseMatrix<T>& B,
                                         SparseView<T> C, const DenseMatrix<T>& D,
                                         const Constraints<T>& constraints, QrOptions options) {
  qr::Box box(constraints.bounds, A.cols);
  round_inwards<T>(box);
  if (!std::same_as<T, double> && !options.tolerance) options.tolerance = qr::default_tolerance<T>;
  const auto start =
      converted<double>(qr::for_each_right_hand_side("the start", constraints.start, A.cols, B.cols()));
  // Gradients go with the square of A's size, which this keeps in range.
  const double largest = qr::largest_entry(A.values),
               scale = largest > 0 ? std::ldexp(1, -std::max(std::ilogb(largest), -1000)) : 1;
  if (options.objective.damping) *options.objective.damping *= scale;
  const std::optional<double> tolerance = options.tolerance;
  if (options.absolute_tolerance) *options.tolerance *= scale;
  ConstrainedLeastSquares<double> wide = qr::solve_within_bounds(
      caller,
      {qr::scale_and_stack<double>(A, {}, qr::Values(A.cols, scale), {}), converted<double>(B, scale),
       qr::scale_and_stack<double>(C, {}, {}, {}), converted<double>(D), box,
       constraints.start.cols() > 0 ? std::optional(start.view()) : std::nullopt},
      options);
  wide.summary.residual_norm /= scale;
  wide.summary.tolerance = tolerance.value_or(wide.summary.tolerance);
  for (double& multiplier : wide.multipliers.values()) multiplier = multiplier / scale / scale;
  ConstrainedLeastSquares<T> solved{
      converted<T>(wide.x), wide.summary, converted<T>(wide.multipliers), {A.cols, B.cols()}};
  qr::check_solution(solved.x);
  for (Index k = 0; k < B.cols(); ++k) {
    for (Index j = 0; j < A.cols; ++j) solved.active(j, k) = box.side(j, solved.x(j, k));
  }
  return solved;
}

template <class T>
ConstrainedLeastSquares<T> solve_constrained(const qr::Caller& caller, SparseView<T> A,
                                             const DenseMatrix<T>& B, const Constraints<T>& constraints,
                                             const QrOptions& options) {
  const SparseMatrix<T> no_rows(0, A.cols, {});
  const SparseView<T> C = constraints.C.rows == 0 && constraints.C.cols == 0 ? no_rows.view() : constraints.C;
  qr::check_constraints(C, A);
  const DenseMatrix<T> D =
      qr::for_each_right_hand_side("the constraints' right-hand side", constraints.D, C.rows, B.cols());
  const qr::Box box(constraints.bounds, A.cols);
  if (std::ranges::any_of(box.lower, is_finite<double>) ||
      std::ranges::any_of(box.upper, is_finite<double>)) {
    if constexpr (is_complex<T>) {
      throw InputError("complex unknowns cannot have bounds");
    } else {
      return solve_bounded(caller, A, B, C, D, constraints, options);
    }
  }
  qr::ConstrainedProblem<T> problem(caller, options, C);
  DenseMatrix<T> X = problem.solve_once(A, B, D), multipliers = problem.multipliers(X, B);
  return {std::move(X), problem.summary(), std::move(multipliers), {A.cols, B.cols()}};
}

}  // namespace

template <Scalar T>
ConstrainedLeastSquares<T> constrained_least_squares(Runtime& runtime, SparseView<T> A,
                                                     std::type_identity_t<StridedView<const T>> B,
                                                     const std::type_identity_t<Constraints<T>>& constraints,
                                                     const QrOptions& given) {
  qr::WholeRows<T> whole(runtime, given.shares);
  const QrOptions& options = whole.gather(given);
  A = whole.gather(A);
  B = whole.gather(B);
  qr::check_same_call(runtime, __func__, std::forward_as_tuple(A, std::tie(B, constraints), options),
                      qr::is_empty(A));
  return qr::with_team(runtime, [&] {
    const qr::Caller caller{runtime, options.stop};
    qr::check_matrix(A, qr::Steps(caller, options));
    qr::check_right_hand_sides(B, A.rows);
    qr::check_options(options, A);
    ConstrainedLeastSquares<T> solved = solve_constrained(caller, A, copy_of(B), constraints, options);
    solved.summary.factorizations = caller.effort.factorizations;
    return solved;
  });
}

#define TESSERA_INSTANTIATE(T)                                   \
  template ConstrainedLeastSquares<T> constrained_least_squares( \
      Runtime&, SparseView<T>, StridedView<const T>, const Constraints<T>&, const QrOptions&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera
