// The rank and the solution of matrices whose pivots do not show them.

#include "support/like_the_svd.hpp"

namespace tessera::test {
namespace {

class QrRank : public KnownAnswerTest {
 protected:
  /// Through every call. Returns the rank if it is clear.
  std::optional<Index> expect_like_the_svd(const Entries& entries, Values values = {}) {
    if (values.empty()) values = values_of(entries.rows, [](Index i) { return std::cos(i * i); });
    const SparseMatrix<double> A = entries.sparse();
    const DenseMatrix<double> dense = with_zeros(A), b(A.rows(), 1, values);
    const SvdAnswer<double> answer(dense, b);
    for (const auto& [x, summary] :
         {least_squares(runtime, A, b, on_every_rank({}, 24)), least_squares(runtime, dense, b)})
      answer.expect(x, summary.rank);
    SparseQR qr(runtime, A, on_every_rank({.solution = Solution::basic}, 24));
    answer.expect(qr.solve(b), qr.rank(), Solution::basic);
    answer.expect_basis(qr);
    return answer.has_gap ? std::optional(answer.rank) : std::nullopt;
  }

  Draw draw{1};
};

TEST_F(QrRank, ProductsOfSparseFactorsHaveTheRankOfTheSvd) {
  for (int k = 0; k < 3; ++k) {
    const Entries A = draw.product_of_sparse_factors(360);
    EXPECT_TRUE(expect_like_the_svd(A));
    EXPECT_TRUE(expect_like_the_svd(A.transposed()));
  }
}

TEST_F(QrRank, TrianglesWithNoSmallPivotAreSingular) {
  EXPECT_EQ(expect_like_the_svd(band(70, 70, {1, -2})), 69);
  EXPECT_EQ(expect_like_the_svd(band(60, 60, {1, -2}).on_diagonal(4)), 236);
  EXPECT_EQ(expect_like_the_svd(entries_of(80, 80, [](Index i, Index j) { return (i == j) - (i < j); })), 79);
}

TEST_F(QrRank, ABadBasisIsExchanged) {
  for (const Index n : {13, 60, 200}) {
    const Entries rows = band(n - 2, n, {1, 4, 1});
    EXPECT_EQ(expect_like_the_svd(rows.over(rows)), n - 2);
  }
  for (const double factor : {2.0, 1.1, 0.5, 1e3})
    EXPECT_EQ(expect_like_the_svd(differences(200, factor).over({1, 200})), 199) << factor;
  EXPECT_EQ(expect_like_the_svd(queue(150, 1, 2)), 149);
  EXPECT_EQ(expect_like_the_svd(queue(150, 2, 1)), 149);
}

TEST_F(QrRank, ASmallColumnThatIsADifferenceOfLargeOnesIsDependent) {
  const Entries times = with_columns({{1000, 2000, 3000, 4000}, {1001, 2003, 3002, 4001}, {1, 3, 2, 1}});
  EXPECT_EQ(expect_like_the_svd(times, {1, 2, 3, 5}), 2);

  const Values pay = values_of(200, [&](Index) { return 1e5 + draw.below(100'000); }),
               flag = values_of(200, [&](Index) { return draw.below(2); }),
               sum = values_of(200, [&](Index i) { return pay[i] + flag[i]; });
  EXPECT_EQ(expect_like_the_svd(with_columns({pay, flag, sum, Values(200, 1)})), 3);

  const auto unit = [](Index i) { return i / 8; };
  const Entries trends = with_columns({draw.values(96)})
                             .beside(indicators(96, 12, unit))
                             .beside(indicators(96, 8, [](Index i) { return i % 8; }))
                             .beside(indicators(96, 12, unit, [](Index i) { return 2001 + i % 8; }));
  EXPECT_EQ(expect_like_the_svd(trends), 31);
}

TEST_F(QrRank, WithNoGapTheSolutionIsTruncated) {
  const Entries surface = draw.splines_over_a_disc(300, 15);
  EXPECT_FALSE(expect_like_the_svd(surface, surface * draw.values(surface.cols)));
  EXPECT_FALSE(expect_like_the_svd(surface));

  const Entries hilbert = entries_of(60, 40, [](Index i, Index j) { return 1.0 / (1 + i + j); });
  EXPECT_FALSE(expect_like_the_svd(hilbert));
  EXPECT_TRUE(SparseQR(runtime, hilbert.sparse()).summary().rank_is_doubtful);
}

TEST_F(QrRank, TheToleranceSwallowsNothingThatThePrecisionResolves) {
  for (const Index rows : {200, 20'000}) {
    const Values latitude =
        values_of(rows, [&](Index i) { return static_cast<float>(48.83 + 0.05 * i / rows); });
    expect_answer<float>(with_columns({Values(rows, 1), latitude}),
                         values_of(rows, [&](Index i) { return 100 * (latitude[i] - latitude[0]); }),
                         {-100 * latitude[0], 100}, 2, 1e-2);
  }
  constexpr double start = 1.7e9;
  expect_answer(entries_of(86'400, 3, [&](Index i, Index j) { return std::pow(start + i, j); }),
                values_of(86'400, [](Index i) { return i * i; }), {start * start, -2 * start, 1}, 3, 1e-3);
}

TEST_F(QrRank, EachRefactorizationIsChecked) {
  const Values x = draw.values(80), b = band(80, 80, {2, -1}) * x;
  SparseQR qr(runtime, band(80, 80, {2, -1}).sparse(), on_every_rank({}));
  EXPECT_EQ(qr.summary().factorizations, 1);
  qr.refactorize(band(80, 80, {1, -2}).sparse());
  EXPECT_EQ(qr.rank(), 79);
  EXPECT_GT(qr.summary().factorizations, 1);
  qr.refactorize(band(80, 80, {2, -1}).sparse());
  EXPECT_EQ(qr.rank(), 80);
  EXPECT_EQ(qr.summary().factorizations, 1);
  EXPECT_LT(relative_error(qr.solve(b), x), 1e-14);
}

TEST_F(QrRank, ANamedBaselineIsKeptUnlessItWouldCostHalfTheDigits) {
  const auto dependent = [&](Index n) {
    return SparseQR(runtime, differences(n, 2).over({1, n}).sparse(), {.last_columns = {n - 1}})
        .dependent_columns();
  };
  EXPECT_THAT(dependent(15), testing::ElementsAre(14));
  EXPECT_THAT(dependent(100), testing::ElementsAre(testing::Lt(30)));
}

}  // namespace
}  // namespace tessera::test
