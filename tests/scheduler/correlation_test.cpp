#include <tessera/catalogue.hpp>
#include <tessera/tessera.hpp>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using testing::DoubleEq;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::IsNan;
using Matrix = DenseMatrix<double>;
using Values = std::vector<double>;

class Correlations : public RuntimeTest {
 protected:
  /// By each graph, and with several cuts.
  std::vector<Correlation<double>> every_way(const Values& x, const Values& y,
                                             CorrelationOptions options = {}) {
    Values both = x;
    both.insert(both.end(), y.begin(), y.end());
    const Matrix X(std::ssize(x), 2, both);
    options.covariance = true;
    std::vector<Correlation<double>> results;
    for (const Index tile : {1, 2}) {
      for (const Index block : {1, 3, 64, 5000}) {
        if (X.rows() / block > 100) continue;
        options.tile_size = tile;
        options.block_rows = block;
        results.push_back(correlate(runtime, X, options));
        CorrelationStream stream(runtime, 2, options);
        stream.add(X);
        results.push_back(stream.result());
      }
    }
    return results;
  }
};

TEST_F(Correlations, ConstantColumnIsNanAtEveryLengthAndTileSize) {
  for (const std::size_t length : {1, 2, 3, 7, 10, 49, 100, 1001}) {
    for (const Correlation<double>& result : every_way(Values(length, 0.1), Values(length, 0.7))) {
      EXPECT_THAT(copy_of(result.correlation.values()), Each(IsNan())) << length;
      EXPECT_THAT(result.constant_columns, ElementsAre(0, 1));
      EXPECT_THAT(result.means, ElementsAre(0.1, 0.7));
    }
  }
}

TEST_F(Correlations, RoundingOfTheMeanDoesNotSwampTheSpread) {
  for (const Correlation<double>& result : every_way({0, 1}, {1, 1 + 3 * 0x1p-52}))
    EXPECT_THAT(copy_of(result.correlation.values()), Each(1));
}

TEST_F(Correlations, CovarianceIsNotClipped) {
  for (const Correlation<double>& result : every_way({0, 4}, {0, 4})) {
    EXPECT_THAT(copy_of(result.covariance.values()), Each(8));
    EXPECT_THAT(result.deviations, Each(DoubleEq(std::sqrt(8))));
  }
}

TEST_F(Correlations, HugeMeansAndExtremeUnitsChangeNothing) {
  // Multiples of 2⁻²⁰ stay exact beside 1e9.
  Values x, y, shifted, huge, tiny;
  for (int i = 0; i < 300; ++i) {
    x.push_back(std::round(std::sin(i) * 0x1p20) * 0x1p-20);
    y.push_back(x.back() + std::cos(7 * i));
    shifted.push_back(x.back() + 1e9);
    huge.push_back(x.back() * 0x1p900);
    tiny.push_back(y.back() * 0x1p-900);
  }
  const double wanted = every_way(x, y)[0].correlation(0, 1);
  EXPECT_NEAR(wanted, std::sqrt(0.5), 0.01);
  for (const auto& results : {every_way(shifted, y), every_way(huge, tiny)}) {
    for (const Correlation<double>& result : results) EXPECT_NEAR(result.correlation(0, 1), wanted, 2e-15);
  }
}

TEST_F(Correlations, PolybenchRuleCountsASmallDeviationAsOne) {
  for (const Correlation<double>& result :
       every_way({-2, 2}, {0.0625, -0.0625}, {.rule = DeviationRule::polybench})) {
    EXPECT_THAT(result.deviations, ElementsAre(2, 1));
    EXPECT_THAT(copy_of(result.correlation.values()), ElementsAre(1, -0.0625, -0.0625, 1));
  }
}

TEST_F(Correlations, NanSpreadsUnlessPairsAreAskedFor) {
  const Values x = {1, 2, 4, 1e15, 3}, y = {2, 4, 8, NAN, INFINITY};
  for (const Correlation<double>& result : every_way(x, y))
    EXPECT_THAT(copy_of(result.correlation.values()), ElementsAre(1, IsNan(), IsNan(), IsNan()));
  // The outlier is in a row that the pair does not use, and must not cost it any digits.
  for (const Correlation<double>& result : every_way(x, y, {.pairwise = true})) {
    EXPECT_THAT(copy_of(result.correlation.values()), Each(DoubleNear(1, 1e-15)));
    EXPECT_NEAR(result.covariance(0, 1), 14.0 / 3, 1e-14);
    EXPECT_THAT(result.counts, ElementsAre(5, 3));
  }
}

TEST_F(Correlations, ColumnThatIsConstantWhereTheOtherHasValuesGivesNan) {
  for (const Correlation<double>& result : every_way({0.1, 0.1, 7, 0.1}, {1, 2, NAN, 5}, {.pairwise = true}))
    EXPECT_THAT(copy_of(result.correlation.values()), ElementsAre(1, IsNan(), IsNan(), 1));
}

TEST_F(Correlations, StreamGoesOnAfterAResult) {
  CorrelationStream stream(runtime, 2);
  EXPECT_THAT(stream.result().means, Each(IsNan()));
  stream.add(Matrix(2, 2, {0, 1, 0, 1}));
  EXPECT_EQ(stream.result().correlation(1, 0), 1);
  stream.add(Matrix(2, 2, {0, 1, 1, 0}));
  EXPECT_EQ(stream.result().correlation(1, 0), 0);
  EXPECT_THAT(refusal([&] { stream.add(Matrix(1, 3)); }), HasSubstr("has to be 1 x 2"));
  EXPECT_THAT(refusal<MemoryError>([&] { CorrelationStream(runtime, 1 << 26); }), HasSubstr("columns"));
}

TEST_F(Correlations, WideTablesAreRightAsTheyAreCutByDefault) {
  const catalogue::Routine& routine = catalogue::find_routine("corr");
  for (const auto& call :
       calls(routine, {{"m", {"1100"}}, {"n", {"270"}}, {"mean", {"1e9"}}, {"missing", {"0", "0.1"}}})) {
    const catalogue::Outcome outcome = explain(runtime, routine, call, {});
    EXPECT_EQ(outcome.failure + outcome.not_applicable, "");
    EXPECT_LT(outcome.error, 1e-15);
  }
}

}  // namespace
}  // namespace tessera::test
