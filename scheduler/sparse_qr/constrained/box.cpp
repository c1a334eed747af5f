#include "sparse_qr/constrained/box.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

namespace tessera::qr {

Values for_each_unknown(const char* name, const Values& given, Index count, double otherwise) {
  if (std::ssize(given) == count) return given;
  if (given.size() > 1)
    throw InputError(fmt::format("there are {} {}, but {} unknowns", given.size(), name, count));
  return Values(count, given.empty() ? otherwise : given.front());
}

Box::Box(const Bounds& bounds, Index unknowns)
    : lower(for_each_unknown("lower bounds", bounds.lower, unknowns, -INFINITY)),
      upper(for_each_unknown("upper bounds", bounds.upper, unknowns, INFINITY)) {
  for (Index j = 0; j < unknowns; ++j) {
    if (lower[j] <= upper[j] && lower[j] < INFINITY && upper[j] > -INFINITY) continue;
    throw InputError(fmt::format("no number is within the bounds {} and {} of unknown {} (counting from 0)",
                                 lower[j], upper[j], j));
  }
}

void BoxedRows::add_product(double factor, std::span<const double> x, std::span<double> y) const {
  for (Index j = 0; j < K.cols; ++j) {
    const double entry = factor * x[j];
    for (Index e = K.column_starts[j]; e < K.column_starts[j + 1]; ++e)
      y[K.row_indices[e]] += K.values[e] * entry;
  }
}

Values BoxedRows::residual(std::span<const double> x) const {
  Values r(b.begin(), b.end());
  add_product(-1, x, r);
  return r;
}

Values BoxedRows::descent(std::span<const double> r) const {
  Values sums(K.cols);
  for (Index j = 0; j < K.cols; ++j) {
    double sum = 0;
    for (Index e = K.column_starts[j]; e < K.column_starts[j + 1]; ++e)
      sum += K.values[e] * (weight(K.row_indices[e]) * r[K.row_indices[e]]);
    sums[j] = sum;
  }
  return sums;
}

Values BoxedRows::row_sums(std::span<const double> x, std::span<const double> y) const {
  Values sums(K.rows);
  std::ranges::transform(y, sums.begin(), [](double value) { return std::abs(value); });
  for (Index j = 0; j < K.cols; ++j) {
    for (Index e = K.column_starts[j]; e < K.column_starts[j + 1]; ++e)
      sums[K.row_indices[e]] += std::abs(K.values[e] * x[j]);
  }
  return sums;
}

Values BoxedRows::column_sums(std::span<const double> y) const {
  Values sums(K.cols);
  for (Index j = 0; j < K.cols; ++j) {
    for (Index e = K.column_starts[j]; e < K.column_starts[j + 1]; ++e)
      sums[j] += std::abs(K.values[e] * (weight(K.row_indices[e]) * y[K.row_indices[e]]));
  }
  return sums;
}

Values BoxedRows::column_norms() const {
  Values norms(K.cols), column;
  for (Index j = 0; j < K.cols; ++j) {
    column.assign(K.column_values(j).begin(), K.column_values(j).end());
    for (std::size_t k = 0; k < column.size() && !weights.empty(); ++k)
      column[k] *= std::sqrt(weights[K.column(j)[k]]);
    norms[j] = norm<double>(column);
  }
  std::ranges::replace(norms, 0.0, 1.0);
  return norms;
}

std::vector<Index> BoxedRows::components() const {
  std::vector<Index> first(K.cols), seen_in_row(K.rows, -1);
  std::iota(first.begin(), first.end(), 0);
  const auto root = [&](Index j) {
    while (first[j] != j) j = first[j] = first[first[j]];
    return j;
  };
  for (Index j = 0; j < K.cols; ++j) {
    for (Index e = K.column_starts[j]; e < K.column_starts[j + 1]; ++e) {
      if (K.values[e] == 0 || weight(K.row_indices[e]) == 0) continue;
      const Index other = std::exchange(seen_in_row[K.row_indices[e]], j);
      if (other < 0) continue;
      const Index a = root(other), c = root(j);
      first[std::max(a, c)] = std::min(a, c);
    }
  }
  for (Index j = 0; j < K.cols; ++j) first[j] = first[first[j]];
  return first;
}

}  // namespace tessera::qr
