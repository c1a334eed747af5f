#pragma once

#include <tessera/nonlinear.hpp>

#include "sparse_qr/caller.hpp"
#include "sparse_qr/constrained/box.hpp"

namespace tessera::nonlinear {

using qr::Values;
using Point = NonlinearModel::Point;

/// The caller's model, with the sizes of its results checked and its defaults filled in.
class Evaluator {
 public:
  Evaluator(const qr::Caller& caller, const NonlinearModel& model, const NonlinearOptions& options,
            Index unknowns);

  Index step_size() const { return step_size_; }
  /// There are no finite bounds unless x and a step have the same length.
  const qr::Box& box() const { return box_; }
  Values residuals(Point x);
  /// x ⊕ step, within the bounds. A step to a bound ends exactly on it.
  Values moved(Point x, Point step) const;
  /// `r` are the residuals at x. Its pattern has every entry that there has been, so it seldom changes.
  SparseMatrix<double> jacobian(Point x, Point r);

 private:
  SparseMatrix<double> by_differences(Point x, Point r);
  /// Two offsets of entry j that stay within the bounds. Forward differences use only the first.
  std::pair<double, double> offsets(Point x, Index j) const;
  void require_shape(const char* name, const SparsePattern& J) const;

  const qr::Caller& caller_;
  const NonlinearModel& model_;
  const NonlinearOptions& options_;
  Index step_size_;
  qr::Box box_;
  Values difference_steps_;
  std::optional<Index> rows_;
  /// Its values mean nothing.
  std::optional<SparseMatrix<double>> pattern_;
  /// The columns of a group share no row.
  std::vector<std::vector<Index>> groups_;
};

}  // namespace tessera::nonlinear
