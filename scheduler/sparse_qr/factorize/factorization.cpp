#include "sparse_qr/factorize/factorization.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/qr_checks.hpp"
#include "common/stopwatch.hpp"
#include "sparse_qr/factorize/host_triangles.hpp"
#include "sparse_qr/plan/node_order.hpp"
#include "sparse_qr/ranks/team.hpp"

namespace tessera::qr {
namespace {

template <class T>
double bookkeeping_bytes(const SparsePattern& A) {
  return symbolic::analysis_bytes(A.rows, A.cols, A.entries()) + sizeof(T) * static_cast<double>(A.entries());
}

}  // namespace

template <class T>
void Factorization<T>::report(std::string_view phase, double fraction) const {
  if (options_.progress) options_.progress(phase, std::min(fraction, 1.0));
  caller_.check_stop();
}

template <class T>
bool Factorization<T>::singletons_hold(SparseView<T> A, const Fronts& fronts) const {
  for (Index32 k = 0; k < fronts.singletons; ++k) {
    if (fronts.row_order[k] == none) continue;
    if (!scaling_->is_pivot(A.values[fronts.entry_sources[fronts.row_starts[k]]], fronts.column_order[k]))
      return false;
  }
  return true;
}

template <class T>
void Factorization<T>::make_plan(Index appended, bool keep_q) {
  // In single precision, or at the caller's own tolerance, columns come near their thresholds too often.
  const bool tunes = !kept_.needs_reference_tiling && !caller_.runtime.machine().reproducible &&
                     !options_.tolerance && std::same_as<Real<T>, double>;
  // And single precision would often be factorized again on the CPUs.
  const bool forces_gpus =
      options_.device == Device::cuda && (caller_.runtime.machine().gpus > 0 || options_.batches);
  const bool cpu_only = kept_.needs_reference_tiling ||
                        (options_.device == Device::cpu && options_.batches != true) ||
                        (!std::same_as<Real<T>, double> && !forces_gpus && options_.batches != true);
  const PlanRequest request{analysis_,
                            caller_.runtime.profile(),
                            typeid(T),
                            static_cast<Index32>(appended),
                            keep_q,
                            tunes,
                            cpu_only,
                            options_.tile_size,
                            options_.batches,
                            forces_gpus && !cpu_only,
                            options_.ranks.value_or(Team::size()),
                            options_.ranks || kept_.needs_all_ranks};
  factors_.plan = kept_.plan && kept_.plan->request() == request
                      ? kept_.plan
                      : Plan::make<T>(caller_.runtime, steps(), request);
  if (analysis_ == kept_.analysis) kept_.plan = factors_.plan;
  const double first_analysis = summary_.predicted_seconds.analyse;
  factors_.plan->describe(summary_);
  if (analysis_ != kept_.analysis) summary_.predicted_seconds.analyse = first_analysis;
}

template <class T>
void Factorization<T>::count_bytes(const SparsePattern& A) {
  const double nonpivotal_bytes =
      3.0 * sizeof(Index32) * static_cast<double>(fronts().nonpivotal_columns.size());
  own_bytes_ = bookkeeping_bytes<T>(A) + nonpivotal_bytes;
  // The other ranks have their part of that, and room for every row and front.
  const double of_others =
      own_bytes_ / factors_.plan->ranks() + 12.0 * A.rows +
      (sizeof(Front) + sizeof(PlannedFront)) * static_cast<double>(fronts().fronts.size());
  summary_.planned_bytes_by_rank = least_bytes_by_rank_ = {};
  for (const RankLoad& load : factors_.plan->schedule().ranks) {
    const double beside = least_bytes_by_rank_.empty() ? own_bytes_ + other_bytes_ : of_others;
    const auto bytes_with = [&](double entries) {
      return static_cast<std::size_t>(std::min(beside + sizeof(T) * entries, 1e19));
    };
    summary_.planned_bytes_by_rank.push_back(bytes_with(load.peak_entries));
    least_bytes_by_rank_.push_back(bytes_with(load.least_entries));
  }
  summary_.planned_bytes = std::ranges::max(summary_.planned_bytes_by_rank);
  summary_.least_bytes = std::ranges::max(least_bytes_by_rank_);
}

template <class T>
Analysis Factorization<T>::analyse(SparseView<T> A, const symbolic::PivotTest& is_pivot,
                                   const QrOptions& options, const Analysis* earlier) const {
  return symbolic::analyse(steps(), A, is_pivot,
                           {options.ordering, positions_among_last_columns(options, A.cols),
                            options.tile_size, static_cast<double>(options.expected_factorizations),
                            std::exchange(kept_.row_lengths, {}), kept_.constraint_rows},
                           earlier);
}

template <class T>
Analysis Factorization<T>::analyse_choice(SparseView<T> A, const symbolic::PivotTest& is_pivot,
                                          const ColumnChoice& choice) const {
  QrOptions options = options_;
  options.last_columns = choice.last;
  const std::vector<Index32> last_positions = positions_among_last_columns(options, A.cols);
  const auto stays = [&](Index j) { return last_positions.empty() || last_positions[j] == none; };
  // A column that leaves can end a run of singletons, whose order is no good for fronts.
  constexpr Index few = 64;
  bool keeps_order = analysis_ != nullptr;
  if (keeps_order && fronts().singletons > few) {
    const auto left =
        symbolic::find_singletons(A, symbolic::rows_of(steps(), A),
                                  [&](Index entry, Index32 j) { return stays(j) && is_pivot(entry, j); });
    keeps_order = fronts().singletons - std::ssize(left.columns) <= few;
  }
  if (keeps_order) return analyse(A, is_pivot, options, analysis_.get());
  // In a new order, a dead column follows all that it depends on only if it is last.
  for (Index j = 0; j < A.cols; ++j) {
    if (choice.fates[j] == Fate::dead && stays(j)) options.last_columns.push_back(j);
  }
  std::ranges::stable_partition(options.last_columns, [&](Index j) { return choice.fates[j] != Fate::dead; });
  return analyse(A, is_pivot, options);
}

template <class T>
void Factorization<T>::plan(SparseView<T> A, Index appended, bool keep_q, const ColumnChoice& choice) {
  const Phase phase("analyse");
  Stopwatch watch;
  caller_.require_memory("the analysis", bookkeeping_bytes<T>(A));
  scaling_.emplace(A, options_, choice.fates, steps());
  const symbolic::PivotTest is_pivot = [&](Index entry, Index32 column) {
    return singletons_ == SingletonRows::taken && scaling_->is_pivot(A.values[entry], column);
  };
  const bool has_choice = !choice.fates.empty();
  const bool analyses = !has_choice && (!kept_.analysis || !singletons_hold(A, kept_.analysis->fronts));
  if (analyses) {
    report("analyse", 0);
    kept_.plan = nullptr;
    analysis_ = kept_.analysis = nullptr;
    kept_.analysis = std::make_shared<Analysis>(analyse(A, is_pivot, options_));
  }
  analysis_ = has_choice ? std::make_shared<Analysis>(analyse_choice(A, is_pivot, choice)) : kept_.analysis;
  const Fronts& fronts = analysis_->fronts;
  make_plan(appended, keep_q);
  count_bytes(A);
  if (!options_.ranks && factors_.plan->ranks() < Team::size() &&
      least_bytes_by_rank_[0] > caller_.runtime.memory_left()) {
    kept_.needs_all_ranks = true;
    make_plan(appended, keep_q);
    count_bytes(A);
  }
  summary_.ordering = analysis_->ordering;
  summary_.tolerance = scaling_->tolerance;
  summary_.singletons = fronts.singletons;
  summary_.fronts = static_cast<Index>(fronts.fronts.size());
  summary_.r_entries = analysis_->r_entries;
  summary_.flops = analysis_->flops * (is_complex<T> ? 4 : 1);
  if (!analyses) return;
  trim_heap(*factors_.plan, sizeof(T));
  caller_.effort.analysis_seconds += watch.lap();
}

template <class T>
void Factorization<T>::factorize(SparseView<T> A, MatrixView<const T> B, bool keep_q,
                                 const ColumnChoice& choice) try {
  factors_ = {};
  projected_ = {};
  rows_ = A.rows;
  plan(A, B.cols(), keep_q, choice);
  run_plan(A, B);
  ++caller_.effort.factorizations;
  summary_.rank = std::ranges::count(pivots_, Pivot::live);
} catch (...) {
  factors_ = {};
  pivots_.clear();
  throw;
}

template <class T>
bool Factorization<T>::require_memory() const {
  constexpr const char* job = "the factorization";
  const std::vector<std::size_t>& planned = summary_.planned_bytes_by_rank;
  const bool has_room = planned[0] <= caller_.runtime.memory_left() && !Team::find_shortage(job, planned);
  const bool has_choice = options_.ordering == Ordering::amd || options_.ordering == Ordering::colamd ||
                          options_.ordering == Ordering::natural;
  caller_.require_memory(job, static_cast<double>(has_room ? planned[0] : least_bytes_by_rank_[0]),
                         has_choice ? "try the metis ordering" : "");
  if (!has_room) Team::require_memory(job, least_bytes_by_rank_);
  return has_room;
}

template <class T>
void Factorization<T>::run_plan(SparseView<T> A, MatrixView<const T> B) {
  if (factors_.plan->ranks() > Team::size()) {
    throw InputError(
        fmt::format("the factors cannot lie on {} ranks, as the call has {}; start more with mpirun",
                    factors_.plan->ranks(), Team::size()));
  }
  const Schedule& schedule = factors_.plan->schedule();
  const bool has_room = require_memory();
  const auto aside = caller_.runtime.set_aside(static_cast<std::size_t>(own_bytes_ + other_bytes_));
  const Phase phase("factorize");
  report("factorize", 0);

  const Fronts& fronts = analysis_->fronts;
  singleton_values_.resize(fronts.row_starts[fronts.singletons]);
  for (std::size_t entry = 0; entry < singleton_values_.size(); ++entry) {
    singleton_values_[entry] = A.values[fronts.entry_sources[entry]];
  }
  SharedFactors<T>::factorize(caller_,
                              {fronts.row_starts, fronts.entry_columns, fronts.entry_sources, A.values, B,
                               scaling_->scales, scaling_->thresholds},
                              scaling_->inverse_scales, factors_,
                              has_room ? schedule.submission_order : postorder_of(schedule),
                              [&](double fraction) { report("factorize", fraction); });
  read_records(B);
}

template <class T>
void Factorization<T>::read_records(MatrixView<const T> B) {
  const Fronts& fronts = analysis_->fronts;
  pivots_.assign(fronts.column_order.size(), Pivot::live);
  remainders_.assign(pivots_.size(), 0);
  for (Index32 k = 0; k < fronts.singletons; ++k) {
    if (fronts.row_order[k] == none) pivots_[fronts.column_order[k]] = Pivot::dead;
  }
  projected_ = project_singleton_rows(B);
  for (const NodeFactors<T>& node : factors_.nodes) {
    const PivotRecord<T>& record = *node.record;
    for (Index p = 0; p < std::ssize(record.pivots); ++p) {
      const Index32 j = fronts.column_order[record.first_pivot + p];
      if (record.pivots[p] == Pivot::dead) {
        pivots_[j] = Pivot::dead;
        remainders_[j] = record.sizes[p];
      }
      for (Index k = 0; k < B.cols(); ++k) projected_(j, k) = record.projected[p * B.cols() + k];
    }
  }
}

template <class T>
DenseMatrix<T> Factorization<T>::take_projected() {
  for (const NodeFactors<T>& node : factors_.nodes) {
    if (!node.is_resident) continue;
    caller_.runtime.wait(node.projected);
    const T* value = node.projected.values().data();
    for (Index p = 0; p < std::ssize(node.record->pivots); ++p) {
      for (Index k = 0; k < projected_.cols(); ++k)
        projected_(fronts().column_order[node.record->first_pivot + p], k) = *value++;
    }
  }
  return std::exchange(projected_, {});
}

template <class T>
DenseMatrix<T> Factorization<T>::solve_appended() {
  DenseMatrix<T> X = std::exchange(projected_, {});
  solve(X, {.traversal = Traversal::solve, .scales = true, .from_appended = true});
  return X;
}

template <class T>
bool Factorization<T>::has_pivot_near_threshold() const {
  // Other tiles change a remainder that is all rounding by less than this factor.
  constexpr Real<T> margin = 8;
  for (const NodeFactors<T>& node : factors_.nodes) {
    const PivotRecord<T>& record = *node.record;
    for (Index p = 0; p < std::ssize(record.pivots); ++p) {
      const Real<T> threshold = scaling_->thresholds[fronts().column_order[record.first_pivot + p]],
                    size = record.sizes[p];
      if (record.pivots[p] == Pivot::dead ? margin * size > threshold : size <= margin * threshold)
        return true;
    }
  }
  return false;
}

template <class T>
template <class Visit>
void Factorization<T>::for_each_singleton(bool forward, Visit visit) const {
  const Fronts& fronts = analysis_->fronts;
  for (Index32 position = 0; position < fronts.singletons; ++position) {
    const Index32 k = forward ? position : fronts.singletons - 1 - position;
    if (fronts.row_order[k] == none) continue;
    visit(fronts.row_order[k], fronts.column_order[k], fronts.columns_of_row(k),
          &singleton_values_[fronts.row_starts[k]]);
  }
}

template <class T>
DenseMatrix<T> Factorization<T>::project_singleton_rows(MatrixView<const T> B) const {
  DenseMatrix<T> C(cols(), B.cols());
  for_each_singleton(true, [&](Index row, Index pivot, auto /*columns*/, const T* /*values*/) {
    for (Index k = 0; k < B.cols(); ++k) C(pivot, k) = B(row, k);
  });
  return C;
}

template <class T>
DenseMatrix<T> Factorization<T>::adjoint_q(MatrixView<const T> B) {
  DenseMatrix<T> C = project_singleton_rows(B);
  SharedFactors<T>::traverse(caller_, factors_, {Traversal::adjoint_q}, B, C);
  return C;
}

template <class T>
DenseMatrix<T> Factorization<T>::q(MatrixView<const T> C) {
  DenseMatrix<T> X(rows_, C.cols());
  for_each_singleton(true, [&](Index row, Index pivot, auto /*columns*/, const T* /*values*/) {
    for (Index k = 0; k < C.cols(); ++k) X(row, k) = C(pivot, k);
  });
  SharedFactors<T>::traverse(caller_, factors_, {Traversal::q}, C, X);
  return X;
}

template <class T>
void Factorization<T>::solve(MatrixView<T> X, Units units) {
  solve(X, {Traversal::solve, units == Units::given});
}

template <class T>
void Factorization<T>::solve(MatrixView<T> X, TraversalRequest request) {
  SharedFactors<T>::traverse(caller_, factors_, request, X, X);
  const auto scale = [&](Index j) { return request.scales ? Real<T>(1) : scaling_->scales[j]; };
  for (Index k = 0; k < X.cols(); ++k) {
    for_each_singleton(false,
                       [&](Index /*row*/, Index pivot, std::span<const Index32> columns, const T* values) {
                         T sum = X(pivot, k);
                         for (std::size_t e = 1; e < columns.size(); ++e)
                           sum -= values[e] * scale(columns[e]) * X(columns[e], k);
                         X(pivot, k) = sum / (values[0] * scale(pivot));
                       });
  }
}

template <class T>
void Factorization<T>::adjoint_solve(MatrixView<T> X, Units units) {
  adjoint_solve(X, {Traversal::adjoint_solve, units == Units::given});
}

template <class T>
void Factorization<T>::adjoint_solve_for_norm(MatrixView<T> x, Units units) {
  adjoint_solve(x,
                {.traversal = Traversal::adjoint_solve, .scales = units == Units::given, .only_norms = true});
}

template <class T>
void Factorization<T>::adjoint_solve(MatrixView<T> X, TraversalRequest request) {
  const auto scale = [&](Index j) { return request.scales ? Real<T>(1) : scaling_->scales[j]; };
  for (Index k = 0; k < X.cols(); ++k) {
    for_each_singleton(true,
                       [&](Index /*row*/, Index pivot, std::span<const Index32> columns, const T* values) {
                         const T y = X(pivot, k) /= conjugate(values[0] * scale(pivot));
                         for (std::size_t e = 1; e < columns.size(); ++e)
                           X(columns[e], k) -= conjugate(values[e] * scale(columns[e])) * y;
                       });
  }
  SharedFactors<T>::traverse(caller_, factors_, request, X, X);
}

template <class T>
void Factorization<T>::solve_normal_equations(MatrixView<T> X, Units units) {
  adjoint_solve(X, units);
  for (Index j = 0; j < cols() && rank() < cols(); ++j) {
    for (Index k = 0; k < X.cols() && is_dead(j); ++k) X(j, k) = T(0);
  }
  solve(X, units);
}

template <class T>
std::vector<Index> Factorization<T>::column_order() const {
  const std::vector<Index32> last_positions = positions_among_last_columns(options_, cols());
  std::vector<Index> order(analysis_->fronts.column_order.begin(), analysis_->fronts.column_order.end());
  std::ranges::stable_sort(order, {}, [&](Index j) {
    return std::pair(is_dead(j), last_positions.empty() ? none : last_positions[j]);
  });
  return order;
}

template <class T>
SparseMatrix<T> Factorization<T>::r() const {
  caller_.require_memory("a copy of R", 3.0 * sizeof(Triplet<T>) * summary_.r_entries);
  const Fronts& fronts = analysis_->fronts;
  std::vector<Index32> places(cols());
  for (Index32 place = 0; const Index j : column_order()) places[j] = place++;
  std::vector<Triplet<T>> entries;
  const auto add = [&](Index pivot, Index column, T value) {
    if (value != T(0)) entries.push_back({places[pivot], places[column], value});
  };
  for_each_singleton(true,
                     [&](Index /*row*/, Index pivot, std::span<const Index32> columns, const T* values) {
                       for (const Index32 column : columns) add(pivot, column, *values++);
                     });
  HostTriangles<T> triangles(caller_, factors_);
  for (Index32 f = 0; const Front& front : fronts.fronts) {
    const FrontTriangle<T>& R = triangles.of(f++);
    for (Index i = 0; i < front.pivots; ++i) {
      const Index32 pivot = fronts.column_of(front, i);
      for (Index j = i; j < front.cols && !is_dead(pivot); ++j) {
        const Index32 column = fronts.column_of(front, j);
        add(pivot, column, *R.row(i, j) * scaling_->inverse_scales[column]);
      }
    }
  }
  return {summary_.rank, cols(), entries};
}

#define TESSERA_INSTANTIATE(T) template class Factorization<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
