#include "sparse_qr/solve/null_vectors.hpp"

#include <algorithm>

namespace tessera::qr {
namespace {

constexpr std::size_t vectors_at_once = 48;
/// What the bookkeeping for one entry of a vector costs, in entries of R.
constexpr double cost_of_entry = 10;

/// What one of many columns costs in a solve, in entries of R that this thread could read meanwhile.
template <class T>
double cost_of_solve(SplitFactorization<T>& qr) {
  return static_cast<double>(qr.sparse().summary().r_entries) / 16 +
         cost_of_entry * static_cast<double>(qr.cols());
}

/// Takes a scaled null vector's entry to the units of A, with 1 at the dead column.
template <class T>
T in_given_units(T value, Index column, Index dead, const Scaling<T>& scaling) {
  value *= scaling.scales[column] * scaling.inverse_scales[dead];
  if (!is_finite(value))
    throw Error("the null space overflows; scale the columns more alike, or ask for the basic solution");
  return value;
}

}  // namespace

template <class T>
std::vector<double> solved_row_sizes(SplitFactorization<T>& qr, DenseMatrix<T> X) {
  qr.solve(X, Units::scaled);
  std::vector<double> sizes(X.rows());
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index j = 0; j < X.rows(); ++j)
      sizes[j] = std::max<double>(sizes[j], std::abs(X(j, k)) * qr.scaling().norms[j]);
  }
  return sizes;
}

template <class T>
std::vector<double> inverse_row_sizes(SplitFactorization<T>& qr) {
  DenseMatrix<T> X = random_dense<T>(qr.cols(), few_samples);
  for (Index j = 0; j < X.rows(); ++j) {
    for (Index k = 0; k < X.cols() && qr.is_dead(j); ++k) X(j, k) = T(0);
  }
  std::vector<double> sizes = solved_row_sizes(qr, std::move(X));
  for (double& size : sizes) size = std::max(size, 1.0);
  return sizes;
}

template <class T>
Noise<T>::Noise(SplitFactorization<T>& qr) : scales_(qr.scaling().scales) {
  if (qr.scaling().sizes.spread() <= small_ratio_) return;
  shares_ = inverse_row_sizes(qr);
  for (double& share : shares_) share = std::min(4 * least_share * share, std::sqrt(epsilon<T>));
}

template <class T>
DenseMatrix<T> dense_null_vectors(SplitFactorization<T>& qr, std::span<const Index32> dead,
                                  const Noise<T>& noise) {
  const Scaling<T>& scaling = qr.scaling();
  DenseMatrix<T> N(qr.cols(), std::ssize(dead));
  for (Index k = 0; k < N.cols(); ++k) N(dead[k], k) = T(1);
  qr.solve(N, Units::scaled);
  for (Index k = 0; k < N.cols(); ++k) {
    const double largest = largest_entry<T>(N.view().column(k), scaling.norms);
    for (Index j = 0; j < N.rows(); ++j) {
      const bool is_noise =
          std::abs(N(j, k)) * scaling.norms[j] <= noise.share(j, dead[k]) * largest && j != dead[k];
      N(j, k) = is_noise ? T(0) : in_given_units(N(j, k), j, dead[k], scaling);
    }
  }
  return N;
}

template <class T>
NullVectors<T>::NullVectors(SplitFactorization<T>& qr, const Noise<T>& noise)
    : qr_(qr),
      fronts_(qr.sparse().fronts()),
      scaling_(qr.sparse().scaling()),
      noise_(noise),
      x_(qr.cols()),
      is_waiting_(fronts_.singletons + fronts_.fronts.size()),
      triangles_(qr.caller(), qr.sparse().factors()) {
  users_ = group(qr.cols(), [&](auto add) {
    for (Index32 k = 0; k < fronts_.singletons; ++k) {
      for (const Index32 j : fronts_.columns_of_row(k)) {
        if (j != fronts_.column_order[k]) add(j, k);
      }
    }
    Index32 user = fronts_.singletons;
    for (const Front& front : fronts_.fronts) {
      for (Index c = 0; c < front.cols && front.pivots > 0; ++c) {
        if (const Index32 j = fronts_.column_of(front, c); c >= front.pivots || qr.sparse().is_dead(j))
          add(j, user);
      }
      ++user;
    }
  });
}

template <class T>
void NullVectors<T>::set(Index32 column, T value) {
  const double size = std::abs(value) * scaling_.norms[column];
  if (size <= noise_.share(column, dead_) * largest_) return;
  largest_ = std::max(largest_, size);
  x_[column] = value;
  filled_.push_back(column);
  work_ += cost_of_entry + static_cast<double>(users_[column].size());
  for (const Index32 user : users_[column]) {
    if (!is_waiting_[user]) waiting_.push(user);
    is_waiting_[user] = true;
  }
}

template <class T>
void NullVectors<T>::solve_singleton(Index32 k) {
  const std::span<const Index32> columns = fronts_.columns_of_row(k);
  const T* const values = &qr_.sparse().singleton_values()[fronts_.row_starts[k]];
  T sum = 0;
  for (std::size_t e = 1; e < columns.size(); ++e)
    sum -= values[e] * scaling_.scales[columns[e]] * x_[columns[e]];
  set(columns[0], sum / (values[0] * scaling_.scales[columns[0]]));
}

template <class T>
void NullVectors<T>::solve_front(Index32 index) {
  const Front& front = fronts_.fronts[index];
  local_.resize(front.cols);
  for (Index c = 0; c < front.cols; ++c) local_[c] = x_[fronts_.column_of(front, c)];
  const FrontTriangle<T>& R = triangles_.of(index);
  R.substitute(0, front.pivots, {local_.data(), 1}, 1);
  for (Index c = front.pivots - 1; c >= 0; --c) {
    if (R.is_live(c)) set(fronts_.column_of(front, c), local_[c]);
  }
}

template <class T>
bool NullVectors<T>::substitute(Index32 dead, Entries& entries) {
  const double limit = work_ + cost_of_solve(qr_);
  largest_ = 0;
  dead_ = dead;
  for (const auto& [column, value] : qr_.dead_entries_of_null_vector(dead))
    set(column, value * scaling_.scales[dead] * scaling_.inverse_scales[column]);
  // A row of R has entries only in later columns, so the last user goes first.
  while (!waiting_.empty()) {
    const Index32 user = waiting_.top();
    waiting_.pop();
    is_waiting_[user] = false;
    if (work_ > limit) continue;
    if (user < fronts_.singletons) {
      work_ += static_cast<double>(fronts_.columns_of_row(user).size());
      solve_singleton(user);
      continue;
    }
    const Front& front = fronts_.fronts[user - fronts_.singletons];
    const auto cost = static_cast<double>(front.cols + packed_offset(front.pivots, front.cols));
    // A front that is left out has cost nothing, but ends the attempt.
    if (work_ + cost <= limit) solve_front(user - fronts_.singletons);
    work_ = std::min(work_ + cost, limit + 1);
  }
  const bool is_done = work_ <= limit;
  if (is_done) std::ranges::sort(filled_);
  for (const Index32 j : filled_) {
    if (is_done) entries.emplace_back(j, j == dead ? T(1) : in_given_units(x_[j], j, dead, scaling_));
    x_[j] = T(0);
  }
  filled_.clear();
  return is_done;
}

template <class T>
std::optional<SparseMatrix<T>> NullVectors<T>::collect(std::span<const Index32> dead,
                                                       std::size_t bytes_per_entry, double budget) {
  const Caller& caller = qr_.caller();
  Entries entries;
  std::vector<std::pair<Index, Index>> ranges(dead.size());
  std::vector<Index32> long_ones, places;
  const auto close = [&](std::size_t k, Index first) {
    ranges[k] = {first, std::ssize(entries)};
    if (k % vectors_at_once != 0) return;
    caller.require_memory("the null space", static_cast<double>(bytes_per_entry * entries.size()));
    caller.check_stop();
  };
  for (std::size_t k = 0; k < dead.size(); ++k) {
    if (const Index first = std::ssize(entries); substitute(dead[k], entries)) {
      close(k, first);
    } else {
      long_ones.push_back(dead[k]);
      places.push_back(static_cast<Index32>(k));
    }
    if (work_ + cost_of_solve(qr_) * static_cast<double>(long_ones.size()) > budget) return std::nullopt;
  }
  for (std::size_t start = 0; start < long_ones.size(); start += vectors_at_once) {
    const DenseMatrix<T> N = dense_null_vectors(
        qr_, std::span(long_ones).subspan(start, std::min(vectors_at_once, long_ones.size() - start)),
        noise_);
    for (Index k = 0; k < N.cols(); ++k) {
      const Index first = std::ssize(entries);
      for (Index32 j = 0; j < N.rows(); ++j) {
        if (N(j, k) != T(0)) entries.emplace_back(j, N(j, k));
      }
      ranges[places[start + k]] = {first, std::ssize(entries)};
    }
    caller.require_memory("the null space", static_cast<double>(bytes_per_entry * entries.size()));
  }

  std::vector<Index> starts = {0};
  std::vector<Index32> rows(entries.size());
  std::vector<T> values(entries.size());
  for (const auto& [first, end] : ranges) {
    for (Index e = first, place = starts.back(); e < end; ++e, ++place)
      std::tie(rows[place], values[place]) = entries[e];
    starts.push_back(starts.back() + end - first);
  }
  return SparseMatrix<T>(qr_.cols(), std::ssize(dead), std::move(starts), std::move(rows), std::move(values));
}

template <class T>
SparseMatrix<T> NullVectors<T>::all(std::span<const Index32> dead, std::size_t bytes_per_entry) {
  return *collect(dead, bytes_per_entry, INFINITY);
}

template <class T>
std::optional<SparseMatrix<T>> NullVectors<T>::all_if_short(std::span<const Index32> dead,
                                                            std::size_t bytes_per_entry) {
  // As much as a few long vectors cost, or a short one for each dead column.
  constexpr double few = 16, cost_of_short_vector = 5000;
  return collect(
      dead, bytes_per_entry,
      work_ + std::max(few * cost_of_solve(qr_), cost_of_short_vector * static_cast<double>(dead.size())));
}

#define TESSERA_INSTANTIATE(T)                                                                 \
  template class NullVectors<T>;                                                               \
  template class Noise<T>;                                                                     \
  template std::vector<double> solved_row_sizes(SplitFactorization<T>&, DenseMatrix<T>);       \
  template std::vector<double> inverse_row_sizes(SplitFactorization<T>&);                      \
  template DenseMatrix<T> dense_null_vectors(SplitFactorization<T>&, std::span<const Index32>, \
                                             const Noise<T>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
