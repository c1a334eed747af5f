// Seeded random products and solves through the public API, against the naive loop.

#include <tessera/sparse_operator.hpp>

#include "support/runtime.hpp"
#include "support/sparse_reference.hpp"

namespace tessera::test {
namespace {

template <class T>
SparseMatrix<T> with_entries(const SparseMatrix<T>& A, const std::function<bool(Triplet<T>&)>& keep) {
  std::vector<Triplet<T>> triplets;
  const SparseView<T> view = A;
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index k = view.column_starts[j]; k < view.column_starts[j + 1]; ++k) {
      Triplet<T> entry{view.row_indices[k], j, view.values[k]};
      if (keep(entry)) triplets.push_back(entry);
    }
  }
  return {A.rows(), A.cols(), triplets};
}

template <class T>
class Products : public RuntimeTest {
 protected:
  /// Calls check(dice, matrix, its operator), with formats, bands and symmetry at random.
  template <class Check>
  void for_each_operator(Check check) {
    for (int seed = 0; seed < trials_over(2) && !HasFailure(); ++seed) {
      Dice<T> dice(seed);
      const Mirror mirror = dice.one_of({Mirror::none, Mirror::none, Mirror::symmetric, Mirror::hermitian});
      const SparseMatrix<T> A = dice.matrix(mirror);
      const std::vector<SparseFormat> formats =
          sparse_formats(is_complex<T>, mirror != Mirror::none && dice.below(4) != 0);
      ProductOptions options;
      if (dice.below(5) != 0)
        options.format = formats[dice.below(2) == 0 ? std::ssize(formats) - 1 - dice.below(3)
                                                    : dice.below(std::ssize(formats))];
      if (dice.below(4) != 0) options.bands = 1 + dice.below(5);
      const Index side = mirror == Mirror::none ? 0 : dice.below(3) - 1;
      if (side != 0)
        options.symmetry = mirror == Mirror::hermitian ? Symmetry::hermitian : Symmetry::symmetric;
      declared = side != 0;

      SparseOperator<T> op(
          runtime, with_entries<T>(A, [&](Triplet<T>& entry) { return (entry.row - entry.col) * side >= 0; }),
          options);
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << name_of(op.summary().format) << " in "
                                      << op.summary().bands << " bands");
      check(dice, A, op);
    }
  }

  static Index count_vectors(Dice<T>& dice, const SparseMatrix<T>& A) {
    return A.cols() > 10'000 ? 1 : dice.template one_of<Index>({0, 1, 1, 1, 3, 8, 9});
  }

  static Partition random_partition(Dice<T>& dice, Index size) {
    return Partition(size, dice.below(2) == 0 ? untiled : size / 6 + 1 + dice.below(9));
  }

  TiledMatrix<T> tiled_copy(StridedView<T> X, const Partition& rows, const Partition& cols) {
    TiledMatrix<T> tiled(runtime, rows, cols);
    for (Index k = 0; k < X.rows() * X.cols(); ++k) tiled.view()[k] = X(k % X.rows(), k / X.rows());
    return tiled;
  }
  void copy_back(TiledMatrix<T>& tiled, StridedView<T> X) {
    runtime.wait(tiled);
    for (Index k = 0; k < X.rows() * X.cols(); ++k) X(k % X.rows(), k / X.rows()) = tiled.view()[k];
  }

  bool declared = false;
};
TYPED_TEST_SUITE(Products, ScalarTypes, );

TYPED_TEST(Products, OnViewsMatchTheNaiveLoop) {
  using T = TypeParam;
  this->for_each_operator([&](Dice<T>& dice, const SparseMatrix<T>& A, SparseOperator<T>& op) {
    for (const Operation operation : {Operation::none, Operation::transpose, Operation::adjoint}) {
      RandomProduct<T> p(dice, A, operation, this->count_vectors(dice, A));
      op.multiply(p.alpha, p.X.view(), p.beta, p.Y.view(), operation);
      EXPECT_TRUE(p.is_done()) << "operation " << static_cast<int>(operation);
    }
  });
}

TYPED_TEST(Products, OnRuntimeDataOfAnyTilingMatchTheNaiveLoop) {
  using T = TypeParam;
  this->for_each_operator([&](Dice<T>& dice, const SparseMatrix<T>& A, SparseOperator<T>& op) {
    for (const Operation operation :
         {Operation::none, dice.one_of({Operation::transpose, Operation::adjoint})}) {
      RandomProduct<T> p(dice, A, operation, this->count_vectors(dice, A));
      const Partition cols(p.X.cols, dice.one_of({untiled, Index{4}}));
      const TiledMatrix<T> X = this->tiled_copy(p.X.view(), this->random_partition(dice, p.X.rows), cols);
      const bool by_bands = p.Y.rows == A.rows() && dice.below(2) == 0;
      TiledMatrix<T> Y = this->tiled_copy(
          p.Y.view(), by_bands ? op.partition() : this->random_partition(dice, p.Y.rows), cols);
      op.submit_multiply(p.alpha, X, p.beta, Y, operation);
      this->copy_back(Y, p.Y.view());
      EXPECT_TRUE(p.is_done()) << "operation " << static_cast<int>(operation);
    }
  });
}

TYPED_TEST(Products, ScalingSumsAndNewValuesMatchTheEntries) {
  using T = TypeParam;
  this->for_each_operator([&](Dice<T>& dice, const SparseMatrix<T>& A, SparseOperator<T>& op) {
    const T factor = dice.number() + T(4);
    op.scale(factor);
    op.negate();
    std::vector<T> sums(A.rows());
    std::vector<double> moduli(A.rows());
    const SparseMatrix<T> scaled = with_entries<T>(A, [&](Triplet<T>& entry) {
      sums[entry.row] += entry.value *= -factor;
      moduli[entry.row] += std::abs(entry.value);
      return true;
    });
    const auto expect_products_of = [&](const SparseMatrix<T>& matrix) {
      RandomProduct<T> p(dice, matrix, dice.operation(), 1);
      op.multiply(p.alpha, p.X.view(), p.beta, p.Y.view(), p.operation);
      EXPECT_TRUE(p.is_done());
    };
    expect_products_of(scaled);
    EXPECT_TRUE(same_numbers(op.row_sums(), sums));
    const std::vector<Real<T>> computed = op.absolute_row_sums();
    ASSERT_EQ(computed.size(), moduli.size());
    for (Index i = 0; i < A.rows(); ++i) ASSERT_NEAR(computed[i], moduli[i], 1e-5 * moduli[i]) << "row " << i;
    const double norm = moduli.empty() ? 0 : std::ranges::max(moduli);
    EXPECT_NEAR(op.infinity_norm(), norm, 1e-5 * norm);

    // Unless symmetry was declared, the new values need not keep it.
    const bool keep_symmetry = this->declared || dice.below(2) == 0;
    const SparseMatrix<T> renewed = with_entries<T>(A, [&](Triplet<T>& entry) {
      entry.value = keep_symmetry ? entry.value * T(3) : dice.number();
      return true;
    });
    const SparseFormat format = op.summary().format;
    op.update(renewed);
    EXPECT_TRUE(!keep_symmetry || op.summary().format == format);
    expect_products_of(renewed);
  });
}

TYPED_TEST(Products, TriangularSolvesUndoTheNaiveProduct) {
  using T = TypeParam;
  const std::vector<SparseFormat> formats = sparse_formats(is_complex<T>, false);
  for (int seed = 0; seed < trials_over(1) && !this->HasFailure(); ++seed) {
    Dice<T> dice(seed);
    const SparseMatrix<T> random = dice.matrix(Mirror::none, true);
    const Index order = random.rows();
    if (order > 10'000) continue;
    const bool lower = dice.below(2) == 0;
    const bool unit = dice.below(3) == 0;
    std::vector<Triplet<T>> stored;
    std::vector<Triplet<T>> meant;
    with_entries<T>(random, [&](Triplet<T>& entry) {
      if (entry.row != entry.col) stored.push_back(entry);
      if (lower ? entry.row > entry.col : entry.row < entry.col) meant.push_back(entry);
      return false;
    });
    for (Index i = 0; i < order; ++i) {
      T pivot = dice.one_of({T(1), T(-1), T(2)});
      if constexpr (is_complex<T>) pivot *= dice.one_of({T(1), T(0, 1)});
      if (!unit || i % 2 == 0) stored.push_back({i, i, pivot});
      meant.push_back({i, i, unit ? T(1) : pivot});
    }
    // The last three formats are not blocks.
    const std::optional<SparseFormat> format =
        seed % 8 == 0 ? std::nullopt : std::optional(formats[seed % (formats.size() - 3)]);
    const SparseTriangle<T> triangle(this->runtime, SparseMatrix<T>(order, order, stored),
                                     lower ? Triangle::lower : Triangle::upper,
                                     unit ? Diagonal::unit : Diagonal::stored, format);

    const Operation operation = dice.operation();
    Vectors<T> X = dice.vectors(order, 1 + dice.below(3));
    Vectors<T> B = X;
    naive_product<T>(1, SparseMatrix<T>(order, order, meant), operation, X.view(), 0, B.view());
    if (dice.below(2) == 0) {
      triangle.solve(B.view(), operation);
    } else {
      TiledMatrix<T> tiled =
          this->tiled_copy(B.view(), this->random_partition(dice, order), Partition(B.cols, 2));
      triangle.submit_solve(tiled, operation);
      this->copy_back(tiled, B.view());
    }
    EXPECT_TRUE(same_numbers(B.memory, X.memory)) << "seed " << seed << ", " << name_of(triangle.format());
  }
}

}  // namespace
}  // namespace tessera::test
