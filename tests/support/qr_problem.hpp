#pragma once

#include <tessera/tessera.hpp>

#include "support/dense_reference.hpp"
#include "support/hard_matrices.hpp"
#include "support/runtime.hpp"

namespace tessera::test {

/// Under mpirun, spreads the factors over every rank however small they are. With a tile size, fronts of over
/// four tiles a side are shared too.
inline QrOptions on_every_rank(QrOptions options, std::optional<Index> tile_size = 8) {
  if (const int ranks = Launch::of_process().ranks; ranks > 1) {
    options.ranks = ranks;
    if (!options.tile_size) options.tile_size = tile_size;
  }
  return options;
}

/// Sparse matrices of small integers, so that dependent rows and columns are exactly so in every type.
template <class T>
class RandomProblem : public Draw {
 public:
  explicit RandomProblem(unsigned seed) : Draw(seed) {
    const Index largest = pick<Index>({4, 12, 30, 70});
    const Index cols = below(largest + 1);
    dense = DenseMatrix<T>(chance(0.15) ? below(6 * largest) : below(largest + 1), cols);
    fill(pick({1.5, 2.5, 4.0, 12.0}), pick<Index>({4, 1000}));
    if (dense.values().empty()) return;
    const Index dependent = pick<Index>({0, 1, cols / 4, cols});
    for (Index k = 0; k < dependent; ++k) replace_column();
    for (Index k = pick<Index>({0, 0, dense.rows() / 3}); k > 0; --k) replace_row();
  }

  /// With a few stored zeros.
  SparseMatrix<T> sparse() {
    std::vector<Triplet<T>> entries;
    for (Index j = 0; j < dense.cols(); ++j) {
      for (Index i = 0; i < dense.rows(); ++i) {
        if (dense(i, j) != T(0) || chance(0.003)) entries.push_back({i, j, dense(i, j)});
      }
    }
    return {dense.rows(), dense.cols(), entries};
  }

  QrOptions options() {
    const QrOptions drawn{.ordering = pick({Ordering::automatic, Ordering::amd, Ordering::colamd,
                                            Ordering::metis, Ordering::natural, Ordering::dissection}),
                          .solution = pick({Solution::minimum_norm, Solution::minimum_norm, Solution::basic}),
                          .tile_size = pick<std::optional<Index>>({4, 4, 8, 20, std::nullopt}),
                          .batches = pick<std::optional<bool>>({true, false, std::nullopt}),
                          // With no batches, every front then goes in panels, even where there is no GPU.
                          .device = pick<std::optional<Device>>({Device::cuda, std::nullopt})};
    return on_every_rank(drawn, std::nullopt);
  }

  DenseMatrix<T> dense;

 private:
  T small_integer() {
    const auto part = [&] { return static_cast<Real<T>>(pick({-3, -2, -1, 1, 2, 3})); };
    if constexpr (is_complex<T>) {
      return T{part(), part()};
    } else {
      return part();
    }
  }

  /// A narrow band gives a deep tree, and a wide one a few large fronts.
  void fill(double entries_per_row, Index band) {
    for (Index i = 0; i < dense.rows() && dense.cols() > 0; ++i) {
      const Index start = below(dense.cols());
      for (Index k = below(static_cast<Index>(2 * entries_per_row) + 1); k > 0; --k) {
        dense(i, (start + below(band)) % dense.cols()) = small_integer();
      }
    }
  }

  /// By nothing, by another, or by the difference of two others.
  void replace_column() {
    const Index j = below(dense.cols()), a = below(dense.cols()), b = below(dense.cols());
    const T first = chance(0.8) ? 1 : 0, second = chance(0.6) ? 1 : 0;
    for (Index i = 0; i < dense.rows(); ++i) dense(i, j) = first * dense(i, a) - second * dense(i, b);
  }

  void replace_row() {
    const Index i = below(dense.rows()), a = below(dense.rows());
    const T factor = chance(0.7) ? 2 : 0;
    for (Index j = 0; j < dense.cols(); ++j) dense(i, j) = factor * dense(a, j);
  }
};

/// Of singular values, those over a share of the largest.
inline Index count_above(const Values& values, double share) {
  return std::ranges::count_if(values, [&](double value) { return value > share * values[0]; });
}

template <class T>
class RandomQrTest : public RuntimeTest {
 protected:
  static constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();
  /// Between rounding errors and this, a singular value makes the rank a matter of opinion.
  static constexpr double clear_gap = epsilon > 1e-10 ? 1e-2 : 1e-4;

  static std::optional<Index> clear_rank(const Reference& A) {
    const std::vector<double> values = singular_values(with_unit_columns(A));
    const Index rank = count_above(values, 1e-13);
    return rank == count_above(values, clear_gap) ? std::optional(rank) : std::nullopt;
  }

  static void expect_solution(const DenseMatrix<T>& dense, const DenseMatrix<T>& B, const DenseMatrix<T>& X,
                              Index rank, Solution solution) {
    const Reference A = widen(dense);
    const Reference expected = pseudoinverse_solution(A, widen(B), 1e-13);
    const std::vector<double> values = singular_values(A);
    const double largest = rank > 0 ? values[0] : 1;
    const double condition = rank > 0 ? largest / values[rank - 1] : 1;
    const double b_norm = norm<T>(B.values());
    // The usual perturbation bounds of least squares, with a modest constant.
    const double fit_bound = 200 * epsilon * (largest * norm<T>(X.values()) + condition * b_norm);
    EXPECT_LE(distance(product(A, widen(X)), product(A, expected)), fit_bound);
    if (solution == Solution::minimum_norm) {
      EXPECT_LE(distance(widen(X), expected), fit_bound * condition / largest);
      return;
    }
    for (Index k = 0; k < X.cols(); ++k) {
      const std::span<const T> x = X.view().column(k);
      EXPECT_GE(std::count(x.begin(), x.end(), T(0)), X.rows() - rank);
    }
  }

  static unsigned trials() {
    const char* const wanted = std::getenv("TESSERA_TEST_TRIALS");
    return wanted != nullptr ? std::atoi(wanted) : 200;
  }
};

using Scalars = testing::Types<float, double, std::complex<float>, std::complex<double>>;

}  // namespace tessera::test
