#pragma once

#include <algorithm>
#include <queue>

#include "sparse_qr/factorize/host_triangles.hpp"
#include "sparse_qr/rank/split_factorization.hpp"

namespace tessera::qr {

/// Random vectors whose largest entries seldom all miss the size of a row by much.
inline constexpr Index few_samples = 4;

/// The largest entry in each row of M⁻¹ X, with unit columns.
template <class T>
std::vector<double> solved_row_sizes(SplitFactorization<T>& qr, DenseMatrix<T> X);
/// About the norm of each row of R₁₁⁻¹, with unit columns, and at least 1.
template <class T>
std::vector<double> inverse_row_sizes(SplitFactorization<T>& qr);

/// An entry of a null vector is dropped if, with unit columns, it is at most some share of the largest.
/// In a column far smaller than the dead one, that is all the rounding it may have: it is large in the units
/// of A, and least norm would exploit it. Elsewhere rounding is better kept, since its parts cancel in A n.
template <class T>
class Noise {
 public:
  explicit Noise(SplitFactorization<T>& qr);

  double share(Index column, Index dead) const {
    const bool is_small = !shares_.empty() && scales_[column] > small_ratio_ * scales_[dead];
    return is_small ? shares_[column] : least_share;
  }
  double largest() const { return shares_.empty() ? least_share : std::ranges::max(shares_); }

 private:
  static constexpr double least_share = 4 * epsilon<T>;

  double small_ratio_ = harmless_loss<T>();
  std::span<const Real<T>> scales_;
  /// Empty if no column is small.
  std::vector<double> shares_;
};

/// Finds the columns of N = [-R₁₁⁻¹R₁₂; I] as sparse vectors. A short one visits only the rows of R that its
/// entries reach, on the calling thread. The others go through solves, many at a time.
template <class T>
class NullVectors {
 public:
  NullVectors(SplitFactorization<T>& qr, const Noise<T>& noise);

  /// Throws MemoryError if they would take more than is left, at that many bytes an entry.
  SparseMatrix<T> all(std::span<const Index32> dead, std::size_t bytes_per_entry);
  /// Nothing, unless finding them is cheap beside the factorization.
  std::optional<SparseMatrix<T>> all_if_short(std::span<const Index32> dead, std::size_t bytes_per_entry);

 private:
  using Entries = std::vector<std::pair<Index32, T>>;

  std::optional<SparseMatrix<T>> collect(std::span<const Index32> dead, std::size_t bytes_per_entry,
                                         double budget);
  /// Returns false once that would cost more than a share of a solve.
  bool substitute(Index32 dead, Entries& entries);
  void set(Index32 column, T value);
  void solve_singleton(Index32 k);
  void solve_front(Index32 index);

  SplitFactorization<T>& qr_;
  const Fronts& fronts_;
  const Scaling<T>& scaling_;
  const Noise<T>& noise_;
  /// For each column, the singletons and then the fronts whose rows have an entry in it.
  Lists users_;

  // Of the vector in the making, which is scaled.
  Index32 dead_ = 0;
  std::vector<T> x_;
  std::vector<Index32> filled_;
  std::priority_queue<Index32> waiting_;
  std::vector<bool> is_waiting_;
  HostTriangles<T> triangles_;
  std::vector<T> local_;
  double largest_ = 0;
  /// In entries of R.
  double work_ = 0;
};

/// The same columns with their zeros.
template <class T>
DenseMatrix<T> dense_null_vectors(SplitFactorization<T>& qr, std::span<const Index32> dead,
                                  const Noise<T>& noise);

}  // namespace tessera::qr
