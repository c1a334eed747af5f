#include <array>

#include <tessera/tessera.hpp>

#include "support/hard_matrices.hpp"
#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::Pointwise;
using Matrix = SparseMatrix<double>;

Matrix from_rows(const std::vector<Values>& rows, bool store_zeros = false) {
  std::vector<Triplet<double>> entries;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    for (Index j = 0; j < std::ssize(rows[i]); ++j) {
      if (store_zeros || rows[i][j] != 0) entries.push_back({i, j, rows[i][j]});
    }
  }
  return {std::ssize(rows), std::ssize(rows[0]), entries};
}

class SparseQr : public RuntimeTest {
 protected:
  /// In one call and in stages. Returns the summary of the one call.
  QrSummary expect_solution(const Matrix& A, const Values& b, Index rank, const Values& expected,
                            double error = 1e-14, const QrOptions& options = {}) {
    const auto [x, summary] = least_squares(runtime, A, b, options);
    EXPECT_EQ(summary.rank, rank);
    EXPECT_FALSE(summary.rank_is_doubtful);
    EXPECT_THAT(x, Pointwise(DoubleNear(error), expected));
    SparseQR qr(runtime, A, options);
    EXPECT_EQ(qr.rank(), rank);
    EXPECT_THAT(qr.solve(b), Pointwise(DoubleNear(error), expected));
    return summary;
  }
};

TEST_F(SparseQr, RepeatedSolvesGiveTheBitsOfAFirstOne) {
  if (runtime.machine().gpus > 0) GTEST_SKIP() << "rounding depends on which tasks a GPU takes";
  const SparseMatrix<double> A = grid_problem<double>(std::array<Index, 2>{14, 14});
  for (const std::optional<Index> tile : {std::optional<Index>(), std::optional<Index>(8)}) {
    SparseQR kept(runtime, A, {.tile_size = tile});
    for (int call = 0; call < 24; ++call) {
      if (call == 18) kept.refactorize(A.view().values);
      const DenseMatrix<double> B = random_dense<double>(A.rows(), call < 9 ? 1 : 3, call);
      SparseQR fresh(runtime, A, {.tile_size = tile});
      ASSERT_EQ(copy_of<double>(kept.solve(B).values()), copy_of<double>(fresh.solve(B).values())) << call;
    }
  }
}

TEST_F(SparseQr, AMatrixWithNoEntriesHasRankZero) {
  for (const auto& [rows, cols] : {std::pair{5, 2}, {0, 0}, {0, 3}, {3, 0}}) {
    const QrSummary summary = expect_solution(Matrix(rows, cols, {}), Values(rows, 1), 0, Values(cols, 0), 0);
    EXPECT_DOUBLE_EQ(summary.residual_norm, std::sqrt(rows));
  }
}

TEST_F(SparseQr, EmptyRowsAndColumnsGiveNoNaN) {
  for (const bool store_zeros : {false, true}) {
    const Matrix A = from_rows({{2, 0, 0}, {0, 0, 0}, {0, 0, 4}, {0, 0, 0}}, store_zeros);
    EXPECT_DOUBLE_EQ(expect_solution(A, {2, 3, 8, 4}, 2, {1, 0, 2}).residual_norm, 5);
  }
}

TEST_F(SparseQr, ExtremeScalesNeitherOverflowNorUnderflow) {
  for (const double s : {1e-305, 1e-200, 1.0, 1e200, 1e307}) {
    expect_solution(from_rows({{s, 0}, {0, s}, {s, s}}), {s, 2 * s, 3 * s}, 2, {1, 2});
    expect_solution(from_rows({{s, 2 * s}, {s, 2 * s}}), {5 * s, 5 * s}, 1, {1, 2});
  }
}

TEST_F(SparseQr, RankDoesNotDependOnAColumnsUnit) {
  const double big = std::ldexp(1, 60);
  const auto [x, summary] = least_squares(runtime, from_rows({{big, 0}, {0, 1}, {big, 1}}), Values{1, 2, 3});
  EXPECT_EQ(summary.rank, 2);
  EXPECT_THAT((Values{x[0] * big, x[1]}), Pointwise(DoubleNear(1e-14), Values{1, 2}));
}

TEST_F(SparseQr, ADoubtfulRankIsFlagged) {
  // A dead column and a live one on either side of the tolerance.
  const Matrix A = from_rows({{1, 1, 1}, {0, 0.5e-6, 0}, {0, 0, 2e-6}, {1, 1, 1}});
  EXPECT_TRUE(
      SparseQR(runtime, A, {.ordering = Ordering::natural, .tolerance = 1e-6}).summary().rank_is_doubtful);
  EXPECT_FALSE(SparseQR(runtime, A).summary().rank_is_doubtful);
}

TEST_F(SparseQr, TheDefaultSolutionHasMinimumNorm) {
  expect_solution(from_rows({{1, 1, 0}, {0, 1, 1}}), {3, 3}, 2, {1, 2, 1});
  EXPECT_DOUBLE_EQ(expect_solution(from_rows({{1, 2}, {2, 4}, {0, 0}}), {5, 10, 3}, 1, {1, 2}).residual_norm,
                   3);
  expect_solution(from_rows({{1, 1, 1}, {1, 1, 1}}), {1, 3}, 1, Values(3, 2.0 / 3));
}

TEST_F(SparseQr, AColumnThatDiesWithoutTheDenseRowIsRevived) {
  const Matrix A = from_rows({{1, -1, 0}, {0, 1, -1}, {1, 1, 1}});
  EXPECT_EQ(expect_solution(A, {-1, -1, 6}, 3, {1, 2, 3}).dense_rows, 0);
  EXPECT_EQ(expect_solution(A, {-1, -1, 6}, 3, {1, 2, 3}, 1e-14, {.dense_row_length = 3}).dense_rows, 1);
}

TEST_F(SparseQr, OneDenseRowTakesMegabytes) {
  constexpr Index n = 70'000;
  std::vector<Triplet<double>> entries;
  for (Index j = 0; j < n; ++j) entries.insert(entries.end(), {{j, j, 1}, {n, j, 1}});
  Values b(n + 1);
  b.back() = n + 1;
  const QrSummary summary = expect_solution(Matrix(n + 1, n, entries), b, n, Values(n, 1), 1e-11);
  EXPECT_EQ(summary.dense_rows, 1);
  EXPECT_LT(summary.planned_bytes, 30e6);
}

TEST_F(SparseQr, TheSummaryFollowsEveryCall) {
  SparseQR qr(runtime, from_rows({{1, -1, 0}, {0, 1, -1}, {1, 1, 1}, {0, 0, 0}}), {.dense_row_length = 3});
  const QrSummary& summary = qr.summary();
  EXPECT_EQ(summary.factorizations, 1);
  EXPECT_EQ(qr.r().rows(), 3);
  EXPECT_EQ(&qr.summary(), &summary);
  EXPECT_EQ(summary.factorizations, 2);
  EXPECT_THAT(qr.solve(Values{-1, -1, 6, 7}), Pointwise(DoubleNear(1e-14), Values{1, 2, 3}));
  EXPECT_EQ(summary.dense_rows, 1);
  EXPECT_DOUBLE_EQ(summary.residual_norm, 7);
}

TEST_F(SparseQr, DampingChangesWithoutANewAnalysis) {
  SparseQR qr(runtime, from_rows({{1, 0}, {0, 2}}), {.objective = {.damping = 0.0}});
  qr.reweight({.damping = 2.0});
  EXPECT_EQ(qr.summary().seconds.analyse, 0);
  EXPECT_THAT(qr.solve(Values{5, 4}), Pointwise(DoubleNear(1e-15), Values{1, 1}));
  SparseQR undeclared(runtime, from_rows({{1}}));
  EXPECT_THAT(refusal([&] { undeclared.reweight({.damping = 1.0}); }), HasSubstr("has to be declared"));
}

TEST_F(SparseQr, UnsortedRepeatedTripletsAreSummed) {
  expect_solution(Matrix(2, 5, {{1, 4, 4}, {0, 0, 1}, {0, 0, 1}}), {2, 8}, 2, {1, 0, 0, 0, 2});
}

TEST_F(SparseQr, ATallThinMatrixTakesMegabytes) {
  for (const bool store_zeros : {false, true}) {
    std::vector<Values> rows;
    Values b;
    for (int i = 0; i < 200'000; ++i) {
      rows.push_back(i % 2 == 0 ? Values{1, 0} : Values{0, 1});
      b.push_back(i % 2 == 0 ? 3 : 5);
    }
    EXPECT_LT(expect_solution(from_rows(rows, store_zeros), b, 2, {3, 5}, 1e-13).planned_bytes, 30e6);
  }
}

TEST_F(SparseQr, ManyIndependentPartsMakeFewTasks) {
  constexpr Index parts = 6000;
  std::vector<Triplet<double>> entries;
  Values b, x;
  for (Index k = 0; k < parts; ++k) {
    entries.insert(
        entries.end(),
        {{3 * k, 2 * k, 1}, {3 * k + 1, 2 * k + 1, 1}, {3 * k + 2, 2 * k, 1}, {3 * k + 2, 2 * k + 1, 1}});
    b.insert(b.end(), {1, 2, 3});
    x.insert(x.end(), {1, 2});
  }
  const Matrix A(3 * parts, 2 * parts, entries);
  const QrSummary summary = expect_solution(A, b, 2 * parts, x);
  EXPECT_LE(summary.flops, 40 * parts);
  EXPECT_LE(summary.subtree_tasks, 40);
}

TEST_F(SparseQr, AWideNullSpaceIsProjectedOut) {
  // Every column of a grid problem twice: the least norm splits each unknown evenly.
  const Matrix grid = grid_problem<double>(std::array<Index, 2>{20, 20});
  const Index n = grid.cols();
  std::vector<Triplet<double>> entries;
  for (Index j = 0; j < 2 * n; ++j) {
    const std::span<const Index32> rows = grid.view().column(j % n);
    for (std::size_t k = 0; k < rows.size(); ++k)
      entries.push_back({rows[k], j, grid.view().column_values(j % n)[k]});
  }
  Values b(2 * n, 0);
  b[grid.rows() - 1] = 2 * grid.view().column_values(0).back();
  expect_solution(Matrix(2 * n, 2 * n, entries), b, n, Values(2 * n, 1), 1e-11);
}

TEST_F(SparseQr, LargeFrontsAreTiledByDefault) {
  const Matrix A = grid_problem<double>(std::array<Index, 3>{22, 22, 22});
  const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
  const auto [x, summary] = least_squares(runtime, A, b, {.ordering = Ordering::amd});
  EXPECT_GT(summary.tiled_fronts, 0);
  EXPECT_LT(measure_accuracy<double>(A, x, b).backward_error, 1e-15);
}

TEST_F(SparseQr, TriangularMatricesNeedNoArithmetic) {
  const QrSummary summary =
      expect_solution(from_rows({{0, 0, 2}, {1, 1, 1}, {0, 4, 1}}), {6, 6, 11}, 3, {1, 2, 3});
  EXPECT_EQ(summary.singletons, 3);
  EXPECT_EQ(summary.flops, 0);
}

TEST_F(SparseQr, TheToleranceDecidesTheRank) {
  const Matrix A = from_rows({{1000, 1000}, {0, 1e-3}, {0, 0}});
  EXPECT_EQ(SparseQR(runtime, A).rank(), 2);
  EXPECT_EQ(SparseQR(runtime, A, {.tolerance = 1e-5}).rank(), 1);
  EXPECT_EQ(SparseQR(runtime, A, {.tolerance = 1e-5, .absolute_tolerance = true}).rank(), 2);
  EXPECT_EQ(SparseQR(runtime, A, {.tolerance = 1e-2, .absolute_tolerance = true}).rank(), 1);
}

TEST_F(SparseQr, WithNoToleranceTheRankStillCannotPassTheRows) {
  std::vector<Values> rows(5, Values(30));
  const DenseMatrix<double> random = random_dense<double>(5, 30);
  for (Index k = 0; k < 150; ++k) rows[k % 5][k / 5] = k < 15 ? 0 : random.values()[k];
  const QrOptions options{.ordering = Ordering::natural, .solution = Solution::basic, .tolerance = 0.0};
  EXPECT_EQ(SparseQR(runtime, from_rows(rows, true), options).rank(), 5);
}

TEST_F(SparseQr, BadInputIsNamed) {
  const Matrix good = from_rows({{1, 1}, {1, 2}});
  const auto refused = [&](const Matrix& A, const Values& b, const QrOptions& options = {}) {
    return refusal([&] { least_squares(runtime, A, b, options); });
  };
  EXPECT_THAT(refused(from_rows({{1, INFINITY}, {1, 2}}), {1, 1}),
              HasSubstr("an infinity in row 0, column 1"));
  EXPECT_THAT(refused(from_rows({{NAN, 1}, {1, 2}}), {1, 1}), HasSubstr("a NaN in row 0, column 0"));
  EXPECT_THAT(refused(good, {1, NAN}), HasSubstr("right-hand side has a NaN in row 1"));
  EXPECT_THAT(refused(good, {1, 1, 1}), HasSubstr("has 3 rows, but the matrix has 2"));
  EXPECT_THAT(refused(good, {1, 1}, {.tolerance = -1}), HasSubstr("tolerance"));
  EXPECT_THAT(refused(good, {1, 1}, {.objective = {.weights = {1, -1}}}), HasSubstr("weight"));
  EXPECT_THAT(refused(good, {1, 1}, {.objective = {.weights = {1}}}), HasSubstr("weight"));
  EXPECT_THAT(refused(good, {1, 1}, {.objective = {.damping = NAN}}), HasSubstr("damping"));
  EXPECT_THAT(refused(good, {1, 1}, {.last_columns = {2}}), HasSubstr("column 2"));
  EXPECT_THAT(refused(good, {1, 1}, {.tile_size = 6}), HasSubstr("multiple of 4"));
  EXPECT_THAT(refusal<Error>([&] { least_squares(runtime, from_rows({{1e-300}}), Values{1e300}); }),
              HasSubstr("overflows"));
}

TEST_F(SparseQr, ARefusedRefactorizationKeepsTheOldFactors) {
  SparseQR qr(runtime, from_rows({{2, 0}, {1, 1}}));
  EXPECT_THAT(refusal([&] {
                qr.refactorize(from_rows({{1, 1}, {1, 2}}));
              }),
              HasSubstr("row 0, column 1 (counting from 0) is outside"));
  EXPECT_THAT(refusal([&] { qr.refactorize(Values{1, 2}); }), HasSubstr("3 entries, but 2 values"));
  EXPECT_THAT(refusal([&] { qr.refactorize(Values{1, NAN, 2}); }), HasSubstr("NaN"));
  EXPECT_THAT(qr.solve(Values{2, 3}), Pointwise(DoubleNear(1e-15), Values{1, 2}));
  qr.refactorize(Values{1, 1, 1});
  EXPECT_THAT(qr.solve(Values{2, 3}), Pointwise(DoubleNear(1e-15), Values{2, 1}));
}

TEST_F(SparseQr, AnExceptionHalfwayLeavesTheRuntimeUsable) {
  const Matrix A = grid_problem<double>(std::array<Index, 2>{30, 30});
  bool interrupt = false;
  SparseQR qr(runtime, A, {.tile_size = 16, .progress = [&](std::string_view /*phase*/, double fraction) {
                             if (interrupt && fraction > 0.5) throw std::domain_error("stop");
                           }});
  Values b(A.rows(), 0);
  b.back() = A.view().column_values(0).back();
  interrupt = true;
  EXPECT_THROW(qr.refactorize(A), std::domain_error);
  EXPECT_THAT(refusal<Error>([&] { qr.solve(b); }), HasSubstr("no factors"));
  interrupt = false;
  qr.refactorize(A);
  EXPECT_THAT(qr.solve(b), Each(DoubleNear(1, 1e-11)));
}

TEST_F(SparseQr, ATaskCannotCallTheSolver) {
  const Matrix A = from_rows({{1, 1}, {1, 2}});
  runtime.submit(Codelet("solves", [&] { least_squares(runtime, A, Values{1, 1}); }));
  EXPECT_EQ(refusal<Error>([&] { runtime.wait(); }), "task 'solves': a task cannot wait");
}

}  // namespace
}  // namespace tessera::test
