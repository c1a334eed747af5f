#pragma once

// What a SparseQR has on the rank that leads its calls.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <shared_mutex>

#include <tessera/sparse_qr.hpp>

#include "common/qr_checks.hpp"
#include "sparse_qr/constrained/constrained_problem.hpp"
#include "sparse_qr/problem.hpp"

namespace tessera {
namespace qr {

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

inline void check_entry_count(double count, const Caller& caller) {
  if (count > max_dimension)
    throw InputError(fmt::format("at most {} entries can be asked for at once", max_dimension));
  caller.require_memory("the covariance", 100 * count, "ask for fewer entries at a time");
}

}  // namespace qr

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
    if (qr::ActiveCall::is_on(this))
      throw Error("a progress callback cannot call the factorization that it reports on");
    const qr::ActiveCall active(this);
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
    qr::check_entry_count(count, caller);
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

}  // namespace tessera
