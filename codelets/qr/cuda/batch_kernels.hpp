#pragma once

// The kernels of a batch; see batch.hpp. They are laid out for 256 threads, as 8 lanes of 32 columns. A block
// with fewer takes those in turns.

#include "cuda/entries.hpp"
#include "cuda/warp_product.hpp"
#include "qr/batch.hpp"
#include "qr/cuda/kernels.hpp"

namespace tessera::qr::cuda {

using namespace tessera::cuda;

/// One job of a round, on its thread block.
template <class N, class Block>
class BatchWork {
  using R = RealOf<N>;
  static constexpr int tile = batch_tile;
  static constexpr int lanes = 8;
  static constexpr int rounds = lanes * tile / Block::threads;
  /// An odd stride puts a column in every bank.
  static constexpr int stride = tile + 1;
  /// And this one spreads the four rows that a warp reads at once.
  static constexpr int product_stride = target_tiles * tile + 4;

 public:
  static constexpr int packed_entries = (panel_tiles * tile + 1) * stride;
  static constexpr int shared_entries = packed_entries + tile * product_stride;

  TESSERA_DEVICE BatchWork(Block& block, const BatchJob& job, const BatchFront& front, N* array)
      : block_(block), job_(job), front_(front), array_(array) {}

  TESSERA_DEVICE void factorize() const {
    const int columns = static_cast<int>(smaller(tile, front_.width - left()));
    const int steps = job_.count < job_.height ? job_.count : job_.height;
    for_each_thread([&](int /*round*/, int lane, int k) {
      for (int i = lane; i < job_.height; i += lanes) v(i, k) = k < columns ? row(i)[left() + k] : N{};
    });
    block_.sync();
    for (int c = 0; c < steps; ++c) eliminate(c, columns);

    // What is left of other columns goes back, and the tails become reflectors.
    for_each_thread([&](int /*round*/, int lane, int k) {
      for (int i = lane; i < job_.height; i += lanes) {
        if (k < columns && (i > k || i >= steps)) row(i)[left() + k] = k < job_.count ? N{} : v(i, k);
        if (i >= k) v(i, k) = k >= steps ? N{} : i == k ? from_real<N>(R{1}) : v(i, k) * scales()[k];
      }
    });
    block_.sync();
    // T = Lᴴ, where row c of L is tau (e - vᴴ V L) over the reflectors before it. Its columns are
    // independent.
    for (int j = block_.thread(); j < tile; j += Block::threads) {
      for (int c = j; c < tile; ++c) {
        N sum = from_real<N>(R(c == j ? 1 : 0));
        for (int k = j; k < c && c < steps; ++k) sum = sum - products()[c][k] * adjoint_of(t(j, k));
        t(j, c) = c < steps ? adjoint_of(sum * taus()[c]) : N{};
      }
    }
    block_.sync();
    if (job_.panel_at >= 0) for_each_packed([](N& shared, N& global) { global = shared; });
  }

  /// After factorize: writes the reflectors as a BlockReflector stores them. Each block's L is on the
  /// diagonal of Tᴴ.
  TESSERA_DEVICE void keep(const Index32* stair, N* stored) const {
    const BlockReflector H = job_.block_reflector();
    for (int b = 0; b < H.blocks(); ++b) {
      const int first = b * block_size;
      const auto entries = static_cast<int>(BlockReflector::block_entries(H.block_rows(stair, b)));
      for (int k = block_.thread(); k < entries; k += Block::threads) {
        const int r = k / block_size, j = first + k % block_size;
        const int i = (job_.stacked ? tile : first) + r - block_size;
        stored[k] = r >= block_size  ? (i >= j ? v(i, j) : N{})
                    : j <= first + r ? adjoint_of(t(j, first + r))
                                     : N{};
      }
      stored += entries;
    }
  }

  /// A ← (I - V Tᴴ Vᴴ) A. Each warp takes eight columns.
  TESSERA_DEVICE void apply() const {
    using Sums = WarpMatrix<N, tile / 8>;
    // V is the identity in the rows of a triangle.
    const int first = job_.stacked ? tile : 0;
    for_each_packed([](N& shared, N& global) { shared = global; });
    block_.sync();

    // C = Vᴴ A
    for_each_thread([&](int /*round*/, int warp, int lane) {
      const Target A = target_of(warp);
      Sums sums;
      if (job_.stacked) sums.for_each(lane, [&](int i, int j, N& sum) { sum = A.get(row(i), j); });
      sums.add_product(
          lane, first, job_.height, [&](int i, int k) { return k >= i ? adjoint_of(v(k, i)) : N{}; },
          [&](int k, int j) { return A.get(row(k), j); });
      sums.for_each(lane, [&](int i, int j, N sum) { c(warp, i, j) = sum; });
    });
    block_.sync();

    // C = Tᴴ C
    Sums held[rounds];
    for_each_thread([&](int round, int warp, int lane) {
      held[round].add_product(
          lane, 0, tile, [&](int i, int k) { return k <= i ? adjoint_of(t(k, i)) : N{}; },
          [&](int k, int j) { return c(warp, k, j); });
    });
    block_.sync();
    for_each_thread([&](int round, int warp, int lane) {
      const Target A = target_of(warp);
      held[round].for_each(lane, [&](int i, int j, N sum) {
        c(warp, i, j) = sum;
        if (job_.stacked) A.subtract(row(i), j, sum);
      });
    });
    block_.sync();

    // A ← A - V C
    for_each_thread([&](int /*round*/, int warp, int lane) {
      const Target A = target_of(warp);
      for (int top = first; top < job_.height; top += tile) {
        Sums sums;
        sums.add_product(
            lane, 0, job_.count,
            [&](int i, int k) { return top + i >= k && top + i < job_.height ? v(top + i, k) : N{}; },
            [&](int k, int j) { return c(warp, k, j); });
        sums.for_each(lane, [&](int i, int j, N sum) {
          if (top + i < job_.height) A.subtract(row(top + i), j, sum);
        });
      }
    });
  }

  /// Calls visit(row of the front, column, value) for the triangle's entries in the job's rows.
  template <class Visit>
  TESSERA_DEVICE void for_each_finished(Visit visit) const {
    for_each_thread([&](int /*round*/, int lane, int x) {
      for (int i = lane; i < job_.height; i += lanes) {
        for (Index j = job_.row(i) + x; j < front_.width; j += tile) visit(job_.row(i), j, row(i)[j]);
      }
    });
  }

 private:
  /// A warp's columns of the front, of which some may lie past its edge.
  struct Target {
    Index32 first;
    Index32 count;

    TESSERA_DEVICE N get(const N* row, int j) const { return j < count ? row[first + j] : N{}; }
    TESSERA_DEVICE void subtract(N* row, int j, N value) const {
      if (j < count) row[first + j] = row[first + j] - value;
    }
  };

  TESSERA_DEVICE Target target_of(int warp) const {
    static_assert(lanes * 8 == target_tiles * tile);
    const Index32 column_tile = job_.column_tiles[warp * 8 / tile],
                  first = column_tile * tile + warp * 8 % tile;
    return {first, column_tile < 0 ? 0 : front_.width - first};
  }

  template <class Visit>
  TESSERA_DEVICE void for_each_thread(Visit visit) const {
    for (int round = 0; round < rounds; ++round) {
      const int thread = round * Block::threads + block_.thread();
      visit(round, thread / tile, thread % tile);
    }
  }

  /// Calls visit(shared, global) for the entries of V and T.
  template <class Visit>
  TESSERA_DEVICE void for_each_packed(Visit visit) const {
    const int rows = job_.height < tile ? tile : job_.height + 1;
    for_each_thread([&](int /*round*/, int lane, int k) {
      for (int i = lane; i < rows; i += lanes) {
        if (i <= job_.height || i <= k) visit(t(i, k), array_[job_.panel_at + i * tile + k]);
      }
    });
  }

  TESSERA_DEVICE Index left() const { return Index{job_.row_tiles[0]} * tile; }
  TESSERA_DEVICE N* row(int i) const { return array_ + front_.at + job_.row(i) * front_.width; }

  /// T has the upper triangle of the shared array, and V starts one row down. While a panel is factorized, it
  /// lies where V will.
  TESSERA_DEVICE N& t(int i, int j) const { return block_.shared[i * stride + j]; }
  TESSERA_DEVICE N& v(int i, int j) const { return t(i + 1, j); }
  TESSERA_DEVICE N& c(int warp, int i, int j) const {
    return block_.shared[packed_entries + i * product_stride + warp * 8 + j];
  }
  // These take the place of C.
  TESSERA_DEVICE Rows<N> products() const { return {block_.shared + packed_entries, tile}; }
  TESSERA_DEVICE Rows<N> partial_sums() const { return {products()[tile], tile}; }
  TESSERA_DEVICE N* scales() const { return partial_sums()[lanes]; }
  TESSERA_DEVICE N* taus() const { return scales() + tile; }

  /// Makes the reflector that BlockFactorization would. Its tail stays unscaled, and its row of R goes
  /// straight to the front, so that nothing that other threads read changes under them.
  TESSERA_DEVICE void eliminate(int c, int columns) const {
    const int tail = job_.stacked ? tile : c + 1;
    for_each_thread([&](int /*round*/, int lane, int k) {
      N sum{};
      for (int i = tail + lane; i < job_.height; i += lanes) sum = sum + adjoint_of(v(i, c)) * v(i, k);
      partial_sums()[lane][k] = sum;
    });
    block_.sync();
    for_each_thread([&](int /*round*/, int lane, int k) {
      N product{};
      R squares = 0;
      for (int other = 0; other < lanes; ++other) {
        product = product + partial_sums()[other][k];
        squares += real_part(partial_sums()[other][c]);
      }
      const N head = v(c, c);
      const R magnitude = magnitude_of(head), norm = std::sqrt(magnitude * magnitude + squares);
      const bool has_tail = squares > negligible_squares<R>;
      const N phase = magnitude > negligible_squares<R> ? head / magnitude : from_real<N>(R{1});
      const N scale = has_tail ? adjoint_of(phase) / (magnitude + norm) : N{};
      const R tau = has_tail ? 1 + magnitude / norm : 0;
      const N projection = v(c, k) + adjoint_of(scale) * product;
      if (lane == 0 && k < c) products()[c][k] = scales()[k] * projection;
      if (lane == 0 && k == c) {
        scales()[c] = scale;
        taus()[c] = from_real<N>(tau);
        row(c)[left() + c] = has_tail ? phase * -norm : head;
      }
      if (k <= c || k >= columns) return;
      if (lane == 0) row(c)[left() + k] = v(c, k) - projection * tau;
      const N update = scale * projection * tau;
      for (int i = tail + lane; i < job_.height; i += lanes) v(i, k) = v(i, k) - v(i, c) * update;
    });
    block_.sync();
  }

  Block& block_;
  const BatchJob& job_;
  const BatchFront& front_;
  N* array_;
};

/// One round: a thread block for each job.
template <class N>
struct BatchKernel {
  using Element = N;
  static constexpr int resident_blocks = std::is_floating_point_v<N> ? 3 : 1;
  static constexpr int shared_entries =
      (panel_tiles * batch_tile + 1) * (batch_tile + 1) + batch_tile * (target_tiles * batch_tile + 4);

  const BatchJob* jobs;
  const BatchFront* fronts;
  const Index32* maps;
  N* array;
  N* r;
  N* reflectors;
  N* contribution;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    static_assert(shared_entries == BatchWork<N, Block>::shared_entries);
    const BatchJob& job = jobs[block.index()];
    const BatchFront front = fronts[job.front];
    const BatchWork<N, Block> work(block, job, front, array);
    if (job.kind == BatchJob::Kind::apply) return work.apply();
    if (job.kind == BatchJob::Kind::factorize) {
      work.factorize();
      if (job.reflectors_at >= 0) {
        work.keep(maps + front.first_stair + job.row_tiles[0] * (batch_tile / block_size),
                  reflectors + job.reflectors_at);
      }
      return;
    }
    const BatchFront parent = fronts[front.parent >= 0 ? front.parent : job.front];
    work.for_each_finished([&](Index i, Index j, N value) {
      if (i < front.r_rows()) {
        r[front.r_at + Band{0, 0, front.width}.row_origin(i) + j] = value;
      } else if (front.parent < 0) {
        contribution[front.contribution_at + Band{front.r_rows(), 0, front.width}.row_origin(i) + j] = value;
      } else {
        const Index row = maps[front.first_contribution_row + i - front.r_rows()];
        const Index column =
            j < front.cols ? maps[front.first_nonpivotal + j - front.r_rows()] : parent.cols + j - front.cols;
        array[parent.at + row * parent.width + column] = value;
      }
    });
  }
};

/// With a thread block for each front: the size of each pivot, which is zero if it has no row, and its row of
/// the appended columns.
template <class N>
struct PivotKernel {
  using Element = N;
  const BatchFront* fronts;
  const N* r;
  RealOf<N>* sizes;
  N* projected;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const BatchFront& front = fronts[block.index()];
    for (Index j = block.thread(); j < front.pivots; j += Block::threads) {
      const Index origin = front.r_at + Band{0, 0, front.width}.row_origin(j), pivot = front.first_pivot + j;
      const bool has_row = j < front.r_rows();
      sizes[pivot] = has_row ? magnitude_of(r[origin + j]) : 0;
      for (Index k = 0; k < front.appended(); ++k)
        projected[pivot * front.appended() + k] = has_row ? r[origin + front.cols + k] : N{};
    }
  }
};

/// Copies the contribution blocks of a large front's children into it, with a thread block for each row.
template <class N>
struct ChildRowsKernel {
  using Element = N;
  const ChildBand* bands;
  Index count;
  const Index32* maps;
  TileList<const N> inputs;
  Index parent_cols;
  Rows<N> front;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    Index low = 0;
    for (Index high = count; high - low > 1;) {
      const Index middle = (low + high) / 2;
      (bands[middle].rows_before <= block.index() ? low : high) = middle;
    }
    const ChildBand& own = bands[low];
    if (!inputs.has(own.input)) return;
    assemble_row(block, own.contribution, block.index() - own.rows_before, maps + own.first_contribution_row,
                 maps + own.first_nonpivotal, inputs[own.input] + own.contribution.offset, parent_cols,
                 FrontBlock<N>{front, 0, INT32_MAX, 0, INT32_MAX});
  }
};

/// array[places[k]] ← values[k]. With no values, the first `count` entries of the array become zeros.
template <class N>
struct FillKernel {
  using Element = N;
  Index count;
  const Index32* places;
  const N* values;
  N* array;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    Pieces{count}.for_each_row(block, [&](Index k) {
      if (values != nullptr) {
        array[places[k]] = values[k];
      } else {
        array[k] = N{};
      }
    });
  }
};

}  // namespace tessera::qr::cuda
