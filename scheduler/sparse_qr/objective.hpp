#pragma once

// An Objective is the plain one of the matrix [√W A; λ D] and the right-hand sides [√W B; 0].

#include <tessera/qr_options.hpp>
#include <tessera/sparse.hpp>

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

/// √W (B - A X)
template <class T>
DenseMatrix<T> weighted_residual(SparseView<T> A, const Objective& objective, MatrixView<const T> X,
                                 MatrixView<const T> B);

}  // namespace tessera::qr
