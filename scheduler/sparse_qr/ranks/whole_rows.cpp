#include "sparse_qr/ranks/whole_rows.hpp"

#include <fmt/core.h>

#include "common/views.hpp"
#include "sparse_qr/ranks/same_call.hpp"
#include "sparse_qr/ranks/team.hpp"

namespace tessera::qr {
namespace {

/// Checks that the ranks agree on the shares and on the operand's columns. Returns this rank's rows.
RowRange own_range(Runtime& runtime, const Partition& shares, Index cols) {
  std::vector<Index> bounds;
  for (Index k = 0; k <= shares.tiles(); ++k) bounds.push_back(shares.start(k));
  check_same_call(runtime, "by rows", std::tie(bounds, cols), false);
  if (shares.tiles() != runtime.ranks()) {
    throw InputError(fmt::format("there are {} shares of rows, but the call has {} ranks", shares.tiles(),
                                 runtime.ranks()));
  }
  return {bounds[runtime.rank()], bounds[runtime.rank() + 1]};
}

/// On the first rank, the parts that all make, one after another.
template <class Item>
std::vector<Item> join_parts(Runtime& runtime, const std::function<void(std::vector<Item>&)>& make) {
  std::vector<Item> all;
  succeed_together(runtime, [&] { make(all); });
  for (int rank = 1; rank < runtime.ranks(); ++rank) {
    std::vector<Item> part;
    if (runtime.rank() == rank) part.swap(all);
    detail::pass_values(runtime, rank, 0, [&](detail::Wire& wire) { wire(part); });
    if (runtime.rank() == 0) all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

/// By rows.
template <class T>
std::vector<T> join_rows(Runtime& runtime, const Partition& shares, StridedView<const T> B,
                         const char* name) {
  const RowRange own = own_range(runtime, shares, B.cols());
  return join_parts<T>(runtime, [&](std::vector<T>& values) {
    check_operand(B);
    const Index count = own.end - own.first, first = B.rows() == count ? 0 : own.first;
    if (B.rows() != count && B.rows() != shares.size()) {
      throw InputError(fmt::format("{} has {} rows, but the rank's share has {} of {}", name, B.rows(), count,
                                   shares.size()));
    }
    for (Index i = first; i < first + count; ++i) {
      for (Index k = 0; k < B.cols(); ++k) values.push_back(B(i, k));
    }
  });
}

}  // namespace

template <class T>
SparseView<T> WholeRows<T>::gather(SparseView<T> A) {
  if (!shares_) return A;
  const RowRange own = own_range(*runtime_, *shares_, A.cols);
  const auto entries = join_parts<Triplet<T>>(*runtime_, [&](std::vector<Triplet<T>>& part) {
    detail::check_sparse(A, A.values.size());
    if (A.rows != shares_->size())
      throw InputError(fmt::format("shares of {} rows do not fit a matrix of {}", shares_->size(), A.rows));
    for (Index j = 0; j < A.cols; ++j) {
      for (Index e = A.column_starts[j]; e < A.column_starts[j + 1]; ++e) {
        if (const Index i = A.row_indices[e]; i >= own.first && i < own.end)
          part.push_back({i, j, A.values[e]});
      }
    }
  });
  succeed_together(*runtime_, [&] {
    if (runtime_->rank() == 0) matrix_ = {A.rows, A.cols, entries};
  });
  return matrix_.view();
}

template <class T>
StridedView<const T> WholeRows<T>::gather(StridedView<const T> B) {
  if (!shares_) return B;
  const std::vector<T> values = join_rows(*runtime_, *shares_, B, "the right-hand side");
  right_hand_sides_ = DenseMatrix<T>(runtime_->rank() == 0 ? shares_->size() : 0, B.cols());
  for (Index i = 0; i < right_hand_sides_.rows(); ++i) {
    for (Index k = 0; k < B.cols(); ++k) right_hand_sides_(i, k) = values[i * B.cols() + k];
  }
  return right_hand_sides_;
}

template <class T>
MatrixView<const T> WholeRows<T>::gather(MatrixView<const T> B) {
  if (!shares_) return B;
  gather(StridedView<const T>(B));
  return right_hand_sides_;
}

template <class T>
const Objective& WholeRows<T>::gather(const Objective& objective) {
  if (!shares_)
    return objective;  // NOLINT(bugprone-return-const-ref-from-parameter): a copy has all the weights
  const std::vector<double>& weights = objective.weights;
  // No weights count as no columns, so that the ranks must agree on whether there are any.
  const MatrixView<const double> column(
      weights.data(), weights.empty() ? shares_->size() : std::ssize(weights), weights.empty() ? 0 : 1);
  return options_.objective = {join_rows<double>(*runtime_, *shares_, column, "the list of weights"),
                               objective.damping, objective.damping_scales};
}

template <class T>
const QrOptions& WholeRows<T>::gather(const QrOptions& options) {
  if (!shares_) return options;  // NOLINT(bugprone-return-const-ref-from-parameter): the same
  options_ = options;
  options_.shares.reset();
  gather(options.objective);
  return options_;
}

#define TESSERA_INSTANTIATE(T) template class WholeRows<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
