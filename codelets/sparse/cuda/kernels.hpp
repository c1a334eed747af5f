#pragma once

// The device side of sparse products. A kernel is a function of one Block; see codelets/cuda/launch.hpp.

#include "cuda/entries.hpp"
#include "sparse/layout.hpp"

namespace tessera::sparse {

/// beta y, where y is not read if beta is 0, and keeps its bits if it is 1.
template <class N>
TESSERA_DEVICE N scaled(N beta, const N& y) {
  return beta == N{} ? N{} : beta == cuda::from_real<N>(1.0F) ? y : beta * y;
}

/// Y ← X + beta Y, with a thread for each row. X may be absent, and Y is not read if beta is 0.
/// Given `window`, X has those rows of an operand, and Y has the rows from y_first.
template <class N>
struct AddKernel {
  using Element = N;

  cuda::Entries<const N> X;
  N beta;
  cuda::Entries<N> Y;
  const Range* window = nullptr;
  Index y_first = 0;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Index i = block.index() * Block::threads + block.thread();
    const Index source = window != nullptr ? i + y_first - window->begin : i;
    if (i >= Y.rows || (window != nullptr && (source < 0 || source >= X.rows))) return;
    for (Index j = 0; j < Y.cols; ++j) {
      const N kept = scaled(beta, Y(i, j));
      Y(i, j) = X.data != nullptr ? X(source, j) + kept : kept;
    }
  }
};

/// Y ← alpha op(piece) X + beta Y. X and Y start at those rows of their operands.
template <class N>
struct PieceProduct {
  PieceView<N> piece;
  Action action;
  N alpha;
  N beta;
  cuda::Entries<const N> X;
  Index x_first;
  cuda::Entries<N> Y;
  Index y_first;

  TESSERA_DEVICE N forward(N value) const {
    return action.conjugate_forward ? cuda::adjoint_of(value) : value;
  }
  /// For the one thread that has the row. An infinite alpha leaves an empty row alone.
  TESSERA_DEVICE void store(Index row, Index k, N sum, bool has_entries) const {
    N& y = Y(row - y_first, k);
    y = has_entries ? alpha * sum + scaled(beta, y) : scaled(beta, y);
  }
};

/// Any product with a beta of 1, with a thread for each lane of each group. Sums are atomic, so their order
/// can change between runs.
template <class N>
struct ScatterKernel : PieceProduct<N> {
  using Element = N;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const PieceProduct<N>& p = *this;
    const Index thread = block.index() * Block::threads + block.thread();
    const Index g = thread / group_rows(p.piece.format);
    const auto lane = static_cast<int>(thread % group_rows(p.piece.format));
    for (Index k = 0; k < p.Y.cols && g < p.piece.group_count; ++k) add_lane(block, g, lane, k);
  }

 private:
  template <class Block>
  TESSERA_DEVICE void add_lane(Block& block, Index g, int lane, Index k) const {
    const PieceProduct<N>& p = *this;
    // The sum of the row that the lane is in. Only with coordinates does that change.
    N sum{};
    Index row = -1;
    const auto finish_row = [&] {
      if (row >= 0) cuda::add_atomically(block, p.Y(row - p.y_first, k), p.alpha * sum);
      sum = N{};
    };
    p.piece.for_each_entry(g, lane, [&](Index i, Index j, N value) {
      if (includes(p.action.flow, Flow::forward)) {
        if (i != row) finish_row();
        row = i;
        sum = sum + p.forward(value) * p.X(j - p.x_first, k);
      }
      if (includes(p.action.flow, Flow::mirror)) {
        const N image = p.action.conjugate_mirror ? cuda::adjoint_of(value) : value;
        cuda::add_atomically(block, p.Y(j - p.y_first, k), image * (p.alpha * p.X(i - p.x_first, k)));
      }
    });
    finish_row();
  }
};

/// A forward product with blocks, slices or diagonals, apart from groups of one row. Each thread has a row
/// and stores it, and neighbours read neighbouring values. It is unrolled for steps of that many columns and
/// one vector. With a width of 0 it takes any steps, and each value that it loads serves several vectors.
template <class N, int width>
struct RowKernel : PieceProduct<N> {
  using Element = N;
  /// Only many threads hide the time of loads.
  static constexpr int resident_blocks = width == 0 || sizeof(N) > sizeof(double) ? 2 : 4;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const PieceProduct<N>& p = *this;
    const Index thread = block.index() * Block::threads + block.thread();
    const Index g = thread / group_rows(p.piece.format);
    const auto lane = static_cast<int>(thread % group_rows(p.piece.format));
    if (g >= p.piece.group_count) return;
    const GroupKind kind = p.piece.groups[g].kind;
    if (kind == GroupKind::one_row || (kind == GroupKind::ragged && lane >= p.piece.lanes_in(g, slice_rows)))
      return;
    // The spare lanes of a list repeat its last row.
    if (kind == GroupKind::listed && lane > 0 && p.piece.row_of(g, lane) == p.piece.row_of(g, lane - 1))
      return;
    if (kind == GroupKind::ragged) return multiply_carefully(g, lane);
    for (Index k = 0; k < p.Y.cols; k += vectors) multiply(g, lane, k);
  }

 private:
  static constexpr int vectors = width > 0 ? 1 : sizeof(N) > sizeof(double) ? 4 : 8;
  /// Steps whose loads are under way at once.
  static constexpr int at_once = width == 1 ? 4 : width == 2 || width == 3 ? 2 : 1;

  TESSERA_DEVICE void multiply_carefully(Index g, int lane) const {
    const PieceProduct<N>& p = *this;
    for (Index k = 0; k < p.Y.cols; ++k) {
      N sum{};
      bool has_entries = false;
      p.piece.for_each_entry(g, lane, [&](Index /*row*/, Index j, N value) {
        sum = sum + p.forward(value) * p.X(j - p.x_first, k);
        has_entries = true;
      });
      p.store(p.piece.row_of(g, lane), k, sum, has_entries);
    }
  }

  /// No load waits for a test of padding.
  TESSERA_DEVICE void multiply(Index g, int lane, Index first_vector) const {
    const PieceProduct<N>& p = *this;
    const SparseFormat& format = p.piece.format;
    const int columns = width > 0 ? width : format.block_cols;
    const BlockStrides strides =
        format.layout == Layout::blocks ? block_strides(format.block_rows, columns) : BlockStrides{1, 0};
    const int each = values_per_step(format), indices_each = indices_per_step(format);
    const Index first = p.piece.groups[g].first_step;
    // Even and odd steps lie apart, so these two take turns.
    const N* values[2];
    for (int s = 0; s < 2; ++s)
      values[s] = p.piece.values + place_of(first + s, p.piece.even_steps) * each + lane * strides.row;
    Index next_index = first * indices_each + (format.layout == Layout::slices ? lane : 0);
    const N* const x = &p.X(
        p.piece.groups[g].column + (format.layout == Layout::diagonals ? lane : 0) - p.x_first, first_vector);
    const auto count = static_cast<int>(cuda::smaller(vectors, p.Y.cols - first_vector));
    N sums[vectors] = {};
    bool has_entries = false;
    for (auto left = static_cast<int>(p.piece.groups[g + 1].first_step - first); left > 0; left -= at_once) {
      std::uint32_t starts[at_once];
      for (int s = 0; s < at_once; ++s)
        starts[s] = s < left ? p.piece.index_at(next_index + s * indices_each) : 0;
      for (int j = 0; j < columns; ++j) {
        N a[at_once];
        for (int s = 0; s < at_once; ++s)
          a[s] = s < left ? values[s % 2][s / 2 * each + j * strides.column] : N{};
        for (int k = 0; k < vectors; ++k) {
          N b[at_once];
          for (int s = 0; s < at_once; ++s)
            b[s] = s < left && k < count ? x[(starts[s] + j) * p.X.row_step + k * p.X.col_step] : N{};
          for (int s = 0; s < at_once; ++s)
            sums[k] = is_padding(a[s]) ? sums[k] : sums[k] + p.forward(a[s]) * b[s];
        }
        for (int s = 0; s < at_once; ++s) has_entries = has_entries || (s < left && !is_padding(a[s]));
      }
      if constexpr (at_once == 1) {
        const N* const after_next = values[0] + each;
        values[0] = values[1];
        values[1] = after_next;
      } else {
        for (const N*& half : values) half += at_once / 2 * each;
      }
      next_index += at_once * indices_each;
    }
    for (int k = 0; k < vectors; ++k) {
      if (k < count) p.store(p.piece.row_of(g, lane), first_vector + k, sums[k], has_entries);
    }
  }
};

/// The groups of one row that RowKernel leaves. Each has a warp, or a whole block if it is very long.
template <class N>
struct LongRowKernel : PieceProduct<N> {
  using Element = N;

  static TESSERA_SHARED constexpr int groups_each(int threads) { return threads < 32 ? 1 : threads / 32; }

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    constexpr int groups = groups_each(Block::threads), warp = Block::threads / groups;
    constexpr Index longest_for_warp = 4096;
    const Index first = block.index() * groups;
    bool has_any = false;
    for (Index g = first; g < first + groups; ++g) {
      if (slots_of(g) > longest_for_warp) multiply(block, g, slots_of(g), Block::threads);
      has_any = has_any || (slots_of(g) > 0 && slots_of(g) <= longest_for_warp);
    }
    const Index own = first + block.thread() / warp;
    if (has_any) multiply(block, own, slots_of(own) > longest_for_warp ? 0 : slots_of(own), warp);
  }

 private:
  TESSERA_DEVICE Index slots_of(Index g) const {
    const Group* const groups = this->piece.groups;
    if (g >= this->piece.group_count || groups[g].kind != GroupKind::one_row) return 0;
    return static_cast<Index>(groups[g + 1].first_step - groups[g].first_step) * slice_rows;
  }

  /// Every thread calls it, and so many neighbours share a row.
  template <class Block>
  TESSERA_DEVICE void multiply(Block& block, Index g, Index slots, int team) const {
    const PieceProduct<N>& p = *this;
    const int member = block.thread() % team;
    N* const mine = block.shared + block.thread();
    for (Index k = 0; k < p.Y.cols; ++k) {
      N sum{};
      for (Index slot = member; slot < slots; slot += team) {
        const Index step = p.piece.groups[g].first_step + slot / slice_rows, lane = slot % slice_rows;
        const N a = p.piece.values[place_of(step, p.piece.even_steps) * slice_rows + lane];
        const N b =
            p.X(p.piece.groups[g].column + Index{p.piece.index_at(step * slice_rows + lane)} - p.x_first, k);
        sum = is_padding(a) ? sum : sum + p.forward(a) * b;
      }
      *mine = sum;
      block.sync();
      for (int half = team / 2; half > 0; half /= 2) {
        if (member < half) *mine = *mine + mine[half];
        block.sync();
      }
      if (member == 0 && slots > 0) p.store(p.piece.groups[g].row, k, *mine, true);
    }
  }
};

}  // namespace tessera::sparse
