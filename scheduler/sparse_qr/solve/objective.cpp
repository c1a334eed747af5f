#include "sparse_qr/solve/objective.hpp"

#include <fmt/format.h>

#include <cmath>

#include "common/views.hpp"

namespace tessera::qr {
namespace {

[[noreturn]] void refuse_row(Index row) {
  throw InputError(fmt::format("row {} (counting from 0) overflows with its weight", row));
}

template <class T>
T weighted(T value, const Objective& objective, Index row) {
  if (objective.weights.empty()) return value;
  value = static_cast<T>(Wide<T>(value) * std::sqrt(objective.weights[row]));
  if (!is_finite(value)) refuse_row(row);
  return value;
}

bool is_plain(const Objective& objective) {
  return objective.weights.empty() && !objective.damping;
}

}  // namespace

template <class T>
StackedMatrix<T> stack(SparseView<T> A, const Objective& objective) {
  if (is_plain(objective)) return {A};
  std::vector<double> roots(objective.weights.size()), damping(objective.damping ? A.cols : 0);
  std::ranges::transform(objective.weights, roots.begin(), [](double weight) { return std::sqrt(weight); });
  for (Index j = 0; j < std::ssize(damping); ++j) damping[j] = damping_of(objective, j);
  SparseMatrix<T> stacked = scale_and_stack<T>(A, roots, {}, damping);
  const SparseView<T> view = stacked;
  if (const auto bad = std::ranges::find_if_not(view.values, is_finite<T>); bad != view.values.end()) {
    const Index row = view.row_indices[bad - view.values.begin()];
    if (row < A.rows) refuse_row(row);
    throw InputError(fmt::format("the damping of column {} (counting from 0) overflows", row - A.rows));
  }
  return {{}, std::move(stacked)};
}

template <class T>
SparseMatrix<T> on_top_of(SparseView<T> A, SparseView<T> B) {
  std::vector<Index> starts(A.cols + 1);
  std::vector<Index32> rows(A.entries() + B.entries());
  std::vector<T> values(rows.size());
  for (Index j = 0; j < A.cols; ++j) {
    const Index middle = A.column_starts[j + 1] + B.column_starts[j];
    starts[j + 1] = A.column_starts[j + 1] + B.column_starts[j + 1];
    std::ranges::copy(A.column(j), rows.begin() + starts[j]);
    std::ranges::copy(A.column_values(j), values.begin() + starts[j]);
    std::ranges::transform(B.column(j), rows.begin() + middle, [&](Index32 i) { return A.rows + i; });
    std::ranges::copy(B.column_values(j), values.begin() + middle);
  }
  return {A.rows + B.rows, A.cols, std::move(starts), std::move(rows), std::move(values)};
}

template <class T>
DenseMatrix<T> on_top_of(MatrixView<const T> A, MatrixView<const T> B) {
  DenseMatrix<T> both(A.rows() + B.rows(), A.cols());
  for (Index k = 0; k < A.cols(); ++k)
    std::ranges::copy(B.column(k), std::ranges::copy(A.column(k), both.view().column(k).begin()).out);
  return both;
}

bool same_pattern(const SparsePattern& A, const SparsePattern& B) {
  return A.rows == B.rows && std::ranges::equal(A.column_starts, B.column_starts) &&
         std::ranges::equal(A.row_indices, B.row_indices);
}

Range weight_range(const Objective& objective) {
  Range range;
  for (const double weight : objective.weights) range.add(weight);
  return range.largest > 0 ? range : Range{1, 1};
}

template <class T>
SparseMatrix<T> without_zeros(SparseView<T> A) {
  std::vector<Index> starts = {0};
  std::vector<Index32> rows;
  std::vector<T> values;
  for (Index j = 0; j < A.cols; ++j) {
    for (Index entry = A.column_starts[j]; entry < A.column_starts[j + 1]; ++entry) {
      if (A.values[entry] == T(0)) continue;
      rows.push_back(A.row_indices[entry]);
      values.push_back(A.values[entry]);
    }
    starts.push_back(std::ssize(rows));
  }
  return {A.rows, A.cols, std::move(starts), std::move(rows), std::move(values)};
}

template <class T>
Stacked<DenseMatrix<T>, MatrixView<const T>> stack(MatrixView<const T> B, Index cols,
                                                   const Objective& objective) {
  if (is_plain(objective)) return {B};
  DenseMatrix<T> stacked(B.rows() + (objective.damping ? cols : 0), B.cols());
  for (Index k = 0; k < B.cols(); ++k) {
    for (Index i = 0; i < B.rows(); ++i) stacked(i, k) = weighted(B(i, k), objective, i);
  }
  return {{}, std::move(stacked)};
}

template <class T>
DenseMatrix<T> weighted_residual(SparseView<T> A, const Objective& objective, MatrixView<const T> X,
                                 MatrixView<const T> B, const symbolic::Host& host) {
  check_view(X.data(), X.rows(), X.cols(), X.stride(), sizeof(T));
  detail::check_product_sizes(A, X.rows(), X.cols(), B.rows(), B.cols());
  DenseMatrix<T> R = copy_of<T>(B);
  for (Index k = 0; k < R.cols(); ++k) {
    const std::span<const T> x = X.column(k);
    symbolic::fold_rows(host, "find the residual", A, R.view().column(k),
                        [&](T& row, Index j, Index entry) { row -= A.values[entry] * x[j]; });
    for (Index i = 0; i < std::ssize(objective.weights); ++i)
      R(i, k) *= static_cast<Real<T>>(std::sqrt(objective.weights[i]));
  }
  return R;
}

#define TESSERA_INSTANTIATE(T)                                                                               \
  template SparseMatrix<T> on_top_of(SparseView<T>, SparseView<T>);                                          \
  template DenseMatrix<T> on_top_of(MatrixView<const T>, MatrixView<const T>);                               \
  template SparseMatrix<T> without_zeros(SparseView<T>);                                                     \
  template StackedMatrix<T> stack(SparseView<T>, const Objective&);                                          \
  template Stacked<DenseMatrix<T>, MatrixView<const T>> stack(MatrixView<const T>, Index, const Objective&); \
  template DenseMatrix<T> weighted_residual(SparseView<T>, const Objective&, MatrixView<const T>,            \
                                            MatrixView<const T>, const symbolic::Host&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
