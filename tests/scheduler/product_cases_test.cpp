// Products on inputs with known answers, the planner's choices, and calibration.

#include <numeric>
#include <random>
#include <thread>

#include <tessera/tessera.hpp>

#include <tessera/calibration.hpp>
#include <tessera/catalogue.hpp>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using Matrix = SparseMatrix<double>;
using Values = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();

Matrix identity(Index order) {
  std::vector<Triplet<double>> entries;
  entries.reserve(order);
  for (Index i = 0; i < order; ++i) entries.push_back({i, i, 1});
  return {order, order, entries};
}

class SparseProduct : public RuntimeTest {
 protected:
  /// The choices below are those of the built-in estimates, whatever profile the user has.
  SparseProduct() { runtime.set_profile(Profile("", {"any", 32 << 20})); }

  std::string choice(const Matrix& A, ProductOptions options = {}) {
    options.device = Device::cpu;
    return name_of(SparseOperator(runtime, A, options).summary().format);
  }

  const Matrix upper{2, 2, {{0, 0, 1}, {0, 1, 2}, {1, 1, 3}}};
};

TEST_F(SparseProduct, RowsTimesColumnsMayPassTwoToThe31) {
  const Values ones(50'000, 1);
  for (const char* format : {"1x1", "8x8", "slices", "diagonals", "3x3-triangle"}) {
    Values y(ones.size());
    SparseOperator(runtime, identity(50'000), {.format = parse_sparse_format(format)}).multiply(ones, y);
    EXPECT_EQ(y, ones) << format;
  }
}

TEST_F(SparseProduct, BetaOfZeroHidesAnOldNaN) {
  for (const SparseFormat& format : sparse_formats(false, false)) {
    const SparseOperator A(runtime, upper, {.format = format});
    const Values x = {1, 1};
    Values y = {NAN, NAN};
    A.multiply(x, y);
    EXPECT_THAT(y, ElementsAre(3, 3));
    y = {NAN, NAN};
    A.multiply(x, y, Operation::transpose);
    EXPECT_THAT(y, ElementsAre(1, 5));
  }
}

TEST_F(SparseProduct, PaddingMakesNoNaN) {
  for (const char* format : {"2x2", "2x2-triangle"}) {
    const SparseOperator A(runtime, identity(2), {.format = parse_sparse_format(format)});
    EXPECT_EQ(A.summary().fill, 2);
    for (const Operation operation : {Operation::none, Operation::transpose}) {
      const Values x = {1, infinity};
      Values y(2);
      A.multiply(x, y, operation);
      EXPECT_THAT(y, ElementsAre(1, infinity));
    }
  }
}

TEST_F(SparseProduct, InputAndOutputMayBeOneArray) {
  Values x = {1, 1};
  SparseOperator(runtime, upper).multiply(2, x, 1, x, Operation::transpose);
  EXPECT_THAT(x, ElementsAre(3, 11));
}

TEST_F(SparseProduct, ChainsWithOtherTasksAndKeepsItsOldValuesForThem) {
  const Codelet increment("increment", [](InOut<double> v) {
    for (double& value : v.column(0)) ++value;
  });
  Matrix entries = identity(240);
  SparseOperator A(runtime, entries, {.bands = 4});
  ASSERT_EQ(A.partition().tiles(), 4);
  Vector<double> x(runtime, A.partition());
  Vector<double> y(runtime, 240, 100);
  for (int step = 1; step <= 10; ++step) {
    for (Index k = 0; k < x.tiles(); ++k) runtime.submit(increment, x.tile(k));
    A.submit_multiply(x, y);
    A.submit_multiply(y, x, Operation::transpose);
    std::ranges::fill(entries.values(), step % 2 == 0 ? 1 : 2);
    A.update(entries);
  }
  runtime.wait(x);
  double expected = 0;
  for (int step = 1; step <= 10; ++step) expected = (expected + 1) * (step % 2 == 0 ? 4 : 1);
  EXPECT_THAT(copy_of<double>(x.values()), testing::Each(expected));
}

TEST_F(SparseProduct, EachCallOnViewsTakesItsOwnArraysLayoutAndFactors) {
  const Matrix given = blocked_band<double>({240, 200, 2, 2, 5}), transposed = adjoint(given.view());
  SparseOperator A(runtime, given, {.bands = 3});
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases in every run
  std::vector<DenseMatrix<double>> earlier;
  for (int call = 0; call < 120; ++call) {
    const bool plain = call % 2 == 0, by_rows = call / 20 % 2 == 0;
    const Matrix& op = plain ? given : transposed;
    const Index vectors = call < 40 ? 1 : 3;
    const auto alpha = static_cast<double>(random() % 5),
               beta = static_cast<double>(call / 8 % 3 * (random() % 3));
    if (call == 60) A.update(given.view());
    const DenseMatrix<double> X = random_dense<double>(op.cols(), vectors, call);
    DenseMatrix<double> expected(op.rows(), vectors);
    std::ranges::fill(expected.values(), beta);
    multiply_add<double>(alpha, op, X, expected);
    DenseMatrix<double>& stored =
        by_rows ? earlier.emplace_back(vectors, op.rows()) : earlier.emplace_back(op.rows(), vectors);
    std::ranges::fill(stored.values(), beta == 0 ? NAN : 1);
    const StridedView<double> Y =
        by_rows ? StridedView<double>(stored).transposed() : StridedView<double>(stored);
    A.multiply(alpha, X, beta, Y, plain ? Operation::none : Operation::transpose);
    for (Index k = 0; k < op.rows() * vectors; ++k)
      ASSERT_NEAR(Y(k % op.rows(), k / op.rows()), expected.values()[k], 1e-11) << "call " << call;
  }
}

TEST_F(SparseProduct, AGraphHoldsProductsAndSolvesUntilTheMatrixIsUpdated) {
  SparseOperator A(runtime, upper);
  const SparseTriangle R(runtime, upper, Triangle::upper);
  Values ones = {1, 1};
  Vector<double> x(runtime, ones, 1), y(runtime, 2, 1);
  const Graph doubling = runtime.record([&] {
    A.submit_multiply(2, x, 0, y);
    R.submit_solve(y);
    Blas<double>(runtime).submit_copy(y, x);
  });
  doubling.launch(10);
  A.update(upper.view());
  runtime.wait();
  EXPECT_THAT(ones, ElementsAre(1024, 1024));
  EXPECT_THAT(refusal([&] { doubling.launch(); }), HasSubstr("'sparse.multiply' of this graph"));

  // A call on plain views would run at once, and so not be part of the graph.
  const auto in_record = [&](const std::function<void()>& call) {
    return refusal<Error>([&] { static_cast<void>(runtime.record(call)); });
  };
  Values b = {1, 1}, c(2);
  EXPECT_THAT(in_record([&] { A.multiply(b, c); }), HasSubstr("inside record"));
  EXPECT_THAT(in_record([&] { R.solve(b); }), HasSubstr("inside record"));
  EXPECT_THAT(in_record([&] { Blas<double>(runtime).axpy(1, b, c); }), HasSubstr("inside record"));
  EXPECT_THAT(in_record([&] { least_squares(runtime, upper, b); }), HasSubstr("inside record"));
}

TEST_F(SparseProduct, RepeatedTriangularSolvesAreSharedAndKeepTheirBits) {
  const Matrix mesh = stencil_matrix<double>(std::array<Index, 3>{12, 24, 14}, 2);
  const DenseMatrix<double> b = random_dense<double>(mesh.rows(), 1);
  for (const char* name : {"1x1", "2x2", "2x3", "4x8"}) {
    for (const Triangle side : {Triangle::lower, Triangle::upper}) {
      const SparseTriangle triangle(runtime, mesh, side, Diagonal::stored, parse_sparse_format(name));
      std::map<Operation, Values> first;
      for (int call = 0; call < 24; ++call) {
        const Operation operation = call % 2 == 0 ? Operation::none : Operation::transpose;
        Values x = copy_of<double>(b.values());
        triangle.solve(x, operation);
        ASSERT_EQ(x, first.try_emplace(operation, x).first->second) << name << ", call " << call;
      }
      if (name != std::string("2x2") || runtime.machine().threads == 1 || !runtime.machine().replays_graphs())
        continue;
      Recording recording(runtime);
      Values x(mesh.rows());
      triangle.solve(x);
      EXPECT_GT(recording.take().size(), 50);
    }
  }
}

TEST_F(SparseProduct, FormatsAreTimedOnlyForManyProducts) {
  const Matrix given = stencil_matrix<double>(std::array<Index, 2>{30, 30}, 2);
  const ProductOptions many{.expected_products = 1e6, .device = Device::cpu};
  const SparseOperator timed(runtime, given, many);
  EXPECT_EQ(timed.summary().timed_formats, 3);
  EXPECT_EQ(timed.summary().candidates[0].format, timed.summary().format);
  const SparseOperator usual(runtime, given);
  EXPECT_EQ(usual.summary().timed_formats, 0);
  EXPECT_THAT(timed.row_sums(), testing::Pointwise(testing::DoubleNear(1e-12), usual.row_sums()));
}

TEST(SparseProductAlone, AReproducibleRuntimeTimesNoFormat) {
  RuntimeOptions options = runtime_options();
  options.reproducible = true;
  Runtime runtime(options);
  EXPECT_EQ(SparseOperator(runtime, identity(1000), {.expected_products = 1e6}).summary().timed_formats, 0);
}

TEST_F(SparseProduct, OneBandSharesOutItsManyVectors) {
  const Matrix entries = blocked_band<double>({900, 600, 3, 3, 40});
  const SparseOperator A(runtime, entries, {.bands = 1});
  const auto X = random_dense<double>(600, 43);
  DenseMatrix<double> expected(900, 43);
  multiply_add<double>(1, entries, X, expected);
  Values by_rows(900 * 43);
  const auto Y = StridedView<double>::row_major(by_rows.data(), 900, 43);
  A.multiply(X, Y);
  for (Index k = 0; k < 900 * 43; ++k) ASSERT_NEAR(Y(k % 900, k / 900), expected.values()[k], 1e-12) << k;
}

TEST_F(SparseProduct, ATaskMayMultiplyItsOwnTiles) {
  const SparseOperator A(runtime, identity(96), {.bands = 2});
  const Codelet triple("triple",
                       [&](In<double> x, Out<double> y) { A.multiply(3, x.column(0), 0, y.column(0)); });
  Values ones(96, 1);
  Vector<double> x(runtime, ones);
  Vector<double> y(runtime, 96);
  runtime.submit(triple, x, y);
  runtime.wait(y);
  EXPECT_THAT(copy_of<double>(y.values()), testing::Each(3));
}

TEST_F(SparseProduct, SeveralThreadsShareOneOperatorAndGetTheSameBits) {
  const auto x = random_dense<double>(600, 1);
  for (const Index bands : {1, 3}) {
    const SparseOperator A(runtime, blocked_band<double>({600, 600, 2, 3, 9}),
                           {.bands = bands, .device = Device::cpu});
    Values first(600);
    A.multiply(x, first, Operation::transpose);
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        Values y(600);
        for (int repeat = 0; repeat < 20; ++repeat) {
          A.multiply(x, y, Operation::transpose);
          EXPECT_EQ(y, first);
        }
      });
    }
  }
}

TEST_F(SparseProduct, FindsTheStructureThatIsThere) {
  EXPECT_EQ(choice(blocked_band<double>({4800, 4800, 4, 4, 3})), "4x4");
  EXPECT_EQ(choice(stencil_matrix<double>(std::array<Index, 2>{64, 64})), "diagonals");
  const Matrix edges = grid_problem<double>(std::array<Index, 3>{15, 15, 15});
  EXPECT_EQ(choice(edges), "slices");

  // A full first column would send every group of diagonals through the careful loop.
  std::vector<Triplet<double>> arrow;
  for (Index i = 0; i < 4800; ++i) {
    arrow.push_back({i, 0, 1});
    for (Index j = i; j < std::min<Index>(4800, i + 1100); j += 11) arrow.push_back({i, j, 1});
  }
  EXPECT_NE(choice(Matrix(4800, 4800, arrow)), "diagonals");

  std::vector<Triplet<double>> scattered;
  scattered.reserve(300'000);
  for (Index k = 0; k < 300'000; ++k) scattered.push_back({k % 3001, k * k % 200'003, 1});
  EXPECT_EQ(choice(Matrix(3001, 200'003, scattered)), "coordinates");

  // One triangle pays once the matrix is larger than the cache.
  const Matrix stencil = stencil_matrix<double>(std::array<Index, 3>{10, 10, 10}, 3);
  runtime.set_profile(Profile("", {"any", 100'000}));
  EXPECT_EQ(choice(stencil), "3x3-triangle");
  Matrix skewed = stencil;
  skewed.values()[1] += 1;
  EXPECT_FALSE(choice(skewed).ends_with("triangle"));
}

TEST_F(SparseProduct, SampledFillIsCloseToTheTrueFill) {
  const Matrix A = stencil_matrix<double>(std::array<Index, 3>{13, 11, 9}, 2);
  const SparseOperator planned(runtime, A);
  for (const FormatEstimate& estimate : planned.summary().candidates) {
    const double fill = SparseOperator(runtime, A, {.format = estimate.format}).summary().fill;
    EXPECT_NEAR(estimate.fill, fill, 0.1 * fill) << name_of(estimate.format);
  }
}

TEST_F(SparseProduct, BandsHaveEqualCostNotEqualRows) {
  std::vector<Triplet<double>> entries;
  for (Index i = 0; i < 2400; ++i) {
    for (Index j = 0; j < (i < 240 ? 400 : 4); ++j) entries.push_back({i, (i + 5 * j) % 2400, 1});
  }
  const SparseOperator A(runtime, Matrix(2400, 2400, entries), {.bands = 2});
  EXPECT_THAT(A.partition().start(1), testing::AllOf(testing::Ge(120), testing::Le(192)));
}

TEST_F(SparseProduct, RefusesWhatItCannotDo) {
  const SparseOperator A(runtime, upper);
  Values two(2);
  Values three(3);
  EXPECT_THAT(refusal([&] { A.multiply(three, two); }), HasSubstr("sizes do not match"));
  EXPECT_THAT(refusal([&] { A.multiply(two, StridedView<double>::vector(three.data(), 2, 0)); }),
              HasSubstr("overlap"));
  EXPECT_THAT(refusal([&] { A.multiply(StridedView<double>::vector(nullptr, 2, 1), two); }),
              HasSubstr("no data"));
  Vector<double> x(runtime, 2);
  EXPECT_THAT(refusal([&] { A.submit_multiply(x, x); }), HasSubstr("its own input"));
  TiledMatrix<double> X(runtime, 2, 4, 2, 2);
  TiledMatrix<double> Y(runtime, 2, 4, 2, 3);
  EXPECT_THAT(refusal([&] { A.submit_multiply(X, Y); }), HasSubstr("tiled alike"));

  const auto refusal_of = [&](const Matrix& matrix, const ProductOptions& options) {
    return refusal([&] { choice(matrix, options); });
  };
  EXPECT_THAT(refusal_of(upper, {.format = SparseFormat{Layout::blocks, 5, 5}}),
              HasSubstr("5x5 cannot hold"));
  EXPECT_THAT(refusal_of(upper, {.format = parse_sparse_format("2x2-triangle")}), HasSubstr("cannot hold"));
  EXPECT_THAT(refusal_of(upper, {.expected_products = NAN}), HasSubstr("expected number"));
  EXPECT_THAT(refusal_of(upper, {.bands = 0}), HasSubstr("at least 1"));
  EXPECT_THAT(refusal_of({2, 2, {{1, 0, 1}, {0, 1, 2}}}, {.symmetry = Symmetry::symmetric}),
              HasSubstr("not symmetric: compare (1, 0) with (0, 1)"));
  EXPECT_THAT(refusal([&] { SparseOperator(runtime, upper).update(identity(3)); }), HasSubstr("3 x 3"));
  EXPECT_THAT(refusal([&] {
                SparseOperator(runtime, SparseMatrix<Complex>(1, 1, {{0, 0, {1, 1}}}),
                               {.symmetry = Symmetry::hermitian});
              }),
              HasSubstr("(0, 0) is not real"));
  EXPECT_THAT(refusal([&] {
                SparseTriangle(runtime, Matrix(2, 2, {{0, 0, 1}, {1, 0, 1}}), Triangle::lower);
              }),
              HasSubstr("(1, 1) is zero or missing"));
  EXPECT_THAT(refusal([&] { SparseTriangle(runtime, upper, Triangle::upper).solve(three); }),
              HasSubstr("has 3"));
}

class Calibration : public FolderTest {
 protected:
  /// Pretending that the cache is small keeps the generated matrices small.
  void load() { runtime.set_profile(Profile(folder / "profile.json", {"any", 1 << 20})); }

  Runtime runtime{[] {
    RuntimeOptions options = runtime_options();
    options.gpus = 0;
    options.memory_limit = 32'000'000;
    return options;
  }()};
};

TEST_F(Calibration, LawsDecideTheFormatAndWeighTheConversion) {
  load();
  Profile profile = *runtime.profile();
  const auto constant = [](double rate) { return Profile::Cost{{.rate = RateCurve{rate, 0, 0, 1, 1000}}}; };
  profile.store_costs({{CostKey::of_rate("sparse/double/2x6/forward/cache"), constant(500)},
                       {CostKey::of_rate("sparse/double/2x6/conversion"), constant(1e-3)}});
  runtime.set_profile(profile);
  const Matrix A = blocked_band<double>({960, 960, 4, 4, 3});
  const ProductSummary many = SparseOperator(runtime, A, {.expected_products = 1e6}).summary();
  EXPECT_EQ(name_of(many.format), "2x6");
  EXPECT_TRUE(many.calibrated);
  EXPECT_NE(name_of(SparseOperator(runtime, A, {.expected_products = 10}).summary().format), "2x6");
  // Other types and operations are estimated from the double forward product.
  const auto single = blocked_band<float>({960, 960, 4, 4, 3});
  EXPECT_EQ(
      name_of(SparseOperator(runtime, single, {.expected_products = 1e6, .operation = Operation::transpose})
                  .summary()
                  .format),
      "2x6");
}

TEST_F(Calibration, GoesOnWhereItWasInterrupted) {
  load();
  int steps = 0;
  CalibrationOptions options{.only = "slices", .progress = [&](std::string_view /*step*/, double /*share*/) {
                               if (++steps == 2) throw std::runtime_error("interrupted");
                             }};
  EXPECT_EQ(plan_calibration(runtime, options).laws, 6);
  EXPECT_THROW(calibrate(runtime, options), std::runtime_error);
  load();
  const CalibrationWork rest = plan_calibration(runtime, options);
  EXPECT_EQ(rest.kept, 3);
  EXPECT_EQ(rest.laws, 3);
  const CostKey first = CostKey::of_rate("sparse/double/slices/forward/cache");
  const double kept = runtime.profile()->costs().at(first).law.rate->a;

  calibrate(runtime, options);
  load();
  EXPECT_EQ(runtime.profile()->costs().size(), 6);
  EXPECT_EQ(runtime.profile()->costs().at(first).law.rate->a, kept);
  for (const auto& [key, cost] : runtime.profile()->costs()) {
    EXPECT_TRUE(cost.law.is_physical()) << key.name();
    EXPECT_EQ(cost.timings.size(), 6) << key.name();
    EXPECT_GT(cost.law.rate->largest, 10 * cost.law.rate->smallest) << key.name();
  }
}

TEST_F(Calibration, ReachesEveryCodeletOfTheCatalogue) {
  load();
  for (const auto& [name, has_cuda_body] : catalogue::codelets())
    EXPECT_EQ(plan_calibration(runtime, {.only = name + "/double/cpu"}).laws,
              std::ssize(runtime.machine().kinds()))
        << name;
  calibrate(runtime, {.full = true, .only = "blas.sum/complex-float"});
  EXPECT_TRUE(runtime.profile()->costs().contains({"blas.sum", 1, "complex-float"}));
}

TEST_F(Calibration, FullRunCoversOtherTypesAndOperations) {
  load();
  calibrate(runtime, {.full = true, .only = "complex-float/8x8/"});
  for (const char* work :
       {"conversion", "forward/cache", "transposed/memory", "batch/cache", "batch/memory"}) {
    EXPECT_TRUE(runtime.profile()->costs().contains(
        CostKey::of_rate(std::string("sparse/complex-float/8x8/") + work)))
        << work;
  }
}

}  // namespace
}  // namespace tessera::test
