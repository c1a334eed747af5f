#include "scheduler/sparse_qr/split_factorization.hpp"

#include <algorithm>
#include <bit>

#include <tessera/blas.hpp>
#include <tessera/dense_qr.hpp>

#include "scheduler/sparse_qr/checks.hpp"
#include "scheduler/stopwatch.hpp"
#include "scheduler/views.hpp"

namespace tessera::qr {
namespace {

/// The triangle of a shorter row costs less than refinement does.
constexpr Index shortest_dense_row = 256;

/// About the entries of AᴴA without the long rows, from the median of up to 64 of its columns. A bit for each
/// of those marks its rows.
Index entries_of_square(const SparsePattern& A, std::span<const Index32> lengths) {
  std::vector<Index> counts(std::min<Index>(64, A.cols));
  std::vector<std::uint64_t> marks(A.rows);
  for (Index k = 0; k < std::ssize(counts); ++k) {
    for (const Index32 i : A.column(k * A.cols / std::ssize(counts))) {
      if (lengths[i] < shortest_dense_row) marks[i] |= std::uint64_t{1} << k;
    }
  }
  for (Index j = 0; j < A.cols; ++j) {
    std::uint64_t met = 0;
    for (const Index32 i : A.column(j)) met |= marks[i];
    for (; met != 0; met &= met - 1) ++counts[std::countr_zero(met)];
  }
  std::ranges::sort(counts);
  return counts[counts.size() / 2] * A.cols;
}

/// A row of length k puts k²/2 entries into R, and splitting it off takes a column of P. So the longest rows
/// go as far as the last one's triangle would be twice P and the sparse rows, or their square, together.
Index least_dense_length(const SparsePattern& A, std::vector<Index32> lengths) {
  const auto is_short = [](Index length) { return length < shortest_dense_row; };
  Index least = QrOptions::never_split;
  if (std::ranges::all_of(lengths, is_short)) return least;
  Index kept = std::max(A.entries(), entries_of_square(A, lengths));
  std::erase_if(lengths, is_short);
  std::ranges::sort(lengths, std::greater());
  for (std::size_t k = 0; k < lengths.size(); ++k) {
    const Index length = lengths[k];
    kept += A.cols - length;
    if ((k + 1 == lengths.size() || lengths[k + 1] < length) && length * length / 4 > kept) least = length;
  }
  return least;
}

template <class T>
T inner_product(std::span<const T> a, std::span<const T> b) {
  T sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += conjugate(a[i]) * b[i];
  return sum;
}

/// Removes from x its part along a unit vector, and returns that.
template <class T>
T remove_part(std::span<const T> unit, std::span<T> x) {
  const T part = inner_product<T>(unit, x);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] -= part * unit[i];
  return part;
}

}  // namespace

template <class T>
bool SplitFactorization<T>::splits(const SparsePattern& A) {
  const std::optional<Index> given = sparse_.options().dense_row_length;
  if (std::exchange(has_chosen_, true) || A.cols < given.value_or(shortest_dense_row)) return is_split();
  std::vector<Index32> lengths(A.rows);
  for (const Index32 i : A.row_indices) ++lengths[i];
  const Index least = given ? *given : least_dense_length(A, lengths);
  for (Index32 i = 0; i < A.rows; ++i) {
    if (lengths[i] >= least) dense_rows_.push_back(i);
  }
  summary().dense_rows = std::ssize(dense_rows_);
  return is_split();
}

template <class T>
DenseMatrix<T> SplitFactorization<T>::split(SparseView<T> A) {
  const Phase phase("split off dense rows");
  // The rows, their copies in dense QR, and P; and the other rows.
  const double bytes =
      4.0 * sizeof(T) * static_cast<double>(dense_rows_.size() * (A.cols + dense_rows_.size())) +
      (sizeof(T) + sizeof(Index32)) * static_cast<double>(A.entries());
  caller().require_memory("splitting off the dense rows", bytes);
  sparse_.plan_for_bytes(bytes);
  std::vector<Index32> place(A.rows, none);
  for (std::size_t k = 0; k < dense_rows_.size(); ++k) place[dense_rows_[k]] = static_cast<Index32>(k);
  DenseMatrix<T> adjoint_rows(A.cols, std::ssize(dense_rows_));
  std::vector<Index> starts = {0};
  std::vector<Index32> rows;
  std::vector<T> values;
  for (Index j = 0; j < A.cols; ++j) {
    for (Index entry = A.column_starts[j]; entry < A.column_starts[j + 1]; ++entry) {
      if (const Index32 i = A.row_indices[entry]; place[i] != none) {
        adjoint_rows(j, place[i]) = conjugate(A.values[entry]);
      } else {
        rows.push_back(i);
        values.push_back(A.values[entry]);
      }
    }
    starts.push_back(std::ssize(rows));
  }
  sparse_rows_ = {A.rows, A.cols, std::move(starts), std::move(rows), std::move(values)};
  return adjoint_rows;
}

template <class T>
void SplitFactorization<T>::plan(SparseView<T> A, Index carried, bool keep_q) {
  if (splits(A)) split(A);
  sparse_.plan(sparse_rows(A), carried, keep_q);
}

template <class T>
DenseMatrix<T> SplitFactorization<T>::factorize(SparseView<T> A, MatrixView<const T> B, bool keep_q) {
  if (!splits(A)) return sparse_.factorize(A, B, keep_q);
  DenseMatrix<T> adjoint_rows = split(A);
  DenseMatrix<T> Y = sparse_.factorize(sparse_rows_, B, keep_q);
  Stopwatch watch;
  scaling_.emplace(A, sparse_.options());
  take_in(std::move(adjoint_rows));
  correct(Y, B);
  summary().seconds.factorize += watch.lap();
  return Y;
}

template <class T>
void SplitFactorization<T>::take_in(DenseMatrix<T> adjoint_rows) {
  const Phase phase("take in dense rows");
  const Index n = cols(), p = adjoint_rows.cols();
  sparse_.adjoint_solve(adjoint_rows);
  if (!std::ranges::all_of(adjoint_rows.values(), is_finite<T>)) throw SplitFailed();
  dead_.clear();
  DenseMatrix<T> stacked(n + p, p);
  for (Index32 j = 0; j < n; ++j) {
    if (sparse_.is_dead(j)) dead_.push_back(j);
  }
  DenseMatrix<T> G(p, std::ssize(dead_));
  for (Index k = 0; k < p; ++k) {
    std::copy_n(&adjoint_rows(0, k), n, &stacked(0, k));
    stacked(n + k, k) = 1;
    for (Index d = 0; d < G.cols(); ++d)
      G(k, d) = conjugate(std::exchange(stacked(dead_[d], k), T(0))) * scaling_->scales[dead_[d]];
  }
  adjoint_rows = {};
  const DenseQR<T> factors(caller().runtime, stacked, {.stop = caller().stop});
  stacked = {};
  adjoint_l_ = factors.r();
  P_ = copy_of<T>(factors.q().view().block(0, 0, n, p));
  for (Index k = 0; k < p; ++k) {
    for (const Index32 j : dead_) P_(j, k) = T(0);
  }
  solve_lower(G);
  revive(std::move(G));
}

// Gram-Schmidt. The column that is furthest over its threshold goes next, but those that were asked to be
// last wait for the others.
template <class T>
void SplitFactorization<T>::revive(DenseMatrix<T> G) {
  const Index p = G.rows(), count = G.cols();
  const std::vector<Index32> turns = turns_of_last_columns(sparse_.options(), cols());
  DenseMatrix<T> S(std::min(p, count), count);
  Index rank = 0;
  double closest = INFINITY;
  for (; rank < S.rows(); ++rank) {
    Index best = none;
    std::pair<Index32, double> best_merit;
    for (Index d = rank; d < count; ++d) {
      const double remainder = norm<T>(G.view().column(d));
      const std::pair merit(turns.empty() ? 0 : -turns[dead_[d]], remainder / scaling_->thresholds[dead_[d]]);
      if (merit.second > 1 && (best == none || merit > best_merit))
        std::tie(best, best_merit) = std::pair(d, merit);
    }
    if (best == none) break;
    closest = std::min(closest, best_merit.second);
    std::swap(dead_[rank], dead_[best]);
    for (DenseMatrix<T>* matrix : {&G, &S}) {
      for (Index i = 0; i < matrix->rows(); ++i) std::swap((*matrix)(i, rank), (*matrix)(i, best));
    }
    const std::span<T> unit = G.view().column(rank);
    for (Index k = 0; k < rank; ++k) S(k, rank) += remove_part<T>(G.view().column(k), unit);
    S(rank, rank) = static_cast<Real<T>>(norm<T>(unit));
    for (T& value : unit) value /= S(rank, rank);
    for (Index d = rank + 1; d < count; ++d) S(rank, d) = remove_part<T>(unit, G.view().column(d));
  }

  U_ = copy_of<T>(G.view().block(0, 0, p, rank));
  S_ = copy_of<T>(S.view().block(0, 0, rank, count));
  is_revived_.assign(cols(), false);
  for (Index d = 0; d < count; ++d) {
    is_revived_[dead_[d]] = d < rank;
    for (T& value : S_.view().column(d)) value *= scaling_->inverse_scales[dead_[d]];
  }
  summary().rank += rank;
  summary().rank_is_doubtful = summary().rank < cols() && (summary().rank_is_doubtful || closest <= rank_gap);
}

template <class T>
void SplitFactorization<T>::solve_lower(MatrixView<T> H) const {
  for (Index k = 0; k < H.cols(); ++k) {
    const std::span<T> h = H.column(k);
    for (Index i = 0; i < H.rows(); ++i)
      h[i] = (h[i] - inner_product<T>(adjoint_l_.view().column(i).first(i), h)) / conjugate(adjoint_l_(i, i));
  }
}

// With H = L⁻¹ B - Pᴴ Y, the revived unknowns take up Uᴴ H, and the live ones P times the rest.
template <class T>
void SplitFactorization<T>::correct(MatrixView<T> Y, MatrixView<const T> B) {
  DenseMatrix<T> H(P_.cols(), Y.cols());
  for (Index k = 0; k < B.cols(); ++k) {
    for (Index i = 0; i < H.rows(); ++i) H(i, k) = B(dense_rows_[i], k);
  }
  solve_lower(H);
  const Blas<T> blas(caller().runtime, {.device = Device::cpu});
  blas.gemm(Operation::adjoint, Operation::none, -1, P_, Y, 1, H);
  for (Index k = 0; k < Y.cols(); ++k) {
    for (Index d = 0; d < U_.cols(); ++d) {
      const T asked = Y(dead_[d], k);
      Y(dead_[d], k) += remove_part<T>(U_.view().column(d), H.view().column(k));
      for (Index i = 0; i < H.rows(); ++i) H(i, k) -= asked * U_(i, d);
    }
  }
  blas.gemm(Operation::none, Operation::none, 1, P_, H, 1, Y);
}

template <class T>
DenseMatrix<T> SplitFactorization<T>::project(MatrixView<const T> B) {
  DenseMatrix<T> Y = sparse_.adjoint_q(B);
  if (is_split()) correct(Y, B);
  return Y;
}

template <class T>
void SplitFactorization<T>::solve(MatrixView<T> X) {
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index i = S_.rows() - 1; i >= 0; --i) {
      T sum = X(dead_[i], k);
      for (Index d = i + 1; d < S_.cols(); ++d) sum -= S_(i, d) * X(dead_[d], k);
      X(dead_[i], k) = sum / S_(i, i);
    }
  }
  sparse_.solve(X);
}

template <class T>
void SplitFactorization<T>::adjoint_solve(MatrixView<T> X) {
  sparse_.adjoint_solve(X);
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index i = 0; i < S_.rows(); ++i) {
      const T y = X(dead_[i], k) /= conjugate(S_(i, i));
      for (Index d = i + 1; d < S_.cols(); ++d) X(dead_[d], k) -= conjugate(S_(i, d)) * y;
    }
  }
}

template <class T>
void SplitFactorization<T>::weigh(MatrixView<T> Y) {
  for (Index j = 0; j < cols() && summary().rank < cols(); ++j) {
    for (Index k = 0; k < Y.cols() && is_dead(j); ++k) Y(j, k) = T(0);
  }
  if (is_split()) correct(Y, {});
}

template <class T>
void SplitFactorization<T>::solve_normal_equations(MatrixView<T> X) {
  adjoint_solve(X);
  weigh(X);
  solve(X);
}

template <class T>
std::pair<DenseMatrix<T>, DenseMatrix<T>> SplitFactorization<T>::change_of_inverse() {
  DenseMatrix<T> V = P_, W(cols(), U_.cols());
  Blas<T>(caller().runtime, {.device = Device::cpu}).gemm(Operation::none, Operation::none, -1, P_, U_, 0, W);
  for (Index d = 0; d < W.cols(); ++d) W(dead_[d], d) = 1;
  solve(V);
  solve(W);
  return {std::move(V), std::move(W)};
}

#define TESSERA_INSTANTIATE(T) template class SplitFactorization<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
