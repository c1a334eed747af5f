#pragma once

// What the public calls ask of their arguments. Each throws InputError with the cause.

#include <tessera/qr_options.hpp>
#include <tessera/sparse.hpp>

namespace tessera::qr {

void check_options(const QrOptions& options);

template <class T>
void check_matrix(SparseView<T> A);

/// `name` is as in "the matrix".
template <class T>
void check_finite(const char* name, StridedView<const T> A);

template <class T>
void check_right_hand_sides(StridedView<const T> B, Index rows);

template <class T>
void check_right_hand_sides(MatrixView<const T> B, Index rows) {
  detail::check_view(B.data(), B.rows(), B.cols(), B.stride(), sizeof(T));
  check_right_hand_sides(StridedView<const T>(B), rows);
}

/// Throws Error, since the input was sound.
template <class T>
void check_solution(const DenseMatrix<T>& X);

}  // namespace tessera::qr
