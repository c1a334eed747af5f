#pragma once

// Any layout times a batch of vectors. Lanes of a register follow the vectors, so an entry is one
// broadcast and a multiply-add or two, whatever the layout. Only the rows of a group are unrolled.

#include "codelets/sparse/simd_support.hpp"

namespace tessera::sparse::TESSERA_INSTRUCTION_SET {

/// Calls visit(i, column, value) for the slots of lanes top + i, i < height, of a group.
template <Layout layout, int height, class T, class Visit, class AfterColumn>
void walk_lanes(const PieceView<T>& piece, Range steps, int top, Visit visit, AfterColumn after_column) {
  if constexpr (layout == Layout::blocks) {
    const int cols = piece.format.block_cols;
    const BlockStrides strides = block_strides(piece.format.block_rows, cols);
    const Index size = values_per_step(piece.format);
    IndexReader indices(piece.indices, piece.narrow, steps.begin);
    for (Index step = steps.begin; step < steps.end; ++step) {
      const T* values = piece.values + step * size + top * strides.row;
      for (Index j = indices.next(), end = j + cols; j < end; ++j, values += strides.column) {
        TESSERA_UNROLL_FULLY
        for (int i = 0; i < height; ++i) visit(i, j, values[i * strides.row]);
        after_column(j);
      }
    }
  } else {
    const auto walk = [&](auto column_of) {
      for (Index step = steps.begin; step < steps.end; ++step) {
        prefetch_after<slice_rows * sizeof(T)>(piece.values + step * slice_rows);
        TESSERA_UNROLL_FULLY
        for (int i = 0; i < height; ++i) {
          const Index j = column_of(step, top + i);
          visit(i, j, piece.values[step * slice_rows + top + i]);
          after_column(j);
        }
      }
    };
    const auto walk_with = [&](const auto* indices) {
      walk([=](Index step, int lane) -> Index {
        return layout == Layout::slices ? indices[step * slice_rows + lane] : Index{indices[step]} + lane;
      });
    };
    if (piece.narrow) return walk_with(reinterpret_cast<const std::uint16_t*>(piece.indices));
    walk_with(reinterpret_cast<const std::uint32_t*>(piece.indices));
  }
}

/// A group of R rows goes in passes of as many rows as the registers hold.
template <class T, Layout layout, int R, Flow flow>
[[gnu::flatten]] void multiply_batch(const Job<T>& shared, Index first, Index end) {
  using Row = Strip<T, batch<T>>;
  constexpr int height = R * Row::count > 12 && R % 2 == 0 ? R / 2 : R;
  const Job<T> job = shared;
  const bool conjugated = flow == Flow::forward ? job.action.conjugate_forward : job.action.conjugate_mirror;

  for_each_group<flow>(shared, first, end, [&](Index g, Group group, Range steps) {
    const auto row_of = [&](int lane) { return layout == Layout::slices ? job.piece.row_of(g, lane) : group.row + lane; };
    // The rows' sums going forward, and their multiples of x in the mirror.
    Row rows[R];
    const auto total = [&] {
      Row sum = rows[0];
      TESSERA_UNROLL_FULLY
      for (int i = 1; i < R; ++i) sum = sum + rows[i];
      return sum.fold();
    };

    if constexpr (flow == Flow::forward) {
      const T* const x = job.x[group.column];
      TESSERA_UNROLL_FULLY
      for (int top = 0; top < R; top += height) {
        TESSERA_UNROLL_FULLY
        for (int i = 0; i < height; ++i) rows[top + i] = Row::zero();
        walk_lanes<layout, height>(
            job.piece, steps, top,
            [&](int i, Index j, T value) {
              rows[top + i] = rows[top + i].plus(conjugated_if(value, conjugated), Row::load(x + j * job.x.stride));
            },
            [](Index /*j*/) {});
      }
      if (has_nan(total())) return flow;
      TESSERA_UNROLL_FULLY
      for (int i = 0; i < R; ++i) (job.alpha * rows[i]).add_to(job.y[row_of(i)]);
    } else {
      TESSERA_UNROLL_FULLY
      for (int i = 0; i < R; ++i) rows[i] = job.alpha * Row::load(job.x[row_of(i)]);
      if (!all_finite(total())) return flow;
      T* const y = job.y[group.column];
      TESSERA_UNROLL_FULLY
      for (int top = 0; top < R; top += height) {
        Row sum = Row::zero();
        walk_lanes<layout, height>(
            job.piece, steps, top,
            [&](int i, Index /*j*/, T value) { sum = sum.plus(conjugated_if(value, conjugated), rows[top + i]); },
            [&](Index j) { std::exchange(sum, Row::zero()).add_to(y + j * job.y.stride); });
      }
    }
    return nothing_left;
  });
}

}  // namespace tessera::sparse::TESSERA_INSTRUCTION_SET
