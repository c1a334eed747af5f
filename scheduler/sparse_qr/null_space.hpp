#pragma once

#include <memory>
#include <vector>

#include "scheduler/sparse_qr/factorization.hpp"

namespace tessera::qr {

/// The null space of a factorized matrix, which the columns of N = [-R₁₁⁻¹R₁₂; I] span.
/// (A second QR, of Rᴴ, would give the same projections, but can fill catastrophically.)
template <class T>
class NullSpace {
 public:
  explicit NullSpace(Factorization<T>& factorization);

  /// Given C = Qᴴ B, the solution of R X = C that has the least norm.
  DenseMatrix<T> least_norm_solution(DenseMatrix<T> C);
  /// Removes from each column its part in the null space.
  void project_out(MatrixView<T> X);

 private:
  /// X ← X - N argmin |X - N Z|, with rounding errors in proportion to what it removes.
  void project_once(MatrixView<T> X);
  /// Conjugate gradients on one column. Returns false if they need more steps than are left.
  bool project_iteratively(std::span<T> x, Index& steps_left);
  /// Forms N and factorizes it. Returns false if there is not the memory.
  bool factorize_basis();

  Factorization<T>& factorization_;
  /// The dead columns, but for those that are zero: nothing is coupled to them.
  std::vector<Index32> columns_;
  std::unique_ptr<Factorization<T>> basis_;
};

}  // namespace tessera::qr
