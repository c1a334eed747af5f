#include <array>

#include "support/qr_problem.hpp"

namespace tessera::test {
namespace {

template <class T>
using QrProperties = RandomQrTest<T>;
TYPED_TEST_SUITE(QrProperties, Scalars, );

TYPED_TEST(QrProperties, RankAndSolutionMatchTheSvd) {
  using T = TypeParam;
  unsigned checked = 0, tiled_and_deficient = 0, wide = 0, empty = 0;
  for (unsigned seed = 0; seed < this->trials(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomProblem<T> problem(seed);
    const std::optional<Index> rank = this->clear_rank(widen(problem.dense));
    if (!rank) continue;
    const SparseMatrix<T> A = problem.sparse();
    const DenseMatrix<T> B =
        random_dense<T>(A.rows(), problem.template pick<Index>({0, 1, 1, 1, 3, 9, 50}), seed);
    const QrOptions options = problem.options();

    const auto [X, summary] = least_squares(this->runtime, A, B, options);
    ASSERT_EQ(summary.rank, *rank);
    this->expect_solution(problem.dense, B, X, *rank, options.solution);
    EXPECT_NEAR(summary.residual_norm, distance(product(widen(problem.dense), widen(X)), widen(B)),
                1000 * this->epsilon * (norm<T>(A.values()) * norm<T>(X.values()) + norm<T>(B.values())));

    SparseQR qr(this->runtime, A, options);
    ASSERT_EQ(qr.rank(), *rank);
    this->expect_solution(problem.dense, B, qr.solve(B), *rank, options.solution);

    ++checked;
    tiled_and_deficient += summary.tiled_fronts > 0 && *rank < std::min(A.rows(), A.cols()) ? 1 : 0;
    wide += summary.transposed ? 1 : 0;
    empty += problem.dense.values().empty() ? 1 : 0;
  }
  EXPECT_GT(checked, this->trials() / 2);
  EXPECT_GT(std::min(tiled_and_deficient, wide), checked / 10);
  EXPECT_GT(empty, 0);
}

TYPED_TEST(QrProperties, RefactorizingOnASubsetFindsTheNewRank) {
  using T = TypeParam;
  unsigned changed_rank = 0, analysed_again = 0, kept_analysis = 0;
  const auto fewest = [&] { return std::min({changed_rank, analysed_again, kept_analysis}); };
  for (unsigned seed = 0; seed < this->trials() / 2 || (seed < 100 && fewest() == 0); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomProblem<T> problem(seed + 1'000'000);
    const QrOptions options = problem.options();
    SparseQR qr(this->runtime, problem.sparse(), options);
    const Index old_rank = qr.rank();

    std::vector<Triplet<T>> subset;
    for (Index j = 0; j < problem.dense.cols(); ++j) {
      for (Index i = 0; i < problem.dense.rows(); ++i) {
        T& value = problem.dense(i, j) *= T(problem.pick({0, 1, 1, 1, -2}));
        if (value != T(0)) subset.push_back({i, j, value});
      }
    }
    const std::optional<Index> rank = this->clear_rank(widen(problem.dense));
    if (!rank) continue;
    qr.refactorize(SparseMatrix<T>(problem.dense.rows(), problem.dense.cols(), subset));
    ASSERT_EQ(qr.rank(), *rank);
    const DenseMatrix<T> B = random_dense<T>(problem.dense.rows(), 2, seed);
    this->expect_solution(problem.dense, B, qr.solve(B), *rank, options.solution);
    changed_rank += *rank != old_rank ? 1 : 0;
    ++(qr.summary().seconds.analyse > 0 ? analysed_again : kept_analysis);
  }
  EXPECT_GT(fewest(), this->trials() / 60);
}

TYPED_TEST(QrProperties, TheUnitsOfColumnsChangeNoBitOfTheBasicSolution) {
  using T = TypeParam;
  if (this->runtime.machine().gpus > 0) GTEST_SKIP() << "rounding depends on which tasks a GPU takes";
  for (unsigned seed = 0; seed < this->trials() / 5; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomProblem<T> problem(seed + 2'000'000);
    SparseMatrix<T> A = problem.sparse();
    const DenseMatrix<T> b = random_dense<T>(A.rows(), 1, seed);
    QrOptions options = problem.options();
    options.solution = Solution::basic;
    const auto plain = least_squares(this->runtime, A, b, options);

    std::vector<Real<T>> units(A.cols());
    for (Index j = 0; j < A.cols(); ++j) {
      units[j] = std::ldexp(Real<T>(1), problem.pick({-40, -7, 0, 40}));
      for (Index p = A.view().column_starts[j]; p < A.view().column_starts[j + 1]; ++p)
        A.values()[p] *= units[j];
    }
    const auto scaled = least_squares(this->runtime, A, b, options);
    ASSERT_EQ(scaled.summary.rank, plain.summary.rank);
    for (Index j = 0; j < A.cols(); ++j) ASSERT_EQ(scaled.x(j, 0) * units[j], plain.x(j, 0));
  }
}

TEST(QrRepeatability, EveryRunAndNumberOfWorkersGivesTheSameBits) {
  const auto solve_all = [](int threads) {
    Runtime runtime({.threads = threads, .reproducible = true});
    std::vector<double> bits;
    const auto solve = [&](const SparseMatrix<double>& A, const QrOptions& options) {
      const DenseMatrix<double> X = least_squares(runtime, A, random_dense<double>(A.rows(), 2), options).x;
      bits.insert(bits.end(), X.values().begin(), X.values().end());
    };
    for (unsigned seed = 0; seed < 25; ++seed) {
      RandomProblem<double> problem(seed);
      const SparseMatrix<double> A = problem.sparse();
      solve(A, problem.options());
    }
    solve(grid_problem<double>(std::array<Index, 3>{11, 12, 13}),
          {.ordering = Ordering::metis, .tile_size = 48});
    solve(grid_problem<double>(std::array<Index, 2>{90, 80}), {});
    return bits;
  };
  const std::vector<double> first = solve_all(2);
  for (const int threads : {2, 1, 8}) EXPECT_TRUE(solve_all(threads) == first) << threads << " workers";
}

}  // namespace
}  // namespace tessera::test
