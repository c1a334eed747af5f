#pragma once

// The device side of sparse products. A kernel is a function of one Block; see codelets/cuda/launch.hpp.

#include "sparse/layout.hpp"

namespace tessera::sparse {

/// A StridedView for device code.
template <class N>
struct DeviceView {
  N* data;
  Index rows;
  Index cols;
  Index row_step;
  Index col_step;

  TESSERA_SHARED N& operator()(Index i, Index j) const { return data[i * row_step + j * col_step]; }
};

/// Y ← X + beta Y, with a thread for each row. X may be absent, and Y is not read if beta is 0.
/// Given `window`, X has those rows of an operand, and Y has the rows from y_first.
template <class N>
struct AddKernel {
  using Element = N;

  DeviceView<const N> X;
  N beta;
  DeviceView<N> Y;
  const Range* window = nullptr;
  Index y_first = 0;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Index i = block.index() * Block::threads + block.thread();
    const Index source = window != nullptr ? i + y_first - window->begin : i;
    if (i >= Y.rows || (window != nullptr && (source < 0 || source >= X.rows))) return;
    for (Index j = 0; j < Y.cols; ++j) {
      const N kept = beta == N{} ? N{} : beta == cuda::from_real<N>(1.0F) ? Y(i, j) : beta * Y(i, j);
      Y(i, j) = X.data != nullptr ? X(source, j) + kept : kept;
    }
  }
};

/// Y ← Y + alpha op(piece) X, with a thread for each lane of each group. Neighbouring threads read
/// neighbouring values of slices and diagonals. Sums are atomic, so their order can change between runs.
/// A kernel with `by_rows` takes only forward products, and no coordinates.
template <class N, bool by_rows>
struct ProductKernel {
  using Element = N;
  /// Only many threads hide the time of loads.
  static constexpr int resident_blocks = sizeof(N) > sizeof(double) ? 3 : 4;

  PieceView<N> piece;
  Action action;
  N alpha;
  DeviceView<const N> X;
  Index x_first;
  DeviceView<N> Y;
  Index y_first;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Index thread = block.index() * Block::threads + block.thread();
    const Index g = thread / group_rows(piece.format);
    const auto lane = static_cast<int>(thread % group_rows(piece.format));
    if (g >= piece.group_count) return;
    for (Index k = 0; k < Y.cols; ++k) {
      if (by_rows && piece.groups[g].kind != GroupKind::ragged) {
        add_row(block, g, lane, k);
        continue;
      }
      // The sum of the row that the lane is in. Only with coordinates does that change.
      N sum{};
      Index row = -1;
      const auto finish_row = [&] {
        if (row >= 0) cuda::add_atomically(block, Y(row - y_first, k), alpha * sum);
        sum = N{};
      };
      piece.for_each_entry(g, lane, [&](Index i, Index j, N value) {
        if (includes(action.flow, Flow::forward)) {
          if (i != row) finish_row();
          row = i;
          sum = sum + (action.conjugate_forward ? cuda::adjoint_of(value) : value) * X(j - x_first, k);
        }
        if (!by_rows && includes(action.flow, Flow::mirror)) {
          const N image = action.conjugate_mirror ? cuda::adjoint_of(value) : value;
          cuda::add_atomically(block, Y(j - y_first, k), image * (alpha * X(i - x_first, k)));
        }
      });
      finish_row();
    }
  }

  /// The loads of several steps are under way at once, since none waits for a test of padding.
  template <class Block>
  TESSERA_DEVICE void add_row(Block& block, Index g, int lane, Index k) const {
    constexpr int at_once = 4;
    const Layout layout = piece.format.layout;
    const int width = layout == Layout::blocks ? piece.format.block_cols : 1;
    const BlockStrides strides =
        layout == Layout::blocks ? block_strides(piece.format.block_rows, width) : BlockStrides{1, 0};
    const Index first = piece.groups[g].first_step;
    const int each = values_per_step(piece.format), indices_each = indices_per_step(piece.format);
    const N* halves[2];
    for (int s = 0; s < 2; ++s)
      halves[s] = piece.values + place_of(first + s, piece.even_steps) * each + lane * strides.row;
    Index next_index = first * indices_each + (layout == Layout::slices ? lane : 0);
    const N* const x = &X(piece.groups[g].column + (layout == Layout::diagonals ? lane : 0) - x_first, k);
    N sum{};
    bool has_entries = false;
    for (auto left = static_cast<int>(piece.groups[g + 1].first_step - first); left > 0; left -= at_once) {
      std::uint32_t columns[at_once];
      for (int s = 0; s < at_once; ++s)
        columns[s] = s < left ? piece.index_at(next_index + s * indices_each) : 0;
      for (int j = 0; j < width; ++j) {
        N a[at_once], b[at_once];
        for (int s = 0; s < at_once; ++s)
          a[s] = s < left ? halves[s % 2][s / 2 * each + j * strides.column] : N{};
        for (int s = 0; s < at_once; ++s) b[s] = s < left ? x[(columns[s] + j) * X.row_step] : N{};
        for (int s = 0; s < at_once; ++s) {
          const N added = sum + (action.conjugate_forward ? cuda::adjoint_of(a[s]) : a[s]) * b[s];
          sum = is_padding(a[s]) ? sum : added;
          has_entries = has_entries || (s < left && !is_padding(a[s]));
        }
      }
      for (const N*& half : halves) half += at_once / 2 * each;
      next_index += at_once * indices_each;
    }
    if (has_entries) cuda::add_atomically(block, Y(piece.row_of(g, lane) - y_first, k), alpha * sum);
  }
};

}  // namespace tessera::sparse
