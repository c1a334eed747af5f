#pragma once

#include <tessera/tessera.hpp>

namespace tessera::test {

inline double distance(std::span<const double> a, std::span<const double> b) {
  double largest = 0;
  for (std::size_t k = 0; k < a.size(); ++k)
    largest = std::abs(a[k] - b[k]) <= largest ? largest : std::abs(a[k] - b[k]);
  return largest;
}

/// Runs a job of the library's, whose kind and size follow from `number`, and returns its error.
inline double error_of_job(Runtime& runtime, Index number) {
  const Index side = 3 + number / 6 % 23;
  const SparseMatrix<double> A = grid_problem<double>(std::array{side, side});
  const DenseMatrix<double> x = random_dense<double>(A.cols(), 1), D = random_dense<double>(A.cols(), side);
  DenseMatrix<double> b(A.rows(), 1), y = b;
  multiply_add<double>(1, A, x, b);
  const std::optional<Index> tile = number % 7 == 0 ? std::optional(16) : std::nullopt;
  switch (number % 6) {
    case 0:
      return distance(x.values(), least_squares(runtime, A, b, {.tile_size = tile}).x.values());
    case 1: {
      SparseQR qr(runtime, A, {.ordering = Ordering::metis, .keep_q = number % 4 == 1});
      qr.refactorize(A.values());
      qr.covariance_blocks(2);
      return distance(x.values(), qr.solve(b).values());
    }
    case 2:
      SparseOperator(runtime, A, {.bands = 1 + number % 5}).multiply(x, y);
      return distance(b.values(), y.values());
    case 3:
      return std::abs(least_squares(runtime, D, D.view().column(1), {.tile_size = tile}).x[1] - 1);
    case 4: {
      DenseMatrix<double> G(side, side);
      Blas<double>(runtime, {.tile_size = tile}).gemm(Operation::transpose, Operation::none, 1, D, D, 0, G);
      return std::abs(std::sqrt(G(2, 2)) - norm(D.view().column(2)));
    }
    default: {
      const std::span<const double> column = D.view().column(1);
      const double mean = std::accumulate(column.begin(), column.end(), 0.0) / static_cast<double>(D.rows());
      return std::abs(correlate(runtime, D, {.tile_size = tile}).means[1] - mean);
    }
  }
}

}  // namespace tessera::test
