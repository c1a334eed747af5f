// Each operation among the ranks, against the same call in one process.

#include <tessera/tessera.hpp>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using Matrix = DenseMatrix<double>;

Matrix dominant(Index order) {
  Matrix A = random_dense<double>(order, order, 4);
  for (Index i = 0; i < order; ++i) A(i, i) += 30;
  return A;
}

class AmongRanks : public RuntimeTest {
 protected:
  void expect_as_alone(const std::function<Matrix()>& compute) {
    const std::size_t sent_before = runtime.traffic().bytes;
    const Matrix found = compute();
    EXPECT_EQ(std::ranges::max(runtime.gather(runtime.traffic().bytes - sent_before)) > 0,
              runtime.ranks() > 1);
    const OnThisRank alone;
    const Matrix wanted = compute();
    ASSERT_EQ(found.values().size(), wanted.values().size());
    double error = 0;
    for (std::size_t k = 0; k < found.values().size(); ++k)
      error += std::abs(found.values()[k] - wanted.values()[k]);
    EXPECT_LT(error, 1e-10 * norm(wanted.values()));
  }

  TiledMatrix<double> spread(Matrix A, Index tile) {
    TiledMatrix<double> given(runtime, A.view(), untiled, untiled);
    TiledMatrix<double> shares(runtime, Partition(A.rows(), tile), Partition(A.cols(), tile),
                               block_cyclic(runtime));
    blas.submit_copy(given, shares);
    return shares;
  }

  Matrix gathered(TiledMatrix<double>& shares) {
    Matrix A(shares.rows(), shares.cols());
    TiledMatrix<double> whole(runtime, A.view(), shares.row_partition(), shares.col_partition());
    blas.submit_copy(shares, whole);
    runtime.wait(whole);
    return A;
  }

  const Blas<double> blas{runtime};
};

TEST_F(AmongRanks, BlasOnBlockCyclicMatrices) {
  expect_as_alone([&] {
    auto A = spread(random_dense<double>(150, 90), 32), B = spread(random_dense<double>(90, 150, 2), 40);
    auto C = spread(random_dense<double>(150, 150, 3), 32), D = spread(dominant(150), 48);
    blas.submit_gemm(Operation::none, Operation::none, 2, A, B, 0.5, C);
    blas.submit_syrk(Triangle::upper, Operation::none, 1, A, 1, C);
    blas.submit_trsm(Side::left, Triangle::lower, Operation::none, Diagonal::stored, 1, D, C);
    blas.submit_trmm(Side::right, Triangle::upper, Operation::none, Diagonal::unit, 1, D, C);
    return gathered(C);
  });
}

TEST_F(AmongRanks, ALargeProductOfPlainViewsIsShared) {
  expect_as_alone([&] {
    const Matrix A = random_dense<double>(900, 900);
    Matrix C(900, 900);
    blas.gemm(Operation::none, Operation::transpose, 1, A, A, 0, C);
    return C;
  });
}

TEST_F(AmongRanks, LeastSquaresOfEveryGrid) {
  for (const Index rows : {70, 400, 1000}) {
    const Matrix A = random_dense<double>(rows, 48), B = random_dense<double>(rows, 3, 2);
    expect_as_alone([&] {
      auto a = spread(A, 20), b = spread(B, 33), x = spread(Matrix(48, 3), 16);
      const DenseQR factors(runtime, a, {.tile_size = 16, .block_rows = 64});
      EXPECT_EQ(factors.dependent_column(), std::nullopt);
      factors.submit_solve(b, x);
      return gathered(x);
    });
    expect_as_alone([&] { return least_squares(runtime, A, B, {.tile_size = 16}).x; });
  }
}

TEST_F(AmongRanks, ATallMatrixSendsOnlyTriangles) {
  const Partition rows(64'000, 500);
  TiledMatrix<double> A(runtime, rows, Partition(32), block_cyclic(runtime.ranks(), 1));
  const DenseQR factors(runtime, A, {.tile_size = 32});
  runtime.wait();
  EXPECT_LT(runtime.traffic().bytes, 8 * 32 * 32 * 8);
}

TEST_F(AmongRanks, CorrelationInEveryForm) {
  Matrix X = random_dense<double>(700, 30);
  for (const bool pairwise : {false, true}) {
    if (pairwise) X(3, 4) = X(650, 7) = NAN;
    const CorrelationOptions options{.pairwise = pairwise, .tile_size = 8, .block_rows = 50};
    expect_as_alone([&] { return correlate(runtime, X, options).correlation; });
    expect_as_alone([&] {
      auto x = spread(X, 16), R = spread(Matrix(30, 30), 16);
      Vector<double> means(runtime, 30), deviations(runtime, 30);
      submit_correlate<double>(runtime, x, {R, means, deviations}, options);
      return gathered(R);
    });
    expect_as_alone([&] {
      CorrelationStream stream(runtime, 30, options);
      stream.add(StridedView<const double>(X).row_range(0, 333));
      EXPECT_EQ(stream.result().counts[0], 333);
      stream.add(StridedView<const double>(X).row_range(333, 367));
      return stream.result().correlation;
    });
  }
}

TEST_F(AmongRanks, ASparseProductSendsOnlyTheEntriesThatAreNeeded) {
  constexpr Index side = 240, rows = side * side;
  const Partition shares(rows, rows / runtime.ranks());
  const RowRange own{shares.start(runtime.rank()), shares.start(runtime.rank() + 1)};
  const SparseOperator A(runtime, stencil_matrix<double>(std::array{side, side}, 1, 1, no_memory_limit, own),
                         {.shares = shares});
  Vector<double> x(runtime, A.col_partition()), y(runtime, A.partition());
  A.submit_multiply(x, y);
  const Index neighbours = (own.first > 0 ? 1 : 0) + (own.end < rows ? 1 : 0);
  EXPECT_EQ(runtime.traffic().bytes, neighbours * side * sizeof(double));
  EXPECT_THAT(refusal([&] {
                SparseOperator(runtime, grid_problem<double>(std::array<Index, 2>{3, 3}), {.shares = shares});
              }),
              HasSubstr("do not fit"));
}

TEST_F(AmongRanks, SparseProductsOfAWholeMatrixAndItsUpdates) {
  const SparseMatrix<double> first = stencil_matrix<double>(std::array<Index, 2>{160, 160});
  const SparseMatrix<double> second = blocked_band<double>({first.rows(), first.cols(), 3, 2, 40});
  for (const Operation operation : {Operation::none, Operation::transpose}) {
    expect_as_alone([&] {
      SparseOperator A(runtime, first);
      Matrix X = random_dense<double>(A.rows(), 2), Y = X;
      A.multiply(2, X, -1, Y, operation);
      A.update(second.view());
      A.scale(1 / A.infinity_norm());
      A.multiply(Y, X, operation);
      return X;
    });
  }
}

TEST_F(AmongRanks, OneRankAloneCannotUseASharedOperator) {
  const SparseMatrix<double> stencil = stencil_matrix<double>(std::array<Index, 2>{160, 160});
  SparseOperator A(runtime, stencil);
  Matrix X(A.rows(), 1), Y = X;
  const char* const answer = runtime.ranks() > 1 ? "shared among the ranks" : "nothing";
  const OnThisRank alone;
  EXPECT_THAT(refusal([&] { A.multiply(X, Y); }), HasSubstr(answer));
  EXPECT_THAT(refusal([&] { A.update(stencil.view()); }), HasSubstr(answer));
  EXPECT_THAT(refusal([&] { static_cast<void>(A.infinity_norm()); }), HasSubstr(answer));
}

}  // namespace
}  // namespace tessera::test
