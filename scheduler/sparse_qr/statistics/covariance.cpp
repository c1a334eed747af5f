#include "sparse_qr/statistics/covariance.hpp"

#include <algorithm>
#include <cmath>

#include "sparse_qr/statistics/selected_inverse.hpp"

namespace tessera::qr {
namespace {

/// Finds entries of the inverse of one Factorization. Those that lie in a front come from a traversal down
/// the tree. The others take a pair of solves for each column.
template <class T>
class Inversion {
 public:
  Inversion(Factorization<T>& factorization, const Selection& selection, std::span<const Real<T>> units)
      : factorization_(factorization),
        fronts_(factorization.fronts()),
        selection_(selection),
        units_(units),
        results_(selection.entries.size()) {
    locate();
  }

  /// In flops. Solves run at a third of the rate of a factorization.
  double cost_of_solves() const {
    return 12.0 * static_cast<double>(solved_columns_.size()) *
           static_cast<double>(factorization_.summary().r_entries + 8 * factorization_.cols());
  }

  std::vector<T> run() && {
    if (!wanted_.empty()) invert();
    constexpr std::size_t at_once = 48;
    for (std::size_t first = 0; first < solved_columns_.size(); first += at_once)
      solve(std::span(solved_columns_).subspan(first, std::min(at_once, solved_columns_.size() - first)));
    return std::move(results_);
  }

 private:
  void locate() {
    const auto count = static_cast<Index32>(fronts_.fronts.size());
    std::vector<Index32> places(factorization_.cols()), owners(places.size(), none), asked(places.size());
    for (Index32 place = 0; const Index32 j : fronts_.column_order) places[j] = place++;
    for (Index32 f = 0; f < count; ++f) {
      for (const Index32 j : fronts_.pivots_of(fronts_.fronts[f])) owners[j] = f;
    }
    const auto local = [&](const Front& front, Index32 j) {
      if (places[j] < front.first_pivot + front.pivots) return places[j] - front.first_pivot;
      const std::span<const Index32> nonpivotal = fronts_.nonpivotal_of(front);
      const auto found =
          std::ranges::lower_bound(nonpivotal, places[j], {}, [&](Index32 k) { return places[k]; });
      return found != nonpivotal.end() && *found == j
                 ? static_cast<Index32>(front.pivots + (found - nonpivotal.begin()))
                 : none;
    };

    struct Inside {
      Index32 front;
      WantedEntry entry;
      Index32 place;
    };
    std::vector<Inside> inside;
    std::vector<Index32> outside;
    for (Index32 e = 0; e < std::ssize(results_); ++e) {
      const auto [i, j] = selection_.entries[e];
      if (factorization_.is_dead(i) || factorization_.is_dead(j)) continue;
      const Index32 f = owners[places[i] < places[j] ? i : j];
      const WantedEntry entry = f == none
                                    ? WantedEntry{none, none}
                                    : WantedEntry{local(fronts_.fronts[f], i), local(fronts_.fronts[f], j)};
      if (entry.row != none && entry.column != none) {
        inside.push_back({f, entry, e});
      } else {
        outside.push_back(e);
        ++asked[i];
        ++asked[j];
      }
    }

    const Lists by_front = group(count, [&](auto add) {
      for (Index32 k = 0; k < std::ssize(inside); ++k) add(inside[k].front, k);
    });
    for (const Index32 k : by_front.items) {
      wanted_.push_back(inside[k].entry);
      places_.push_back(inside[k].place);
    }
    first_wanted_.assign(by_front.starts.begin(), by_front.starts.end());
    // Of its two columns, an entry goes with the one that more of them need.
    by_column_ = group(factorization_.cols(), [&](auto add) {
      for (const Index32 e : outside) {
        const auto [i, j] = selection_.entries[e];
        add(std::pair(asked[i], i) > std::pair(asked[j], j) ? i : j, e);
      }
    });
    for (Index32 j = 0; j < by_column_.size(); ++j) {
      if (!by_column_[j].empty()) solved_columns_.push_back(j);
    }
  }

  void invert() {
    const Scaling<T>& scaling = factorization_.scaling();
    const std::vector<T> values =
        selected_inverse<T>(factorization_, first_wanted_, std::span<const WantedEntry>(wanted_));
    for (std::size_t k = 0; k < values.size(); ++k) {
      const auto [i, j] = selection_.entries[places_[k]];
      results_[places_[k]] = values[k] * ((scaling.scales[i] * units_[i]) * (scaling.scales[j] * units_[j]));
    }
  }

  void solve(std::span<const Index32> columns) {
    DenseMatrix<T> X(factorization_.cols(), std::ssize(columns));
    for (Index k = 0; k < X.cols(); ++k) X(columns[k], k) = units_[columns[k]];
    factorization_.adjoint_solve(X);
    for (Index j = 0; j < X.rows(); ++j) {
      for (Index k = 0; k < X.cols() && factorization_.is_dead(j); ++k) X(j, k) = T(0);
    }
    std::vector<Real<T>> lengths(X.cols());
    for (Index k = 0; k < X.cols(); ++k) lengths[k] = static_cast<Real<T>>(norm<T>(X.view().column(k)));
    factorization_.solve(X);
    for (Index k = 0; k < X.cols(); ++k) {
      for (const Index32 e : by_column_[columns[k]]) {
        const auto [i, j] = selection_.entries[e];
        results_[e] = j == columns[k] ? X(i, k) * units_[i] : conjugate(X(j, k)) * units_[j];
        if (i == j) results_[e] = lengths[k] * lengths[k];
      }
    }
  }

  Factorization<T>& factorization_;
  const Fronts& fronts_;
  const Selection& selection_;
  std::span<const Real<T>> units_;
  std::vector<T> results_;
  /// The entries that lie in fronts, front by front, and their places among the results.
  std::vector<WantedEntry> wanted_;
  std::vector<Index> first_wanted_;
  std::vector<Index32> places_;
  /// The entries that each column's solves give, and the columns that have any.
  Lists by_column_;
  std::vector<Index32> solved_columns_;
};

/// A without its dead columns' entries, over a row of zeros for each group. Its fronts hold every entry.
template <class T, class Factors>
SparseMatrix<T> with_groups(const Factors& factorization, SparseView<T> A, const Lists& groups) {
  std::vector<Triplet<T>> entries;
  for (Index j = 0; j < A.cols; ++j) {
    for (Index k = A.column_starts[j]; k < A.column_starts[j + 1] && !factorization.is_dead(j); ++k)
      entries.push_back({A.row_indices[k], j, A.values[k]});
  }
  for (Index g = 0; g < groups.size(); ++g) {
    for (const Index32 j : groups[g]) {
      if (!factorization.is_dead(j)) entries.push_back({A.rows + g, j, T(0)});
    }
  }
  return {A.rows + groups.size(), A.cols, entries};
}

template <class T>
std::vector<T> entries_of_inverse(Factorization<T>& factorization, SparseView<T> A,
                                  const Selection& selection, std::span<const Real<T>> units) {
  constexpr double cost_of_analysis_for_each_entry = 4000;
  Inversion<T> inversion(factorization, selection, units);
  if (inversion.cost_of_solves() >
      factorization.summary().flops + cost_of_analysis_for_each_entry * static_cast<double>(A.entries())) {
    try {
      const SparseMatrix<T> wider = with_groups(factorization, A, selection.groups);
      KeptAnalysis kept;
      Factorization<T> other(factorization.caller(), {.tolerance = 0.0}, kept,
                             Factorization<T>::SingletonRows::in_fronts);
      other.plan(wider, 0, false);
      if (other.summary().flops < inversion.cost_of_solves()) {
        other.factorize(wider, {}, false);
        return Inversion<T>(other, selection, units).run();
      }
    } catch (const MemoryError&) {  // NOLINT(bugprone-empty-catch): the solves need less
    }
  }
  return std::move(inversion).run();
}

/// Returns nothing if the dense rows take away so much that more digits are lost than the condition explains.
template <class T>
std::optional<std::vector<T>> entries_with_dense_rows(SplitFactorization<T>& factors, SparseView<T> A,
                                                      const Selection& wanted) {
  const std::size_t asked = wanted.entries.size();
  const Selection selection = with_diagonal(wanted, A.cols);
  const double tolerable_loss = std::max(std::pow(harmless_loss<T>(), 2), factors.evidence().inverse_norm);
  const std::span<const Real<T>> units = factors.scaling().inverse_scales;
  std::vector<T> results = entries_of_inverse<T>(factors.sparse(), factors.sparse_rows(A), selection, units);

  const auto [V, W] = factors.change_of_inverse();
  for (std::size_t e = 0; e < results.size(); ++e) {
    const auto product = [&, entry = selection.entries[e]](const DenseMatrix<T>& M) {
      const auto [i, j] = entry;
      T sum = 0;
      for (Index k = 0; k < M.cols(); ++k) sum += (M(i, k) * units[i]) * conjugate(M(j, k) * units[j]);
      return sum;
    };
    const T taken = product(V);
    results[e] += product(W) - taken;
    if (e >= asked && !(std::real(taken) <= tolerable_loss * std::real(results[e]))) return std::nullopt;
  }
  results.resize(asked);
  return results;
}

}  // namespace

Selection with_diagonal(Selection selection, Index cols) {
  std::vector<bool> is_met(cols);
  for (const auto& [i, j] : selection.entries) is_met[i] = is_met[j] = true;
  for (Index32 j = 0; j < cols; ++j) {
    if (is_met[j]) selection.entries.emplace_back(j, j);
  }
  return selection;
}

template <class T>
std::vector<T> scaled_covariance(SplitFactorization<T>& factors, SparseView<T> A,
                                 const Selection& selection) {
  const std::span<const Real<T>> units = factors.scaling().inverse_scales;
  if (!factors.is_split()) return entries_of_inverse<T>(factors.sparse(), A, selection, units);
  if (auto results = entries_with_dense_rows(factors, A, selection)) return std::move(*results);
  const SparseMatrix<T> basis = with_groups(factors, A, {});
  KeptAnalysis kept;
  Factorization<T> whole(factors.caller(), {.tolerance = 0.0}, kept);
  whole.factorize(basis, {}, false);
  return entries_of_inverse<T>(whole, basis, selection, units);
}

// The solution for random right-hand sides of variance 1 on those rows.
template <class T>
std::vector<double> scaled_variances_from_rows(SplitFactorization<T>& factors, SparseView<T> A,
                                               const std::vector<bool>& rows) {
  constexpr Index samples = 8;
  DenseMatrix<T> B = random_dense<T>(A.rows, samples), X(A.cols, samples);
  for (Index i = 0; i < A.rows; ++i) {
    for (Index k = 0; k < samples && !rows[i]; ++k) B(i, k) = T(0);
  }
  adjoint_multiply_add<T>(T(1), A, B, X);
  factors.solve_normal_equations(X);
  std::vector<double> variances(A.cols);
  for (Index j = 0; j < A.cols; ++j) {
    for (Index k = 0; k < samples; ++k)
      variances[j] +=
          std::norm(X(j, k) * factors.scaling().inverse_scales[j]) / (samples * random_variance<T>);
  }
  return variances;
}

#define TESSERA_INSTANTIATE(T)                                                                        \
  template std::vector<T> scaled_covariance(SplitFactorization<T>&, SparseView<T>, const Selection&); \
  template std::vector<double> scaled_variances_from_rows(SplitFactorization<T>&, SparseView<T>,      \
                                                          const std::vector<bool>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
