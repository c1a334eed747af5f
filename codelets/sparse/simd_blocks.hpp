#pragma once

// Blocks times one vector.

#include "codelets/sparse/simd_support.hpp"

namespace tessera::sparse::TESSERA_INSTRUCTION_SET {

/// Real blocks of 1 x 1.
template <class T, Flow flow>
[[gnu::flatten]] void multiply_rows(const Job<T>& shared, Index first, Index end) {
  const Job<T> job = shared;
  for_each_group<flow>(shared, first, end, [&](Index /*g*/, Group group, Range steps) {
    IndexReader indices(job.piece.indices, job.piece.narrow, steps.begin);
    const T* const x = job.x.data + (group.column - job.x.first);
    const T scaled = includes(flow, Flow::mirror) ? job.alpha * job.x.data[group.row - job.x.first] : 0;
    // Having no padding, it needs no check for infinities.
    const auto take = [&](Index step, T& sum) {
      const Index j = indices.next();
      if constexpr (includes(flow, Flow::forward)) sum += job.piece.values[step] * x[j];
      if constexpr (includes(flow, Flow::mirror))
        job.y.data[group.column - job.y.first + j] += job.piece.values[step] * scaled;
    };
    T even = 0;
    T odd = 0;
    Index step = steps.begin;
    for (; step + 1 < steps.end; step += 2) {
      take(step, even);
      take(step + 1, odd);
    }
    if (step < steps.end) take(step, even);
    if constexpr (includes(flow, Flow::forward)) job.y.data[group.row - job.y.first] += job.alpha * (even + odd);
    return nothing_left;
  });
}

/// Blocks stored by rows. A row of the block is a vector for both flows, so neither sums across lanes
/// until the group ends. A spare lane holds a neighbour's value, and meets a zero or is never stored.
template <class T, int R, int C, Flow flow>
[[gnu::flatten]] void multiply_wide_blocks(const Job<T>& shared, Index first, Index end) {
  using Row = Strip<T, C>;
  const Job<T> job = shared;
  for_each_group<flow>(shared, first, end, [&](Index /*g*/, Group group, Range steps) {
    T scaled[R] = {};
    if constexpr (includes(flow, Flow::mirror)) {
      T total{};
      TESSERA_UNROLL_FULLY
      for (int i = 0; i < R; ++i) total += scaled[i] = times(job.alpha, job.x.data[group.row - job.x.first + i]);
      if (!all_finite(total)) return flow;
    }

    typename Row::Part sums[R];
    TESSERA_UNROLL_FULLY
    for (int i = 0; i < R; ++i) sums[i] = Row::Part::zero();
    IndexReader indices(job.piece.indices, job.piece.narrow, steps.begin);
    const T* const last = job.piece.values + steps.end * R * C;
    for (const T* block = job.piece.values + steps.begin * R * C; block != last; block += R * C) {
      prefetch_after<R * C * sizeof(T)>(block);
      const Index j = group.column + indices.next();
      const Row x = includes(flow, Flow::forward) ? Row::load(job.x.data + (j - job.x.first)) : Row::zero();
      Row mirrored = Row::zero();
      TESSERA_UNROLL_FULLY
      for (int i = 0; i < R; ++i) {
        const Row row = Row::load_loosely(block + i * C);
        if constexpr (includes(flow, Flow::forward))
          sums[i] = x.fold_product(row.conjugated_if(job.action.conjugate_forward), sums[i]);
        if constexpr (includes(flow, Flow::mirror)) {
          const Row image = row.conjugated_if(job.action.conjugate_mirror);
          mirrored = i == 0 ? scaled[i] * image : mirrored.plus(scaled[i], image);
        }
      }
      if constexpr (includes(flow, Flow::mirror)) mirrored.add_to(job.y.data + (j - job.y.first));
    }

    if constexpr (includes(flow, Flow::forward)) {
      typename Row::Part total = sums[0];
      TESSERA_UNROLL_FULLY
      for (int i = 1; i < R; ++i) total = total + sums[i];
      if (has_nan(total)) return Flow::forward;
      TESSERA_UNROLL_FULLY
      for (int i = 0; i < R; ++i) job.y.data[group.row - job.y.first + i] += times(job.alpha, sums[i].sum());
    }
    return nothing_left;
  });
}

/// Real blocks stored by columns, for one flow.
template <class T, int R, int C, Flow flow>
[[gnu::flatten]] void multiply_tall_blocks(const Job<T>& shared, Index first, Index end) {
  using Column = Strip<T, R>;
  const Job<T> job = shared;
  for_each_group<flow>(shared, first, end, [&](Index /*g*/, Group group, Range steps) {
    IndexReader indices(job.piece.indices, job.piece.narrow, steps.begin);
    const T* block = job.piece.values + steps.begin * R * C;
    const T* const last = job.piece.values + steps.end * R * C;

    if constexpr (flow == Flow::mirror) {
      const Column scaled = job.alpha * Column::load(job.x.data + (group.row - job.x.first));
      if (!all_finite(scaled.fold())) return flow;
      for (; block != last; block += R * C) {
        prefetch_after<R * C * sizeof(T)>(block);
        T* const y = job.y.data + (group.column - job.y.first + indices.next());
        TESSERA_UNROLL_FULLY
        for (int j = 0; j < C; ++j) y[j] += scaled.fold_product(Column::load(block + j * R), Column::Part::zero()).sum();
      }
    } else {
      // Separate sums hide the latency of the multiply-add.
      constexpr int chains = C == 1 ? 2 : std::min(C, 3);
      Column sums[chains];
      TESSERA_UNROLL_FULLY
      for (int k = 0; k < chains; ++k) sums[k] = Column::zero();
      for (; block != last; block += R * C) {
        prefetch_after<R * C * sizeof(T)>(block);
        const T* const x = job.x.data + (group.column - job.x.first + indices.next());
        TESSERA_UNROLL_FULLY
        for (int j = 0; j < C; ++j) sums[j % chains] = sums[j % chains].plus(x[j], Column::load_loosely(block + j * R));
        if constexpr (C == 1) std::swap(sums[0], sums[1]);
      }
      TESSERA_UNROLL_FULLY
      for (int k = 1; k < chains; ++k) sums[0] = sums[0] + sums[k];
      if (has_nan(sums[0].fold())) return flow;
      (job.alpha * sums[0]).add_to(job.y.data + (group.row - job.y.first));
    }
    return nothing_left;
  });
}

}  // namespace tessera::sparse::TESSERA_INSTRUCTION_SET
