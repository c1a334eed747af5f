#pragma once

// What the public calls ask of their arguments. Each throws InputError with the cause.

#include <tessera/qr_options.hpp>
#include <tessera/sparse.hpp>

#include "symbolic/host.hpp"

namespace tessera::qr {

void check_options(const QrOptions& options, const SparsePattern& A);
void check_objective(const Objective& objective, const SparsePattern& A);
void check_column(Index column, Index cols);

/// For each column, its place among the last ones, or -1. It is empty if there are none.
std::vector<Index32> positions_among_last_columns(const QrOptions& options, Index cols);

template <class T>
void check_matrix(SparseView<T> A, const symbolic::Host& host, const char* name = "the matrix");

/// `name` is as in "the matrix".
template <class T>
void check_finite(const char* name, StridedView<const T> A);

template <class T>
void check_right_hand_sides(StridedView<const T> B, Index rows);

template <class T>
void check_right_hand_sides(MatrixView<const T> B, Index rows) {
  check_view(B.data(), B.rows(), B.cols(), B.stride(), sizeof(T));
  check_right_hand_sides(StridedView<const T>(B), rows);
}

/// For a product or a solve with Q or R.
template <class T>
void check_operand_of(const char* factor, MatrixView<const T> X, Index rows) {
  check_view(X.data(), X.rows(), X.cols(), X.stride(), sizeof(T));
  if (X.rows() != rows) {
    throw InputError("the operand has " + std::to_string(X.rows()) + " rows, but " + factor + " takes " +
                     std::to_string(rows));
  }
  check_finite("the operand", StridedView<const T>(X));
}

/// Throws Error, since the input was sound.
template <class T>
void check_solution(const DenseMatrix<T>& X);

}  // namespace tessera::qr
