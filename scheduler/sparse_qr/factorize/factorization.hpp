#pragma once

#include <optional>

#include <tessera/qr_options.hpp>
#include <tessera/runtime.hpp>

#include "common/scaling.hpp"
#include "sparse_qr/factorize/factors.hpp"
#include "sparse_qr/steps.hpp"

namespace tessera::qr {

/// What the factorizations of one pattern share.
struct KeptAnalysis {
  std::shared_ptr<const Analysis> analysis{};
  /// The latest one for that analysis.
  std::shared_ptr<const Plan> plan{};
  /// Tiles and devices decide the rounding, which decides the fate of a column near its threshold. Once one
  /// has come near, only the tiles and the CPUs of a reproducible run are used.
  bool needs_reference_tiling = false;
  /// A plan for fewer ranks would not fit.
  bool needs_all_ranks = false;
  /// Until the first analysis takes them. They may be missing.
  Array<Index32> row_lengths{};
  symbolic::Interval constraint_rows{};
};

/// The unknowns of a solve are those of A, or those of A with the columns of its Scaling, which stay in
/// range.
enum class Units : std::uint8_t { given, scaled };

/// A = Q [R₁₁ R₁₂; 0 0] up to the order of the columns, where R₁₂ belongs to the dead ones.
/// Every vector that it takes or gives is numbered as A's rows or columns are.
template <class T>
class Factorization {
 public:
  enum class SingletonRows : std::uint8_t { taken, in_fronts };

  /// `caller` and `kept` must outlive it.
  Factorization(const Caller& caller, QrOptions options, KeptAnalysis& kept,
                SingletonRows singletons = SingletonRows::taken)
      : caller_(caller), options_(std::move(options)), kept_(kept), singletons_(singletons) {}

  /// Factorizes A once, with B appended. Every call must give the same pattern, and
  /// finite values. With a choice, the other columns keep the order of the call before.
  void factorize(SparseView<T> A, MatrixView<const T> B, bool keep_q, const ColumnChoice& choice = {});
  /// One of these may follow, once: what adjoint_q(B) would give, or M⁻¹ times that. For the latter, Qᴴ B
  /// stays on any GPU that has it.
  DenseMatrix<T> take_projected();
  DenseMatrix<T> solve_appended();
  /// Keeps the order in which another has eliminated the same columns.
  void follow_order_of(const Factorization& other) { analysis_ = other.analysis_; }
  /// Memory that its owner needs beside it.
  void plan_for_bytes(double bytes) { other_bytes_ = bytes; }

  /// Analyses A and fills the summary with what is known by then, even if the factorization would not fit.
  void plan(SparseView<T> A, Index appended, bool keep_q, const ColumnChoice& choice = {});

  /// Qᴴ B, with each row of R's entry at its pivot column and zeros at the dead columns.
  DenseMatrix<T> adjoint_q(MatrixView<const T> B);
  /// Q C, for a C laid out so. Its dead entries are ignored.
  DenseMatrix<T> q(MatrixView<const T> C);
  /// X ← M⁻¹ X and X ← M⁻ᴴ X, where M = [R₁₁ R₁₂; 0 I].
  void solve(MatrixView<T> X, Units units = Units::given);
  void adjoint_solve(MatrixView<T> X, Units units = Units::given);
  /// The same for one column, of whose live entries only the norm is right. So less comes back from a GPU.
  void adjoint_solve_for_norm(MatrixView<T> x, Units units);
  bool has_resident_nodes() const {
    return std::ranges::any_of(factors_.nodes, &NodeFactors<T>::is_resident);
  }
  /// X ← (R₁₁ᴴ R₁₁)⁻¹ X on the live columns, and zero on the others.
  void solve_normal_equations(MatrixView<T> X, Units units = Units::given);

  /// Whether the rounding was that of a reproducible run, and whether other rounding could have changed the
  /// fate of a column.
  bool has_reference_tiling() const { return factors_.plan->has_reference_tiling(); }
  bool has_pivot_near_threshold() const;
  void keep_to_reference_tiling() { kept_.needs_reference_tiling = true; }

  /// The live columns and then the dead ones, each as they were eliminated but with the last columns last.
  std::vector<Index> column_order() const;
  /// The live rows, with the columns in that order.
  SparseMatrix<T> r() const;

  Index cols() const { return std::ssize(pivots_); }
  bool is_dead(Index column) const { return pivots_[column] == Pivot::dead; }
  Index rank() const { return summary_.rank; }
  /// What remained of a dead column, scaled. The factors are those of A without it.
  Real<T> remainder(Index column) const { return remainders_[column]; }
  const Fronts& fronts() const { return analysis_->fronts; }
  /// The entries of the singletons' rows, as Fronts::row_starts places them. They are not scaled.
  std::span<const T> singleton_values() const { return singleton_values_; }

  const Caller& caller() const { return caller_; }
  const QrOptions& options() const { return options_; }
  Steps steps() const { return {caller_, options_}; }
  const Scaling<T>& scaling() const { return scaling_.value(); }
  const Factors<T>& factors() const { return factors_; }
  /// Its plan and its rank.
  const QrSummary& summary() const { return summary_; }
  void report(std::string_view phase, double fraction) const;

 private:
  void make_plan(Index appended, bool keep_q);
  void count_bytes(const SparsePattern& A);
  /// Returns whether there is room for the order that keeps the workers busy.
  bool require_memory() const;
  void solve(MatrixView<T> X, TraversalRequest request);
  void adjoint_solve(MatrixView<T> X, TraversalRequest request);
  void read_records(MatrixView<const T> B);
  Analysis analyse(SparseView<T> A, const symbolic::PivotTest& is_pivot, const QrOptions& options,
                   const Analysis* earlier = nullptr) const;
  void run_plan(SparseView<T> A, MatrixView<const T> B);
  bool singletons_hold(SparseView<T> A, const Fronts& fronts) const;
  Analysis analyse_choice(SparseView<T> A, const symbolic::PivotTest& is_pivot,
                          const ColumnChoice& choice) const;
  /// The part of adjoint_q(B) that needs no reflector.
  DenseMatrix<T> project_singleton_rows(MatrixView<const T> B) const;

  /// Calls visit(row of A, pivot column, columns, values) for each singleton that has a row.
  template <class Visit>
  void for_each_singleton(bool forward, Visit visit) const;

  const Caller& caller_;
  QrOptions options_;
  KeptAnalysis& kept_;
  SingletonRows singletons_;
  double other_bytes_ = 0;
  /// What the plan needs that does not come from the runtime.
  double own_bytes_ = 0;
  std::vector<std::size_t> least_bytes_by_rank_;
  Index rows_ = 0;
  std::optional<Scaling<T>> scaling_;
  std::shared_ptr<const Analysis> analysis_;
  Factors<T> factors_;
  /// From the records of the factors, by column of A.
  std::vector<Pivot> pivots_;
  Array<Real<T>> remainders_;
  /// Qᴴ times what was appended, but for the rows of resident nodes.
  DenseMatrix<T> projected_;
  std::vector<T> singleton_values_;
  QrSummary summary_;
};

}  // namespace tessera::qr
