#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "sparse_qr/ranks/shared_dense_qr.hpp"
#include "sparse_qr/solve/null_vectors.hpp"

namespace tessera::qr {

/// The null space of a factorized matrix, which the columns of N = [-R₁₁⁻¹R₁₂; I] span.
/// (A second QR, of Rᴴ, would give the same projections, but can fill catastrophically.)
template <class T>
class NullSpace {
 public:
  explicit NullSpace(SplitFactorization<T>& factorization);

  bool is_trivial() const { return columns_.empty(); }
  /// Whether it has all that it needs for a projection, which then changes nothing in it.
  bool is_prepared() const { return is_trivial() || dense_factors_ || sparse_factors_; }
  /// Turns solutions into those of least norm. `restore` makes the live entries fit the dead ones again.
  /// If it looks only at the dead entries, the live ones need not be kept up in between.
  void minimise_norm(DenseMatrix<T>& X, const std::function<void()>& restore = {},
                     bool from_dead_entries = false);
  /// Whether restoring the live entries afterwards would undo that.
  bool is_pivoted() const { return !pivots_.empty(); }
  /// Removes from each column its part in the null space.
  void project_out(MatrixView<T> X);
  /// The columns of N, by ascending dead column.
  SparseMatrix<T> basis();
  /// For each column, whether every null vector is zero there that is zero at the dead ones among `anchors`.
  std::vector<bool> estimable(std::span<const Index> anchors = {});

 private:
  /// X ← X - N argmin |X - N Z|, with rounding errors in proportion to what it removes.
  void project_once(MatrixView<T> X);
  /// The Z that minimises |X - N Z|, in the first rows of the result.
  DenseMatrix<T> fit(MatrixView<const T> X);
  /// X ← X - N Z
  void subtract(const DenseMatrix<T>& Z, MatrixView<T> X);
  /// Conjugate gradients on one column. Returns false if they need more steps than are left.
  bool project_iteratively(std::span<T> x, Index& steps_left);
  /// The steps of it that are worth trying before N is formed.
  Index steps_to_try() const;
  /// Whether N is held with its zeros. Its QR then costs no more than forming it does.
  bool suits_dense_basis() const;
  const Noise<T>& noise();
  /// These form N and factorize it. They return false if there is not the memory, or if N is not short.
  bool factorize_short_basis();
  bool factorize_basis();
  void factorize_sparse(SparseMatrix<T> N);

  SplitFactorization<T>& factorization_;
  /// The dead columns, but for those that are zero: nothing is coupled to them.
  std::vector<Index32> columns_;
  /// The factors of N are one of these.
  std::optional<SharedDenseQR<T>> dense_factors_;
  Analyses analyses_;
  std::unique_ptr<SplitFactorization<T>> sparse_factors_;
  /// If it needed other pivots: N with them, and their rows. Solves with R cannot give such vectors
  /// accurately.
  SparseMatrix<T> pivoted_;
  std::vector<Index32> pivots_;
  std::optional<Noise<T>> noise_;
  bool has_tried_short_basis_ = false;
};

}  // namespace tessera::qr
