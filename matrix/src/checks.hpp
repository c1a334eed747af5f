#pragma once

#include <tessera/sparse.hpp>

namespace tessera::detail {

/// Throws InputError unless a sparse matrix can have these sizes.
void check_dimensions(Index rows, Index cols);

/// Throws InputError unless the pattern is valid and has this many entries.
void check_sparse(const SparsePattern& pattern, std::size_t values);

/// Throws InputError unless A X is defined and has the shape of Y.
void check_product_sizes(const SparsePattern& A, Index x_rows, Index x_cols, Index y_rows, Index y_cols);

template <class T>
void check_view(MatrixView<T> view) {
  check_view(view.data(), view.rows(), view.cols(), view.stride(), sizeof(T));
}

/// Throws InputError unless A X and Y are valid and of one shape.
template <Scalar T>
void check_product(SparseView<T> A, MatrixView<const T> X, MatrixView<const T> Y) {
  check_sparse(A, A.values.size());
  check_view(X);
  check_view(Y);
  check_product_sizes(A, X.rows(), X.cols(), Y.rows(), Y.cols());
}

}  // namespace tessera::detail
