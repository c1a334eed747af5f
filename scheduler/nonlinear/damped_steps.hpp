#pragma once

#include "sparse_qr/constrained/box_solver.hpp"

namespace tessera::nonlinear {

using qr::Values;

/// Solves min |S J δ - b|² + |E δ|² within a box, for diagonal S and E. It analyses J again only if its
/// pattern has grown.
class DampedSteps {
 public:
  DampedSteps(const qr::Caller& caller, const QrOptions& options);

  /// E must be positive, and S is ones if it is empty. The box has zero in it. It returns nothing if E is too
  /// small for the step to be found.
  std::optional<Values> solve(SparseView<double> J, std::span<const double> S, Values b,
                              std::span<const double> E, const std::optional<qr::Box>& box);
  /// (Jᵀ S² J + E²)⁻¹ g for the latest step, in the entries that are on no bound.
  Values solve_normal_equations(Values g);
  Index analyses() const { return analyses_made_; }

 private:
  Values solve(SparseView<double> K, const Values& b, const std::optional<qr::Box>& box);

  const qr::Caller& caller_;
  QrOptions options_;
  std::shared_ptr<qr::Analyses> analyses_;
  /// The latest step has left one of these.
  std::optional<qr::BoxSolver> bounded_;
  std::optional<qr::SplitFactorization<double>> factors_;
  Index analysed_entries_ = -1;
  Index analyses_made_ = 0;
};

}  // namespace tessera::nonlinear
