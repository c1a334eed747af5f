#include "scheduler/sparse_qr/condition.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <tessera/generate.hpp>

namespace tessera::qr {
namespace {

/// The largest eigenvalue of C M C, for each of the two columns of C as a diagonal matrix. X ← M X is
/// `apply`.
template <class T>
std::array<double, 2> largest_eigenvalues(const DenseMatrix<Real<T>>& C, auto apply) {
  // From a random start, the eigenvector's share doubles at least with each step that is off by a factor
  // of 2.
  const int least_steps = 3 + static_cast<int>(std::log2(C.rows()) / 4), most_steps = 50;
  DenseMatrix<T> X = random_dense<T>(C.rows(), 2);
  const auto scale = [&] {
    std::ranges::transform(X.values(), C.values(), X.values().begin(), std::multiplies());
  };
  std::array<double, 2> values{};
  for (int step = 0; step < most_steps; ++step) {
    for (Index k = 0; k < 2; ++k) {
      const auto size = static_cast<Real<T>>(norm<T>(X.view().column(k)));
      for (T& value : X.view().column(k)) value /= size;
    }
    scale();
    apply(X);
    scale();
    bool grew = false;
    for (Index k = 0; k < 2; ++k) {
      const double size = norm<T>(X.view().column(k));
      grew = grew || (std::isfinite(size) && size > 1.02 * values[k]);
      values[k] = std::isfinite(size) ? size : INFINITY;
    }
    if (!grew && step >= least_steps) break;
  }
  return values;
}

}  // namespace

template <class T>
Condition estimate_condition(SplitFactorization<T>& factors, SparseView<T> A) {
  using R = Real<T>;
  if (factors.summary().rank == 0) return {};
  const Phase phase("estimate the condition");
  // What the columns are divided by, as given and for unit columns; and the inverses. Dead ones are left out.
  DenseMatrix<R> norms(A.cols, 2), scales(A.cols, 2);
  for (Index j = 0; j < A.cols; ++j)
    norms(j, 1) = factors.is_dead(j) ? 0 : static_cast<R>(norm(A.column_values(j)));
  const R largest = std::ranges::max(norms.values());
  for (Index j = 0; j < A.cols; ++j) {
    if (factors.is_dead(j)) continue;
    norms(j, 0) = largest;
    for (Index k = 0; k < 2; ++k) scales(j, k) = 1 / norms(j, k);
  }

  const std::array top = largest_eigenvalues<T>(scales, [&](DenseMatrix<T>& X) {
    DenseMatrix<T> Y(A.rows, 2);
    multiply_add<T>(T(1), A, X, Y);
    X = DenseMatrix<T>(A.cols, 2);
    adjoint_multiply_add<T>(T(1), A, Y, X);
    factors.caller().check_stop();
  });
  const std::array bottom =
      largest_eigenvalues<T>(norms, [&](DenseMatrix<T>& X) { factors.solve_normal_equations(X); });

  const double least = factors.sparse().options().absolute_tolerance ? largest / std::sqrt(bottom[0])
                                                                     : 1 / std::sqrt(bottom[1]);
  if (least <= factors.summary().tolerance) factors.summary().rank_is_doubtful = true;
  const auto ratio = [&](int k) { return std::max(1.0, std::sqrt(top[k] * bottom[k])); };
  return {ratio(0), ratio(1)};
}

#define TESSERA_INSTANTIATE(T) template Condition estimate_condition(SplitFactorization<T>&, SparseView<T>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
