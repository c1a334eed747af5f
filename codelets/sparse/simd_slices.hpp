#pragma once

// Slices and diagonals times one vector. A lane of a register follows a row.

#include "codelets/sparse/simd_support.hpp"

namespace tessera::sparse::TESSERA_INSTRUCTION_SET {

template <class T, Flow flow>
[[gnu::flatten]] void multiply_diagonals(const Job<T>& shared, Index first, Index end) {
  using Lanes = Strip<T, slice_rows>;
  const Job<T> job = shared;
  for_each_group<flow>(shared, first, end, [&](Index /*g*/, Group group, Range steps) {
    Lanes scaled = Lanes::zero();
    if constexpr (includes(flow, Flow::mirror)) {
      scaled = job.alpha * Lanes::load(job.x.data + (group.row - job.x.first));
      if (!all_finite(scaled.fold())) return flow;
    }
    Lanes sum = Lanes::zero();
    Lanes other_sum = Lanes::zero();
    IndexReader indices(job.piece.indices, job.piece.narrow, steps.begin);
    for (Index step = steps.begin; step < steps.end; ++step) {
      prefetch_after<sizeof(Lanes)>(job.piece.values + step * slice_rows);
      const Lanes values = Lanes::load(job.piece.values + step * slice_rows);
      const Index j = group.column + indices.next();
      if constexpr (includes(flow, Flow::forward)) {
        const Lanes x = Lanes::load(job.x.data + (j - job.x.first));
        sum = std::exchange(other_sum, sum.plus(values.conjugated_if(job.action.conjugate_forward), x));
      }
      if constexpr (includes(flow, Flow::mirror)) {
        Lanes::zero().plus(scaled, values.conjugated_if(job.action.conjugate_mirror)).add_to(job.y.data + (j - job.y.first));
      }
    }
    if constexpr (includes(flow, Flow::forward)) {
      sum = sum + other_sum;
      if (has_nan(sum.fold())) return Flow::forward;
      (job.alpha * sum).add_to(job.y.data + (group.row - job.y.first));
    }
    return nothing_left;
  });
}

/// Separate loads beat the gather instructions on AMD's processors, and on Intel's with current microcode.
template <class T, class Address>
Strip<T, slice_rows> gather(Address address) {
  using Lanes = Strip<T, slice_rows>;
  return Lanes::from([&](int p) { return Lanes::Part::gather([&](int i) { return address(p * Lanes::lanes + i); }); });
}

template <class T, Flow flow, class Offset>
void multiply_slices_with(const Job<T>& shared, Index first, Index end) {
  using Lanes = Strip<T, slice_rows>;
  constexpr int per_word = sizeof(std::uint64_t) / sizeof(Offset);
  const Job<T> job = shared;
  for_each_group<flow>(shared, first, end, [&](Index g, Group group, Range steps) {
    const std::uint16_t* const listed = job.piece.lanes + g * slice_rows;
    Lanes scaled = Lanes::zero();
    if constexpr (includes(flow, Flow::mirror)) {
      scaled = job.alpha * gather<T>([&](int i) { return job.x.data + (job.piece.row_of(g, i) - job.x.first); });
      if (!all_finite(scaled.fold())) return flow;
    }
    Lanes sum = Lanes::zero();
    for (Index step = steps.begin; step < steps.end; ++step) {
      prefetch_after<sizeof(Lanes)>(job.piece.values + step * slice_rows);
      const Lanes values = Lanes::load(job.piece.values + step * slice_rows);
      // Loads are the bottleneck, so indices come a word at a time.
      const auto offset = [&](int i) -> Index {
        std::uint64_t word = 0;
        std::memcpy(&word, job.piece.indices + step * slice_rows * sizeof(Offset) + i / per_word * sizeof(word), sizeof(word));
        return static_cast<Offset>(word >> (i % per_word * 8 * sizeof(Offset)));
      };
      if constexpr (includes(flow, Flow::forward)) {
        const T* const x = job.x.data + (group.column - job.x.first);
        sum = sum.plus(values.conjugated_if(job.action.conjugate_forward), gather<T>([&](int i) { return x + offset(i); }));
      }
      if constexpr (includes(flow, Flow::mirror)) {
        T* const y = job.y.data + (group.column - job.y.first);
        const Lanes products = Lanes::zero().plus(scaled, values.conjugated_if(job.action.conjugate_mirror));
        TESSERA_UNROLL_FULLY
        for (int i = 0; i < slice_rows; ++i) y[offset(i)] += products[i];
      }
    }
    if constexpr (includes(flow, Flow::forward)) {
      if (has_nan(sum.fold())) return Flow::forward;
      sum = job.alpha * sum;
      T* const y = job.y.data + (group.row - job.y.first);
      if (group.kind == GroupKind::in_order) {
        sum.add_to(y);
      } else if (group.kind == GroupKind::one_row) {
        *y += sum.fold().sum();
      } else {
        TESSERA_UNROLL_FULLY
        for (int i = 0; i < slice_rows; ++i) y[listed[i]] += sum[i];
      }
    }
    return nothing_left;
  });
}

template <class T, Flow flow>
[[gnu::flatten]] void multiply_slices(const Job<T>& job, Index first, Index end) {
  if (job.piece.narrow) return multiply_slices_with<T, flow, std::uint16_t>(job, first, end);
  multiply_slices_with<T, flow, std::uint32_t>(job, first, end);
}

}  // namespace tessera::sparse::TESSERA_INSTRUCTION_SET
