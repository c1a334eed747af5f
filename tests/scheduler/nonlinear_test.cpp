#include <numbers>

#include "support/qr_problem.hpp"

namespace tessera::test {
namespace {

using Point = NonlinearModel::Point;
using testing::DoubleNear;
using testing::Pointwise;

/// Residuals 1 to `count`, each by a formula.
auto by_formula(int count, std::function<double(Point x, double i)> residual) {
  return [count, residual = std::move(residual)](Point x) {
    Values values(count);
    for (int i = 0; i < count; ++i) values[i] = residual(x, i + 1);
    return values;
  };
}

Values rosenbrock(Point x) {
  return {10 * (x[1] - x[0] * x[0]), 1 - x[0]};
}

struct Published {
  const char* name;
  std::function<Values(Point)> residuals;
  Values start;
  double least_squares;
};

/// From Moré, Garbow and Hillstrom, ACM TOMS 7(1), 1981.
std::vector<Published> published_problems() {
  using std::exp, std::pow, std::sqrt;
  const auto at = [](const Values& data, double i) { return data[static_cast<int>(i) - 1]; };
  const auto sum = [](Point x) { return std::reduce(x.begin(), x.end()); };
  return {
      {"Rosenbrock", rosenbrock, {-1.2, 1}, 0},
      {"Freudenstein and Roth",
       [](Point x) {
         return Values{-13 + x[0] + ((5 - x[1]) * x[1] - 2) * x[1],
                       -29 + x[0] + ((x[1] + 1) * x[1] - 14) * x[1]};
       },
       {0.5, -2},
       48.9842},
      {"Powell badly scaled",
       [](Point x) {
         return Values{1e4 * x[0] * x[1] - 1, exp(-x[0]) + exp(-x[1]) - 1.0001};
       },
       {0, 1},
       0},
      {"Brown badly scaled",
       [](Point x) {
         return Values{x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2};
       },
       {1, 1},
       0},
      {"Beale",
       by_formula(3,
                  [=](Point x, double i) {
                    return at({1.5, 2.25, 2.625}, i) - x[0] * (1 - pow(x[1], i));
                  }),
       {1, 1},
       0},
      {"Jennrich and Sampson",
       by_formula(10, [](Point x, double i) { return 2 + 2 * i - exp(i * x[0]) - exp(i * x[1]); }),
       {0.3, 0.4},
       124.362},
      {"helical valley",
       [](Point x) {
         const double turns = std::atan(x[1] / x[0]) / (2 * std::numbers::pi) + (x[0] < 0 ? 0.5 : 0);
         return Values{10 * (x[2] - 10 * turns), 10 * (std::hypot(x[0], x[1]) - 1), x[2]};
       },
       {-1, 0, 0},
       0},
      {"Bard",
       by_formula(15,
                  [=](Point x, double i) {
                    return at({.14, .18, .22, .25, .29, .32, .35, .39, .37, .58, .73, .96, 1.34, 2.10, 4.39},
                              i) -
                           x[0] - i / ((16 - i) * x[1] + std::min(i, 16 - i) * x[2]);
                  }),
       {1, 1, 1},
       8.21487e-3},
      {"Meyer",
       by_formula(16,
                  [=](Point x, double i) {
                    return x[0] * exp(x[1] / (45 + 5 * i + x[2])) -
                           at({34780, 28610, 23650, 19630, 16370, 13720, 11540, 9744, 8261, 7030, 6005, 5147,
                               4427, 3820, 3307, 2872},
                              i);
                  }),
       {0.02, 4000, 250},
       87.9458},
      {"Box",
       by_formula(10,
                  [](Point x, double i) {
                    return exp(-i * x[0] / 10) - exp(-i * x[1] / 10) - x[2] * (exp(-i / 10) - exp(-i));
                  }),
       {0, 10, 20},
       0},
      {"Powell singular",
       [](Point x) {
         return Values{x[0] + 10 * x[1], sqrt(5) * (x[2] - x[3]), pow(x[1] - 2 * x[2], 2),
                       sqrt(10) * pow(x[0] - x[3], 2)};
       },
       {3, -1, 0, 1},
       0},
      {"Wood",
       [](Point x) {
         return Values{10 * (x[1] - x[0] * x[0]),       1 - x[0],
                       sqrt(90) * (x[3] - x[2] * x[2]), 1 - x[2],
                       sqrt(10) * (x[1] + x[3] - 2),    (x[1] - x[3]) / sqrt(10)};
       },
       {-3, -1, -3, -1},
       0},
      {"Brown and Dennis",
       by_formula(20,
                  [](Point x, double i) {
                    const double t = i / 5;
                    return pow(x[0] + t * x[1] - exp(t), 2) + pow(x[2] + x[3] * std::sin(t) - std::cos(t), 2);
                  }),
       {25, 5, -5, -1},
       85822.2},
      {"Watson",
       by_formula(31,
                  [](Point x, double i) {
                    if (i > 29) return i == 30 ? x[0] : x[1] - x[0] * x[0] - 1;
                    double value = 0, slope = 0;
                    for (int j = 8; j >= 0; --j)
                      std::tie(value, slope) = std::pair(value * i / 29 + x[j], slope * i / 29 + value);
                    return slope - value * value - 1;
                  }),
       Values(9), 1.39976e-6},
      {"penalty I",
       by_formula(5,
                  [](Point x, double i) {
                    return i < 5 ? sqrt(1e-5) * (x[static_cast<int>(i) - 1] - 1) : pow(norm(x), 2) - 0.25;
                  }),
       {1, 2, 3, 4},
       2.24997e-5},
      {"Brown almost linear",
       by_formula(10,
                  [=](Point x, double i) {
                    return i < 10 ? x[static_cast<int>(i) - 1] + sum(x) - 11
                                  : std::reduce(x.begin(), x.end(), 1.0, std::multiplies()) - 1;
                  }),
       Values(10, 0.5), 0},
      {"linear of rank 1",
       by_formula(10, [](Point x, double i) { return i * (x[0] + 2 * x[1] + 3 * x[2]) - 1; }),
       {1, 1, 1},
       90.0 / 42},
  };
}

class Nonlinear : public RuntimeTest {
 protected:
  NonlinearLeastSquares fit(const NonlinearModel& model, const Values& start,
                            const NonlinearOptions& options = {}) {
    return nonlinear_least_squares(runtime, model, start, options);
  }
};

TEST_F(Nonlinear, ReachesThePublishedMinima) {
  for (const Published& problem : published_problems()) {
    for (const Differences differences : {Differences::forward, Differences::central}) {
      SCOPED_TRACE(problem.name);
      const NonlinearLeastSquares found =
          fit({problem.residuals}, problem.start, {.differences = differences});
      const double squares = std::pow(norm<double>(problem.residuals(found.x)), 2);
      EXPECT_TRUE(found.summary.converged()) << name_of(found.summary.termination);
      EXPECT_NEAR(squares, problem.least_squares, 1e-5 * problem.least_squares + 1e-11);
      EXPECT_DOUBLE_EQ(2 * found.summary.cost, squares);
    }
  }
}

TEST_F(Nonlinear, TheUnitsOfUnknownsAndResidualsDoNotMatter) {
  for (const double size : {1e-12, 1e12}) {
    const auto scaled = [&](Point x) {
      const Values r = rosenbrock(Values{x[0] / size, x[1] * size});
      return Values{r[0] * size, r[1] * size};
    };
    const Values x = fit({scaled}, {-1.2 * size, 1 / size}, {.difference_steps = {1e-8}}).x;
    EXPECT_THAT((Values{x[0] / size, x[1] * size}), Pointwise(DoubleNear(1e-6), {1, 1}));
  }
}

TEST_F(Nonlinear, EndsExactlyOnItsBoundsAndNeverLooksBeyondThem) {
  for (const Differences differences : {Differences::forward, Differences::central}) {
    const Bounds bounds{{-2, -INFINITY, 0.1}, {0.3, INFINITY, 0.1}};
    const auto residuals = [&](Point x) {
      EXPECT_TRUE(x[0] <= 0.3 && x[2] == 0.1);
      return Values{rosenbrock(x)[0], rosenbrock(x)[1], x[2]};
    };
    const NonlinearLeastSquares found =
        fit({residuals}, {-1.2, 1, 0.1}, {.bounds = bounds, .differences = differences});
    EXPECT_EQ(found.x[0], 0.3);
    EXPECT_NEAR(found.x[1], 0.09, 1e-7);
    EXPECT_THAT(found.active, testing::ElementsAre(1, 0, -1));
    EXPECT_NEAR(found.gradient[0], -0.7, 1e-5);
    EXPECT_LT(found.summary.optimality, 1e-5);
  }
}

TEST_F(Nonlinear, StepsBackFromNanAndSaysWhenItCannot) {
  int not_finite = 0;
  const auto logarithm = [&](Point x) {
    not_finite += x[0] <= 0 ? 1 : 0;
    return Values{std::log(x[0]) + 5};
  };
  EXPECT_NEAR(fit({logarithm}, {10}).x[0], std::exp(-5), 1e-9);
  EXPECT_GT(not_finite, 0);

  const auto only_at_start = [](Point x) { return Values{x[0] == 1 ? 1 : NAN}; };
  const auto slope = [](Point /*x*/) { return SparseMatrix<double>(1, 1, {{0, 0, 1}}); };
  const NonlinearLeastSquares stuck = fit({only_at_start, slope}, {1});
  EXPECT_EQ(stuck.summary.termination, Termination::not_finite);
  EXPECT_EQ(stuck.x[0], 1);
}

TEST_F(Nonlinear, EachLossHasItsMinimum) {
  const Values data = {0.1, -0.2, 0.3, 0.05, 40, -0.15};
  const auto offsets = by_formula(6, [&](Point x, double i) { return x[0] - data[static_cast<int>(i) - 1]; });
  const std::map<Loss, double (*)(double)> losses = {
      {Loss::soft_l1, [](double z) { return 2 * (std::sqrt(1 + z) - 1); }},
      {Loss::huber, [](double z) { return z <= 1 ? z : 2 * std::sqrt(z) - 1; }},
      {Loss::cauchy, [](double z) { return std::log(1 + z); }},
      {Loss::arctan, [](double z) { return std::atan(z); }}};
  for (const auto& [loss, rho] : losses) {
    for (const Index block : {1, 2}) {
      const auto cost = [&, rho = rho](double x) {
        const Values r = offsets(Values{x});
        double total = 0;
        for (Index i = 0; i < 6; i += block)
          total += rho(std::pow(norm(Point(r).subspan(i, block)) / 0.5, 2)) / 8;
        return total;
      };
      const NonlinearLeastSquares found =
          fit({offsets}, {1}, {.loss = loss, .loss_scale = 0.5, .loss_block = block});
      const double x = found.x[0];
      EXPECT_LT(std::abs(x), 0.5);
      EXPECT_NEAR(found.summary.cost, cost(x), 1e-13);
      EXPECT_LT(cost(x), std::min(cost(x - 1e-3), cost(x + 1e-3)));
    }
  }
}

/// Broyden's tridiagonal function.
struct Tridiagonal {
  static constexpr Index n = 500;

  static Values residuals(Point x) {
    Values r(n);
    for (Index i = 0; i < n; ++i)
      r[i] = (3 - 2 * x[i]) * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < n ? 2 * x[i + 1] : 0) + 1;
    return r;
  }
  static SparseMatrix<double> jacobian(Point x) {
    std::vector<Triplet<double>> entries;
    for (Index i = 0; i < n; ++i) {
      entries.push_back({i, i, 3 - 4 * x[i]});
      if (i > 0) entries.insert(entries.end(), {{i, i - 1, -1}, {i - 1, i, -2}});
    }
    return {n, n, entries};
  }
};

TEST_F(Nonlinear, APatternGroupsTheDifferences) {
  const Values start(Tridiagonal::n, -1);
  const SparseMatrix<double> pattern = Tridiagonal::jacobian(start);
  Index calls = 0;
  const auto counted = [&](Point x) { return ++calls, Tridiagonal::residuals(x); };
  const NonlinearLeastSquares found = fit({.residuals = counted, .pattern = pattern.view()}, start);
  EXPECT_LT(found.summary.cost, 1e-16);
  EXPECT_EQ(calls, found.summary.evaluations + 3 * found.summary.jacobians);
  EXPECT_EQ(found.summary.analyses, 1);
  EXPECT_LT(distance(widen(found.jacobian), widen(Tridiagonal::jacobian(found.x))), 1e-5);
}

TEST_F(Nonlinear, AJacobianMayDropItsZeros) {
  const auto residuals = [](Point x) { return Values{x[0] - 2, x[0] * x[1] - 6, x[1] * x[2] - 3}; };
  const auto jacobian = [](Point x) {
    std::vector<Triplet<double>> entries = {
        {0, 0, 1}, {1, 0, x[1]}, {1, 1, x[0]}, {2, 1, x[2]}, {2, 2, x[1]}};
    std::erase_if(entries, [](const Triplet<double>& entry) { return entry.value == 0; });
    return SparseMatrix<double>(3, 3, entries);
  };
  const NonlinearLeastSquares found = fit({residuals, jacobian}, {0, 0, 0});
  EXPECT_THAT(found.x, Pointwise(DoubleNear(1e-7), {2, 3, 1}));
  EXPECT_GT(found.summary.analyses, 1);
  const SparseMatrix<double> whole = jacobian(found.x);
  EXPECT_EQ(fit({residuals, jacobian, whole.view()}, {0, 0, 0}).summary.analyses, 1);
}

TEST_F(Nonlinear, AnUpdateKeepsARotationOnItsCircleAndGivesItsVariance) {
  const auto residuals = [](Point x) { return Values{2 * (x[0] + 3), 2 * (x[1] - 4)}; };
  const auto turn = [](Point x, Point step) {
    const std::complex<double> moved = std::complex(x[0], x[1]) * std::polar(1.0, step[0]);
    return Values{moved.real(), moved.imag()};
  };
  const NonlinearLeastSquares found =
      fit({.residuals = residuals, .update = turn, .step_size = 1}, {1, 0}, {.cost_tolerance = 1e-14});
  EXPECT_THAT(found.x, Pointwise(DoubleNear(1e-6), {-0.6, 0.8}));
  EXPECT_NEAR(found.factorize(runtime).covariance_blocks(1)[0](0, 0), 0.25, 1e-6);
}

TEST_F(Nonlinear, CanBeStoppedAndSaysWhy) {
  const Values start = {-1.2, 1};
  EXPECT_EQ(fit({rosenbrock}, start, {.max_evaluations = 3}).summary.termination,
            Termination::max_evaluations);
  Values costs;
  const auto until_third = [&](Point x, const NonlinearSummary& so_far) {
    EXPECT_DOUBLE_EQ(so_far.cost, std::pow(norm<double>(rosenbrock(x)), 2) / 2);
    costs.push_back(so_far.cost);
    return so_far.iterations < 3;
  };
  EXPECT_EQ(fit({rosenbrock}, start, {.callback = until_third}).summary.termination, Termination::callback);
  EXPECT_EQ(costs.size(), 3);
  EXPECT_TRUE(std::ranges::is_sorted(costs, std::greater()));

  std::stop_source source;
  const auto cancel = [&](Point /*x*/, const NonlinearSummary& /*so_far*/) { return source.request_stop(); };
  EXPECT_THROW(fit({rosenbrock}, start, {.callback = cancel, .qr = {.stop = source.get_token()}}), Cancelled);
}

TEST_F(Nonlinear, BadModelsAndOptionsAreRefused) {
  const auto refused = [&](const NonlinearModel& model, const NonlinearOptions& options, const char* text) {
    EXPECT_THAT(
        [&] {
          fit(model, {-1.2, 1}, options);
        },
        testing::ThrowsMessage<InputError>(testing::HasSubstr(text)));
  };
  refused({}, {}, "no function");
  refused({[](Point /*x*/) {
            return Values{1, NAN};
          }},
          {}, "at the start, the list of residuals has a NaN in row 1");
  refused({[](Point x) { return Values(x[0] == -1.2 ? 2 : 3, 1); }}, {}, "now gives 3");
  refused({rosenbrock, [](Point /*x*/) { return SparseMatrix<double>(2, 3, {}); }}, {}, "Jacobian is 2 x 3");
  refused({rosenbrock,
           [](Point /*x*/) {
             return SparseMatrix<double>(2, 2, {{1, 0, INFINITY}});
           }},
          {}, "Jacobian has an infinity");
  refused({.residuals = rosenbrock, .step_size = 1}, {}, "needs an update");
  refused({rosenbrock}, {.bounds = {{0}}}, "unknown 0 (counting from 0) starts at -1.2");
  refused({rosenbrock}, {.loss_scale = 0}, "scale of the loss");
  refused({rosenbrock}, {.loss_block = 3}, "blocks of 3");
  refused({rosenbrock}, {.scales = {1, 2, 3}}, "3 scales");
  refused({rosenbrock}, {.step_tolerance = NAN}, "step tolerance");
  refused({rosenbrock}, {.qr = {.objective = {.damping = 1}}}, "no weights or damping");
}

}  // namespace
}  // namespace tessera::test
