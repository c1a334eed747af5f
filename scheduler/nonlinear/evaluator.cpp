#include "nonlinear/evaluator.hpp"

#include <fmt/core.h>

#include <numeric>

#include "sparse_qr/solve/objective.hpp"

namespace tessera::nonlinear {
namespace {

/// J, with zeros where only `other` has entries.
SparseMatrix<double> with_pattern_of(SparseView<double> J, const SparsePattern& other) {
  std::vector<Index> starts = {0};
  std::vector<Index32> rows;
  Values values;
  rows.reserve(other.entries());
  values.reserve(other.entries());
  for (Index j = 0; j < J.cols; ++j) {
    std::ranges::set_union(J.column(j), other.column(j), std::back_inserter(rows));
    for (Index e = J.column_starts[j]; values.size() < rows.size();) {
      const bool is_own = e < J.column_starts[j + 1] && J.row_indices[e] == rows[values.size()];
      values.push_back(is_own ? J.values[e++] : 0);
    }
    starts.push_back(std::ssize(rows));
  }
  return {J.rows, J.cols, std::move(starts), std::move(rows), std::move(values)};
}

SparseMatrix<double> full_pattern(Index rows, Index cols) {
  std::vector<Index> starts(cols + 1);
  std::vector<Index32> indices(rows * cols);
  for (Index j = 0; j < cols; starts[j + 1] = starts[j] + rows, ++j)
    std::iota(indices.begin() + j * rows, indices.begin() + (j + 1) * rows, 0);
  return {rows, cols, std::move(starts), std::move(indices), Values(rows * cols)};
}

/// Each group takes every column that is left and fits, as Curtis, Powell and Reid do.
std::vector<std::vector<Index>> group_columns(const qr::Caller& caller, const SparsePattern& J) {
  std::vector<Index> left(J.cols), group_of_row(J.rows, -1);
  std::iota(left.begin(), left.end(), 0);
  std::vector<std::vector<Index>> groups;
  while (!left.empty()) {
    caller.check_stop();
    const Index number = std::ssize(groups);
    std::vector<Index>& group = groups.emplace_back();
    std::vector<Index> others;
    for (const Index j : left) {
      const bool fits = std::ranges::none_of(J.column(j), [&](Index i) { return group_of_row[i] == number; });
      (fits ? group : others).push_back(j);
      if (!fits) continue;
      for (const Index i : J.column(j)) group_of_row[i] = number;
    }
    left = std::move(others);
  }
  return groups;
}

}  // namespace

Evaluator::Evaluator(const qr::Caller& caller, const NonlinearModel& model, const NonlinearOptions& options,
                     Index unknowns)
    : caller_(caller),
      model_(model),
      options_(options),
      step_size_(model.step_size.value_or(unknowns)),
      box_(options.bounds, unknowns) {
  if (!model.residuals) throw InputError("the model has no function for its residuals");
  if (step_size_ < 0 || step_size_ > max_dimension)
    throw InputError(fmt::format("a step cannot have {} entries", step_size_));
  if (step_size_ != unknowns) {
    if (!model.update) throw InputError("a step of another length than x needs an update");
    if (std::ranges::any_of(box_.lower, is_finite<double>) ||
        std::ranges::any_of(box_.upper, is_finite<double>))
      throw InputError("bounds need a step to have the length of x");
    caller.require_memory("a step", 100.0 * static_cast<double>(step_size_));
    box_ = qr::Box({}, step_size_);
  }
  difference_steps_ = qr::for_each_unknown("difference steps", options.difference_steps, step_size_, 0);
  if (!std::ranges::all_of(difference_steps_, is_finite<double>))
    throw InputError("the difference steps must be finite");
  if (!model.pattern) return;
  model.pattern->validate();
  const Values zeros(model.pattern->entries());
  pattern_.emplace(SparseView<double>{*model.pattern, zeros});
}

Values Evaluator::residuals(Point x) {
  caller_.check_stop();
  Values r = model_.residuals(x);
  if (rows_.value_or(std::ssize(r)) != std::ssize(r))
    throw InputError(
        fmt::format("the model gave {} residuals at the start, and now gives {}", *rows_, r.size()));
  rows_ = std::ssize(r);
  return r;
}

Values Evaluator::moved(Point x, Point step) const {
  Values to(x.begin(), x.end());
  if (model_.update) {
    to = model_.update(x, step);
    if (to.size() != x.size())
      throw InputError(fmt::format("the update gave {} unknowns, but there are {}", to.size(), x.size()));
  } else {
    std::ranges::transform(x, step, to.begin(), std::plus());
  }
  for (Index j = 0; j < step_size_ && x.size() == step.size(); ++j) {
    const double lower = box_.lower[j], upper = box_.upper[j];
    to[j] = step[j] == lower - x[j] ? lower : step[j] == upper - x[j] ? upper : box_.clamp(j, to[j]);
  }
  return to;
}

void Evaluator::require_shape(const char* name, const SparsePattern& J) const {
  if (J.rows == rows_ && J.cols == step_size_) return;
  throw InputError(fmt::format("{} is {} x {}, but there are {} residuals and a step has {} entries", name,
                               J.rows, J.cols, *rows_, step_size_));
}

SparseMatrix<double> Evaluator::jacobian(Point x, Point r) {
  const Phase phase("evaluate the Jacobian");
  if (pattern_) require_shape("the pattern", pattern_->view());
  if (!model_.jacobian) return by_differences(x, r);
  SparseMatrix<double> J = model_.jacobian(x);
  require_shape("the Jacobian", J.view());
  if (pattern_ && !qr::same_pattern(J.view(), pattern_->view())) J = with_pattern_of(J, pattern_->view());
  if (!pattern_ || J.entries() > pattern_->entries()) pattern_ = J;
  return J;
}

std::pair<double, double> Evaluator::offsets(Point x, Index j) const {
  const bool is_central = options_.differences == Differences::central;
  const double at = std::ssize(x) == step_size_ ? x[j] : 0;
  double size = std::abs(difference_steps_[j] * at);
  if (at + size == at)
    size = std::pow(qr::epsilon<double>, is_central ? 1.0 / 3 : 0.5) * std::max(1.0, std::abs(at));
  const double below = at - box_.lower[j], above = box_.upper[j] - at, reach = is_central ? 2 : 1;
  // The offsets are those that the sums really have.
  const auto exact = [&](double offset) { return box_.clamp(j, at + offset) - at; };
  if (is_central && std::min(below, above) >= size) return {exact(size), exact(-size)};
  const bool goes_up = std::min(below, above) >= reach * size ? at >= 0 : above >= below;
  const double first = goes_up ? std::min(size, above / reach) : -std::min(size, below / reach);
  return {exact(first), exact(2 * first)};
}

SparseMatrix<double> Evaluator::by_differences(Point x, Point r) {
  if (!pattern_) {
    caller_.require_memory("a dense Jacobian",
                           60.0 * static_cast<double>(r.size()) * static_cast<double>(step_size_),
                           "give its pattern");
    pattern_ = full_pattern(std::ssize(r), step_size_);
  }
  if (groups_.empty()) groups_ = group_columns(caller_, pattern_->view());
  SparseMatrix<double> J = *pattern_;
  const SparsePattern pattern = pattern_->view();
  Values first(step_size_), second(step_size_);
  for (const std::vector<Index>& group : groups_) {
    for (const Index j : group) std::tie(first[j], second[j]) = offsets(x, j);
    const Values near = residuals(moved(x, first));
    const Values far = options_.differences == Differences::central ? residuals(moved(x, second)) : Values();
    for (const Index j : group) {
      const double h = std::exchange(first[j], 0), k = std::exchange(second[j], 0);
      for (Index e = pattern.column_starts[j]; e < pattern.column_starts[j + 1] && h != 0; ++e) {
        const Index i = pattern.row_indices[e];
        const double slope = (near[i] - r[i]) / h;
        // The slope at zero of the parabola through all three points.
        J.values()[e] = far.empty() || h == k ? slope : (k * slope - h * ((far[i] - r[i]) / k)) / (k - h);
      }
    }
  }
  return J;
}

}  // namespace tessera::nonlinear
