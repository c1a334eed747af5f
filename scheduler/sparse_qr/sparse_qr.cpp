#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <shared_mutex>

#include <tessera/sparse_qr.hpp>

#include "common/qr_checks.hpp"
#include "common/views.hpp"
#include "sparse_qr/constrained/constrained_problem.hpp"
#include "sparse_qr/first_rank.hpp"
#include "sparse_qr/problem.hpp"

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

/// Notes which factorizations the calling thread is inside a call of.
class ActiveCall {
 public:
  explicit ActiveCall(const void* state) { states.push_back(state); }
  ActiveCall(const ActiveCall&) = delete;
  ActiveCall& operator=(const ActiveCall&) = delete;
  ~ActiveCall() { states.pop_back(); }

  static bool is_on(const void* state) { return std::ranges::count(states, state) > 0; }

 private:
  static inline thread_local std::vector<const void*> states;
};

void check_entry_count(double count, const qr::Caller& caller) {
  if (count > max_dimension)
    throw InputError(fmt::format("at most {} entries can be asked for at once", max_dimension));
  caller.require_memory("the covariance", 100 * count, "ask for fewer entries at a time");
}

}  // namespace

template <class T>
struct detail::QrState {
  using Values = typename qr::Problem<T>::Values;
  using Damping = typename qr::Problem<T>::Damping;

  QrState(Runtime& runtime, SparseView<T> given, std::optional<SparseView<T>> constraints,
          const QrOptions& options)
      : caller{runtime, options.stop}, A(given), unconstrained(caller, options) {
    if (constraints) {
      qr::check_constraints(*constraints, given);
      C = SparseMatrix<T>(*constraints);
      constrained.emplace(caller, options, C).factorize(A, options.objective);
    } else {
      unconstrained.factorize(A, options.objective, qr::stack(A.view(), options.objective));
    }
    count_factorizations();
  }

  const QrOptions& options() const { return unconstrained.options(); }
  const Objective& objective() const { return constrained ? constrained->objective() : options().objective; }
  const QrSummary& summary() { return constrained ? constrained->summary() : unconstrained.summary(); }
  void count_factorizations() {
    unconstrained.count_factorizations();
    if (constrained) constrained->summary().factorizations = caller.effort.factorizations;
  }

  /// The Problem that has the null space; the one that has the covariance; and the one for what constraints
  /// rule out.
  qr::Problem<T>& for_rank() { return constrained ? constrained->penalised() : unconstrained; }
  qr::Problem<T>& for_covariance() { return constrained ? constrained->limit() : unconstrained; }
  qr::Problem<T>& for_factors() {
    if (constrained)
      throw InputError("with constraints there is no Q, R, condition number or solve with the adjoint");
    return unconstrained;
  }

  DenseMatrix<T> solve(MatrixView<const T> B, MatrixView<const T> D) {
    qr::check_right_hand_sides(B, A.rows());
    const DenseMatrix<T> each =
        qr::for_each_right_hand_side<T>("the constraints' right-hand side", D, C.rows(), B.cols());
    return constrained ? constrained->solve(B, each) : unconstrained.solve(B);
  }

  /// Runs a call's body once no other call is in its way.
  void run(bool is_solve, const std::function<void()>& body) {
    if (ActiveCall::is_on(this))
      throw Error("a progress callback cannot call the factorization that it reports on");
    const ActiveCall active(this);
    if (is_solve) {
      const std::shared_lock lock(mutex);
      if (unconstrained.shares_solves()) return body();
    }
    const std::lock_guard lock(mutex);
    const auto count = [](QrState* changed) { changed->count_factorizations(); };
    const std::unique_ptr<QrState, decltype(count)> afterwards(this, count);
    body();
  }

  void refactorize(std::span<const T> values, const Objective& change) {
    const Objective& old = this->objective();
    if (change.damping && !old.damping)
      throw InputError("the damping has to be declared, even as zero, when the matrix is first factorized");
    Objective objective = {change.weights.empty() ? old.weights : change.weights,
                           change.damping ? change.damping : old.damping,
                           change.damping_scales.empty() ? old.damping_scales : change.damping_scales};
    qr::check_objective(objective, A.view());
    qr::StackedMatrix<T> stacked = qr::stack<T>({A.view(), values}, objective);
    const bool is_new = values.data() != A.values().data();
    if (is_new) std::ranges::copy(values, A.values().begin());
    stacked.given = A.view();
    caller.effort = {};
    if (constrained) return constrained->factorize(A, std::move(objective));
    unconstrained.factorize(A, std::move(objective), std::move(stacked),
                            is_new ? Values::changed : Values::same);
  }

  /// The unknowns that have a covariance. The basic solution fixes every dependent column at zero, and
  /// otherwise only those among the last columns are.
  std::vector<bool> determined(Damping damping) {
    if (options().solution == Solution::basic) return std::vector<bool>(A.cols(), true);
    return for_covariance().basis(damping).null_space().estimable(options().last_columns);
  }

  std::vector<qr::Wide<T>> scaled_covariance(const qr::Selection& selection, Damping damping) {
    std::vector<qr::Wide<T>> values = for_covariance().scaled_covariance(selection, damping);
    if (!constrained) return values;
    // A finite weight leaves them a trace of variance.
    std::vector<bool> is_fixed(A.cols());
    for (const Index j : constrained->fixed_unknowns()) is_fixed[j] = true;
    for (std::size_t e = 0; e < values.size(); ++e) {
      if (const auto [i, j] = selection.entries[e]; is_fixed[i] || is_fixed[j]) values[e] = 0;
    }
    return values;
  }

  std::vector<T> covariance(const qr::Selection& selection) {
    const Damping damping = unconstrained.damping_of_covariance();
    const std::vector<qr::Wide<T>> scaled = scaled_covariance(selection, damping);
    const std::span<const Real<T>> scales = for_covariance().basis(damping).factors().scaling().scales;
    const std::vector<bool> is_determined = determined(damping);
    std::vector<T> values(scaled.size(), T(NAN) * T(NAN));
    for (std::size_t e = 0; e < values.size(); ++e) {
      if (const auto [i, j] = selection.entries[e]; is_determined[i] && is_determined[j])
        values[e] = static_cast<T>(scaled[e] * double{scales[i]} * double{scales[j]});
    }
    return values;
  }

  std::vector<DenseMatrix<T>> covariance_blocks(std::span<const std::vector<Index>> blocks) {
    double count = 0;
    for (const std::vector<Index>& block : blocks) count += std::pow(block.size(), 2) / 2;
    check_entry_count(count, caller);
    qr::Selection selection;
    for (const std::vector<Index>& block : blocks) {
      for (std::size_t j = 0; j < block.size(); ++j) {
        qr::check_column(block[j], A.cols());
        selection.groups.items.push_back(static_cast<Index32>(block[j]));
        for (std::size_t i = 0; i <= j; ++i) selection.entries.emplace_back(block[i], block[j]);
      }
      selection.groups.close_list();
    }
    const std::vector<T> values = covariance(selection);
    std::vector<DenseMatrix<T>> results;
    auto next = values.begin();
    for (const std::vector<Index>& block : blocks) {
      DenseMatrix<T>& Z = results.emplace_back(std::ssize(block), std::ssize(block));
      for (Index j = 0; j < Z.cols(); ++j) {
        for (Index i = 0; i <= j; ++i) Z(j, i) = conjugate(Z(i, j) = *next++);
      }
    }
    return results;
  }

  qr::Steps steps() const { return {caller, options()}; }

  qr::Caller caller;
  SparseMatrix<T> A;
  SparseMatrix<T> C;
  /// It has no factors if there are constraints.
  qr::Problem<T> unconstrained;
  std::optional<qr::ConstrainedProblem<T>> constrained;
  std::shared_mutex mutex;
};

template <Scalar T>
struct SparseQR<T>::Ranks {
  Runtime& runtime;
  bool gave_no_matrix;
  QrSummary summary{};

  void run(const std::function<void()>& body, const std::unique_ptr<State>& state) {
    qr::run_on_first_rank(runtime, body);
    if (state) summary = state->summary();
    qr::share(runtime, summary);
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
  const auto factorize = [&] {
    qr::check_matrix(A, qr::Steps({runtime, options.stop}, options));
    qr::check_options(options, A);
    state_ = std::make_unique<State>(runtime, A, C, options);
  };
  if (runtime.ranks() == 1) {
    detail::in_own_scope(runtime, factorize);
    return;
  }
  ranks_ = std::make_unique<Ranks>(Ranks{runtime, qr::is_empty(A)});
  qr::check_same_call(runtime, "SparseQR", std::tie(A, C, options), ranks_->gave_no_matrix);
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
  return call(__func__, std::forward_as_tuple(as_column(values), change), [&] {
    qr::check_matrix<T>({state_->A.view(), values}, state_->steps());
    state_->refactorize(values, change);
  });
}

template <Scalar T>
void SparseQR<T>::refactorize(SparseView<T> A, const Objective& change) {
  return call(__func__, std::tie(A, change), [&] {
    qr::check_matrix(A, state_->steps());
    state_->refactorize(values_on_pattern(A, state_->A.view()), change);
  });
}

template <Scalar T>
void SparseQR<T>::reweight(const Objective& change) {
  return call(__func__, std::tie(change), [&] { state_->refactorize(state_->A.values(), change); });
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
  if (!state_ || ActiveCall::is_on(state_.get())) return summary();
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
    check_entry_count(static_cast<double>(entries.size()), state_->caller);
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
