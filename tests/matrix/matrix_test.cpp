#include <array>
#include <cmath>

#include <tessera/generate.hpp>

#include "support/support.hpp"

namespace tessera::test {
namespace {

TEST(FormatBytes, KeepsThreeDigits) {
  EXPECT_EQ(format_bytes(512), "512 B");
  EXPECT_EQ(format_bytes(7.34e6), "7.34 MB");
  EXPECT_EQ(format_bytes(999.7e6), "1 GB");
}

TEST(Norm, HoldsAtBothEndsOfTheRange) {
  for (const double scale : {0.0, 1.0, 1e200, 1e-200, 1e-160, 0x1p-1070}) {
    EXPECT_DOUBLE_EQ(norm<double>(std::array{scale, 2 * scale, 0.0, -2 * scale, 4 * scale}), 5 * scale);
  }
  EXPECT_EQ(norm<std::complex<float>>(std::array{std::complex(0x3p100F, 0x4p100F)}), 0x5p100);
  EXPECT_TRUE(std::isnan(norm<double>(std::array{0.0, std::nan("")})));
  EXPECT_TRUE(std::isinf(norm<double>(std::array{1.0, HUGE_VAL})));
}

TEST(SparseMatrix, SortsTripletsAndSumsRepeatsInOrder) {
  const SparseMatrix<double> A(3, 3, {{2, 0, 1e20}, {0, 2, 0}, {2, 0, -1e20}, {0, 0, 5}, {2, 0, 1}});
  EXPECT_EQ(copy_of(A.view().column_starts), (std::vector<Index>{0, 2, 2, 3}));
  EXPECT_EQ(copy_of(A.view().row_indices), (std::vector<Index32>{0, 2, 0}));
  EXPECT_EQ(copy_of(A.values()), (std::vector<double>{5, 1, 0}));
}

TEST(SparseMatrix, RefusesBrokenArrays) {
  using Matrix = SparseMatrix<double>;
  EXPECT_THAT(refusal([] { return Matrix(2, 1, {0, 2}, {1, 1}, {1, 1}); }), HasSubstr("ascending"));
  EXPECT_THAT(refusal([] { return Matrix(2, 1, {0, 1}, {2}, {1}); }), HasSubstr("outside the 2 rows"));
  EXPECT_THAT(refusal([] { return Matrix(2, 2, {0, 9, 1}, {0}, {1}); }), HasSubstr("from 0 to 9"));
  EXPECT_THAT(refusal([] { return Matrix(2, 1, {0, 1}, {0}, {}); }), HasSubstr("0 values"));
  EXPECT_THAT(refusal([] { return Matrix(2, 2, {{0, 2, 1}}); }), HasSubstr("(0, 2)"));
}

TEST(SparseMatrix, FindsOneBadRowAnywhereInLongColumns) {
  std::vector<Index32> good(300);
  for (Index32 k = 0; k < 300; ++k) good[k] = k % 100;
  const std::vector<Index> starts = {0, 100, 100, 200, 300};
  SparsePattern{100, 4, starts, good}.validate();
  for (std::size_t k = 0; k < good.size(); ++k) {
    for (const int change : {-1, 1}) {
      std::vector<Index32> rows = good;
      rows[k] += change;
      EXPECT_THROW((SparsePattern{100, 4, starts, rows}.validate()), InputError) << k;
    }
  }
}

TEST(SparseMatrix, AdjointProductConjugates) {
  const SparseMatrix<Complex> A(2, 1, {{0, 0, {0, 1}}, {1, 0, 3}});
  const DenseMatrix<Complex> x(2, 1, {1, 2});
  DenseMatrix<Complex> y(1, 1, {10});
  multiply_add<Complex>(2, adjoint(A.view()), x, y);
  EXPECT_EQ(y(0, 0), Complex(22, -2));
  EXPECT_THROW(multiply_add<Complex>(2, A, x, y), InputError);
}

TEST(Accuracy, IsTheSameAtEveryScale) {
  for (const auto& [a, x] : {std::pair{1.0, 1.0}, {1e200, 1}, {1e-200, 1}, {1e200, 1e-200}, {1, 1e200}}) {
    // r = (-1, 3) and Aᴴr = 2, so the terms are √10 / (√2 + 4) and 2 / √20.
    const SparseMatrix<double> A(2, 1, {{0, 0, a}, {1, 0, a}});
    const Accuracy accuracy = measure_accuracy<double>(A, DenseMatrix<double>(1, 1, {x}),
                                                       DenseMatrix<double>(2, 1, {0, 4 * a * x}));
    EXPECT_NEAR(accuracy.residual_norm / (a * x), std::sqrt(10), 1e-14);
    EXPECT_NEAR(accuracy.backward_error, 2 / std::sqrt(20), 1e-15);
  }
}

TEST(Generate, RandomDenseFollowsSplitMix64) {
  EXPECT_EQ(random_dense<double>(1, 1, 0)(0, 0), 0x0.e220a8397b1dcp1 - 1);
  EXPECT_NE(random_dense<double>(1, 1, 1)(0, 0), random_dense<double>(1, 1, 2)(0, 0));
}

TEST(Generate, GridHasOneDifferenceForEachEdge) {
  const auto rows = adjoint(grid_problem<float>(std::array<Index, 3>{2, 3, 4}).view());
  ASSERT_EQ(rows.rows(), 24);
  ASSERT_EQ(rows.cols(), 12 + 16 + 18 + 1);
  for (Index edge = 0; edge < 46; ++edge) {
    const auto nodes = rows.view().column(edge);
    const auto weights = rows.view().column_values(edge);
    ASSERT_EQ(nodes.size(), 2);
    const Index step = nodes[1] - nodes[0];
    EXPECT_TRUE(step == 1 || step == 2 || step == 6);
    EXPECT_TRUE(weights[0] >= 0.5 && weights[0] < 1.5 && weights[1] == -weights[0]);
  }
  EXPECT_EQ(copy_of(rows.view().column_values(46)), std::vector<float>{1});
}

TEST(Generate, StencilIsHermitianAndDiagonallyDominant) {
  const SparseMatrix<Complex> A = stencil_matrix<Complex>(std::array<Index, 3>{4, 3, 2}, 2);
  EXPECT_EQ(A.rows(), 48);
  EXPECT_EQ(A.entries(), 4 * 10 * 7 * 4);
  const SparseMatrix<Complex> image = adjoint(A.view());
  EXPECT_EQ(copy_of(image.values()), copy_of(A.values()));
  EXPECT_EQ(copy_of(image.view().row_indices), copy_of(A.view().row_indices));
  for (Index j = 0; j < A.cols(); ++j) {
    double excess = 0;
    for (std::size_t k = 0; k < A.view().column(j).size(); ++k) {
      const Complex value = A.view().column_values(j)[k];
      excess += A.view().column(j)[k] == j ? value.real() : -std::abs(value);
    }
    EXPECT_GT(excess, 0);
  }
}

TEST(Generate, BandHasAlignedBlocksAndRaggedEdges) {
  const auto A = blocked_band<double>({7, 7, 2, 2, 3});
  EXPECT_EQ(copy_of(A.view().column_starts), (std::vector<Index>{0, 4, 8, 15, 22, 29, 36, 39}));
  EXPECT_EQ(blocked_band<double>({4, 40, 2, 2, 3}).entries(), 24);
}

TEST(Generate, SquareBandIsDiagonallyDominant) {
  for (const BandShape& shape : {BandShape{23, 23, 7, 2, 1}, {23, 23, 2, 5, 1}, {23, 23, 3, 3, 99}}) {
    const auto A = blocked_band<Complex>(shape);
    for (Index j = 0; j < A.cols(); ++j) {
      double margin = 0;
      for (Index k = A.view().column_starts[j]; k < A.view().column_starts[j + 1]; ++k) {
        margin += std::abs(A.values()[k]) * (A.view().row_indices[k] == j ? 1 : -2);
      }
      EXPECT_GT(margin, 0.99);
    }
  }
}

TEST(Generate, RefusesBadAndHugeSizes) {
  using Sides = std::vector<Index>;
  for (const Sides& sides :
       {Sides{4}, Sides{4, 0}, Sides{Index{1} << 40, Index{1} << 40}, Sides{40000, 40000}}) {
    EXPECT_THROW(grid_problem<double>(sides), InputError);
  }
  EXPECT_THROW(grid_problem<double>(Sides{5000, 5000}, 1, 1000000), MemoryError);
  EXPECT_THROW(blocked_band<double>({4, 4, 0, 1, 1}), InputError);
  EXPECT_THROW(blocked_band<double>({max_dimension, max_dimension, 1, 1, max_dimension}), MemoryError);
  EXPECT_THROW(random_dense<double>(-1, 1), InputError);
}

}  // namespace
}  // namespace tessera::test
