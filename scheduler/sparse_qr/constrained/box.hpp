#pragma once

#include <algorithm>

#include <tessera/constraints.hpp>

namespace tessera::qr {

using Values = std::vector<double>;

/// Bounds, with both for each unknown.
struct Box {
  /// Throws InputError unless there are so many, and some x is within them.
  Box(const Bounds& bounds, Index unknowns);

  double clamp(Index j, double value) const { return std::clamp(value, lower[j], upper[j]); }
  /// -1 on the lower bound, 1 on the upper one alone, and 0 elsewhere.
  Index side(Index j, double value) const { return value == lower[j] ? -1 : value == upper[j] ? 1 : 0; }
  /// Whether that value is on a bound which stops a move in that direction.
  bool blocks(Index j, double value, double direction) const {
    return (direction <= 0 && value == lower[j]) || (direction >= 0 && value == upper[j]);
  }

  Values lower;
  Values upper;
};

/// One for each of `count`, from as many, from one, or from none. Throws InputError for another number.
Values for_each_unknown(const char* name, const Values& given, Index count, double otherwise);

/// min Σ wᵢ (K x - b)ᵢ² within a box. The last rows of K are a diagonal matrix that is stored whole, zeros
/// and all, and b is zero there.
struct BoxedRows {
  SparseView<double> K;
  std::span<const double> weights;
  std::span<const double> b;
  const Box& box;

  double weight(Index row) const { return weights.empty() ? 1 : weights[row]; }
  /// y ← y + factor K x
  void add_product(double factor, std::span<const double> x, std::span<double> y) const;
  /// b - K x
  Values residual(std::span<const double> x) const;
  /// Kᵀ W r, which for a residual is the direction of steepest descent.
  Values descent(std::span<const double> r) const;
  /// |K| |x| + |y|, and |K|ᵀ W |y|.
  Values row_sums(std::span<const double> x, std::span<const double> y) const;
  Values column_sums(std::span<const double> y) const;
  /// Of the columns with their weights; 1 for one that is zero.
  Values column_norms() const;
  /// For each unknown, the first of those that a chain of rows with weight joins it to.
  std::vector<Index> components() const;
};

}  // namespace tessera::qr
