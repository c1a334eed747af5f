// Equality constraints against LAPACK, and bounds against the conditions for a minimum.

#include "support/qr_problem.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

template <class T>
SparseMatrix<T> entries_of(const DenseMatrix<T>& dense) {
  std::vector<Triplet<T>> entries;
  for (Index j = 0; j < dense.cols(); ++j) {
    for (Index i = 0; i < dense.rows(); ++i) {
      if (dense(i, j) != T(0)) entries.push_back({i, j, dense(i, j)});
    }
  }
  return {dense.rows(), dense.cols(), entries};
}

Reference over(const Reference& A, const Reference& B) {
  Reference both(A.rows() + B.rows(), A.cols());
  for (Index j = 0; j < A.cols(); ++j)
    std::ranges::copy(B.view().column(j),
                      std::ranges::copy(A.view().column(j), both.view().column(j).begin()).out);
  return both;
}

double size_of(const Reference& A) {
  return norm<std::complex<double>>(A.values());
}

/// Constraints that x = `inside` satisfies exactly, some of them redundant, with an objective.
template <class T>
struct RandomConstrained : RandomProblem<T> {
  explicit RandomConstrained(unsigned seed) : RandomProblem<T>(seed), inside(this->dense.cols(), 1) {
    const Index m = this->dense.rows(), n = inside.rows();
    DenseMatrix<T> rows(this->below(n / this->template pick<Index>({1, 2, 8}) + 1), n);
    for (Index i = 0; i < rows.rows(); ++i) {
      const double share = this->pick({2.0 / n, 2.0 / n, 1.0});
      const bool is_redundant = i > 1 && this->chance(0.2);
      for (Index j = 0; j < n; ++j) {
        if (this->chance(share)) rows(i, j) = Real<T>(this->pick({-2, -1, 1, 3}));
        if constexpr (is_complex<T>) rows(i, j) *= this->pick({T(1), T(0, 1)});
        if (is_redundant) rows(i, j) = rows(i - 1, j) - rows(i - 2, j);
      }
    }
    for (T& value : inside.values()) value = Real<T>(this->pick({0.0, 0.25, 0.5}));
    C = entries_of(rows);
    d = DenseMatrix<T>(C.rows(), 1);
    multiply_add<T>(T(1), C, inside, d);
    b = random_dense<T>(m, 1);

    how = this->options();
    how.solution = Solution::minimum_norm;
    for (Index i = this->chance(0.3) ? 0 : m; i < m; ++i)
      how.objective.weights.push_back(this->pick({0.0, 0.25, 4.0}));
    if (this->chance(0.2)) how.objective.damping = 0.5;
    stacked = over(widen(this->dense), Reference(n, n));
    stacked_b = over(widen(b), Reference(n, 1));
    for (Index i = 0; i < std::ssize(how.objective.weights); ++i) {
      stacked_b(i, 0) *= std::sqrt(how.objective.weights[i]);
      for (Index j = 0; j < n; ++j) stacked(i, j) *= std::sqrt(how.objective.weights[i]);
    }
    for (Index j = 0; j < n; ++j) stacked(m + j, j) = how.objective.damping.value_or(0);
  }

  /// Aᴴ W (b - A x) - λ² x - Cᴴ μ
  Reference descent(const ConstrainedLeastSquares<T>& solved) const {
    const Reference residual = difference(stacked_b, product(stacked, widen(solved.x)));
    const Reference pull = product(adjoint_of(stacked), residual);
    return solved.multipliers.rows() > 0
               ? difference(pull, product(adjoint_of(widen(C)), widen(solved.multipliers)))
               : pull;
  }

  DenseMatrix<T> inside, b, d;
  SparseMatrix<T> C;
  QrOptions how;
  Reference stacked, stacked_b;
};

/// The ratio of the largest singular value to the least that is not rounding.
double condition_of(const Reference& A) {
  const std::vector<double> values = singular_values(A);
  return values.empty() || values[0] == 0 ? 1 : values[0] / values[count_above(values, 1e-13) - 1];
}

template <class T>
class Constrained : public RandomQrTest<T> {
 protected:
  static bool is_clear(const Reference& A) { return condition_of(A) * RandomQrTest<T>::clear_gap < 1; }
};
TYPED_TEST_SUITE(Constrained, Scalars, );

TYPED_TEST(Constrained, MatchesLapackOverShapesAndRanks) {
  using T = TypeParam;
  int checked = 0, by_gglse = 0;
  for (unsigned seed = 0; seed < this->trials(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomConstrained<T> p(seed);
    const Reference C = widen(p.C), both = over(p.stacked, C);
    if (C.cols() == 0 || !this->is_clear(C) || !this->is_clear(both)) continue;
    ++checked;
    // x = C⁺ d + N (A N)⁺ (b - A C⁺ d)
    const Reference N = null_space(C, 1e-13), first = pseudoinverse_solution(C, widen(p.d), 1e-13);
    const Reference reduced = product(p.stacked, N);
    const double cut = 1e-12 * size_of(p.stacked) / std::max(size_of(reduced), 1e-300);
    const Reference inverse = cut < 1
                                  ? product(N, pseudoinverse_solution(reduced, identity(reduced.rows()), cut))
                                  : Reference(C.cols(), reduced.rows());
    const Reference x =
        difference(first, product(inverse, difference(product(p.stacked, first), p.stacked_b)));
    const double condition = std::max(condition_of(C), condition_of(both)), size = 1 + size_of(x);
    const double bound = 2000 * this->epsilon * condition * condition * size;

    const auto solved =
        constrained_least_squares(this->runtime, p.sparse(), p.b, {.C = p.C, .D = p.d}, p.how);
    EXPECT_LE(distance(widen(solved.x), x), bound);
    EXPECT_LE(distance(product(C, widen(solved.x)), widen(p.d)), 50 * this->epsilon * size_of(C) * size);
    EXPECT_LE(size_of(p.descent(solved)), bound * std::pow(size_of(both), 2));
    EXPECT_EQ(solved.summary.rank, count_above(singular_values(both), 1e-13));
    if (solved.summary.rank == C.cols() && N.cols() == C.cols() - C.rows()) {
      ++by_gglse;
      EXPECT_LE(distance(widen(solved.x), gglse_solution(p.stacked, p.stacked_b, C, widen(p.d))), bound);
    }

    if (seed % 2 != 0) continue;
    p.how.damped_covariance = true;
    p.how.keep_q = p.chance(0.5);
    SparseQR<T> qr(this->runtime, p.sparse(), p.C, p.how);
    EXPECT_LE(distance(widen(qr.solve(p.b, p.d)), x), bound);
    EXPECT_LE(distance(widen(qr.solve(p.b)), product(inverse, p.stacked_b)), bound * (1 + size_of(inverse)));
    if (solved.summary.rank < C.cols()) continue;
    const Reference covariance = product(inverse, adjoint_of(inverse)), hat = product(p.stacked, inverse);
    const double share = (2e-9 + 200 * this->epsilon) * condition;
    EXPECT_LE(distance(widen(qr.covariance_blocks(C.cols())[0]), covariance),
              share * (size_of(covariance) + 1e-2));
    const auto leverages = qr.leverages();
    for (Index i = 0; i < p.b.rows(); ++i) EXPECT_NEAR(leverages.at(i), hat(i, i).real(), share);
  }
  EXPECT_GT(checked, this->trials() / 4);
  EXPECT_GT(by_gglse, this->trials() / 20);
}

template <class T>
class Bounded : public Constrained<T> {};
using Reals = testing::Types<float, double>;
TYPED_TEST_SUITE(Bounded, Reals, );

TYPED_TEST(Bounded, MeetsTheConditionsForAMinimumOverShapesAndRanks) {
  using T = TypeParam;
  int on_bounds = 0;
  for (unsigned seed = 0; seed < 2 * this->trials(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomConstrained<T> p(seed);
    const Index n = p.C.cols();
    const Reference C = widen(p.C);
    if (!this->is_clear(C) || !this->is_clear(over(p.stacked, C))) continue;
    Constraints<T> constraints;
    if (p.chance(0.4)) constraints = {.C = p.C, .D = p.d};
    if (p.chance(0.3)) constraints.start = p.inside;
    auto& [lower, upper] = constraints.bounds;
    for (const double value : p.inside.values()) {
      lower.push_back(value - p.pick({0.0, 0.125, 0.5, double{INFINITY}}));
      upper.push_back(value + p.pick({0.0, 0.125, 0.5, double{INFINITY}}));
    }

    const auto solved = constrained_least_squares(this->runtime, p.sparse(), p.b, constraints, p.how);
    const Reference descent = p.descent(solved), x = widen(solved.x);
    const double share = 20 * this->epsilon + (constraints.C.rows > 0 ? 1e-8 : 1e-13),
                 scale = 1 + size_of(p.stacked);
    const double bound = share * (scale * (scale * size_of(x) + size_of(p.stacked_b)) +
                                  size_of(C) * size_of(widen(solved.multipliers)));
    for (Index j = 0; j < n; ++j) {
      const double value = solved.x(j, 0), pull = descent(j, 0).real();
      ASSERT_TRUE(lower[j] <= value && value <= upper[j]);
      EXPECT_EQ(solved.active(j, 0), value == lower[j] ? -1 : value == upper[j] ? 1 : 0);
      EXPECT_LE(std::max(value > lower[j] ? -pull : 0, value < upper[j] ? pull : 0), bound)
          << "unknown " << j;
      on_bounds += solved.active(j, 0) != 0 && lower[j] < upper[j] ? 1 : 0;
    }
    if (constraints.C.rows == 0) continue;
    EXPECT_LE(distance(product(C, x), widen(p.d)), 200 * this->epsilon * size_of(C) * (1 + size_of(x)));
  }
  EXPECT_GT(on_bounds, this->trials());
}

class ConstraintCases : public RuntimeTest {
 protected:
  static SparseMatrix<double> by_rows(Index cols, const Values& values) {
    const Index rows = std::ssize(values) / cols;
    return adjoint<double>(entries_of(DenseMatrix<double>(cols, rows, values)));
  }
  static Values listed(const DenseMatrix<double>& X) { return {X.values().begin(), X.values().end()}; }
  static auto is_near(const Values& values, double bound = 1e-13) {
    return testing::Pointwise(testing::DoubleNear(bound), values);
  }

  const SparseMatrix<double> unit = by_rows(3, {1, 0, 0, 0, 1, 0, 0, 0, 1});
  const Values b = {1, 2, 4};
};

TEST_F(ConstraintCases, InconsistencyNamesARow) {
  const SparseMatrix<double> C = by_rows(3, {0, 0, 1, 1, 1, 0, 2, 2, 0});
  const Values off = {5, 1, 2 + 1e-8}, d = {5, 1, 2};
  const auto names_a_row = ThrowsMessage<InputError>(testing::ContainsRegex("inconsistent.* row [12] "));
  EXPECT_THAT([&] { constrained_least_squares(runtime, unit, b, {.C = C, .D = off}); }, names_a_row);
  EXPECT_THAT([&] { constrained_least_squares(runtime, unit, b, {.C = C, .D = off, .bounds = {{-9}}}); },
              names_a_row);
  SparseQR qr(runtime, unit, C);
  EXPECT_THAT([&] { qr.solve(b, off); }, names_a_row);
  EXPECT_THAT(qr.solve(b, d), is_near({0, 1, 5}));
  EXPECT_THAT(
      [&] {
        constrained_least_squares(runtime, unit, b, {.C = C, .D = d, .bounds = {{}, {4}}});
      },
      ThrowsMessage<InputError>(HasSubstr("within the bounds: at best, row 0 ")));
}

TEST_F(ConstraintCases, BadInputIsRefused) {
  const auto refused = [&](const Constraints<double>& constraints, const char* text) {
    EXPECT_THAT([&] { constrained_least_squares(runtime, unit, b, constraints); },
                ThrowsMessage<InputError>(HasSubstr(text)));
  };
  const Values two = {1, 2}, not_finite = {1, NAN, 2};
  refused({.C = by_rows(2, two)}, "have 2 columns");
  refused({.C = by_rows(3, not_finite)}, "constraints has a NaN in row 0, column 1");
  refused({.C = unit, .D = two}, "is 2 x 1, but must be 3 x 1");
  refused({.C = unit, .D = not_finite}, "NaN in row 1");
  refused({.bounds = {two}}, "2 lower bounds, but 3 unknowns");
  refused({.bounds = {b, {3}}}, "bounds 4 and 3 of unknown 2");
  refused({.bounds = {not_finite}}, "of unknown 1");
  refused({.bounds = {{INFINITY}}}, "of unknown 0");
  refused({.bounds = {{0}}, .start = two}, "the start is 2 x 1");
  const SparseMatrix<std::complex<double>> complex(1, 1, {{0, 0, 1.0}});
  EXPECT_THROW(constrained_least_squares(runtime, complex, complex.values(), {.bounds = {{0}}}), InputError);
  EXPECT_THROW(SparseQR(runtime, unit, unit).r(), InputError);
  EXPECT_THROW(SparseQR(runtime, unit, {}).solve(b, b), InputError);
}

TEST_F(ConstraintCases, ConstraintsThatAllowOnlyZeroGiveIt) {
  for (const Bounds& bounds : {Bounds{}, Bounds{{-1}}})
    EXPECT_THAT(listed(constrained_least_squares(runtime, unit, b, {.C = unit, .bounds = bounds}).x),
                is_near({0, 0, 0}, 1e-19));
}

TEST_F(ConstraintCases, NearlyDependentConstraintsHold) {
  for (const int exponent : {-8, -16, -24, -36}) {
    const double gap = std::ldexp(1, exponent);
    const Values d = {1, 1 + 3 * gap};
    const auto solved =
        constrained_least_squares(runtime, unit, b, {.C = by_rows(3, {1, 1, 0, 1, 1 + gap, 0}), .D = d});
    EXPECT_THAT(listed(solved.x), is_near({-2, 3, 4}, 1e-14 / gap));
  }
}

TEST_F(ConstraintCases, ALongChainOfConstraintsHolds) {
  constexpr Index n = 3000;
  std::vector<Triplet<double>> ones, steps;
  for (Index j = 0; j < n; ++j) {
    ones.push_back({j, j, 1});
    steps.insert(steps.end(), {{j, j, 1}, {j, (j + 1) % n, -1}});
  }
  const DenseMatrix<double> data = random_dense<double>(n, 1);
  const double mean = std::reduce(data.values().begin(), data.values().end()) / n;
  const auto solved = constrained_least_squares(runtime, SparseMatrix<double>(n, n, ones), data,
                                                {.C = SparseMatrix<double>(n, n, steps)});
  EXPECT_THAT(listed(solved.x), is_near(Values(n, mean), 1e-12));
}

TEST_F(ConstraintCases, TheUnitsOfTheMatrixDoNotHideAConstraint) {
  const Values d = {3, 4};
  for (const double size : {1e-18, 1e-9, 1e9, 1e18}) {
    const auto solved = constrained_least_squares(runtime, by_rows(3, {1, 0, 0, 0, size, 0, 0, 0, 1}), b,
                                                  {.C = by_rows(3, {1, 1, 0, 2, 1, 0}), .D = d});
    EXPECT_THAT(listed(solved.x), is_near({1, 2, 4})) << size;
  }
}

TEST_F(ConstraintCases, TheSizeOfTheProblemDoesNotMatter) {
  for (const double s : {1e-200, 1e200}) {
    const SparseMatrix<double> A = by_rows(2, {s, 0, 0, s}), C = by_rows(2, {1, -1});
    const Values right = {s, 3 * s};
    EXPECT_THAT(listed(constrained_least_squares(runtime, A, right, {.C = C}).x), is_near({2, 2}));
    EXPECT_THAT(listed(constrained_least_squares(runtime, A, right, {.bounds = {{0}, {2}}}).x),
                is_near({1, 2}));
  }
}

TEST_F(ConstraintCases, HeavyRowsYieldToConstraintsAndBoundsAndLightOnesStillCount) {
  // x + y = 1 weighs most, and the light rows then decide on which bound that ends.
  const SparseMatrix<double> A = by_rows(2, {1, 1, 1, 0, 0, 1});
  const Values right = {1, 0.75, 0}, start = {0, 1}, d = {3};
  for (const double heavy : {1e4, 1e12, 1e24}) {
    const QrOptions how{.objective = {.weights = {heavy, 1, 1}}};
    EXPECT_THAT(
        listed(constrained_least_squares(runtime, A, right, {.bounds = {{0}, {1}}, .start = start}, how).x),
        is_near({0.875, 0.125}, 1e-13 + 1 / heavy));
    EXPECT_THAT(
        listed(constrained_least_squares(runtime, A, right, {.C = by_rows(2, {1, 1}), .D = d}, how).x),
        is_near({1.875, 1.125}, 1e-10));
  }
}

TEST_F(ConstraintCases, KeptFactorsTakeNewValuesAndGiveConstrainedErrors) {
  // A line through five points, with its intercept held at 1.
  SparseMatrix<double> A = by_rows(2, {1, 1, 1, 2, 1, 3, 1, 4, 1, 5});
  const Values y = {3, 4, 8, 9, 11}, one = {1};
  SparseQR qr(runtime, A, by_rows(2, {1, 0}));
  const Values x = qr.solve(y, one);
  const double slope = 111.0 / 55, squares = 226 - 111 * slope;
  EXPECT_THAT(x, is_near({1, slope}));
  EXPECT_THAT(qr.multipliers(x, y), is_near({30 - 15 * slope}, 1e-12));
  EXPECT_NEAR(qr.summary().residual_norm, std::sqrt(squares), 1e-12);
  const Values errors = qr.standard_errors(x, y);
  EXPECT_EQ(errors[0], 0);
  EXPECT_NEAR(errors[1], std::sqrt(squares / 4 / 55), 1e-9);

  for (double& value : A.values().subspan(5)) value *= 2;
  qr.refactorize(A);
  EXPECT_EQ(qr.summary().seconds.analyse, 0);
  EXPECT_THAT(qr.solve(y, one), is_near({1, slope / 2}));
}

TEST_F(ConstraintCases, DistantTiesInAMeshAddLittleWork) {
  const SparseMatrix<double> A = grid_problem<double>(std::array<Index, 2>{200, 200});
  Draw draw(1);
  std::vector<Triplet<double>> ties;
  for (Index i = 0; i < 50; ++i)
    ties.insert(ties.end(), {{i, draw.below(A.cols()), 1}, {i, draw.below(A.cols()), -1}});
  const SparseMatrix<double> C(50, A.cols(), ties);
  const auto solved = constrained_least_squares(runtime, A, random_dense<double>(A.rows(), 1), {.C = C});
  DenseMatrix<double> off(50, 1);
  multiply_add<double>(1, C, solved.x, off);
  EXPECT_LT(norm<double>(off.values()), 1e-13);
  EXPECT_EQ(solved.summary.factorizations, 1);
  EXPECT_LT(solved.summary.flops, 1.6 * plan_least_squares(runtime, A.view()).flops);
}

TEST_F(ConstraintCases, AmongManySolutionsWithinBoundsTheLeastIsGiven) {
  const Values six = {6}, corner = {0, 0, 6};
  for (const StridedView<const double> start :
       {StridedView<const double>(), StridedView<const double>(corner)}) {
    const auto solved = constrained_least_squares(runtime, by_rows(3, {1, 1, 1}), six,
                                                  {.bounds = {{0}, {1, 9, 9}}, .start = start});
    EXPECT_THAT(listed(solved.x), is_near({1, 2.5, 2.5}));
    EXPECT_THAT(solved.active.values(), testing::ElementsAre(1, 0, 0));
  }
}

TEST_F(ConstraintCases, AHugeUnknownApartFromTheOthersCostsThemNothing) {
  // The last unknown has only a row without weight in common with the others.
  const SparseMatrix<double> A = by_rows(3, {1, 1, 0, 0, 1, 0, 0, 0, 1, 1, 1, 1});
  const Values rhs = {1, -1, 0, 0}, start = {1, 1, 1e18};
  const auto solved = constrained_least_squares(runtime, A, rhs, {.bounds = {{0, 0, 1e18}}, .start = start},
                                                {.objective = {.weights = {1, 1, 1, 0}}});
  EXPECT_THAT(listed(solved.x), is_near({1, 0, 1e18}));
}

TEST_F(ConstraintCases, AnObstacleTakesOneAnalysisAndAWarmStartOneFactorization) {
  // A beam under a load, which comes to rest on a floor.
  constexpr Index n = 400;
  std::vector<Triplet<double>> entries;
  for (Index j = 0; j < n; ++j) {
    entries.push_back({j, j, 2});
    if (j > 0) entries.insert(entries.end(), {{j, j - 1, -1}, {j - 1, j, -1}});
  }
  const SparseMatrix<double> A(n, n, entries);
  Values load(n);
  for (Index j = 0; j < n; ++j) load[j] = -1e-3 * (1 + std::sin(0.05 * j));
  int analyses = 0;
  const QrOptions how{
      .progress = [&](std::string_view phase, double /*share*/) { analyses += phase == "analyse" ? 1 : 0; }};
  const auto cold = constrained_least_squares(runtime, A, load, {.bounds = {{-1}}}, how);
  EXPECT_EQ(analyses, 1);
  EXPECT_THAT(cold.summary.factorizations, testing::AllOf(testing::Gt(1), testing::Lt(50)));
  DenseMatrix<double> residual(n, 1, load), pull(n, 1);
  multiply_add<double>(-1, A, cold.x, residual);
  adjoint_multiply_add<double>(1, A, residual, pull);
  for (Index j = 0; j < n; ++j) EXPECT_LT(cold.x(j, 0) == -1 ? pull(j, 0) : std::abs(pull(j, 0)), 1e-13);

  const auto warm = constrained_least_squares(runtime, A, load, {.bounds = {{-1}}, .start = cold.x});
  EXPECT_EQ(warm.summary.factorizations, 1);
  EXPECT_THAT(listed(warm.x), is_near(listed(cold.x), 1e-10));

  std::stop_source source;
  const QrOptions stopped{.progress =
                              [&](std::string_view phase, double /*share*/) {
                                if (phase == "solve") source.request_stop();
                              },
                          .stop = source.get_token()};
  EXPECT_THROW(constrained_least_squares(runtime, A, load, {.bounds = {{-1}}}, stopped), Cancelled);
}

}  // namespace
}  // namespace tessera::test
