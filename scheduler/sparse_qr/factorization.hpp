#pragma once

#include <optional>

#include <tessera/qr_options.hpp>
#include <tessera/runtime.hpp>

#include "scheduler/sparse_qr/analysis.hpp"
#include "scheduler/sparse_qr/caller.hpp"
#include "scheduler/sparse_qr/factor_store.hpp"
#include "scheduler/sparse_qr/scaling.hpp"
#include "scheduler/sparse_qr/schedule.hpp"

namespace tessera::qr {

/// A = Q [R₁₁ R₁₂; 0 0] up to the order of the columns, where R₁₂ belongs to the dead ones.
/// Every vector that it takes or gives is numbered as A's rows or columns are, and is in A's units.
template <class T>
class Factorization {
 public:
  /// `caller` must outlive it. Without `takes_singletons`, every row of R is in a front.
  Factorization(const Caller& caller, QrOptions options, bool takes_singletons = true)
      : caller_(caller), options_(std::move(options)), takes_singletons_(takes_singletons) {}

  /// Factorizes A, and returns what adjoint_q(B) would. Every call must give the same pattern, and finite
  /// values.
  DenseMatrix<T> factorize(SparseView<T> A, MatrixView<const T> B, bool keep_q);
  /// For one that will get the same pattern and options.
  void share_analysis_with(Factorization& other) const { other.analysis_ = analysis_; }
  /// Memory that its owner needs beside it.
  void plan_for_bytes(double bytes) { other_bytes_ = bytes; }

  /// Analyses A and fills the summary with what is known by then, even if the factorization would not fit.
  void plan(SparseView<T> A, Index carried, bool keep_q);

  /// Qᴴ B, with each row of R's entry at its pivot column and zeros at the dead columns.
  DenseMatrix<T> adjoint_q(MatrixView<const T> B);
  /// Q C, for a C laid out so. Its dead entries are ignored.
  DenseMatrix<T> q(MatrixView<const T> C);
  /// X ← M⁻¹ X and X ← M⁻ᴴ X, where M = [R₁₁ R₁₂; 0 I].
  void solve(MatrixView<T> X);
  void adjoint_solve(MatrixView<T> X);

  /// The live columns and then the dead ones, each as they were eliminated but with the last columns last.
  std::vector<Index> column_order() const;
  /// The live rows, with the columns in that order.
  SparseMatrix<T> r() const;

  Index cols() const { return static_cast<Index>(store_.pivots.size()); }
  bool is_dead(Index column) const { return store_.pivots[column] == Pivot::dead; }

  const Caller& caller() const { return caller_; }
  const QrOptions& options() const { return options_; }
  const Scaling<T>& scaling() const { return scaling_.value(); }
  const Schedule& schedule() const { return schedule_; }
  Factors<T> factors();
  QrSummary& summary() { return summary_; }
  void report(std::string_view phase, double fraction) const;

 private:
  void make_plan(Index carried, bool keep_q);
  DenseMatrix<T> run_plan(SparseView<T> A, MatrixView<const T> B, bool keep_q);
  bool rank_was_a_close_call() const;
  bool singletons_hold(SparseView<T> A) const;
  bool has_pivot_near_threshold() const;
  /// The part of adjoint_q(B) that needs no reflector.
  DenseMatrix<T> project_singleton_rows(MatrixView<const T> B) const;

  /// Calls visit(row of A, pivot column, columns, values) for each singleton that has a row.
  template <class Visit>
  void for_each_singleton(bool forward, Visit visit) const;

  const Caller& caller_;
  QrOptions options_;
  bool takes_singletons_;
  double other_bytes_ = 0;
  /// What the plan needs that does not come from the runtime.
  double own_bytes_ = 0;
  Index rows_ = 0;
  std::optional<Scaling<T>> scaling_;
  std::shared_ptr<const Analysis> analysis_;
  Schedule schedule_;
  /// Tiles and devices decide the rounding, which decides the fate of a column near its threshold. Once one
  /// has come near, only the tiles and the CPUs of a reproducible run are used.
  bool needs_usual_rounding_ = false;
  bool has_usual_rounding_ = true;
  FactorStore<T> store_;
  /// The entries of the singletons' rows. They are not scaled.
  std::vector<T> singleton_values_;
  QrSummary summary_;
};

}  // namespace tessera::qr
