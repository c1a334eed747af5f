#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <tessera/constraints.hpp>
#include <tessera/sparse_qr.hpp>

namespace tessera {

/// The functions are called on the calling thread, and what they throw ends the fit.
struct NonlinearModel {
  using Point = std::span<const double>;

  /// Always as many. A NaN or an infinity says that x is no place to step to.
  std::function<std::vector<double>(Point x)> residuals{};
  /// Their derivatives by the entries of a step. Its pattern may vary. By default it takes finite
  /// differences.
  std::function<SparseMatrix<double>(Point x)> jacobian{};
  /// Where the Jacobian can have entries. With it, one difference serves all the columns that share no row,
  /// and a Jacobian whose pattern varies is analysed once.
  std::optional<SparsePattern> pattern{};
  /// x ⊕ step, where that is not their sum, as for rotations.
  std::function<std::vector<double>(Point x, Point step)> update{};
  /// With an update, a step may have another length than x.
  std::optional<Index> step_size{};
};

/// ρ(z) is z; 2 √(1 + z) - 2; z up to 1 and then 2 √z - 1; log(1 + z); or arctan z.
enum class Loss { linear, soft_l1, huber, cauchy, arctan };

enum class Differences { forward, central };

/// Why a fit has ended.
enum class Termination {
  /// It has not.
  none,
  gradient_tolerance,
  cost_tolerance,
  step_tolerance,
  max_evaluations,
  /// Even the shortest step led to a NaN or an infinity.
  not_finite,
  callback,
};

TESSERA_EXPORT std::string_view name_of(Termination termination);

struct NonlinearSummary {
  Termination termination = Termination::none;
  /// ½ Σ s² ρ(r² / s²), where s is the scale of the loss.
  double cost = 0;
  double initial_cost = 0;
  /// The largest entry of the gradient that no bound accounts for.
  double optimality = 0;
  /// Of the latest step.
  double step_norm = 0;
  /// The steps that were taken.
  Index iterations = 0;
  /// Of the residuals, but for those in finite differences.
  Index evaluations = 0;
  Index jacobians = 0;
  Index factorizations = 0;
  Index analyses = 0;

  bool converged() const {
    return termination == Termination::gradient_tolerance || termination == Termination::cost_tolerance ||
           termination == Termination::step_tolerance;
  }
};

struct NonlinearOptions {
  /// The start must be within them. With an update, they bound the sum of x and the step as well as its
  /// result.
  Bounds bounds{};

  Loss loss = Loss::linear;
  /// Takes the place of `loss`. It returns ρ, ρ′ and ρ″ for each z.
  std::function<std::vector<std::array<double, 3>>(std::span<const double> z)> custom_loss{};
  /// s: the size of a residual from which it counts as an outlier.
  double loss_scale = 1;
  /// The loss is taken of the norm of so many residuals in a row, such as those of one measurement.
  Index loss_block = 1;

  /// The typical size of each entry of a step, or one for all. By default they are the inverses of the
  /// greatest norms that the Jacobian's columns have had.
  std::vector<double> scales{};

  /// It ends when a good step lowers the cost by less than this share;
  double cost_tolerance = 1e-8;
  /// or a step is shorter than this share of x;
  double step_tolerance = 1e-8;
  /// or the gradient is less than this, both as it is and as the cosine between each column and the
  /// residuals.
  double gradient_tolerance = 1e-8;
  /// By default 100 for each entry of a step.
  std::optional<Index> max_evaluations{};

  Differences differences = Differences::forward;
  /// Their steps as shares of x, for each entry or for all. By default they suit exact residuals.
  std::vector<double> difference_steps{};

  /// Called after each step that is taken. It returns whether to go on.
  std::function<bool(std::span<const double> x, const NonlinearSummary& so_far)> callback{};
  /// For the steps. Its `stop` cancels the fit. It must have no objective.
  QrOptions qr{.expected_factorizations = 10};
};

struct NonlinearLeastSquares {
  std::vector<double> x;
  NonlinearSummary summary;
  /// These are at x.
  std::vector<double> residuals;
  std::vector<double> gradient;
  /// Its rows are scaled by the loss, so that Jᵀ J is the Gauss-Newton Hessian of the cost.
  SparseMatrix<double> jacobian;
  /// -1 where x equals its lower bound, 1 where it equals only its upper one, and 0 elsewhere.
  std::vector<Index> active;

  /// Factors of the Jacobian, for covariances, leverages and the rank.
  SparseQR<double> factorize(Runtime& runtime, const QrOptions& options = {.keep_q = false}) const {
    return {runtime, jacobian, options};
  }
};

/// Finds a local minimum of the cost by Levenberg-Marquardt steps. Among several ranks, each makes its own
/// fit. Throws InputError for a bad option, for a model whose sizes disagree, and if it is not finite at the
/// start.
TESSERA_EXPORT NonlinearLeastSquares nonlinear_least_squares(Runtime& runtime, const NonlinearModel& model,
                                                             std::span<const double> start,
                                                             const NonlinearOptions& options = {});

}  // namespace tessera
