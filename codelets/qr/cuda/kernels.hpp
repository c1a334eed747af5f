#pragma once

// The device kernels of the tile codelets. A kernel is a function of one Block; see codelets/cuda/launch.hpp.
// cuSOLVER and cuBLAS do the arithmetic, on dense matrices; most of these convert a block reflector to and
// from those.

#include "cuda/entries.hpp"
#include "qr/tiling.hpp"

namespace tessera::qr::cuda {

using namespace tessera::cuda;

/// One block of a block reflector's reflectors, for the thread block of the same index. `stair` starts at the
/// block reflector's first block.
struct SweepBlock {
  template <class Block>
  TESSERA_DEVICE SweepBlock(const Block& block, const BlockReflector& H, const Index32* stair)
      : column(block.index() * block_size),
        count(static_cast<int>(smaller(block_size, H.count - column))),
        start(H.block_start(block.index())),
        height(H.block_rows(stair, block.index())),
        offset(H.entries_before(stair, block.index())) {}

  TESSERA_DEVICE bool has_row(Index i) const { return i >= start && i < start + height; }

  /// Shares visit(row, column within the block) over that many rows among the threads.
  template <class Block, class Visit>
  TESSERA_DEVICE void for_each_entry(const Block& block, Index rows, Visit visit) const {
    for (Index k = block.thread(); k < rows * block_size; k += Block::threads) {
      if (const auto c = static_cast<int>(k % block_size); c < count) visit(k / block_size, c);
    }
  }

  Index column;
  int count;
  Index start;
  Index height;
  Index offset;
};

/// The columns that a block reflector eliminates: in their tiles, and as one column-major matrix with the
/// triangle of a stacked block reflector on top.
template <class N>
struct Panel {
  BlockReflector H;
  const Index32* stair;
  Rows<N> upper;
  Rows<N> lower;
  N* dense;
  N* tau;

  TESSERA_SHARED Index head() const { return H.stacked ? H.count : 0; }
  TESSERA_SHARED Index height() const { return head() + H.rows; }
  TESSERA_DEVICE N& at(Index i, Index j) const { return dense[i + j * height()]; }
  /// What the tiles have there: zeros under the triangle and under the staircase.
  TESSERA_DEVICE N given(Index i, Index j) const {
    const Index block = j / block_size, row = i - head(), start = H.block_start(block);
    return i <= j                                                     ? upper[i][j]
           : row >= start && row < start + H.block_rows(stair, block) ? lower[row][j]
                                                                      : N{};
  }
};

/// Copies a panel out of its tiles.
template <class N>
struct GatherKernel {
  using Element = N;
  Panel<N> panel;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const SweepBlock own(block, panel.H, panel.stair);
    own.for_each_entry(block, panel.height(),
                       [&](Index i, int c) { panel.at(i, own.column + c) = panel.given(i, own.column + c); });
  }
};

/// cuSOLVER promises nothing for a column whose squares are zero or underflow. Unless what it has made of a
/// panel is sound, this one thread block makes it again, slowly, and takes such a tail for zeros.
template <class N>
struct GuardKernel {
  using Element = RealOf<N>;
  Panel<N> panel;
  /// Otherwise there is nothing to check.
  bool follows_geqrf;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Index count = smaller(panel.H.count, panel.height());
    if (follows_geqrf && sum(block, count, [&](Index j) { return Element(is_sound(j) ? 0 : 1); }) == 0)
      return;
    for (Index k = block.thread(); k < panel.height() * panel.H.count; k += Block::threads)
      panel.dense[k] = panel.given(k % panel.height(), k / panel.height());
    block.sync();
    for (Index j = 0; j < count; ++j) eliminate(block, j);
  }

 private:
  template <class Block, class Term>
  static TESSERA_DEVICE Element sum(Block& block, Index count, Term term) {
    return reduce(block, count, term, [](Element a, Element b) { return a + b; });
  }
  static TESSERA_DEVICE Element square_of(N value) { return real_part(adjoint_of(value) * value); }

  /// A tiny pivot is right only with no reflector.
  TESSERA_DEVICE bool is_sound(Index j) const {
    const Element square = square_of(panel.at(j, j));
    if (square > negligible_squares<Element>) return std::isfinite(square + square_of(panel.tau[j]));
    bool is_plain = panel.tau[j] == N{};
    for (Index i = 0; i < panel.height() && is_plain; ++i)
      is_plain = std::isfinite(square_of(panel.at(i, j)));
    return is_plain;
  }

  template <class Block>
  TESSERA_DEVICE void eliminate(Block& block, Index j) const {
    N* const tail = &panel.at(j, j) + 1;
    const Index length = panel.height() - j - 1;
    const N head = panel.at(j, j);
    const Element squares = sum(block, length, [&](Index i) { return square_of(tail[i]); });
    const Element magnitude = magnitude_of(head), norm = std::sqrt(magnitude * magnitude + squares);
    const bool has_tail = squares > negligible_squares<Element>;
    const N phase = magnitude > negligible_squares<Element> ? head / magnitude : from_real<N>(Element{1});
    const N scale = has_tail ? adjoint_of(phase) / (magnitude + norm) : N{};
    const Element tau = has_tail ? 1 + magnitude / norm : 0;
    for (Index i = block.thread(); i < length; i += Block::threads) tail[i] = tail[i] * scale;
    if (block.thread() == 0) {
      panel.at(j, j) = has_tail ? phase * -norm : head;
      panel.tau[j] = from_real<N>(tau);
    }
    block.sync();
    for (Index k = j + 1 + block.thread(); k < panel.H.count && has_tail; k += Block::threads) {
      N* const column = &panel.at(j, k);
      N product = column[0];
      for (Index i = 0; i < length; ++i) product = product + adjoint_of(tail[i]) * column[i + 1];
      product = product * tau;
      column[0] = column[0] - product;
      for (Index i = 0; i < length; ++i) column[i + 1] = column[i + 1] - tail[i] * product;
    }
    block.sync();
  }
};

/// Takes what geqrf has made of a panel: R goes back into its tile, and the reflectors into their blocks.
template <class N>
struct ScatterKernel {
  using Element = N;
  Panel<N> panel;
  N* reflectors;

  /// A column with nothing under its diagonal has no room for a reflector, but geqrf may give it one that
  /// turns the phase of its row.
  TESSERA_DEVICE bool has_room(Index j) const {
    return panel.H.block_rows(panel.stair, j / block_size) > (panel.H.stacked ? 0 : j % block_size);
  }

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const N one = from_real<N>(RealOf<N>{1});
    const SweepBlock own(block, panel.H, panel.stair);
    own.for_each_entry(block, own.column + own.count, [&](Index i, int c) {
      const Index j = own.column + c;
      if (i <= j) panel.upper[i][j] = has_room(i) ? panel.at(i, j) : panel.at(i, j) * (one - panel.tau[i]);
    });
    if (own.height == 0) return;

    const Rows<N> L{reflectors + own.offset, block_size};
    const Rows<N> V{L[block_size], block_size};
    const auto is_stored = [&](int c) { return c < own.count && has_room(own.column + c); };
    for (Index k = block.thread(); k < own.height * block_size; k += Block::threads) {
      const auto c = static_cast<int>(k % block_size);
      const Index i = panel.head() + own.start + k / block_size, j = own.column + c;
      V.data[k] = !is_stored(c) || i < j ? N{} : i == j ? one : panel.at(i, j);
    }
    block.sync();

    // Row c of L is conj(tau) (e - vᴴ V L), over the reflectors before it.
    for (int c = 0; c < block_size; ++c) {
      N products[block_size] = {};
      for (int k = 0; k < c; ++k) {
        products[k] = reduce(
            block, own.height, [&](Index i) { return adjoint_of(V[i][c]) * V[i][k]; },
            [](N a, N b) { return a + b; });
      }
      if (block.thread() != 0) continue;
      const N factor = is_stored(c) ? adjoint_of(panel.tau[own.column + c]) : N{};
      for (int j = 0; j < block_size; ++j) {
        N sum = j == c ? one : N{};
        for (int k = j; k < c; ++k) sum = sum - products[k] * L[k][j];
        L[c][j] = factor * sum;
      }
    }
  }
};

/// Writes a block reflector's reflectors out as one matrix by rows, with the diagonal of their L. One that
/// does nothing becomes zeros.
template <class N>
struct ExpandKernel {
  using Element = N;
  BlockReflector H;
  const Index32* stair;
  const N* reflectors;
  Rows<N> V;
  N* diagonal;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const SweepBlock own(block, H, stair);
    const Rows<const N> stored{reflectors + own.offset, block_size};
    own.for_each_entry(block, H.rows, [&](Index i, int c) {
      const N factor = own.height > 0 ? stored[c][c] : N{};
      V[i][own.column + c] = own.has_row(i) && !(factor == N{}) ? stored[block_size + i - own.start][c] : N{};
      if (i == 0) diagonal[own.column + c] = factor;
    });
  }
};

/// Completes L⁻¹ from the diagonal of L.
template <class N>
struct InverseKernel {
  using Element = N;
  const N* diagonal;
  Rows<N> inverse;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    Pieces{inverse.stride}.for_each_row(block, [&](Index j) {
      const N one = from_real<N>(RealOf<N>{1});
      inverse[j][j] = diagonal[j] == N{} ? one : quotient(one, diagonal[j]);
    });
  }
};

/// With a thread block for each reflector of a stacked block reflector. Before the products it starts W from
/// the rows of `head`, and after them it takes W from those rows.
template <class N>
struct HeadKernel {
  using Element = N;
  bool before;
  const N* diagonal;
  Rows<N> head;
  Rows<N> W;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Index j = block.index();
    for (Index k = block.thread(); k < W.stride; k += Block::threads) {
      if (before) {
        W[j][k] = diagonal[j] == N{} ? N{} : head[j][k];
      } else {
        head[j][k] = head[j][k] - W[j][k];
      }
    }
  }
};

/// Copies what a part of a front has of row k of a band. The two maps are the child's.
template <class N, class Block>
TESSERA_DEVICE void assemble_row(Block& block, const ContributionBand& contribution, Index k,
                                 const Index32* rows_in_parent, const Index32* columns_in_parent,
                                 const N* values, Index parent_cols, const FrontBlock<N>& part) {
  const Index i = contribution.band.first + k;
  const Index row = rows_in_parent[i - contribution.child_pivots];
  if (row < part.first_row || row >= part.end_row) return;
  for (Index j = i + block.thread(); j < contribution.band.width; j += Block::threads) {
    const Index column = j < contribution.child_cols ? columns_in_parent[j - contribution.child_pivots]
                                                     : parent_cols + j - contribution.child_cols;
    if (column < part.first_column || column >= part.end_column) continue;
    part.entries[row - part.first_row][column - part.first_column] =
        values[contribution.band.row_origin(i) + j];
  }
}

/// One thread block for each row of the band.
template <class N>
struct AssembleKernel {
  using Element = N;
  ContributionBand contribution;
  const Index32* rows_in_parent;
  const Index32* columns_in_parent;
  const N* values;
  Index parent_cols;
  FrontBlock<N> part;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    assemble_row(block, contribution, block.index(), rows_in_parent, columns_in_parent, values, parent_cols,
                 part);
  }
};

/// One thread block for each row of the band.
template <class N>
struct PackKernel {
  using Element = N;
  Band band;
  FrontBlock<const N> part;
  N* packed;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Index i = band.first + block.index();
    for (Index j = part.first_column + block.thread(); j < part.end_column; j += Block::threads) {
      if (j >= i) packed[band.row_origin(i) + j] = part.entries[i - part.first_row][j - part.first_column];
    }
  }
};

}  // namespace tessera::qr::cuda
