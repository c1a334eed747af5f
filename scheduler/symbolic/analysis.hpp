#pragma once

#include <tessera/ordering.hpp>
#include <tessera/sparse.hpp>

#include "fronts.hpp"
#include "singletons.hpp"

namespace tessera::symbolic {

struct Analysis {
  Fronts fronts;
  Ordering ordering = Ordering::natural;
  /// In real arithmetic.
  double flops = 0;
  Index r_entries = 0;
  /// A guess of how long it took to make, from counts alone.
  double nanoseconds = 0;
};

/// About what the pattern of A and the arrays that go by its rows, columns and entries take at their peak.
inline double analysis_bytes(Index rows, Index cols, Index entries) {
  return 40 * static_cast<double>(rows) + 100 * static_cast<double>(cols) + 24 * static_cast<double>(entries);
}

struct Options {
  Ordering ordering = Ordering::automatic;
  /// By column, its position among those that must come last, or `none`. It is empty if there are no such
  /// columns.
  std::vector<Index32> last_positions{};
  /// See split_tall_fronts.
  std::optional<Index> spare_rows{};
  double factorizations = 1;
  /// If the caller has counted them already.
  Array<Index32> row_lengths{};
  /// Rows that need not follow the structure of the others.
  Interval constraint_rows{};
};

/// Orders A and finds its fronts. An `earlier` analysis of the same pattern gives the order, but for the last
/// columns.
Analysis analyse(const Host& host, const SparsePattern& A, const PivotTest& is_pivot, Options options,
                 const Analysis* earlier = nullptr);

/// The columns in COLAMD's order, and about the entries of R in some order, for values that are in no way
/// special.
std::vector<Index32> quick_order(const Host& host, const SparsePattern& A);
double predict_fill(const Host& host, const SparsePattern& A, std::span<const Index32> column_order);

}  // namespace tessera::symbolic
