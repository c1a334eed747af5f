#include "sparse_qr/rank/split_factorization.hpp"

#include <algorithm>

#include <tessera/blas.hpp>
#include <tessera/dense_qr.hpp>

#include "common/qr_checks.hpp"
#include "common/views.hpp"
#include "sparse_qr/plan/dense_rows.hpp"
#include "sparse_qr/rank/gram_schmidt.hpp"
#include "sparse_qr/rank/mending.hpp"

namespace tessera::qr {

template <class T>
DenseMatrix<T> SplitFactorization<T>::split(SparseView<T> A) {
  if (!analyses_.dense_rows) {
    Array<Index32> lengths = symbolic::row_lengths(steps(), A);
    analyses_.dense_rows = choose_dense_rows(steps(), A, lengths, options_.dense_row_length);
    if (analyses_.dense_rows->empty()) analyses_.whole.row_lengths = std::move(lengths);
  }
  if (options_.dense_row_length != QrOptions::never_split) dense_rows_ = *analyses_.dense_rows;
  sparse_.emplace(caller_, options_, is_split() ? analyses_.split : analyses_.whole);
  if (!is_split()) return {};
  const Phase phase("split off dense rows");
  // The rows, their copies in dense QR, and P; and the other rows.
  const double bytes =
      4.0 * sizeof(T) * static_cast<double>(dense_rows_.size() * (A.cols + dense_rows_.size())) +
      (sizeof(T) + sizeof(Index32)) * static_cast<double>(A.entries());
  caller().require_memory("splitting off the dense rows", bytes);
  sparse_->plan_for_bytes(bytes);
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
void SplitFactorization<T>::plan(SparseView<T> A, Index appended, bool keep_q) {
  split(A);
  sparse_->plan(sparse_rows(A), appended, keep_q);
}

template <class T>
QrSummary SplitFactorization<T>::summary() const {
  QrSummary summary = sparse_->summary();
  summary.dense_rows = std::ssize(dense_rows_);
  return summary;
}

template <class T>
void SplitFactorization<T>::factorize(SparseView<T> A, MatrixView<const T> B, bool keep_q,
                                      RankPolicy policy) {
  // Even independent columns may be dependent in the sparse rows.
  if (policy == RankPolicy::trust) {
    options_.tolerance.reset();
    options_.absolute_tolerance = false;
  }
  if (DenseMatrix<T> adjoint_rows = split(A); is_split()) {
    evidence_ = reveal_rank<T>(*sparse_, sparse_rows_, B, keep_q,
                               policy == RankPolicy::check ? policy : RankPolicy::reveal);
    scaling_.emplace(A, options_, std::span<const Fate>(), steps());
    evidence_.cut = policy == RankPolicy::trust ? 0 : scaling_->tolerance * norm_in_units(A, *scaling_);
    if (evidence_.has_passed && take_in(std::move(adjoint_rows)) && check(A, policy)) {
      projected_ = sparse_->take_projected();
      return correct(projected_, B);
    }
    dense_rows_ = {};
    sparse_rows_ = {};
    P_ = U_ = S_ = {};
    evidence_.has_passed = false;
    if (policy == RankPolicy::check) return;
  }

  if (policy == RankPolicy::trust) options_.tolerance = 0;
  evidence_ = reveal_rank(sparse_.emplace(caller_, options_, analyses_.whole), A, B, keep_q, policy);
}

template <class T>
bool SplitFactorization<T>::check(SparseView<T> A, RankPolicy policy) {
  if (policy == RankPolicy::trust) return rank() == cols() - std::ranges::count(scaling_->largest, 0);
  const double least = least_singular_value<T>(*this, scaling_->units());
  evidence_.inverse_norm =
      1 / (scaling_->is_absolute ? least_singular_value<T>(*this, scaling_->norms) : least);
  evidence_.is_doubtful =
      least <= evidence_.cut * clear_gap<T>(rank(), cols()) || (rank() < cols() && evidence_.is_doubtful);
  if (policy == RankPolicy::check && evidence_.is_doubtful) return false;
  if (rank() == cols()) return least > evidence_.cut;

  DenseMatrix<T> x = random_dense<T>(cols(), 1);
  for (Index j = 0; j < cols(); ++j) x(j, 0) *= is_dead(j) ? 1 / scaling_->units()[j] : 0;
  solve(x, Units::scaled);
  const double growth = largest_entry<T>(x.values(), scaling_->units()) / std::sqrt(A.cols - rank());
  return least > evidence_.cut && growth <= std::pow(tolerable_growth<T>(), 2);
}

template <class T>
bool SplitFactorization<T>::take_in(DenseMatrix<T> adjoint_rows) {
  const Phase phase("take in dense rows");
  const Index n = cols(), p = adjoint_rows.cols();
  sparse_->adjoint_solve(adjoint_rows);
  if (!std::ranges::all_of(adjoint_rows.values(), is_finite<T>)) return false;
  DenseMatrix<T> stacked(n + p, p);
  for (Index32 j = 0; j < n; ++j) {
    if (sparse_->is_dead(j)) dead_.push_back(j);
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
  // A step of refinement leaves about ε |L| of the error.
  if (constexpr double slowest_rate = 1e-2; epsilon<T> * norm<T>(adjoint_l_.values()) > slowest_rate)
    return false;
  const DenseMatrix<T> Q = factors.q();
  P_ = copy_of<T>(Q.view().block(0, 0, n, p));
  under_p_ = copy_of<T>(Q.view().block(n, 0, p, p));
  for (Index k = 0; k < p; ++k) {
    for (const Index32 j : dead_) P_(j, k) = T(0);
  }
  solve_lower(G);
  revive(std::move(G));
  return true;
}

// Gram-Schmidt. The column that is furthest over its threshold goes next, but those that were asked to be
// last wait for the others.
template <class T>
void SplitFactorization<T>::revive(DenseMatrix<T> G) {
  const Index p = G.rows(), count = G.cols();
  const std::vector<Index32> last_positions = positions_among_last_columns(options_, cols());
  DenseMatrix<T> S(std::min(p, count), count);
  Index rank = 0;
  // What remains of a column counts against the length of its null vector.
  std::vector<Real<T>> units(cols());
  for (Index j = 0; j < cols(); ++j)
    units[j] = scaling_->units()[j] * (scaling_->inverse_scales[j] * sparse_->scaling().scales[j]);
  const std::vector<double> lengths =
      count > 0 ? null_vector_lengths<T>(*sparse_, units) : std::vector<double>();
  const auto singular_value = [&](Index d) {
    return norm<T>(G.view().column(d)) / (scaling_->units()[dead_[d]] * lengths[dead_[d]]);
  };
  for (; rank < S.rows(); ++rank) {
    Index best = none;
    std::pair<Index32, double> best_merit;
    for (Index d = rank; d < count; ++d) {
      const std::pair merit(last_positions.empty() ? 0 : -last_positions[dead_[d]], singular_value(d));
      if (merit.second > evidence_.cut && (best == none || merit > best_merit))
        std::tie(best, best_merit) = std::pair(d, merit);
    }
    if (best == none) break;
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
  places_.resize(cols());
  for (Index32 d = 0; d < count; ++d) {
    places_[dead_[d]] = d;
    if (d >= rank) evidence_.dropped = std::max(evidence_.dropped, singular_value(d));
    for (T& value : S_.view().column(d)) value *= scaling_->inverse_scales[dead_[d]];
  }
  evidence_.is_doubtful = evidence_.is_doubtful || evidence_.dropped * gap_under_cut > evidence_.cut;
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
  if (B.cols() > 0) return;

  // That was a projection of [Y; 0]. Along P it leaves 1 / |L|² of Y, and errors of ε, which a second
  // removes.
  DenseMatrix<T> under(H.rows(), H.cols());
  blas.gemm(Operation::none, Operation::none, 1, under_p_, H, 0, under);
  blas.gemm(Operation::adjoint, Operation::none, -1, P_, Y, 0, H);
  blas.gemm(Operation::adjoint, Operation::none, -1, under_p_, under, 1, H);
  for (Index k = 0; k < Y.cols(); ++k) {
    for (Index d = 0; d < U_.cols(); ++d) remove_part<T>(U_.view().column(d), H.view().column(k));
  }
  blas.gemm(Operation::none, Operation::none, 1, P_, H, 1, Y);
}

template <class T>
DenseMatrix<T> SplitFactorization<T>::project(MatrixView<const T> B) {
  DenseMatrix<T> Y = sparse_->adjoint_q(B);
  if (is_split()) correct(Y, B);
  return Y;
}

template <class T>
void SplitFactorization<T>::convert(MatrixView<T> X, Units units, std::span<const Real<T>> scales) const {
  for (Index k = 0; k < X.cols() && units == Units::scaled; ++k) {
    for (Index j = 0; j < X.rows(); ++j) X(j, k) *= scales[j];
  }
}

template <class T>
void SplitFactorization<T>::solve(MatrixView<T> X, Units units) {
  if (!is_split()) return sparse_->solve(X, units);
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index d = S_.rows(); d < S_.cols() && units == Units::scaled; ++d)
      X(dead_[d], k) *= scaling_->scales[dead_[d]];
    for (Index i = S_.rows() - 1; i >= 0; --i) {
      T sum = X(dead_[i], k);
      for (Index d = i + 1; d < S_.cols(); ++d) sum -= S_(i, d) * X(dead_[d], k);
      X(dead_[i], k) = sum / S_(i, i);
    }
  }
  sparse_->solve(X);
  convert(X, units, scaling_->inverse_scales);
}

template <class T>
void SplitFactorization<T>::solve_normal_equations(MatrixView<T> X, Units units) {
  if (!is_split()) return sparse_->solve_normal_equations(X, units);
  convert(X, units, scaling_->inverse_scales);
  adjoint_solve(X);
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index d = S_.rows(); d < S_.cols(); ++d) X(dead_[d], k) = T(0);
  }
  correct(X, {});
  solve(X, units);
}

template <class T>
void SplitFactorization<T>::adjoint_solve(MatrixView<T> X) {
  sparse_->adjoint_solve(X);
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index i = 0; i < S_.rows(); ++i) {
      const T y = X(dead_[i], k) /= conjugate(S_(i, i));
      for (Index d = i + 1; d < S_.cols(); ++d) X(dead_[d], k) -= conjugate(S_(i, d)) * y;
    }
  }
}

template <class T>
std::vector<std::pair<Index32, T>> SplitFactorization<T>::dead_entries_of_null_vector(Index32 column) const {
  std::vector<std::pair<Index32, T>> entries = {{column, T(1)}};
  for (Index i = S_.rows() - 1; i >= 0; --i) {
    T sum = 0;
    for (const auto& [j, value] : entries) sum -= S_(i, places_[j]) * value;
    entries.emplace_back(dead_[i], sum / S_(i, i));
  }
  return entries;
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

// The residuals of the dense rows are L⁻ᴴ (I - U Uᴴ) L⁻¹ times their right-hand sides.
template <class T>
void SplitFactorization<T>::set_leverages_of_dense_rows(std::span<double> leverages) {
  for (Index i = 0; i < under_p_.rows(); ++i) {
    std::vector<T> column(under_p_.cols());
    for (Index k = 0; k < under_p_.cols(); ++k) column[k] = conjugate(under_p_(i, k));
    for (Index d = 0; d < U_.cols(); ++d) remove_part<T>(U_.view().column(d), column);
    leverages[dense_rows_[i]] = 1 - std::pow(norm<T>(column), 2);
  }
}

#define TESSERA_INSTANTIATE(T) template class SplitFactorization<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
