#pragma once

// What the libraries in `tools/bench spmv` have in common.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tessera/sparse.hpp>

namespace bench {

using tessera::Index;

/// What every library that asks is told.
inline constexpr int expected_products = 100'000;

/// Compressed rows with 32-bit indices, as every peer takes them.
struct CompressedRows {
  int rows = 0;
  int cols = 0;
  /// Only the lower triangle of a symmetric matrix is here.
  bool one_triangle = false;
  std::vector<int> starts;
  std::vector<int> columns;
  std::vector<double> values;
};

/// Y ← A X, with X and Y compact, and by rows or by columns.
struct Job {
  int threads = 1;
  int vectors = 1;
  bool row_major = false;
  const double* X = nullptr;
  double* Y = nullptr;
};

/// Runs one product. It keeps what it has prepared, and refers to the matrix.
using Product = std::function<void()>;

Product prepare_eigen(const CompressedRows& A, Job job);
Product prepare_librsb(const CompressedRows& A, Job job);
Product prepare_mkl(const CompressedRows& A, Job job);
/// The textbook loop, for one vector and a whole matrix.
Product prepare_plain(const CompressedRows& A, Job job);

}  // namespace bench
