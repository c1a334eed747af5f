#pragma once

// An Objective is the plain one of the matrix [√W A; λ D] and the right-hand sides [√W B; 0].

#include <tessera/qr_options.hpp>
#include <tessera/sparse.hpp>

#include "common/scaling.hpp"
#include "symbolic/rows.hpp"

namespace tessera::qr {

/// Input with an objective worked in. It is a view of the input itself if that changes nothing.
template <class Matrix, class View>
struct Stacked {
  View given{};
  std::optional<Matrix> changed{};

  View view() const { return changed ? changed->view() : given; }
};

template <class T>
using StackedMatrix = Stacked<SparseMatrix<T>, SparseView<T>>;

/// Both throw InputError if an entry overflows. The pattern does not depend on any value.
template <class T>
StackedMatrix<T> stack(SparseView<T> A, const Objective& objective);
template <class T>
Stacked<DenseMatrix<T>, MatrixView<const T>> stack(MatrixView<const T> B, Index cols,
                                                   const Objective& objective);

/// [diag(rows) A diag(columns); diag(below)] as a matrix of type U. Empty scales are ones, and an empty
/// `below` adds no rows. Zeros stay in the pattern.
template <class U, class T>
SparseMatrix<U> scale_and_stack(SparseView<T> A, std::span<const double> rows,
                                std::span<const double> columns, std::span<const double> below) {
  std::vector<Index> starts(A.cols + 1);
  std::vector<Index32> indices(A.entries() + below.size());
  std::vector<U> values(indices.size());
  for (Index j = 0, next = 0; j < A.cols; starts[++j] = next) {
    for (Index entry = A.column_starts[j]; entry < A.column_starts[j + 1]; ++entry) {
      const Index32 i = indices[next] = A.row_indices[entry];
      values[next++] = static_cast<U>(Wide<T>(A.values[entry]) * (rows.empty() ? 1 : rows[i]) *
                                      (columns.empty() ? 1 : columns[j]));
    }
    if (below.empty()) continue;
    indices[next] = static_cast<Index32>(A.rows + j);
    values[next++] = static_cast<Real<U>>(below[j]);
  }
  return {A.rows + std::ssize(below), A.cols, std::move(starts), std::move(indices), std::move(values)};
}

/// [A; B]
template <class T>
SparseMatrix<T> on_top_of(SparseView<T> A, SparseView<T> B);
template <class T>
DenseMatrix<T> on_top_of(MatrixView<const T> A, MatrixView<const T> B);

bool same_pattern(const SparsePattern& A, const SparsePattern& B);

/// Of the weights that are not zero. It is 1 if there are none.
Range weight_range(const Objective& objective);

/// A with only its entries that are not zero.
template <class T>
SparseMatrix<T> without_zeros(SparseView<T> A);

/// λ D for that column.
inline double damping_of(const Objective& objective, Index column) {
  return objective.damping.value_or(0) *
         (objective.damping_scales.empty() ? 1 : objective.damping_scales[column]);
}

inline bool has_weight(const Objective& objective, Index row) {
  return objective.weights.empty() || objective.weights[row] > 0;
}

/// √W (B - A X)
template <class T>
DenseMatrix<T> weighted_residual(SparseView<T> A, const Objective& objective, MatrixView<const T> X,
                                 MatrixView<const T> B, const symbolic::Host& host = {});

}  // namespace tessera::qr
