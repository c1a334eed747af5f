#include "sparse_qr/constrained/equalities.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/views.hpp"

namespace tessera::qr {
namespace {

/// With the damping. One that is zero gets the size that puts it level with the others in the rows of C, or
/// else their geometric mean.
template <class T>
std::vector<double> column_sizes(SparseView<T> A, const Objective& objective, SparseView<T> C) {
  const double root = std::sqrt(weight_range(objective).largest);
  std::vector<double> sizes(A.cols), row_sizes(C.rows);
  Range range;
  for (Index j = 0; j < A.cols; ++j) {
    range.add(sizes[j] = std::hypot(norm(A.column_values(j)), damping_of(objective, j) / root));
    for (Index e = C.column_starts[j]; e < C.column_starts[j + 1] && sizes[j] > 0; ++e)
      row_sizes[C.row_indices[e]] = std::max(row_sizes[C.row_indices[e]], std::abs(C.values[e]) / sizes[j]);
  }
  for (Index j = 0; j < A.cols; ++j) {
    if (sizes[j] > 0) continue;
    for (Index e = C.column_starts[j]; e < C.column_starts[j + 1]; ++e) {
      if (const double size = row_sizes[C.row_indices[e]]; size > 0)
        sizes[j] = std::max(sizes[j], std::abs(C.values[e]) / size);
    }
  }
  std::ranges::replace(sizes, 0.0, range.largest > 0 ? std::sqrt(range.least) * std::sqrt(range.largest) : 1);
  return sizes;
}

}  // namespace

template <class T>
Equalities<T>::Equalities(const Caller& caller, const QrOptions& options, SparseView<T> A,
                          const Objective& objective, SparseView<T> C)
    : caller_(caller), options_{.solution = Solution::basic}, C_(C), sizes_(column_sizes(A, objective, C)) {
  const Phase phase("find the redundant constraints");
  if (!options.absolute_tolerance) options_.tolerance = options.tolerance;
  const Effort effort = caller.effort;
  Range range;
  for (Index j = 0; j < C.cols; ++j) {
    if (C.column(j).empty()) continue;
    used_.push_back(j);
    range.add(sizes_[j]);
  }
  factorize();

  // Where A and C disagree on the units of the unknowns, A's can make independent rows look parallel.
  if (const Index rank = factors_->summary().rank; rank < C.rows && range.spread() > harmless_loss<T>()) {
    std::vector<double> own = std::exchange(sizes_, std::vector(C.cols, range.largest));
    factorize();
    if (factors_->summary().rank <= rank) {
      sizes_ = std::move(own);
      factorize();
    }
  }

  // No weight that refinement can cope with would make rows hold that are so near to dependent.
  constexpr double most_entries = 2e7;
  condition_ = factors_->condition().unit_columns;
  if (static_cast<double>(C.rows) * static_cast<double>(used_.size()) <= most_entries &&
      condition_ > std::pow(harmless_loss<T>(), 1.5))
    orthonormalise();
  caller.effort.factorizations = effort.factorizations;
}

template <class T>
void Equalities<T>::factorize() {
  std::vector<double> norms(C_.rows);
  for (const Index j : used_) {
    for (Index k = 0; const T value : C_.column_values(j)) {
      double& sum = norms[C_.column(j)[k++]];
      sum = std::hypot(sum, std::abs(value) / sizes_[j]);
    }
  }
  row_scales_.clear();
  for (const double size : norms) row_scales_.push_back(size > 0 ? 1 / size : 1);

  std::vector<Triplet<T>> entries;
  for (Index place = 0; const Index j : used_) {
    for (Index k = 0; const Index i : C_.column(j)) {
      const Wide<T> value = Wide<T>(C_.column_values(j)[k++]) / sizes_[j] * row_scales_[i];
      if (!std::isfinite(norms[i]) || !is_finite(value))
        throw InputError(fmt::format("constraint {} (counting from 0) is out of range beside the matrix", i));
      entries.push_back({place, i, static_cast<T>(conjugate(value))});
    }
    ++place;
  }
  adjoint_ = {std::ssize(used_), C_.rows, entries};
  factors_.emplace(caller_, options_).factorize(adjoint_, {}, {adjoint_.view()});

  is_redundant_.assign(C_.rows, false);
  std::vector<double> kept = row_scales_;
  for (const Index i : factors_->summary().dependent_columns) {
    is_redundant_[i] = true;
    kept[i] = 0;
  }
  rows_ = scale_and_stack<T>(C_, kept, {}, {});
}

// Each column is solved for by itself, so rounding is in proportion to its own size.
template <class T>
void Equalities<T>::orthonormalise() {
  is_orthonormal_ = true;
  condition_ = 1;
  caller_.require_memory("nearly dependent constraints", 2.0 * sizeof(Triplet<T>) * C_.rows * used_.size());
  DenseMatrix<T> dense(C_.rows, std::ssize(used_));
  for (Index place = 0; place < dense.cols(); ++place) {
    for (Index k = 0; const Index i : C_.column(used_[place]))
      dense(i, place) = C_.column_values(used_[place])[k++];
  }
  dense = targets(dense);
  std::vector<Triplet<T>> entries;
  for (Index place = 0; place < dense.cols(); ++place) {
    for (Index i = 0; i < C_.rows; ++i) {
      if (dense(i, place) != T(0)) entries.push_back({i, used_[place], dense(i, place)});
    }
  }
  rows_ = {C_.rows, C_.cols, entries};
}

template <class T>
std::vector<double> Equalities<T>::weights(const Objective& objective, Index rows_of_a,
                                           double penalty) const {
  std::vector<double> all = objective.weights;
  all.resize(rows_of_a, 1);
  const double heavy = std::min(weight_range(objective).largest * penalty * penalty, 1e305);
  for (const bool is_redundant : is_redundant_) all.push_back(is_redundant ? 0 : heavy);
  return all;
}

template <class T>
DenseMatrix<T> Equalities<T>::targets(MatrixView<const T> D) {
  DenseMatrix<T> Y = copy_of<T>(D);
  const auto scale = [&](auto factor_of) {
    for (Index k = 0; k < Y.cols(); ++k) {
      for (Index i = 0; i < Y.rows(); ++i)
        Y(i, k) = is_redundant_[i] ? T(0) : static_cast<T>(Wide<T>(Y(i, k)) * factor_of(i));
    }
  };
  scale([&](Index i) { return row_scales_[i]; });
  if (!is_orthonormal_) return Y;
  factors_->plain_factors().adjoint_solve(Y);
  scale([](Index /*row*/) { return 1.0; });
  return Y;
}

template <class T>
DenseMatrix<T> Equalities<T>::residual(MatrixView<const T> X, MatrixView<const T> D) {
  DenseMatrix<T> R = copy_of<T>(D);
  multiply_add<T>(T(-1), C_, X, R);
  return targets(R);
}

// An unknown that should be zero has no digits, so each counts as at least as large as the others, in A's
// units or as given, whichever asks for more. The others are those of C, unless D is zero and they may all
// be.
template <class T>
auto Equalities<T>::worst(MatrixView<const T> X, MatrixView<const T> B, MatrixView<const T> D,
                          bool redundant) const -> Violation {
  Violation found;
  for (Index k = 0; k < X.cols(); ++k) {
    const bool counts_all = largest_entry(D.column(k)) == 0;
    double scaled = 0, given = 0;
    for (Index place = 0; place < (counts_all ? C_.cols : std::ssize(used_)); ++place) {
      const Index j = counts_all ? place : used_[place];
      given = std::max<double>(given, std::abs(X(j, k)));
      scaled = std::max(scaled, std::abs(X(j, k)) * sizes_[j]);
    }
    // If all of X should be zero, what the first penalty leaves of it is the only measure.
    const double least = norm(B.column(k)) / std::sqrt(B.rows() + 1) / std::pow(first_penalty<T>(), 2);
    std::vector<Wide<T>> residuals(D.column(k).begin(), D.column(k).end());
    std::vector<double> terms(C_.rows), own_terms(C_.rows);
    for (const Index j : used_) {
      for (Index e = C_.column_starts[j]; e < C_.column_starts[j + 1]; ++e) {
        residuals[C_.row_indices[e]] -= Wide<T>(C_.values[e]) * Wide<T>(X(j, k));
        own_terms[C_.row_indices[e]] += std::abs(Wide<T>(C_.values[e]) * Wide<T>(X(j, k)));
        terms[C_.row_indices[e]] +=
            std::abs(C_.values[e]) * std::max(std::min(given, scaled / sizes_[j]), least / sizes_[j]);
      }
    }
    for (Index i = 0; i < C_.rows; ++i) {
      if (is_redundant_[i] != redundant || residuals[i] == Wide<T>(0)) continue;
      const double share = std::abs(residuals[i]) / (terms[i] + std::abs(D(i, k)));
      if (!(share <= found.share)) found = {std::isnan(share) ? INFINITY : share, i, found.own_share};
      const double own_share = std::abs(residuals[i]) / (own_terms[i] + std::abs(D(i, k)));
      const bool may_be_zeros = D(i, k) == T(0) && own_share * harmless_loss<T>() > 1;
      found.own_share = std::max(found.own_share, may_be_zeros ? share : own_share);
    }
  }
  return found;
}

template <class T>
void Equalities<T>::check_consistent(MatrixView<const T> X, MatrixView<const T> B,
                                     MatrixView<const T> D) const {
  // The rounding of every row may add up in one that depends on them.
  const double rounding = std::max(factors_->summary().tolerance, epsilon<T> * std::sqrt(C_.rows));
  if (const Violation found = worst(X, B, D, true); found.share > clear_gap<T>(0, 1) * rounding) {
    throw InputError(fmt::format(
        "the constraints are inconsistent: where the others hold, row {} (counting from 0) is off "
        "by {:.2g} of its terms",
        found.row, found.share));
  }
}

template <class T>
std::vector<Index> Equalities<T>::fixed_unknowns() {
  const std::vector<double> leverages = factors_->leverages(Problem<T>::Damping::left_out);
  std::vector<Index> fixed;
  for (std::size_t place = 0; place < used_.size(); ++place) {
    if (leverages[place] >= 1 - default_tolerance<T>) fixed.push_back(used_[place]);
  }
  return fixed;
}

template <class T>
DenseMatrix<T> Equalities<T>::multipliers(MatrixView<const T> G) {
  DenseMatrix<T> scaled(std::ssize(used_), G.cols());
  for (Index k = 0; k < G.cols(); ++k) {
    for (Index place = 0; const Index j : used_)
      scaled(place++, k) = static_cast<T>(Wide<T>(G(j, k)) / sizes_[j]);
  }
  DenseMatrix<T> M = factors_->solve(scaled);
  for (Index k = 0; k < M.cols(); ++k) {
    for (Index i = 0; i < M.rows(); ++i) M(i, k) = static_cast<T>(Wide<T>(M(i, k)) * row_scales_[i]);
  }
  return M;
}

#define TESSERA_INSTANTIATE(T) template class Equalities<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
