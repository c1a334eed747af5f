#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include <tessera/qr_options.hpp>
#include <tessera/runtime.hpp>
#include <tessera/sparse.hpp>

namespace tessera {

/// lower ≤ x ≤ upper. Each has a number for each unknown, one for all of them, or none. They may be infinite,
/// and may be equal.
struct Bounds {
  std::vector<double> lower{};
  std::vector<double> upper{};

  bool empty() const { return lower.empty() && upper.empty(); }
};

template <Scalar T>
struct Constraints {
  /// C X = D. Rows may be redundant. D has a column for each right-hand side, one for all, or none for zeros.
  SparseView<T> C{};
  StridedView<const T> D{};
  /// Only for real problems.
  Bounds bounds{};
  /// A guess at X, shaped as D may be. The nearer the bounds that it is on are to those of the solution, the
  /// fewer factorizations are needed.
  StridedView<const T> start{};
};

template <Scalar T>
struct ConstrainedLeastSquares {
  DenseMatrix<T> x;
  /// The rank is that of A with the rows of C, and with a unit row for each bound that x is on.
  QrSummary summary;
  /// μ, with a row for each of C, such that Aᴴ W (b - A x) - λ² D² x = Cᴴ μ in the unknowns that are on no
  /// bound. A redundant constraint has zero.
  DenseMatrix<T> multipliers;
  /// Shaped as x: -1 where it equals its lower bound, 1 where it equals only its upper one, and 0 elsewhere.
  DenseMatrix<Index> active;
};

/// Solves min |AX - B| under the constraints, for a matrix of any shape and rank. Throws InputError, naming a
/// row of C or an unknown, if no X satisfies them.
template <Scalar T>
TESSERA_EXPORT ConstrainedLeastSquares<T> constrained_least_squares(
    Runtime& runtime, SparseView<T> A, std::type_identity_t<StridedView<const T>> B,
    const std::type_identity_t<Constraints<T>>& constraints, const QrOptions& options = {});

template <Scalar T>
ConstrainedLeastSquares<T> constrained_least_squares(Runtime& runtime, const SparseMatrix<T>& A,
                                                     std::type_identity_t<StridedView<const T>> B,
                                                     const std::type_identity_t<Constraints<T>>& constraints,
                                                     const QrOptions& options = {}) {
  return constrained_least_squares(runtime, A.view(), B, constraints, options);
}

}  // namespace tessera
