#include "scheduler/sparse_qr/factorization.hpp"

#include <malloc.h>

#include <algorithm>

#include "scheduler/sparse_qr/checks.hpp"
#include "scheduler/sparse_qr/factorization_graph.hpp"
#include "scheduler/sparse_qr/gpu_choice.hpp"
#include "scheduler/sparse_qr/pass_graph.hpp"
#include "scheduler/stopwatch.hpp"

namespace tessera::qr {
namespace {

template <class T>
double bookkeeping_bytes(const SparsePattern& A) {
  return analysis_bytes(A.rows, A.cols, A.entries()) + sizeof(T) * static_cast<double>(A.entries());
}

}  // namespace

template <class T>
void Factorization<T>::report(std::string_view phase, double fraction) const {
  if (options_.progress) options_.progress(phase, std::min(fraction, 1.0));
  caller_.check_stop();
}

template <class T>
bool Factorization<T>::singletons_hold(SparseView<T> A) const {
  const Fronts& fronts = analysis_->fronts;
  for (Index32 k = 0; k < fronts.singletons; ++k) {
    if (fronts.row_order[k] == none) continue;
    if (!scaling_->is_pivot(A.values[fronts.entry_sources[fronts.row_starts[k]]], fronts.column_order[k]))
      return false;
  }
  return true;
}

template <class T>
void Factorization<T>::make_plan(Index carried, bool keep_q) {
  const Phase phase("plan the tasks");
  const Fronts& fronts = analysis_->fronts;
  const Machine& machine = caller_.runtime.machine();
  ScheduleOptions options{machine.threads, TaskCosts::of<T>(*caller_.runtime.planning_profile()),
                          static_cast<Index32>(carried), keep_q, options_.tile_size};
  if (!needs_usual_rounding_) {
    options.gpus = GpuCosts::of<T>(caller_.runtime, options.tiles_per_task());
    options.batches = options_.batches;
  }
  const std::vector<Work> work = work_of_fronts<T>(fronts, 0);
  const std::vector<Index32> usual = choose_tiles<T>(
      fronts, work, {reproducible_workers, TaskCosts::of<T>({}), 0, false, options_.tile_size});
  // In single precision, or at the caller's own tolerance, columns come near their thresholds too often.
  const bool tunes =
      !needs_usual_rounding_ && !machine.reproducible && !options_.tolerance && std::same_as<Real<T>, double>;
  const std::vector<Index32> tiles = tunes ? choose_tiles<T>(fronts, work, options, usual) : usual;
  std::vector<FrontChoice> choices(tiles.size());
  std::ranges::transform(tiles, choices.begin(), [](Index32 tile) { return FrontChoice{tile}; });
  choose_for_gpus<T>(fronts, work, options, choices);
  schedule_ = make_schedule<T>(fronts, work, choices, options);
  schedule_.cpu_only = needs_usual_rounding_;

  summary_.tiled_fronts = std::ranges::count_if(schedule_.steps, &Step::tiled);
  summary_.batches = std::ranges::count_if(schedule_.steps, &Step::batched);
  has_usual_rounding_ =
      tiles == usual && summary_.batches == 0 && (options.gpus.count == 0 || summary_.tiled_fronts == 0);
  summary_.largest_tile = choices.empty() ? 0 : std::ranges::max(choices, {}, &FrontChoice::tile).tile;
  summary_.subtree_tasks = std::ssize(schedule_.steps) - summary_.tiled_fronts - summary_.batches;
  summary_.predicted_seconds = {0, schedule_.factorize_seconds, schedule_.solve_seconds};
}

template <class T>
void Factorization<T>::plan(SparseView<T> A, Index carried, bool keep_q) {
  const Phase phase("analyse");
  Stopwatch watch;
  caller_.require_memory("the analysis", bookkeeping_bytes<T>(A));
  scaling_.emplace(A, options_);
  summary_.seconds.analyse = 0;
  const bool analyses = !analysis_ || !singletons_hold(A);
  if (analyses) {
    report("analyse", 0);
    analysis_.reset();
    const auto is_pivot = [&](Index entry, Index32 column) {
      return takes_singletons_ && scaling_->is_pivot(A.values[entry], column);
    };
    analysis_ = std::make_shared<Analysis>(analyse(caller_, A, is_pivot, options_));
  }
  const Fronts& fronts = analysis_->fronts;
  make_plan(carried, keep_q);

  const double border_bytes = 3.0 * sizeof(Index32) * static_cast<double>(fronts.border_columns.size());
  own_bytes_ = bookkeeping_bytes<T>(A) + border_bytes;
  const auto bytes_with = [&](double entries) {
    return static_cast<std::size_t>(std::min(own_bytes_ + other_bytes_ + sizeof(T) * entries, 1e19));
  };
  summary_.planned_bytes = bytes_with(schedule_.peak_entries);
  summary_.least_bytes = bytes_with(schedule_.least_entries);
  summary_.ordering = analysis_->ordering;
  summary_.tolerance = scaling_->tolerance;
  summary_.singletons = fronts.singletons;
  summary_.fronts = static_cast<Index>(fronts.fronts.size());
  summary_.r_entries = analysis_->r_entries;
  summary_.flops = analysis_->flops * (is_complex<T> ? 4 : 1);
  if (!analyses) return;
  // The heap would hold on to the ordering's working space, a fifth of the peak, and fronts do not come from
  // it.
  if (constexpr double worth_the_call = 32e6; sizeof(T) * schedule_.peak_entries > worth_the_call)
    malloc_trim(0);
  summary_.seconds.analyse = watch.lap();
}

template <class T>
DenseMatrix<T> Factorization<T>::factorize(SparseView<T> A, MatrixView<const T> B, bool keep_q) {
  Stopwatch watch;
  store_ = {};
  rows_ = A.rows;
  plan(A, B.cols(), keep_q);
  const double analysis_seconds = summary_.seconds.analyse;
  DenseMatrix<T> projected;
  try {
    projected = run_plan(A, B, keep_q);
    if (!has_usual_rounding_ && rank_was_a_close_call()) {
      needs_usual_rounding_ = true;
      store_ = {};
      plan(A, B.cols(), keep_q);
      projected = run_plan(A, B, keep_q);
    }
  } catch (...) {
    store_ = {};
    throw;
  }
  summary_.rank = std::count(store_.pivots.begin(), store_.pivots.end(), Pivot::live);
  // Dead columns settle the rank only if there is a gap between them and the live ones.
  summary_.rank_is_doubtful = summary_.rank < A.cols && has_pivot_near_threshold();
  summary_.seconds.analyse = analysis_seconds;
  summary_.seconds.factorize = watch.lap() - analysis_seconds;
  return projected;
}

template <class T>
DenseMatrix<T> Factorization<T>::run_plan(SparseView<T> A, MatrixView<const T> B, bool keep_q) {
  const bool has_choice = options_.ordering != Ordering::automatic && options_.ordering != Ordering::metis;
  caller_.require_memory("the factorization", static_cast<double>(summary_.least_bytes),
                         has_choice ? "try the metis ordering" : "");
  const auto aside = caller_.runtime.set_aside(static_cast<std::size_t>(own_bytes_ + other_bytes_));
  const Phase phase("factorize");
  report("factorize", 0);
  trace_steps(analysis_->fronts, schedule_);

  const Fronts& fronts = analysis_->fronts;
  store_.pivots.assign(A.cols, Pivot::live);
  store_.r_rows.resize(A.cols);
  store_.repairs.resize(fronts.fronts.size());
  singleton_values_.resize(fronts.row_starts[fronts.singletons]);
  for (std::size_t entry = 0; entry < singleton_values_.size(); ++entry) {
    singleton_values_[entry] = A.values[fronts.entry_sources[entry]];
  }
  for (Index32 k = 0; k < fronts.singletons; ++k) {
    if (fronts.row_order[k] == none) store_.pivots[fronts.column_order[k]] = Pivot::dead;
  }
  DenseMatrix<T> projected = project_singleton_rows(B);

  Factors<T> shared = factors();
  shared.keep_q = keep_q;
  shared.placements = schedule_.placements;
  shared.values = A.values;
  shared.right_hand_sides = B;
  shared.projected = projected;
  factorize_fronts(caller_, schedule_, shared, store_,
                   [&](double fraction) { report("factorize", fraction); });
  return projected;
}

template <class T>
bool Factorization<T>::rank_was_a_close_call() const {
  return has_pivot_near_threshold() ||
         std::ranges::any_of(store_.repairs, [](const auto& repair) { return repair && repair->close_call; });
}

template <class T>
bool Factorization<T>::has_pivot_near_threshold() const {
  const Fronts& fronts = analysis_->fronts;
  for (Index place = fronts.singletons; place < cols(); ++place) {
    const Index32 column = fronts.column_order[place];
    if (!is_dead(column) && std::abs(*store_.r_rows[place]) <= rank_gap * scaling_->thresholds[column])
      return true;
  }
  return false;
}

template <class T>
Factors<T> Factorization<T>::factors() {
  Factors<T> views;
  views.fronts = &analysis_->fronts;
  views.scales = scaling_->scales;
  views.inverse_scales = scaling_->inverse_scales;
  views.thresholds = scaling_->thresholds;
  views.pivots = store_.pivots;
  views.r_rows = store_.r_rows;
  views.repairs = store_.repairs;
  views.sweeps = store_.sweeps;
  views.first_sweep = store_.first_sweep;
  return views;
}

template <class T>
template <class Visit>
void Factorization<T>::for_each_singleton(bool forward, Visit visit) const {
  const Fronts& fronts = analysis_->fronts;
  for (Index32 turn = 0; turn < fronts.singletons; ++turn) {
    const Index32 k = forward ? turn : fronts.singletons - 1 - turn;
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
  pass_over_fronts<T>(caller_, schedule_, factors(), Pass::adjoint_q, B, C);
  return C;
}

template <class T>
DenseMatrix<T> Factorization<T>::q(MatrixView<const T> C) {
  DenseMatrix<T> X(rows_, C.cols());
  for_each_singleton(true, [&](Index row, Index pivot, auto /*columns*/, const T* /*values*/) {
    for (Index k = 0; k < C.cols(); ++k) X(row, k) = C(pivot, k);
  });
  pass_over_fronts<T>(caller_, schedule_, factors(), Pass::q, C, X);
  return X;
}

template <class T>
void Factorization<T>::solve(MatrixView<T> X) {
  pass_over_fronts<T>(caller_, schedule_, factors(), Pass::solve, X, X);
  for (Index k = 0; k < X.cols(); ++k) {
    for_each_singleton(false,
                       [&](Index /*row*/, Index pivot, std::span<const Index32> columns, const T* values) {
                         T sum = X(pivot, k);
                         for (std::size_t e = 1; e < columns.size(); ++e) sum -= values[e] * X(columns[e], k);
                         X(pivot, k) = sum / values[0];
                       });
  }
}

template <class T>
void Factorization<T>::adjoint_solve(MatrixView<T> X) {
  for (Index k = 0; k < X.cols(); ++k) {
    for_each_singleton(true,
                       [&](Index /*row*/, Index pivot, std::span<const Index32> columns, const T* values) {
                         const T y = X(pivot, k) /= conjugate(values[0]);
                         for (std::size_t e = 1; e < columns.size(); ++e)
                           X(columns[e], k) -= conjugate(values[e]) * y;
                       });
  }
  pass_over_fronts<T>(caller_, schedule_, factors(), Pass::adjoint_solve, X, X);
}

template <class T>
std::vector<Index> Factorization<T>::column_order() const {
  const std::vector<Index32> turns = turns_of_last_columns(options_, cols());
  std::vector<Index> order(analysis_->fronts.column_order.begin(), analysis_->fronts.column_order.end());
  std::ranges::stable_sort(order, {},
                           [&](Index j) { return std::pair(is_dead(j), turns.empty() ? none : turns[j]); });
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
  for (const Front& front : fronts.fronts) {
    for (Index i = 0; i < front.pivots; ++i) {
      const Index32 pivot = fronts.column_of(front, i);
      for (Index j = i; j < front.cols && !is_dead(pivot); ++j) {
        const Index32 column = fronts.column_of(front, j);
        add(pivot, column, store_.r_rows[front.first_pivot + i][j - i] * scaling_->inverse_scales[column]);
      }
    }
  }
  return {summary_.rank, cols(), entries};
}

#define TESSERA_INSTANTIATE(T) template class Factorization<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
