#include "scheduler/dense/qr_graph.hpp"

#include "scheduler/dense/blas_graph.hpp"

namespace tessera::dense {
namespace {

/// The last tile takes the padding.
template <class T>
Partition padded_columns(Index cols, Index tile) {
  std::vector<Index> bounds = {0};
  while (bounds.back() + tile < cols) bounds.push_back(bounds.back() + tile);
  bounds.push_back(qr::padded_width<T>(cols));
  return Partition::at(std::move(bounds));
}

Partition reflector_tiles(const QrPlan& plan) {
  std::vector<Index> bounds = {0};
  for (const Elimination& step : plan.eliminations)
    bounds.push_back(bounds.back() + std::max<Index>(1, step.part.reflector_entries()));
  return Partition::at(std::move(bounds));
}

/// The tiles of column j that an elimination works on, where place(i) has tile row i of A.
template <class T>
std::vector<Tile<T>> tiles_of(const Elimination& step, FrontMatrix<T>& matrix, Index j, auto place) {
  std::vector<Tile<T>> tiles = {matrix.tile(place(step.tile_row(step.part.panel)), j)};
  for (Index i = std::max(step.part.first, step.part.panel + 1); i < step.part.end; ++i)
    tiles.push_back(matrix.tile(place(step.tile_row(i)), j));
  return tiles;
}

}  // namespace

template <class T>
FrontMatrix<T>::FrontMatrix(Runtime& runtime, Index rows, Index cols, Index tile, Fill fill)
    : cols_(cols), transposed_(runtime, padded_columns<T>(cols, tile), Partition(rows, tile), fill) {}

template <class T>
QrGraph<T>::QrGraph(Runtime& runtime, QrPlan plan, TiledView<const T> A, bool conjugated,
                    const std::stop_token& stop)
    : runtime_(runtime),
      plan_(std::move(plan)),
      full_stair_(runtime, plan_.full_stair),
      merge_stair_(runtime, plan_.merge_stair),
      scales_(runtime, plan_.cols, plan_.tile),
      reflectors_(runtime, reflector_tiles(plan_), Fill::none),
      work_(runtime, std::min(plan_.rows, plan_.slots * plan_.tile), plan_.cols, plan_.tile) {
  if (plan_.eliminations.empty()) return;
  find_scales(A);
  factorize(A, conjugated, stop);
}

template <class T>
void QrGraph<T>::find_scales(TiledView<const T> A) {
  const Partition rows = A.row_partition(), cols = common_rows(A.transposed(), scales());
  const Index per_task = std::clamp<Index>(rows.tiles() * 16384 / rows.size(), 1, 32);
  const Partition groups(rows.tiles(), per_task);
  // Where there are several groups of rows, each has a row of scales, and those are a matrix like any other.
  TiledMatrix<Real<T>> partial(runtime_, Partition(groups.tiles(), 1), cols, Fill::none);
  const TiledView<Real<T>> by_group(partial);
  for (Index j = 0; j < cols.tiles(); ++j) {
    const auto result = piece(TiledView<Real<T>>(scales_), cols, j);
    std::vector<TiledView<Real<T>>> partials;
    for (Index g = 0; g < groups.tiles(); ++g) {
      std::vector<TiledView<const T>> parts;
      for (Index i = groups.start(g); i < groups.start(g + 1); ++i)
        parts.push_back(piece(A, rows, i, cols, j));
      partials.push_back(by_group.block(g, cols.start(j), 1, cols.extent(j)));
      runtime_.submit(qr::codelets<T>().column_scales, parts,
                      groups.tiles() == 1 ? result : partials.back().transposed());
    }
    if (groups.tiles() > 1) runtime_.submit(qr::codelets<Real<T>>().column_scales, partials, result);
  }
  partial.release();
}

template <class T>
void QrGraph<T>::factorize(TiledView<const T> A, bool conjugated, const std::stop_token& stop) {
  const qr::Codelets<T>& codelets = qr::codelets<T>();
  const Partition rows(plan_.rows, plan_.tile);
  const auto slot = [&](Index i) { return plan_.slot_of[i]; };
  for (Index e = 0; e < std::ssize(plan_.eliminations) && !stop.stop_requested(); ++e) {
    const Elimination& step = plan_.eliminations[e];
    const qr::PanelPart& part = step.part;
    const Index32 k = part.panel;
    // The next panel's column goes ahead of the others, so that it is ready when they are done.
    const auto urgency = [&](Index j) {
      return TaskOptions{.priority = static_cast<int>(-step.depth * 2 + (j <= k + 1 ? 3 : 0)),
                         .label = {"panel {}, tile ({}, {})", k, step.tile_row(part.first), j},
                         .stop = stop};
    };
    const BlasGraph<T> blas(runtime_, Priority{urgency(k + 2).priority});

    for (Index i = part.first; i < part.end && k == 0 && !step.second; ++i) {
      const Index row = step.tile_row(i);
      blas.copy({.conjugated = conjugated, .divided = true}, piece(A, rows, row), scales(),
                work_.padded().row_range(slot(row) * plan_.tile, rows.extent(row)));
    }
    if (step.second && part.first == part.tiling.panels()) {
      // A leaf leaves anything under its diagonal, and the staircase is only as fine as a block of
      // reflectors.
      const Index side = part.tiling.tile_cols(k);
      blas.scale({.first_diagonal = 1, .last_diagonal = qr::block_size - 1}, 0,
                 work_.entries().block(slot(*step.second + k) * plan_.tile, k * plan_.tile, side, side));
    }

    // A(k:, k) = (I - V L Vᴴ)ᴴ R
    runtime_.submit(urgency(k), codelets.factorize_panel, part, stair_of(step),
                    tiles_of(step, work_, k, slot), reflectors_.tile(e));
    // A(k:, j) ← (I - V L Vᴴ) A(k:, j)
    for (Index32 j = k + 1; j < work_.col_tiles(); ++j) {
      runtime_.submit(urgency(j), codelets.apply_reflectors, part, j, qr::Product::adjoint_q, stair_of(step),
                      reflectors_.tile(e), tiles_of(step, work_, j, slot));
    }
  }
}

template <class T>
bool QrGraph<T>::finish() const {
  runtime_.wait(work_);
  runtime_.wait(scales_);
  return std::ranges::all_of(scales_.values(), is_finite<Real<T>>);
}

template <class T>
TiledView<const T> QrGraph<T>::scaled_r() const {
  return work_.entries().row_range(0, std::min(plan_.rows, plan_.cols));
}

template <class T>
void QrGraph<T>::copy_r(TiledView<T> R) const {
  BlasGraph<T>(runtime_).copy({.last_diagonal = 0}, scaled_r(), scales(), R);
}

template <class T>
void QrGraph<T>::multiply(qr::Product product, FrontMatrix<T>& B) const {
  const Index count = std::ssize(plan_.eliminations);
  for (Index turn = 0; turn < count; ++turn) {
    const Index e = product == qr::Product::adjoint_q ? turn : count - 1 - turn;
    const Elimination& step = plan_.eliminations[e];
    qr::PanelPart part = step.part;
    part.tiling.width = static_cast<Index32>(B.entries().cols());
    for (Index32 j = 0; j < B.col_tiles(); ++j) {
      runtime_.submit(qr::codelets<T>().apply_reflectors, part, j, product, stair_of(step),
                      reflectors_.tile(e), tiles_of(step, B, j, std::identity()));
    }
  }
}

template <class T>
void QrGraph<T>::multiply(qr::Product product, TiledView<T> B) const {
  if (B.cols() == 0) return;
  const BlasGraph<T> blas(runtime_);
  FrontMatrix<T> copy(runtime_, B.rows(), B.cols(), plan_.tile);
  blas.copy({}, B, {}, copy.padded());
  multiply(product, copy);
  blas.copy({}, copy.entries(), {}, B);
  copy.release();
}

template <class T>
void QrGraph<T>::solve(TiledView<const T> B, TiledView<T> X) const {
  if (B.cols() == 0) return;
  const BlasGraph<T> blas(runtime_);
  FrontMatrix<T> copy(runtime_, B.rows(), B.cols(), plan_.tile);
  const TiledView<T> Y = copy.entries().row_range(0, plan_.cols);
  // X = D⁻¹ R⁻¹ Qᴴ B
  blas.copy({}, B, {}, copy.padded());
  multiply(qr::Product::adjoint_q, copy);
  blas.trsm({.triangle = Triangle::upper}, 1, scaled_r(), Y);
  blas.copy({.divided = true}, Y.transposed(), scales(), X.transposed());
  copy.release();
}

template <class T>
void QrGraph<T>::solve_adjoint(TiledView<const T> B, TiledView<T> X) const {
  if (B.cols() == 0) return;
  const BlasGraph<T> blas(runtime_);
  FrontMatrix<T> copy(runtime_, X.rows(), X.cols(), plan_.tile, Fill::zeros);
  const TiledView<T> Y = copy.entries().row_range(0, plan_.cols);
  // X = Q [R⁻ᴴ D⁻¹ B; 0]
  blas.copy({.divided = true}, B.transposed(), scales(), Y.transposed());
  blas.trsm({.triangle = Triangle::lower, .conjugated = true}, 1, scaled_r().transposed(), Y);
  multiply(qr::Product::q, copy);
  blas.copy({}, copy.entries(), {}, X);
  copy.release();
}

#define TESSERA_INSTANTIATE(T)   \
  template class FrontMatrix<T>; \
  template class QrGraph<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::dense
