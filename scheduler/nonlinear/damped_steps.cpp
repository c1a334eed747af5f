#include "nonlinear/damped_steps.hpp"

#include <tessera/ranks.hpp>

#include "sparse_qr/constrained/box_starts.hpp"

namespace tessera::nonlinear {

DampedSteps::DampedSteps(const qr::Caller& caller, const QrOptions& options)
    : caller_(caller), options_(options) {
  options_.solution = Solution::basic;
}

std::optional<Values> DampedSteps::solve(SparseView<double> J, std::span<const double> S, Values b,
                                         std::span<const double> E, const std::optional<qr::Box>& box) {
  factors_.reset();
  bounded_.reset();
  if (std::exchange(analysed_entries_, J.entries()) != J.entries()) {
    analyses_ = std::make_shared<qr::Analyses>();
    ++analyses_made_;
  }
  const SparseMatrix<double> K = qr::scale_and_stack<double>(J, S, {}, E);
  b.resize(K.rows());
  const OnThisRank alone;
  Values step = detail::in_own_scope(caller_.runtime, [&] { return solve(K, b, box); });
  if (!std::isfinite(norm<double>(step))) return std::nullopt;
  return step;
}

Values DampedSteps::solve_normal_equations(Values g) {
  const OnThisRank alone;
  detail::in_own_scope(caller_.runtime, [&] {
    if (bounded_) return bounded_->solve_normal_equations(g);
    factors_->solve_normal_equations({g.data(), std::ssize(g), 1});
  });
  return g;
}

Values DampedSteps::solve(SparseView<double> K, const Values& b, const std::optional<qr::Box>& box) {
  const qr::Box unbounded({}, 0);
  const qr::BoxedRows rows{K, {}, b, box ? *box : unbounded};
  Values step(K.cols);
  const auto is_inside = [&] {
    for (Index j = 0; j < K.cols && box; ++j) {
      step[j] = box->clamp(j, step[j]);
      if (box->side(j, step[j]) != 0) return false;
    }
    return true;
  };
  if (is_inside()) {
    // The damping vouches for the rank, and a step need not be exact.
    qr::SplitFactorization<double>& factors = factors_.emplace(caller_, options_, *analyses_);
    factors.factorize(K, {b.data(), K.rows, 1}, false, qr::RankPolicy::trust);
    DenseMatrix<double> X = factors.take_projected();
    factors.solve(X);
    step.assign(X.values().begin(), X.values().end());
    if (!std::isfinite(norm<double>(step)) || is_inside()) return step;
    factors_.reset();
    for (Index j = 0; j < K.cols; ++j) step[j] = box->clamp(j, step[j]);
  } else {
    qr::guess_by_gradients(caller_, rows, step);
  }
  bounded_.emplace(caller_, options_, analyses_).solve(rows, step);
  return step;
}

}  // namespace tessera::nonlinear
