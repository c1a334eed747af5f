#include "sparse_qr/constrained/box_solver.hpp"

#include <unordered_map>

#include "sparse_qr/constrained/box_starts.hpp"

namespace tessera::qr {
namespace {

/// The share of a sum's terms that rounding may leave of it.
constexpr double rounding = 8 * epsilon<double>;

Values product(const BoxedRows& rows, const Values& to, const Values& from) {
  Values difference(to.size()), changes(rows.K.rows);
  std::ranges::transform(to, from, difference.begin(), std::minus());
  rows.add_product(1, difference, changes);
  return changes;
}

/// 1 for each weight that is not zero.
Values levelled(std::span<const double> weights) {
  Values level(weights.size());
  std::ranges::transform(weights, level.begin(), [](double weight) { return weight > 0 ? 1 : 0; });
  return level;
}

/// A row must keep its value. So if its loose unknowns could only raise it, or only lower it, none is loose.
void hold_forced(const BoxedRows& rows, const Values& x, std::vector<bool>& is_loose) {
  constexpr int most_passes = 20, rises = 1, falls = 2;
  const SparseView<double> K = rows.K;
  bool has_held = true;
  for (int pass = 0; pass < most_passes && std::exchange(has_held, false); ++pass) {
    std::vector<int> ways(K.rows);
    for (Index j = 0; j < K.cols; ++j) {
      for (Index e = K.column_starts[j]; e < K.column_starts[j + 1] && is_loose[j]; ++e) {
        if (K.values[e] == 0) continue;
        ways[K.row_indices[e]] |= (rows.box.blocks(j, x[j], K.values[e]) ? 0 : rises) |
                                  (rows.box.blocks(j, x[j], -K.values[e]) ? 0 : falls);
      }
    }
    for (Index j = 0; j < K.cols; ++j) {
      for (Index e = K.column_starts[j]; e < K.column_starts[j + 1] && is_loose[j]; ++e) {
        if (K.values[e] == 0 || rows.weight(K.row_indices[e]) == 0 ||
            ways[K.row_indices[e]] == (rises | falls))
          continue;
        is_loose[j] = false;
        has_held = true;
      }
    }
  }
}

/// The shortest of the best steps meets the fewest bounds.
QrOptions for_short_steps(QrOptions options) {
  options.solution = Solution::minimum_norm;
  return options_of_factorization(std::move(options), false);
}

}  // namespace

BoxSolver::BoxSolver(const Caller& caller, const QrOptions& options, std::shared_ptr<Analyses> analyses,
                     double penalty)
    : caller_(caller),
      options_(for_short_steps(options)),
      analyses_(std::move(analyses)),
      problem_(caller, options_, analyses_) {
  problem_.tolerate_penalty(penalty);
}

void BoxSolver::solve(const BoxedRows& rows, Values& x) {
  if (!factorized_) {
    norms_ = BoxedRows{rows.K, levelled(rows.weights), {}, rows.box}.column_norms();
    components_ = rows.components();
  }
  const auto finish = [&] {
    Values guess = x;
    if (!run(rows, guess, Rounds::in_blocks)) return false;
    x = std::move(guess);
    return true;
  };
  overshoot_ = 0;
  if (!run(rows, x, Rounds::in_blocks) &&
      !guess_from_interior(caller_, options_, *analyses_, rows, overshoot_, x, finish) &&
      !run(rows, x, Rounds::careful))
    throw Error("the bounds that the solution is on were not found; add damping, or raise the tolerance");
  snap_to_bounds(rows, x);
}

bool BoxSolver::run(const BoxedRows& rows, Values& x, Rounds rounds) {
  // Exchanges in blocks must dwindle at about this rate.
  constexpr double slowest_rate = 0.7;
  constexpr int most_stalls = 3;
  const Index n = rows.K.cols, most_rounds = 100 + 10 * n;
  is_fixed_.resize(n);
  for (Index j = 0; j < n; ++j) is_fixed_[j] = rows.box.side(j, x[j]) != 0;
  // The latest point that was the best of its face; and the faces that have had one.
  std::optional<Values> best_of_face;
  std::unordered_map<std::size_t, int> visits;
  double fewest = INFINITY;

  for (Index round = 0, stalls = 0; round < most_rounds && stalls < most_stalls; ++round) {
    factorize(rows);
    residual_ = rows.residual(x);
    const Values step = fit_residual(rows);
    Values free(n), inside(n);
    Index leaving = 0;
    for (Index j = 0; j < n; ++j) {
      inside[j] = rows.box.clamp(j, free[j] = x[j] + step[j]);
      leaving += inside[j] != free[j] ? 1 : 0;
    }
    if (leaving > 0) {
      Values beyond(n);
      for (Index j = 0; j < n; ++j) beyond[j] = (free[j] - inside[j]) * norms_[j];
      const double overshoot = norm<double>(beyond) / std::sqrt(leaving);
      overshoot_ = overshoot_ > 0 ? std::min(overshoot_, overshoot) : overshoot;
    }
    const bool leaves = leaving > 0 && !is_rounding(rows, inside, product(rows, inside, free));
    if (leaves && rounds == Rounds::careful) {
      search(rows, x, step);
      continue;
    }

    const bool has_gained_nothing =
        !leaves && best_of_face && is_rounding(rows, inside, product(rows, inside, *best_of_face));
    x = inside;
    const Index released = release(rows, x);
    if (!leaves && (released == 0 || has_gained_nothing)) return true;
    for (Index j = 0; j < n; ++j) {
      if (inside[j] != free[j]) is_fixed_[j] = true;
    }
    best_of_face = leaves ? std::nullopt : std::optional(x);

    if (rounds == Rounds::careful) {
      // The cost falls from one face to the next, so only rounding can lead back to one.
      std::size_t face = 0;
      for (Index j = 0; j < n; ++j) face = 1000003 * face + rows.box.side(j, x[j]) + 1;
      if (++visits[face] > 1) return true;
    } else {
      const auto exchanges = static_cast<double>(leaving + released);
      stalls += exchanges > slowest_rate * fewest ? 1 : 0;
      fewest = std::min(fewest, exchanges);
    }
  }
  return false;
}

void BoxSolver::factorize(const BoxedRows& rows) {
  if (factorized_ == is_fixed_) return;
  factorized_.reset();
  if (matrix_.cols() != rows.K.cols || matrix_.rows() != rows.K.rows) matrix_ = SparseMatrix<double>(rows.K);
  for (Index j = 0; j < rows.K.cols; ++j) {
    const double scale = is_fixed_[j] ? 0 : unit(j);
    for (Index e = rows.K.column_starts[j]; e < rows.K.column_starts[j + 1]; ++e)
      matrix_.values()[e] = rows.K.values[e] * scale;
    if (is_fixed_[j]) matrix_.values()[rows.K.column_starts[j + 1] - 1] = norms_[j] * unit(j);
  }
  Objective objective{.weights = {rows.weights.begin(), rows.weights.end()}};
  StackedMatrix<double> weighted = stack(matrix_.view(), objective);
  problem_.factorize(matrix_, std::move(objective), std::move(weighted));
  factorized_ = is_fixed_;
}

Values BoxSolver::fit_residual(const BoxedRows& rows) {
  const Index n = rows.K.cols, first_diagonal_row = rows.K.rows - n;
  DenseMatrix<double> B(rows.K.rows, 1, residual_);
  for (Index j = 0; j < n; ++j) {
    if (is_fixed_[j]) B(first_diagonal_row + j, 0) = 0;
  }
  const DenseMatrix<double> solved = problem_.solve(B);
  Values step(n);
  for (Index j = 0; j < n; ++j) step[j] = is_fixed_[j] ? 0 : solved(j, 0) * unit(j);
  rows.add_product(-1, step, residual_);
  return step;
}

// The residual's rounding is in proportion to its terms. Fitting it again removes what of that lies in the
// range of the free columns, which is all of it in a heavy row that they can satisfy.
Index BoxSolver::release(const BoxedRows& rows, Values& x) {
  constexpr int most_refinements = 3;
  const Index n = rows.K.cols;
  Values terms = rows.row_sums(x, rows.b);
  for (int refinement = 0;; ++refinement) {
    const Values descent = rows.descent(residual_), noise = rows.column_sums(terms);
    std::vector<Index> freed;
    bool has_doubt = false;
    for (Index j = 0; j < n; ++j) {
      if (!is_fixed_[j] || rows.box.lower[j] == rows.box.upper[j]) continue;
      if (std::abs(descent[j]) < rounding * noise[j]) {
        has_doubt = true;
      } else if (!rows.box.blocks(j, x[j], descent[j])) {
        freed.push_back(j);
      }
    }
    const bool needs_digits = has_doubt || (freed.empty() && !rows.weights.empty() && refinement == 0);
    if (!needs_digits || refinement == most_refinements) {
      if (refinement > 0 && is_rounding(rows, x, residual_)) return 0;
      for (const Index j : freed) is_fixed_[j] = false;
      return std::ssize(freed);
    }
    const Values step = fit_residual(rows);
    terms = rows.row_sums(step, residual_);
    for (Index j = 0; j < n; ++j) x[j] = rows.box.clamp(j, x[j] + step[j]);
  }
}

void BoxSolver::search(const BoxedRows& rows, Values& x, const Values& step) {
  constexpr int most_halvings = 12;
  const Index n = rows.K.cols;
  const auto bound_ahead = [&](Index j) { return (step[j] < 0 ? rows.box.lower : rows.box.upper)[j]; };
  const auto length_to_bound = [&](Index j) {
    return step[j] == 0 ? INFINITY : (bound_ahead(j) - x[j]) / step[j];
  };
  const auto point_at = [&](double length) {
    Values point(n);
    for (Index j = 0; j < n; ++j)
      point[j] = length_to_bound(j) <= length ? bound_ahead(j) : rows.box.clamp(j, x[j] + length * step[j]);
    return point;
  };
  const Values r = rows.residual(x);
  const auto lowers_cost = [&](double length) {
    const Values changes = product(rows, point_at(length), x);
    double gain = 0;
    for (Index i = 0; i < rows.K.rows; ++i) gain += rows.weight(i) * changes[i] * (2 * r[i] - changes[i]);
    return gain > 0;
  };

  // The cost falls for certain up to the first bound.
  double length = 1;
  for (Index j = 0; j < n; ++j) length = std::min(length, length_to_bound(j));
  for (int halvings = 0; halvings < most_halvings && std::ldexp(1, -halvings) > length; ++halvings) {
    if (lowers_cost(std::ldexp(1, -halvings))) length = std::ldexp(1, -halvings);
  }
  for (Index j = 0; j < n; ++j) {
    if (length_to_bound(j) <= length) is_fixed_[j] = true;
  }
  x = point_at(length);
}

Values BoxSolver::typical_sizes(const Values& x) const {
  const Index n = std::ssize(x);
  Values given(n), scaled(n), sizes(n);
  for (Index j = 0; j < n; ++j) {
    given[components_[j]] = std::max(given[components_[j]], std::abs(x[j]));
    scaled[components_[j]] = std::max(scaled[components_[j]], std::abs(x[j]) * norms_[j]);
  }
  for (Index j = 0; j < n; ++j)
    sizes[j] = std::min(given[components_[j]], scaled[components_[j]] / norms_[j]);
  return sizes;
}

bool BoxSolver::is_rounding(const BoxedRows& rows, const Values& x, const Values& changes) const {
  const Values terms = rows.row_sums(typical_sizes(x), rows.b);
  for (Index i = 0; i < rows.K.rows; ++i) {
    if (rows.weight(i) > 0 && std::abs(changes[i]) > rounding * terms[i]) return false;
  }
  return true;
}

// An unknown's rounding follows the terms of its own rows, unless those ask for nothing.
void BoxSolver::snap_to_bounds(const BoxedRows& rows, Values& x) const {
  const Values weights = levelled(rows.weights);
  const BoxedRows level{rows.K, weights, rows.b, rows.box};
  const Values terms = level.column_sums(level.row_sums(x, rows.b)), asked = level.column_sums(rows.b);
  const Values typical = typical_sizes(x);
  for (Index j = 0; j < rows.K.cols; ++j) {
    const double size = asked[j] > 0 ? std::min(terms[j] / norms_[j] / norms_[j], typical[j]) : typical[j];
    const double lower = rows.box.lower[j], upper = rows.box.upper[j];
    const double nearer = x[j] - lower <= upper - x[j] ? lower : upper;
    if (std::abs(x[j] - nearer) <= rounding * size) x[j] = nearer;
  }
}

void BoxSolver::solve_normal_equations(Values& g) {
  const auto scale = [&](std::span<const double> values) {
    for (Index j = 0; j < std::ssize(g); ++j) g[j] = factorized_->at(j) ? 0 : values[j] * unit(j);
  };
  scale(g);
  scale(problem_.solve_normal_equations({g.data(), std::ssize(g), 1}, Problem<double>::Damping::left_out)
            .values());
}

std::vector<bool> BoxSolver::loose(const BoxedRows& rows, const Values& x) const {
  // One that is wrongly called loose costs only time.
  const double doubt = harmless_loss<double>() * rounding;
  const Values descent = rows.descent(residual_),
               noise = rows.column_sums(rows.row_sums(typical_sizes(x), rows.b));
  std::vector<bool> is_loose(x.size());
  for (Index j = 0; j < rows.K.cols; ++j) {
    is_loose[j] = rows.box.side(j, x[j]) == 0 ||
                  (rows.box.lower[j] < rows.box.upper[j] && std::abs(descent[j]) <= doubt * noise[j]);
  }
  hold_forced(rows, x, is_loose);
  return is_loose;
}

bool BoxSolver::are_dependent(const BoxedRows& rows, const std::vector<bool>& unknowns) {
  is_fixed_ = unknowns;
  is_fixed_.flip();
  factorize(rows);
  return summary().rank < rows.K.cols && !summary().rank_is_doubtful;
}

}  // namespace tessera::qr
