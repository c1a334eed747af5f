#include "sparse_qr/constrained/box_starts.hpp"

#include "sparse_qr/solve/objective.hpp"

namespace tessera::qr {
namespace {

/// A finite bound, with the distance from it and its multiplier, and the changes that a step makes to them.
struct Barrier {
  Index unknown;
  /// 1 for a lower bound, and -1 for an upper one.
  double sign;
  double slack;
  double multiplier = 0;
  double slack_step = 0;
  double multiplier_step = 0;
  bool is_active = false;
};

class InteriorPoint {
 public:
  InteriorPoint(const BoxedRows& rows, double distance, Values x)
      : rows_(rows), norms_(rows.column_norms()), x_(std::move(x)) {
    constexpr double way_in = 0.3;
    const double root = std::sqrt(rows.K.cols),
                 depth = std::max(distance, norm<double>(rows.residual(x_)) / root);
    reaches_ = BoxedRows{rows.K, {}, {}, rows.box}.column_norms();
    for (Index j = 0; j < rows.K.cols; ++j) {
      reaches_[j] = depth / reaches_[j];
      const double lower = rows.box.lower[j], upper = rows.box.upper[j];
      if (lower == upper) continue;
      const double margin = std::min(reaches_[j], way_in * (upper - lower));
      x_[j] = std::clamp(x_[j], lower + margin, upper - margin);
      if (std::isfinite(lower)) barriers_.push_back({j, 1, std::max(x_[j] - lower, margin)});
      if (std::isfinite(upper)) barriers_.push_back({j, -1, std::max(upper - x_[j], margin)});
    }
    anchor_ = x_;
    Values r = rows.residual(x_);
    for (Index i = 0; i < rows.K.rows; ++i) r[i] *= std::sqrt(rows.weight(i));
    const double first_gap =
        std::pow(std::max(norm<double>(r) / root, depth * std::sqrt(rows.weight(rows.K.rows - 1))), 2);
    for (Barrier& barrier : barriers_) barrier.multiplier = first_gap / barrier.slack;
  }

  /// The mean product of slack and multiplier after a step of that length.
  double gap(double length = 0) const {
    double sum = 0;
    for (const Barrier& b : barriers_)
      sum += (b.slack + length * b.slack_step) * (b.multiplier + length * b.multiplier_step);
    return sum / static_cast<double>(barriers_.size());
  }

  /// The matrix whose normal equations are Newton's. Fixed unknowns have only their diagonal.
  SparseMatrix<double> matrix() const {
    // The least diagonal keeps a singular K from throwing x far along its null space.
    constexpr double least_share = 1e-7;
    const Index n = rows_.K.cols;
    Values roots(rows_.K.rows), is_free(n), diagonal(n);
    for (Index i = 0; i < rows_.K.rows; ++i) roots[i] = std::sqrt(rows_.weight(i));
    for (Index j = 0; j < n; ++j) is_free[j] = rows_.box.lower[j] < rows_.box.upper[j] ? 1 : 0;
    const double now = gap();
    for (Index j = 0; j < n; ++j) diagonal[j] = tether(j, now);
    for (const Barrier& barrier : barriers_) diagonal[barrier.unknown] += barrier.multiplier / barrier.slack;
    SparseMatrix<double> M = scale_and_stack<double>(rows_.K, roots, is_free, {});
    for (Index j = 0; j < n; ++j) {
      double& last = M.values()[rows_.K.column_starts[j + 1] - 1];
      last = std::hypot(last, std::sqrt(diagonal[j]), least_share * norms_[j]);
    }
    return M;
  }

  /// Returns how many bounds it now judges otherwise, or nothing if the step is not finite.
  std::optional<Index> step(SplitFactorization<double>& factors) {
    constexpr double share_of_way = 0.995;
    const Values descent = rows_.descent(rows_.residual(x_));
    for (Barrier& barrier : barriers_) barrier.slack_step = barrier.multiplier_step = 0;
    find_step(factors, descent, 0);
    const double target = gap() * std::pow(gap(std::min(longest_step(), 1.0)) / gap(), 3);
    const Values change = find_step(factors, descent, target);
    const double length = std::min(share_of_way * longest_step(), 1.0);
    if (!std::isfinite(gap(length) + norm<double>(change))) return std::nullopt;

    for (std::size_t j = 0; j < x_.size(); ++j) x_[j] += length * change[j];
    Index changes = 0;
    for (Barrier& b : barriers_) {
      // Tapia's indicator: at an active bound the slack falls faster than the multiplier.
      const bool is_active = b.slack_step / b.slack < b.multiplier_step / b.multiplier;
      changes += std::exchange(b.is_active, is_active) != is_active ? 1 : 0;
      b.slack += length * b.slack_step;
      b.multiplier += length * b.multiplier_step;
    }
    return changes;
  }

  Values guess() const {
    Values x = x_;
    for (Index j = 0; j < std::ssize(x); ++j) x[j] = rows_.box.clamp(j, x[j]);
    for (const Barrier& b : barriers_) {
      const double size = norms_[b.unknown];
      // A far bound's multiplier may fall as slowly as its slack, and is then as nothing beside it.
      if (b.is_active && b.slack * size * std::sqrt(epsilon<double>) < b.multiplier / size)
        x[b.unknown] = (b.sign > 0 ? rows_.box.lower : rows_.box.upper)[b.unknown];
    }
    return x;
  }

 private:
  /// A barrier would push an unknown that costs nothing out to infinity. This stiffness, which fades with the
  /// barriers, holds it within a few times its reach of the start.
  double tether(Index j, double gap) const { return gap / (100 * reaches_[j] * reaches_[j]); }

  /// Aims every product at the target, and corrects for the step that the barriers hold.
  Values find_step(SplitFactorization<double>& factors, Values change, double target) {
    const auto pull = [&](const Barrier& b) { return (target - b.slack_step * b.multiplier_step) / b.slack; };
    for (const Barrier& barrier : barriers_) change[barrier.unknown] += barrier.sign * pull(barrier);
    for (Index j = 0; j < std::ssize(change); ++j) {
      change[j] =
          rows_.box.lower[j] < rows_.box.upper[j] ? change[j] + tether(j, target) * (anchor_[j] - x_[j]) : 0;
    }
    factors.solve_normal_equations({change.data(), std::ssize(change), 1});
    for (Barrier& b : barriers_) {
      const double slack_step = b.sign * change[b.unknown];
      b.multiplier_step = pull(b) - b.multiplier - b.multiplier / b.slack * slack_step;
      b.slack_step = slack_step;
    }
    return change;
  }

  double longest_step() const {
    double fastest = 0;
    for (const Barrier& b : barriers_)
      fastest = std::max({fastest, -b.slack_step / b.slack, -b.multiplier_step / b.multiplier});
    return 1 / fastest;
  }

  const BoxedRows& rows_;
  Values norms_;
  Values x_;
  Values anchor_;
  /// How far each unknown would go to make up a typical residual.
  Values reaches_;
  std::vector<Barrier> barriers_;
};

}  // namespace

// The curvatures are a diagonal matrix that exceeds Kᵀ W K, so no step needs a search.
void guess_by_gradients(const Caller& caller, const BoxedRows& rows, Values& x) {
  constexpr int most_steps = 60, quiet_steps = 4;
  const Phase phase("guess the active set");
  const Index n = rows.K.cols;
  Values lengths = rows.column_norms();
  for (double& length : lengths) length = 1 / length;
  const Values curvatures = rows.column_sums(rows.row_sums(lengths, {}));
  for (Index j = 0; j < n; ++j) lengths[j] = curvatures[j] > 0 ? lengths[j] / curvatures[j] : 0;

  Values ahead = x;
  for (int step = 0, run = 0, quiet = 0; step < most_steps && quiet < quiet_steps; ++step, ++run) {
    caller.check_stop();
    const Values descent = rows.descent(rows.residual(ahead));
    const double momentum = run / (run + 3.0);
    double slope = 0;
    ++quiet;
    for (Index j = 0; j < n; ++j) {
      const double next = rows.box.clamp(j, ahead[j] + lengths[j] * descent[j]);
      if (!std::isfinite(next)) return;
      if (rows.box.side(j, next) != rows.box.side(j, x[j])) quiet = 0;
      if (lengths[j] > 0) slope += (next - ahead[j]) / lengths[j] * (next - x[j]);
      ahead[j] = next + momentum * (next - x[j]);
      x[j] = next;
    }
    if (slope < 0) run = -1;
  }
}

bool guess_from_interior(const Caller& caller, const QrOptions& options, Analyses& analyses,
                         const BoxedRows& rows, double distance, Values& x,
                         const std::function<bool()>& finish) {
  constexpr int most_steps = 60;
  constexpr double small_gap = 1e-6, least_gap = 1e-24, widest_weights = 1e12;
  const Phase phase("follow the central path");
  Range range;
  for (const double weight : rows.weights) range.add(weight);
  Values weights(rows.weights.begin(), rows.weights.end());
  for (double& weight : weights) weight = std::min(weight, range.least * widest_weights);
  const BoxedRows capped{rows.K, weights, rows.b, rows.box};

  InteriorPoint path(capped, distance, x);
  const double first_gap = path.gap();
  double offered_gap = first_gap;
  for (int step = 0; step < most_steps && path.gap() > least_gap * first_gap; ++step) {
    const SparseMatrix<double> M = path.matrix();
    if (!std::isfinite(norm(M.values()))) break;
    const std::optional<Index> changes = [&] {
      SplitFactorization<double> factors(caller, options, analyses);
      factors.factorize(M, {}, false, RankPolicy::trust);
      return path.step(factors);
    }();
    if (!changes) break;
    x = path.guess();
    // Where a solution just touches its bounds, the guess never stands still.
    if (path.gap() > offered_gap * (changes == 0 ? small_gap : small_gap * small_gap)) continue;
    if (finish()) return true;
    offered_gap = path.gap();
  }
  return finish();
}

}  // namespace tessera::qr
