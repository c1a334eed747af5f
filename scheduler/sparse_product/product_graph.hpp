#pragma once

#include "sparse_product/banded_matrix.hpp"

namespace tessera::sparse {

/// Tiled vectors. If `transposed`, their rows are the columns of the storage.
struct Operand {
  const detail::Storage& storage;
  bool transposed = false;

  const Partition& rows() const { return transposed ? storage.cols() : storage.rows(); }
  const Partition& cols() const { return transposed ? storage.rows() : storage.cols(); }
  template <class T>
  Tile<T> tile(Index i, Index j) const {
    return Tile<T>(transposed ? storage.tile(j, i) : storage.tile(i, j));
  }
};

/// Whether each band's product is the whole result for its own rows.
template <class T>
bool keeps_to_rows(const BandedMatrix<T>& A, Operation operation) {
  return operation == Operation::none || A.band(0).symmetric();
}

/// Submits Y ← alpha op(A) X + beta Y. The sizes have been checked. See Codelets for `factors`.
template <class T>
void submit_product(Runtime& runtime, const BandedMatrix<T>& A, Operation operation, T alpha, Operand X,
                    T beta, Operand Y, std::span<const Tile<T>> factors = {});

}  // namespace tessera::sparse
