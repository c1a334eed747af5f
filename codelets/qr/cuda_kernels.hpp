#pragma once

// The device kernels of the tile codelets. A kernel is a function of one Block; see codelets/cuda/launch.hpp.

#include "codelets/cuda/launch.hpp"
#include "codelets/qr/tiling.hpp"

namespace tessera::qr::cuda {

using namespace tessera::cuda;

static_assert(block_size <= shared_per_thread);

/// The tiles and reflectors of one sweep. `stair` starts at the sweep's first block.
template <class N>
struct SweepData {
  Sweep sweep;
  const Index32* stair;
  Rows<N> upper;
  Rows<N> lower;
  Index width;

  /// Applies one block to Block::columns columns. A thread takes one column, and every lanes-th row.
  template <class Block>
  TESSERA_DEVICE void apply_block(Block& block, Index b, const N* stored, Index first_column,
                                  Product product = Product::adjoint_q) const {
    const Index height = sweep.block_rows(stair, b);
    const Rows<const N> L{stored, block_size};
    const Rows<const N> V{stored + block_size * block_size, block_size};
    const Rows<N> C{lower[sweep.block_start(b)], lower.stride};
    const int x = block.thread() % Block::columns;
    const int lane = block.thread() / Block::columns;
    const Index column = first_column + x;
    const Index rows = column < width ? height : 0;
    const bool owns_head = sweep.stacked && lane == 0 && column < width;

    // s = Vᴴ C
    N s[block_size];
    for (int r = 0; r < block_size; ++r) s[r] = owns_head ? upper[b * block_size + r][column] : N{};
    for (Index i = lane; i < rows; i += Block::lanes) {
      for (int r = 0; r < block_size; ++r) s[r] = s[r] + adjoint_of(V[i][r]) * C[i][column];
    }
    for (int r = 0; r < block_size; ++r) block.shared[r * Block::threads + block.thread()] = s[r];
    block.sync();

    // w = L s, or Lᴴ s
    for (int r = 0; r < block_size; ++r) {
      s[r] = N{};
      for (int other = 0; other < Block::lanes; ++other)
        s[r] = s[r] + block.shared[r * Block::threads + other * Block::columns + x];
    }
    N w[block_size];
    for (int r = 0; r < block_size; ++r) {
      w[r] = N{};
      for (int k = 0; k <= r && product == Product::adjoint_q; ++k) w[r] = w[r] + L[r][k] * s[k];
      for (int k = r; k < block_size && product == Product::q; ++k) w[r] = w[r] + adjoint_of(L[k][r]) * s[k];
      if (owns_head) upper[b * block_size + r][column] = upper[b * block_size + r][column] - w[r];
    }

    // C ← C - V w
    for (Index i = lane; i < rows; i += Block::lanes) {
      N value = C[i][column];
      for (int r = 0; r < block_size; ++r) value = value - V[i][r] * w[r];
      C[i][column] = value;
    }
    block.sync();
  }
};

/// One thread block for each Block::columns columns.
template <class N>
struct ApplyKernel {
  using Element = N;
  SweepData<N> data;
  const N* reflectors;
  Product product;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const bool forward = product == Product::adjoint_q;
    const N* stored = reflectors + (forward ? 0 : data.sweep.entries(data.stair));
    for (Index turn = 0; turn < data.sweep.blocks(); ++turn) {
      const Index b = forward ? turn : data.sweep.blocks() - 1 - turn;
      const Index height = data.sweep.block_rows(data.stair, b);
      if (!forward) stored -= Sweep::block_entries(height);
      if (height > 0) data.apply_block(block, b, stored, block.index() * Block::columns, product);
      if (forward) stored += Sweep::block_entries(height);
    }
  }
};

/// One thread block. It makes the reflectors that BlockFactorization makes on a CPU.
template <class N>
struct FactorizeKernel {
  using Element = N;
  using R = RealOf<N>;
  SweepData<N> data;
  N* reflectors;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    N* stored = reflectors;
    for (Index b = 0; b < data.sweep.blocks(); ++b) {
      const Index height = data.sweep.block_rows(data.stair, b);
      if (height == 0) continue;
      const Index first = b * block_size;
      const int count =
          static_cast<int>(data.sweep.count - first < block_size ? data.sweep.count - first : block_size);
      for (Index k = block.thread(); k < Sweep::block_entries(height); k += Block::threads) {
        const Index i = k / block_size - block_size;
        const Index c = k % block_size;
        stored[k] = i >= 0 && c < count ? data.lower[data.sweep.block_start(b) + i][first + c] : N{};
      }
      block.sync();
      for (int c = 0; c < count && (data.sweep.stacked || c < height); ++c)
        eliminate(block, first, c, count, height, stored);
      for (Index column = first + count; column < data.width; column += Block::columns) {
        data.apply_block(block, b, stored, column);
      }
      stored += Sweep::block_entries(height);
    }
  }

  /// Every thread gets the sums of all threads' values.
  template <class Block>
  static TESSERA_DEVICE void sum_over_threads(Block& block, N* values) {
    N* const mine = block.shared + block.thread();
    for (int k = 0; k < block_size; ++k) mine[k * Block::threads] = values[k];
    block.sync();
    for (int half = Block::threads / 2; half > 0; half /= 2) {
      for (int k = 0; k < block_size && block.thread() < half; ++k) {
        mine[k * Block::threads] = mine[k * Block::threads] + mine[k * Block::threads + half];
      }
      block.sync();
    }
    for (int k = 0; k < block_size; ++k) values[k] = block.shared[k * Block::threads];
  }

  template <class Block>
  TESSERA_DEVICE void eliminate(Block& block, Index first, int c, int count, Index height, N* stored) const {
    const bool stacked = data.sweep.stacked;
    const Rows<N> L{stored, block_size};
    const Rows<N> V{stored + block_size * block_size, block_size};
    N* const triangle_row = (stacked ? data.upper : data.lower)[first + c] + first;
    const Index first_row = (stacked ? 0 : c + 1) + block.thread();

    N head[block_size];
    N products[block_size];
    for (int k = 0; k < block_size; ++k) {
      head[k] = !stacked ? V[c][k] : k >= c && k < count ? triangle_row[k] : N{};
      products[k] = N{};
      for (Index i = first_row; i < height; i += Block::threads)
        products[k] = products[k] + adjoint_of(V[i][c]) * V[i][k];
    }
    sum_over_threads(block, products);

    const R magnitude = magnitude_of(head[c]);
    const R norm = std::sqrt(magnitude * magnitude + real_part(products[c]));
    const bool has_tail = real_part(products[c]) > negligible_squares<R>;
    const N phase = magnitude > negligible_squares<R> ? head[c] * (1 / magnitude) : from_real<N>(R{1});
    const N scale = has_tail ? adjoint_of(phase) * (1 / (magnitude + norm)) : N{};
    const R tau = has_tail ? 1 + magnitude / norm : 0;
    N w[block_size];
    for (int k = 0; k < block_size; ++k) w[k] = (head[k] + adjoint_of(scale) * products[k]) * tau;

    for (Index i = first_row; i < height; i += Block::threads) {
      V[i][c] = V[i][c] * scale;
      for (int k = c + 1; k < block_size; ++k) V[i][k] = V[i][k] - V[i][c] * w[k];
    }
    if (block.thread() == 0) {
      L[c][c] = from_real<N>(tau);
      for (int j = 0; j < c; ++j) {
        for (int k = j; k < c; ++k) L[c][j] = L[c][j] - w[k] * L[k][j];
      }
      triangle_row[c] = has_tail ? phase * -norm : head[c];
      for (int k = c + 1; k < count; ++k) triangle_row[k] = head[k] - w[k];
      for (int k = c; k < block_size && !stacked; ++k) V[c][k] = k == c ? from_real<N>(R{1}) : N{};
    }
    block.sync();
  }
};

/// One thread block for each row of the band.
template <class N>
struct AssembleKernel {
  using Element = N;
  PassedBand passed;
  const Index32* rows_in_parent;
  const Index32* columns_in_parent;
  const N* values;
  Index parent_cols;
  Window<N> window;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Index i = passed.band.first + block.index();
    const Index row = rows_in_parent[i - passed.child_pivots];
    if (row < window.first_row || row >= window.end_row) return;
    for (Index j = i + block.thread(); j < passed.band.width; j += Block::threads) {
      const Index column = j < passed.child_cols ? columns_in_parent[j - passed.child_pivots]
                                                 : parent_cols + j - passed.child_cols;
      if (column < window.first_column || column >= window.end_column) continue;
      window.entries[row - window.first_row][column - window.first_column] =
          values[passed.band.row_origin(i) + j];
    }
  }
};

/// One thread block for each row of the band.
template <class N>
struct PackKernel {
  using Element = N;
  Band band;
  Window<const N> window;
  N* packed;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Index i = band.first + block.index();
    for (Index j = window.first_column + block.thread(); j < window.end_column; j += Block::threads) {
      if (j >= i)
        packed[band.row_origin(i) + j] = window.entries[i - window.first_row][j - window.first_column];
    }
  }
};

}  // namespace tessera::qr::cuda
