#pragma once

// What the public calls ask of their arguments. Each throws InputError with the cause.

#include <tessera/qr_options.hpp>
#include <tessera/sparse.hpp>

namespace tessera::qr {

void check_options(const QrOptions& options);

template <class T>
void check_matrix(SparseView<T> A);

template <class T>
void check_right_hand_sides(MatrixView<const T> B, Index rows);

/// Throws Error, since the input was sound.
template <class T>
void check_solution(const DenseMatrix<T>& X);

}  // namespace tessera::qr
