#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include <tessera/sparse_qr.hpp>

#include "common/qr_checks.hpp"
#include "common/views.hpp"
#include "sparse_qr/qr_state.hpp"
#include "sparse_qr/ranks/results.hpp"
#include "sparse_qr/ranks/same_call.hpp"
#include "sparse_qr/ranks/whole_rows.hpp"

namespace tessera {
namespace {

/// The values of `part` on the pattern `whole`, with zeros where it has no entry.
template <class T>
std::vector<T> values_on_pattern(SparseView<T> part, const SparsePattern& whole) {
  if (part.rows != whole.rows || part.cols != whole.cols) {
    throw InputError(fmt::format("the matrix is {} x {}, but the one that was analysed is {} x {}", part.rows,
                                 part.cols, whole.rows, whole.cols));
  }
  std::vector<T> values(whole.entries());
  for (Index j = 0; j < part.cols; ++j) {
    Index place = whole.column_starts[j];
    for (Index entry = part.column_starts[j]; entry < part.column_starts[j + 1]; ++entry) {
      const Index32 row = part.row_indices[entry];
      while (place < whole.column_starts[j + 1] && whole.row_indices[place] < row) ++place;
      if (place == whole.column_starts[j + 1] || whole.row_indices[place] != row) {
        throw InputError(
            fmt::format("row {}, column {} (counting from 0) is outside the pattern that was analysed; store "
                        "a zero there in the first matrix, and mind that SciPy drops stored zeros in sums, "
                        "products and conversions",
                        row, j));
      }
      values[place] = part.values[entry];
    }
  }
  return values;
}

/// The rows of X at those places in a matrix of that height, and back.
template <class T>
DenseMatrix<T> scatter(MatrixView<const T> X, std::span<const Index> places, Index rows) {
  DenseMatrix<T> Y(rows, X.cols());
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index i = 0; i < X.rows(); ++i) Y(places[i], k) = X(i, k);
  }
  return Y;
}

template <class T>
DenseMatrix<T> gather(const DenseMatrix<T>& Y, std::span<const Index> places, Index rows) {
  DenseMatrix<T> X(rows, Y.cols());
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index i = 0; i < rows; ++i) X(i, k) = Y(places[i], k);
  }
  return X;
}

/// Does a transposed operation by its adjoint.
template <class T>
DenseMatrix<T> between_conjugates(Operation op, MatrixView<const T> X, auto apply) {
  if (op != Operation::transpose || !is_complex<T>) return apply(X);
  DenseMatrix<T> Y = copy_of<T>(X);
  for (T& value : Y.values()) value = conjugate(value);
  Y = apply(Y);
  for (T& value : Y.values()) value = conjugate(value);
  return Y;
}

}  // namespace

template <Scalar T>
struct SparseQR<T>::Ranks {
  Runtime& runtime;
  qr::Team team{runtime};
  bool gave_no_matrix = false;
  QrSummary summary{};
  /// If each rank gives its own rows: which those are, and the matrix that it gave first.
  std::optional<Partition> shares{};
  SparseMatrix<T> own_rows{};

  void run(const std::function<void()>& body, const std::unique_ptr<State>& state) {
    team.run(body);
    if (state) summary = state->summary();
    qr::share(runtime, summary);
  }

  static qr::WholeRows<T> whole_rows(const std::unique_ptr<Ranks>& ranks) {
    return ranks && !OnThisRank::active() ? qr::WholeRows<T>(ranks->runtime, ranks->shares)
                                          : qr::WholeRows<T>();
  }
};

template <Scalar T>
auto SparseQR<T>::call(std::string_view name, const auto& operands, const auto& body, bool is_solve) {
  const bool is_shared = ranks_ != nullptr && !OnThisRank::active();
  if (is_shared) qr::check_same_call(ranks_->runtime, name, operands, ranks_->gave_no_matrix);
  if constexpr (std::is_void_v<decltype(body())>) {
    run(body, is_solve);
  } else {
    decltype(body()) result{};
    run([&] { result = body(); }, is_solve);
    if (is_shared) qr::share(ranks_->runtime, result);
    return result;
  }
}

template <Scalar T>
void SparseQR<T>::run(const std::function<void()>& body, bool is_solve) {
  const auto guarded = [&] { state_->run(is_solve, body); };
  if (ranks_ != nullptr && !OnThisRank::active()) return ranks_->run(guarded, state_);
  if (state_ == nullptr) throw Error("this rank does not have the factors");
  detail::in_own_scope(state_->caller.runtime, guarded);
}

template <Scalar T>
SparseQR<T>::SparseQR(Runtime& runtime, SparseView<T> A, std::optional<SparseView<T>> C,
                      const QrOptions& options) {
  qr::WholeRows<T> whole(runtime, options.shares);
  const QrOptions& whole_options = whole.gather(options);
  const SparseView<T> own_rows = std::exchange(A, whole.gather(A));
  const auto factorize = [&] {
    qr::check_matrix(A, qr::Steps({runtime, whole_options.stop}, whole_options));
    qr::check_options(whole_options, A);
    state_ = std::make_unique<State>(runtime, A, C, whole_options);
  };
  if (runtime.ranks() == 1) {
    detail::in_own_scope(runtime, factorize);
    return;
  }
  ranks_ = std::make_unique<Ranks>(
      Ranks{.runtime = runtime, .gave_no_matrix = qr::is_empty(A), .shares = options.shares});
  if (options.shares) ranks_->own_rows = SparseMatrix<T>(own_rows);
  qr::check_same_call(runtime, "SparseQR", std::tie(A, C, whole_options), ranks_->gave_no_matrix);
  ranks_->run(factorize, state_);
}

template <Scalar T>
SparseQR<T>::SparseQR(SparseQR&&) noexcept = default;
template <Scalar T>
SparseQR<T>& SparseQR<T>::operator=(SparseQR&&) noexcept = default;
template <Scalar T>
SparseQR<T>::~SparseQR() = default;

template <Scalar T>
DenseMatrix<T> SparseQR<T>::solve(MatrixView<const T> B, MatrixView<const T> D) {
  qr::WholeRows<T> whole = Ranks::whole_rows(ranks_);
  B = whole.gather(B);
  return call(
      __func__, std::tie(B, D), [&] { return state_->solve(B, D); }, true);
}

template <Scalar T>
DenseMatrix<T> SparseQR<T>::solve(MatrixView<const T> B) {
  return solve(B, MatrixView<const T>());
}

template <Scalar T>
std::vector<T> SparseQR<T>::solve(std::span<const T> b) {
  return values_of(solve(as_column(b)));
}

template <Scalar T>
std::vector<T> SparseQR<T>::solve(std::span<const T> b, std::span<const T> d) {
  return values_of(solve(as_column(b), as_column(d)));
}

template <Scalar T>
DenseMatrix<T> SparseQR<T>::multipliers(MatrixView<const T> X, MatrixView<const T> B) {
  qr::WholeRows<T> whole = Ranks::whole_rows(ranks_);
  B = whole.gather(B);
  return call(__func__, std::tie(X, B), [&] {
    qr::check_right_hand_sides(B, state_->A.rows());
    qr::check_operand_of("the matrix", X, state_->A.cols());
    return state_->constrained ? state_->constrained->multipliers(X, B) : DenseMatrix<T>(0, B.cols());
  });
}

template <Scalar T>
std::vector<T> SparseQR<T>::multipliers(std::span<const T> x, std::span<const T> b) {
  return values_of(multipliers(as_column(x), as_column(b)));
}

template <Scalar T>
void SparseQR<T>::refactorize(std::span<const T> values, const Objective& change) {
  if (Ranks::whole_rows(ranks_).is_by_rows())
    return refactorize(SparseView<T>{ranks_->own_rows.view(), values}, change);
  return call(__func__, std::forward_as_tuple(as_column(values), change), [&] {
    qr::check_matrix<T>({state_->A.view(), values}, state_->steps());
    state_->refactorize(values, change);
  });
}

template <Scalar T>
void SparseQR<T>::refactorize(SparseView<T> A, const Objective& change) {
  qr::WholeRows<T> whole = Ranks::whole_rows(ranks_);
  const Objective& whole_change = whole.gather(change);
  A = whole.gather(A);
  return call(__func__, std::tie(A, whole_change), [&] {
    qr::check_matrix(A, state_->steps());
    state_->refactorize(values_on_pattern(A, state_->A.view()), whole_change);
  });
}

template <Scalar T>
void SparseQR<T>::reweight(const Objective& change) {
  qr::WholeRows<T> whole = Ranks::whole_rows(ranks_);
  const Objective& whole_change = whole.gather(change);
  return call(__func__, std::tie(whole_change),
              [&] { state_->refactorize(state_->A.values(), whole_change); });
}

template <Scalar T>
void SparseQR<T>::set_stop(std::stop_token stop) {
  if (state_) state_->run(false, [&] { state_->caller.stop = std::move(stop); });
}

template <Scalar T>
const QrSummary& SparseQR<T>::summary() const {
  return state_ ? state_->summary() : ranks_->summary;
}

template <Scalar T>
QrSummary SparseQR<T>::copy_of_summary() const {
  if (!state_ || qr::ActiveCall::is_on(state_.get())) return summary();
  const std::shared_lock lock(state_->mutex);
  return state_->constrained ? summary() : state_->unconstrained.copy_of_summary();
}

template <Scalar T>
std::vector<Index> SparseQR<T>::dependent_columns() {
  return call(__func__, std::tie(), [&] { return state_->for_rank().basis().dependent_columns(); });
}

template <Scalar T>
SparseMatrix<T> SparseQR<T>::null_space() {
  return call(__func__, std::tie(), [&] {
    qr::NullSpace<T>& space = state_->for_rank().basis().null_space();
    const Phase phase("find the null space");
    return space.basis();
  });
}

template <Scalar T>
std::vector<bool> SparseQR<T>::estimable() {
  return call(__func__, std::tie(), [&] { return state_->for_rank().basis().null_space().estimable(); });
}

template <Scalar T>
Condition SparseQR<T>::condition() {
  return call(__func__, std::tie(), [&] { return state_->for_factors().condition(); });
}

template <Scalar T>
std::vector<T> SparseQR<T>::covariance(std::span<const std::pair<Index, Index>> entries) {
  return call(__func__, std::tie(entries), [&] {
    qr::check_entry_count(static_cast<double>(entries.size()), state_->caller);
    qr::Selection selection;
    for (const auto& [i, j] : entries) {
      for (const Index column : {i, j}) qr::check_column(column, state_->A.cols());
      const auto [row, column] = selection.entries.emplace_back(i, j);
      if (i == j) continue;
      selection.groups.items.insert(selection.groups.items.end(), {row, column});
      selection.groups.close_list();
    }
    return state_->covariance(selection);
  });
}

template <Scalar T>
std::vector<DenseMatrix<T>> SparseQR<T>::covariance_blocks(std::span<const std::vector<Index>> blocks) {
  return call(__func__, std::tie(blocks), [&] { return state_->covariance_blocks(blocks); });
}

template <Scalar T>
std::vector<DenseMatrix<T>> SparseQR<T>::covariance_blocks(Index size) {
  return call(__func__, std::tie(size), [&] {
    if (size < 1) throw InputError(fmt::format("a block has at least 1 column, not {}", size));
    std::vector<std::vector<Index>> blocks(divide_up(state_->A.cols(), size));
    for (Index j = 0; j < state_->A.cols(); ++j) blocks[j / size].push_back(j);
    return state_->covariance_blocks(blocks);
  });
}

template <Scalar T>
DenseMatrix<Real<T>> SparseQR<T>::standard_errors(MatrixView<const T> X, MatrixView<const T> B) {
  qr::WholeRows<T> whole = Ranks::whole_rows(ranks_);
  B = whole.gather(B);
  return call(__func__, std::tie(X, B), [&] {
    const SparseView<T> A = state_->A;
    const Objective& objective = state_->objective();
    qr::check_right_hand_sides(B, A.rows);
    const DenseMatrix<T> residual = qr::weighted_residual(A, objective, X, B, state_->steps());
    qr::check_finite<T>("the solution", X);

    qr::Selection diagonal;
    for (Index32 j = 0; j < A.cols; ++j) diagonal.entries.emplace_back(j, j);
    const std::vector<qr::Wide<T>> variances = state_->scaled_covariance(diagonal, State::Damping::left_out);
    const qr::SplitFactorization<T>& factors = state_->for_covariance().basis().factors();
    const std::vector<bool> is_determined = state_->determined(State::Damping::left_out);
    // Each constraint that is not redundant has a weight there.
    const Index freedom = A.rows + state_->C.rows() - factors.rank() -
                          std::ranges::count(state_->for_covariance().options().objective.weights, 0.0);

    DenseMatrix<Real<T>> errors(A.cols, X.cols());
    for (Index k = 0; k < X.cols(); ++k) {
      const double sigma = freedom > 0 ? norm(residual.view().column(k)) / std::sqrt(freedom) : NAN;
      for (Index j = 0; j < A.cols; ++j) {
        const double error = sigma * factors.scaling().scales[j] * std::sqrt(std::real(variances[j]));
        errors(j, k) = static_cast<Real<T>>(is_determined[j] && !factors.is_dead(j) ? error : NAN);
      }
    }
    return errors;
  });
}

template <Scalar T>
std::vector<Real<T>> SparseQR<T>::standard_errors(std::span<const T> x, std::span<const T> b) {
  return values_of(standard_errors(as_column(x), as_column(b)));
}

template <Scalar T>
std::vector<Real<T>> SparseQR<T>::leverages() {
  return call(__func__, std::tie(), [&] {
    const std::vector<double> values =
        state_->for_covariance().leverages(state_->unconstrained.damping_of_covariance());
    return std::vector<Real<T>>(values.begin(), values.begin() + state_->A.rows());
  });
}

template <Scalar T>
DenseMatrix<T> SparseQR<T>::solve_normal_equations(MatrixView<const T> C) {
  return call(__func__, std::tie(C), [&] {
    qr::check_operand_of("the normal matrix", C, state_->A.cols());
    return state_->for_covariance().solve_normal_equations(C, state_->unconstrained.damping_of_covariance());
  });
}

template <Scalar T>
DenseMatrix<T> SparseQR<T>::solve_adjoint(MatrixView<const T> C) {
  return call(__func__, std::tie(C), [&] {
    qr::check_operand_of("a solve with the adjoint", C, state_->A.cols());
    return state_->for_factors().solve_adjoint(C);
  });
}

template <Scalar T>
SparseMatrix<T> SparseQR<T>::r() {
  return call(__func__, std::tie(), [&] { return state_->for_factors().plain_factors().r(); });
}

template <Scalar T>
std::vector<Index> SparseQR<T>::column_order() {
  return call(__func__, std::tie(), [&] { return state_->for_factors().plain_factors().column_order(); });
}

template <Scalar T>
SparseMatrix<T> SparseQR<T>::permutation() {
  std::vector<Triplet<T>> ones;
  for (const Index j : column_order()) ones.push_back({j, std::ssize(ones), T(1)});
  return {std::ssize(ones), std::ssize(ones), ones};
}

template <Scalar T>
DenseMatrix<T> SparseQR<T>::multiply_q(Operation op, MatrixView<const T> X) {
  return call(__func__, std::tie(op, X), [&] {
    if (!state_->options().keep_q) throw InputError("Q was not kept; set keep_q to multiply by it");
    qr::Factorization<T>& factors = state_->for_factors().plain_factors();
    const Index rank = factors.rank();
    qr::check_operand_of("Q", X, op == Operation::none ? rank : state_->for_factors().stacked_rows());
    const std::vector<Index> order = factors.column_order();
    return between_conjugates(op, X, [&](MatrixView<const T> Y) {
      return op == Operation::none ? factors.q(scatter(Y, order, factors.cols()))
                                   : gather(factors.adjoint_q(Y), order, rank);
    });
  });
}

template <Scalar T>
DenseMatrix<T> SparseQR<T>::solve_r(Operation op, MatrixView<const T> X) {
  return call(__func__, std::tie(op, X), [&] {
    qr::Factorization<T>& factors = state_->for_factors().plain_factors();
    qr::check_operand_of("R", X, factors.rank());
    const std::vector<Index> order = factors.column_order();
    DenseMatrix<T> solution = between_conjugates(op, X, [&](MatrixView<const T> given) {
      DenseMatrix<T> Y = scatter(given, order, factors.cols());
      op == Operation::none ? factors.solve(Y) : factors.adjoint_solve(Y);
      return gather(Y, order, X.rows());
    });
    qr::check_solution(solution);
    return solution;
  });
}

#define TESSERA_INSTANTIATE(T) template class SparseQR<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera
