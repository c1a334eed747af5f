#include <fmt/core.h>

#include <numeric>

#include <tessera/nonlinear.hpp>

#include "common/qr_checks.hpp"
#include "nonlinear/damped_steps.hpp"
#include "nonlinear/evaluator.hpp"
#include "nonlinear/loss.hpp"

namespace tessera {
namespace nonlinear {
namespace {

double dot(Point x, Point y) {
  return std::transform_reduce(x.begin(), x.end(), y.begin(), 0.0);
}

double scaled_norm(Point values, Point scales) {
  Values scaled(values.size());
  std::ranges::transform(values, scales, scaled.begin(), std::multiplies());
  return norm<double>(scaled);
}

void check_options(const NonlinearOptions& options) {
  for (const auto& [name, value] : {std::pair("cost", options.cost_tolerance),
                                    {"step", options.step_tolerance},
                                    {"gradient", options.gradient_tolerance}}) {
    if (!(value >= 0))
      throw InputError(fmt::format("the {} tolerance is {}, but must not be negative", name, value));
  }
  const auto is_size = [](double value) {
    return value > 0 && std::isfinite(value) && std::isfinite(1 / value);
  };
  if (!is_size(options.loss_scale))
    throw InputError(
        fmt::format("the scale of the loss is {}, but must be positive and finite", options.loss_scale));
  if (!std::ranges::all_of(options.scales, is_size))
    throw InputError("the scales must be positive and finite");
  if (options.max_evaluations.value_or(1) < 1)
    throw InputError(fmt::format("at least 1 evaluation is needed, not {}", *options.max_evaluations));
  const Objective& objective = options.qr.objective;
  if (!objective.weights.empty() || objective.damping || !objective.damping_scales.empty())
    throw InputError("a nonlinear fit takes no weights or damping; scale its residuals, or add some");
}

/// A point, with what the model gives there.
struct Iterate {
  Values x;
  Values residuals;
  Cost cost;
  SparseMatrix<double> jacobian{};
};

/// A step δ, and what the linearised model says of it.
struct Trial {
  Values step;
  /// |D δ|
  double length = 0;
  /// J δ
  Values changes{};
  double expected_gain = 0;
  /// σ² + μ, if δ were one singular vector. So much more damping would halve it.
  double pole = 0;
};

/// Each step minimises the linearised cost plus μ |D δ|², where μ keeps |D δ| near the radius of a trust
/// region or inside it (Moré, Lecture Notes in Mathematics 630, 1978). A factorization costs more than
/// anything else, so μ is predicted from the last one, and is searched for only if the step comes out far too
/// long.
class LevenbergMarquardt {
  /// The damping keeps a singular Jacobian from amplifying rounding, and falls by at most a factor in each
  /// step.
  static constexpr double first_damping = 1e-8, least_damping = 1e-26, fastest_fall = 100;
  /// A step is taken, is fair and is good if it gains so much of what was expected.
  static constexpr double least_ratio = 1e-4, fair_ratio = 0.25, good_ratio = 0.75;

 public:
  LevenbergMarquardt(Runtime& runtime, const NonlinearModel& model, Point start,
                     const NonlinearOptions& options)
      : options_(options),
        caller_{runtime, options.qr.stop},
        model_(caller_, model, options, std::ssize(start)),
        steps_(caller_, options.qr),
        here_(at_start(start)),
        scales_(model_.step_size()) {
    qr::check_options(options.qr, here_.jacobian.view());
    summary_.initial_cost = here_.cost.total;
    linearise();
    if (const double size = start.size() == metric_.size() ? scaled_norm(start, metric_) : 0; size > 0)
      radius_ = size / 2;
  }

  NonlinearLeastSquares run() {
    while (summary_.termination == Termination::none) {
      if (is_stationary_) {
        summary_.termination = Termination::gradient_tolerance;
      } else if (summary_.evaluations >= most_evaluations()) {
        summary_.termination = Termination::max_evaluations;
      } else {
        try_step();
      }
    }
    std::vector<Index> active(here_.x.size());
    for (Index j = 0; j < std::ssize(active) && has_bounds(); ++j)
      active[j] = model_.box().side(j, here_.x[j]);
    return {here_.x,
            summary_,
            here_.residuals,
            gradient_,
            qr::scale_and_stack<double>(here_.jacobian.view(), row_scales(0), {}, {}),
            std::move(active)};
  }

 private:
  Index most_evaluations() const {
    return options_.max_evaluations.value_or(100 * std::max<Index>(model_.step_size(), 1));
  }
  bool has_bounds() const { return !options_.bounds.empty() && std::ssize(here_.x) == model_.step_size(); }

  qr::BoxedRows rows() const { return {here_.jacobian, {}, {}, model_.box()}; }

  Iterate evaluate(Values x) {
    ++summary_.evaluations;
    Values residuals = model_.residuals(x);
    Cost cost(residuals, options_);
    return {std::move(x), std::move(residuals), std::move(cost)};
  }

  /// Returns whether it is finite.
  bool differentiate(Iterate& point) {
    ++summary_.jacobians;
    point.jacobian = model_.jacobian(point.x, point.residuals);
    return std::isfinite(norm<double>(point.jacobian.values()));
  }

  Iterate at_start(Point start) {
    qr::check_finite<double>("the start", start);
    for (Index j = 0; j < std::ssize(start) && std::ssize(start) == model_.step_size(); ++j) {
      if (model_.box().clamp(j, start[j]) != start[j])
        throw InputError(
            fmt::format("unknown {} (counting from 0) starts at {}, outside its bounds", j, start[j]));
    }
    Iterate first = evaluate({start.begin(), start.end()});
    qr::check_finite<double>("at the start, the list of residuals", first.residuals);
    if (!std::isfinite(first.cost.total)) throw InputError("the cost is not finite at the start");
    if (std::ssize(first.residuals) > max_dimension - model_.step_size())
      throw InputError(fmt::format("residuals and unknowns together can be at most {}", max_dimension));
    differentiate(first);
    qr::check_matrix<double>(first.jacobian, {}, "at the start, the Jacobian");
    return first;
  }

  /// The roots of the loss's curvatures, with those raised to that share of its weights.
  Values row_scales(double least_share) const {
    Values roots(here_.cost.weights.size());
    std::ranges::transform(
        here_.cost.weights, here_.cost.curvatures, roots.begin(), [&](double weight, double curvature) {
          return std::sqrt(
              std::max({curvature, least_share * weight, qr::epsilon<double> * std::abs(weight)}));
        });
    return roots;
  }

  /// The derivative of the cost by each residual.
  Values forces() const {
    Values values = here_.residuals;
    for (std::size_t i = 0; i < here_.cost.weights.size(); ++i) values[i] *= here_.cost.weights[i];
    return values;
  }

  /// Finds the gradient, and brings D up to date.
  void linearise() {
    const SparseView<double> J = here_.jacobian;
    const Values pulls = forces(), given = qr::for_each_unknown("scales", options_.scales, J.cols, 0);
    const double pull = norm<double>(pulls), tolerance = options_.gradient_tolerance;
    const bool is_exact_fit = here_.cost.total <= tolerance * tolerance * summary_.initial_cost;
    gradient_ = rows().descent(pulls);
    summary_.cost = here_.cost.total;
    summary_.optimality = 0;
    is_stationary_ = true;
    double largest = 0;
    for (Index j = 0; j < J.cols; ++j) {
      const double size = norm(J.column_values(j));
      scales_[j] = std::max(scales_[j], size);
      largest = std::max(largest, scales_[j] * given[j]);
      if (has_bounds() && model_.box().blocks(j, here_.x[j], -gradient_[j])) continue;
      summary_.optimality = std::max(summary_.optimality, std::abs(gradient_[j]));
      if (std::abs(gradient_[j]) > tolerance * (is_exact_fit ? 1 : std::min(1.0, size * pull)))
        is_stationary_ = false;
    }
    metric_ = scales_;
    for (Index j = 0; j < J.cols && largest > 0; ++j) metric_[j] = largest / given[j];
    std::ranges::replace(metric_, 0.0, 1.0);
  }

  std::optional<Values> find_step(const Values& roots) {
    Values b = forces(), diagonal = metric_;
    for (std::size_t i = 0; i < b.size(); ++i)
      b[i] = roots.empty() ? -b[i] : roots[i] > 0 ? -b[i] / roots[i] : 0;
    for (double& entry : diagonal) entry = std::clamp(entry * std::sqrt(damping_), 1e-300, 1e300);
    std::optional<qr::Box> room;
    if (has_bounds()) {
      room = model_.box();
      std::ranges::transform(room->lower, here_.x, room->lower.begin(), std::minus());
      std::ranges::transform(room->upper, here_.x, room->upper.begin(), std::minus());
    }
    std::optional<Values> step = steps_.solve(here_.jacobian, roots, std::move(b), diagonal, room);
    summary_.factorizations = caller_.effort.factorizations;
    summary_.analyses = steps_.analyses();
    return step;
  }

  Trial predict(Values step, const Values& roots) {
    Trial trial{std::move(step)};
    trial.length = scaled_norm(trial.step, metric_);
    trial.changes.resize(here_.residuals.size());
    rows().add_product(1, trial.step, trial.changes);
    const double change = roots.empty() ? norm<double>(trial.changes) : scaled_norm(trial.changes, roots);
    trial.expected_gain = -dot(trial.step, gradient_) - change * change / 2;

    Values pull(metric_.size());
    for (std::size_t j = 0; j < pull.size() && trial.length > 0; ++j)
      pull[j] = metric_[j] * (metric_[j] * trial.step[j] / trial.length);
    const double pole = 1 / dot(pull, steps_.solve_normal_equations(pull));
    trial.pole = std::isfinite(pole) ? std::max(pole, damping_) : damping_ + 1;
    return trial;
  }

  /// Both as given and with D, since either can hide an unknown.
  bool is_short(const Values& step) const {
    const double share = std::max(options_.step_tolerance, qr::epsilon<double>);
    if (norm<double>(step) > share * (share + norm<double>(here_.x))) return false;
    return step.size() != here_.x.size() ||
           scaled_norm(step, metric_) <=
               share * (share * std::sqrt(summary_.initial_cost) + scaled_norm(here_.x, metric_));
  }

  /// What the residuals there have beyond their linear change.
  Values curved_part(const Trial& trial, const Iterate& there) const {
    Values part(trial.changes.size());
    for (std::size_t i = 0; i < part.size(); ++i)
      part[i] = there.residuals[i] - here_.residuals[i] - trial.changes[i];
    return part;
  }

  /// Tries a second-order correction, which follows a curved valley and needs no factorization.
  void bend(const Trial& trial, const Values& roots, Iterate& there) {
    constexpr double longest_share = 0.5;
    Values forces = curved_part(trial, there);
    for (std::size_t i = 0; i < roots.size(); ++i) forces[i] *= roots[i] * roots[i];
    if (!std::isfinite(norm<double>(forces))) return;
    Values step = steps_.solve_normal_equations(rows().descent(forces));
    if (!(scaled_norm(step, metric_) <= longest_share * trial.length)) return;
    std::ranges::transform(trial.step, step, step.begin(), std::minus());
    if (Iterate bent = evaluate(model_.moved(here_.x, step)); bent.cost.total < there.cost.total)
      there = std::move(bent);
  }

  /// One step of Newton's method on 1 / |D δ| as a function of μ.
  void aim_at_radius(const Trial& trial) {
    const double aimed = damping_ + trial.pole * (trial.length / radius_ - 1);
    damping_ = std::max({least_damping, damping_ / fastest_fall, std::isnan(aimed) ? 0 : aimed});
  }

  void try_step() {
    constexpr double far_too_long = 2, nearly_linear = 0.05;
    const Values roots = row_scales(least_share_);
    std::optional<Values> step = find_step(roots);
    if (!step) {
      damping_ *= fastest_fall;
      if (!std::isfinite(damping_)) summary_.termination = Termination::not_finite;
      return;
    }
    const Trial trial = predict(std::move(*step), roots);
    const bool is_outside = trial.length > far_too_long * radius_ && std::isfinite(damping_);
    if (is_outside && !was_linear_) return aim_at_radius(trial);

    // A long step may lower the cost, and yet leap to where an unknown has no effect and cannot return.
    Iterate there = evaluate(model_.moved(here_.x, trial.step));
    was_linear_ = norm<double>(curved_part(trial, there)) <= nearly_linear * norm<double>(trial.changes);
    if (is_outside && !was_linear_) return aim_at_radius(trial);

    const auto ratio = [&] { return (here_.cost.total - there.cost.total) / trial.expected_gain; };
    if (ratio() < good_ratio && !is_small(trial.expected_gain) && summary_.evaluations < most_evaluations())
      bend(trial, roots, there);
    conclude(trial, trial.expected_gain > 0 ? ratio() : 0, std::move(there));
  }

  bool is_small(double gain) const { return std::abs(gain) <= options_.cost_tolerance * here_.cost.total; }

  /// Takes the step or leaves it, and decides how to go on.
  void conclude(const Trial& trial, double ratio, Iterate there) {
    const bool is_finite_there = std::isfinite(there.cost.total + norm<double>(there.x)) &&
                                 (!(ratio > least_ratio) || differentiate(there));
    if (!is_finite_there) ratio = 0;
    // A good step that the damping has cut short says nothing about how near the minimum is.
    const bool is_full = 2 * damping_ <= trial.pole, may_end = is_full || ratio < good_ratio;
    if (may_end && is_finite_there && is_small(here_.cost.total - there.cost.total) &&
        (ratio > fair_ratio || (is_full && is_small(trial.expected_gain)))) {
      summary_.termination = Termination::cost_tolerance;
    } else if (may_end && is_short(trial.step)) {
      summary_.termination = is_finite_there ? Termination::step_tolerance : Termination::not_finite;
    }

    if (ratio < fair_ratio) {
      radius_ = std::min(radius_, trial.length) * (ratio > 0 ? 0.5 : 0.25);
    } else if (ratio > good_ratio) {
      radius_ = std::max(radius_, (was_linear_ ? 4 : 2) * trial.length);
    }
    aim_at_radius(trial);
    // Weights overstate the curvature of a loss, which is safe but slow. Gains beyond those expected show it.
    least_share_ = std::clamp(least_share_ * (ratio > 1 ? 0.3 : ratio > good_ratio ? 1 : 5), 1e-3, 1.0);
    if (ratio <= least_ratio) return;

    here_ = std::move(there);
    linearise();
    ++summary_.iterations;
    summary_.step_norm = norm<double>(trial.step);
    if (options_.callback && !options_.callback(here_.x, summary_))
      summary_.termination = Termination::callback;
  }

  const NonlinearOptions& options_;
  qr::Caller caller_;
  Evaluator model_;
  DampedSteps steps_;
  NonlinearSummary summary_;
  Iterate here_;
  Values gradient_;
  bool is_stationary_ = false;
  /// The greatest norm that each column has had, and D.
  Values scales_;
  Values metric_;
  double damping_ = first_damping;
  double radius_ = INFINITY;
  /// Over the latest step that was tried. The next is then tried whatever its length.
  bool was_linear_ = true;
  /// See row_scales.
  double least_share_ = 1;
};

}  // namespace
}  // namespace nonlinear

std::string_view name_of(Termination termination) {
  constexpr std::array names = {"none",           "gradient_tolerance", "cost_tolerance",
                                "step_tolerance", "max_evaluations",    "not_finite",
                                "callback"};
  return names.at(static_cast<std::size_t>(termination));
}

NonlinearLeastSquares nonlinear_least_squares(Runtime& runtime, const NonlinearModel& model,
                                              std::span<const double> start,
                                              const NonlinearOptions& options) {
  nonlinear::check_options(options);
  return nonlinear::LevenbergMarquardt(runtime, model, start, options).run();
}

}  // namespace tessera
