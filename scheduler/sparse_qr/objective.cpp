#include "scheduler/sparse_qr/objective.hpp"

#include <fmt/format.h>

#include <cmath>

#include "scheduler/views.hpp"

namespace tessera::qr {
namespace {

template <class T>
T weighted(T value, const Objective& objective, Index row) {
  if (objective.weights.empty()) return value;
  value *= static_cast<Real<T>>(std::sqrt(objective.weights[row]));
  if (!is_finite(value))
    throw InputError(fmt::format("row {} (counting from 0) overflows with its weight", row));
  return value;
}

template <class T>
T damping_of(const Objective& objective, Index column) {
  const auto value =
      static_cast<Real<T>>(objective.damping.value_or(0) *
                           (objective.damping_scales.empty() ? 1 : objective.damping_scales[column]));
  if (!std::isfinite(value))
    throw InputError(fmt::format("the damping of column {} (counting from 0) overflows", column));
  return value;
}

bool is_plain(const Objective& objective) {
  return objective.weights.empty() && !objective.damping;
}

}  // namespace

template <class T>
StackedMatrix<T> stack(SparseView<T> A, const Objective& objective) {
  if (is_plain(objective)) return {A};
  const Index more = objective.damping ? A.cols : 0;
  std::vector<Index> starts(A.cols + 1);
  std::vector<Index32> rows(A.entries() + more);
  std::vector<T> values(rows.size());
  for (Index j = 0, next = 0; j < A.cols; starts[++j] = next) {
    for (Index entry = A.column_starts[j]; entry < A.column_starts[j + 1]; ++entry) {
      rows[next] = A.row_indices[entry];
      values[next++] = weighted(A.values[entry], objective, A.row_indices[entry]);
    }
    if (more == 0) continue;
    rows[next] = static_cast<Index32>(A.rows + j);
    values[next++] = damping_of<T>(objective, j);
  }
  return {{}, SparseMatrix<T>(A.rows + more, A.cols, std::move(starts), std::move(rows), std::move(values))};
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
                                 MatrixView<const T> B) {
  DenseMatrix<T> R = copy_of<T>(B);
  multiply_add<T>(T(-1), A, X, R);
  for (Index k = 0; k < R.cols(); ++k) {
    for (Index i = 0; i < std::ssize(objective.weights); ++i)
      R(i, k) *= static_cast<Real<T>>(std::sqrt(objective.weights[i]));
  }
  return R;
}

#define TESSERA_INSTANTIATE(T)                                                                               \
  template StackedMatrix<T> stack(SparseView<T>, const Objective&);                                          \
  template Stacked<DenseMatrix<T>, MatrixView<const T>> stack(MatrixView<const T>, Index, const Objective&); \
  template DenseMatrix<T> weighted_residual(SparseView<T>, const Objective&, MatrixView<const T>,            \
                                            MatrixView<const T>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
