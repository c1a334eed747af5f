#pragma once

// The kernels of a traversal of a batch or a large front, all of whose pivots are live. Each front has
// *local* rows, one for each of its rows (products with Q) or columns (solves). A thread block works on one
// column of them.

#include "cuda/entries.hpp"
#include "qr/batch.hpp"

namespace tessera::qr::cuda {

using namespace tessera::cuda;

/// The data of one task. Its matrices lie by rows.
template <class N>
struct Traversed {
  bool goes_up;
  bool solves;
  int columns;
  /// See TraversalTask.
  int rows_for_each;
  const BatchFront* fronts;
  const Index32* maps;
  const Index32* own_positions;
  const StoredReflector* reflectors;
  const N* factors;
  Rows<const N> input;
  N* results;
  N* locals;
  /// The node's own tile, of which a traversal has one.
  const N* from_parent;
  N* to_parent;
};

/// One column of one front.
template <class N, class Block>
class FrontColumn {
  /// A solve takes this many rows at a time, with eight threads on each.
  static constexpr int side = 32;
  static constexpr int lanes = 8;

 public:
  static constexpr int shared_entries = side * (side + 2);

  TESSERA_DEVICE FrontColumn(Block& block, const Traversed<N>& data, Index front, int column)
      : block_(block), data_(data), front_(data.fronts[front]), column_(column) {}

  TESSERA_DEVICE void gather() const {
    const Index given = data_.solves || !data_.goes_up ? front_.pivots : 0;
    for_each(data_.solves ? front_.cols : front_.rows,
             [&](Index i) { x(i) = i < given ? data_.input[front_.first_pivot + i][column_] : N{}; });
    block_.sync();
    if (!data_.goes_up) {
      take_from_parent();
      return block_.sync();
    }
    if (!data_.solves) {
      for_each(front_.own_rows,
               [&](Index k) { x(own_position(k)) = data_.input[front_.first_own_row + k][column_]; });
    }
    for (Index c = 0; c < front_.child_count; ++c) {
      const FrontColumn child(block_, data_, data_.maps[front_.first_child + c], column_);
      for_each(child.exchanged_rows(), [&](Index i) {
        N& target = x(child.place_in_parent(i));
        target = target + child.x(child.front_.pivots + i);
      });
      block_.sync();
    }
    block_.sync();
  }

  TESSERA_DEVICE void transform() const {
    if (data_.solves) return substitute(0, front_.pivots, front_.cols);
    for (Index k = 0; k < front_.reflector_count; ++k)
      reflect(
          data_.reflectors[front_.first_reflector + (data_.goes_up ? k : front_.reflector_count - 1 - k)]);
  }

  TESSERA_DEVICE void scatter() const {
    if (data_.solves || data_.goes_up) {
      for_each(front_.pivots, [&](Index j) { *entry_of(data_.results, front_.first_pivot + j) = x(j); });
    } else {
      for_each(front_.own_rows,
               [&](Index k) { *entry_of(data_.results, front_.first_own_row + k) = x(own_position(k)); });
    }
    if (data_.goes_up && front_.parent < 0) give_to(data_.to_parent);
  }

  /// These two move the rows that it exchanges, from and to its place in a node's tile.
  TESSERA_DEVICE void take_from(const N* tile) const {
    for_each(exchanged_rows(),
             [&](Index i) { x(front_.pivots + i) = *entry_of(tile, first_exchanged() + i); });
  }
  TESSERA_DEVICE void give_to(N* tile) const {
    for_each(exchanged_rows(),
             [&](Index i) { *entry_of(tile, first_exchanged() + i) = x(front_.pivots + i); });
  }

  TESSERA_DEVICE void take_from_parent() const {
    if (front_.parent < 0) return take_from(data_.from_parent);
    const FrontColumn parent(block_, data_, front_.parent, column_);
    for_each(exchanged_rows(), [&](Index i) { x(front_.pivots + i) = parent.x(place_in_parent(i)); });
  }

  /// Solves with the rows [first, end) of R up to column `right`, or with their adjoint.
  TESSERA_DEVICE void substitute(Index first, Index end, Index right) const {
    const Index steps = (end - first + side - 1) / side;
    for (Index step = 0; step < steps; ++step) {
      const Index top = first + (data_.goes_up ? step : steps - 1 - step) * side,
                  bottom = smaller(top + side, end);
      if (!data_.goes_up) subtract(top, bottom, bottom, right);
      solve_square(top, static_cast<int>(bottom - top));
      if (data_.goes_up) subtract_adjoint(top, bottom, bottom, right);
    }
  }

  /// x(top:bottom) ← x(top:bottom) - R(top:bottom, left:right) x(left:right), for at most `side` rows.
  TESSERA_DEVICE void subtract(Index top, Index bottom, Index left, Index right) const {
    if (left >= right) return;
    for_each((bottom - top) * lanes, [&](Index t) {
      const N* const row = row_of_r(top + t / lanes);
      N sum{};
      for (Index j = left + t % lanes; j < right; j += lanes) sum = sum + row[j] * x(j);
      block_.shared[t] = sum;
    });
    block_.sync();
    for_each(bottom - top, [&](Index i) {
      N value = x(top + i);
      for (int lane = 0; lane < lanes; ++lane) value = value - block_.shared[i * lanes + lane];
      x(top + i) = value;
    });
    block_.sync();
  }

  /// x(left:right) ← x(left:right) - R(top:bottom, left:right)ᴴ x(top:bottom)
  TESSERA_DEVICE void subtract_adjoint(Index top, Index bottom, Index left, Index right) const {
    for_each(right - left, [&](Index j) {
      N sum{};
      for (Index i = top; i < bottom; ++i) sum = sum + adjoint_of(row_of_r(i)[left + j]) * x(i);
      x(left + j) = x(left + j) - sum;
    });
    block_.sync();
  }

 private:
  template <class Visit>
  TESSERA_DEVICE void for_each(Index count, Visit visit) const {
    for (Index k = block_.thread(); k < count; k += Block::threads) visit(k);
  }

  template <class U>
  TESSERA_DEVICE U* entry_of(U* matrix, Index i) const {
    return matrix + i * data_.columns + column_;
  }
  TESSERA_DEVICE N& x(Index i) const { return *entry_of(data_.locals, front_.first_local + i); }
  TESSERA_DEVICE Index own_position(Index k) const { return data_.own_positions[front_.first_own_row + k]; }
  TESSERA_DEVICE Index exchanged_rows() const {
    return (data_.solves ? front_.cols : smaller(front_.rows, front_.cols)) - front_.pivots;
  }
  TESSERA_DEVICE Index first_exchanged() const { return Index{front_.exchange_at} * data_.rows_for_each; }
  TESSERA_DEVICE Index place_in_parent(Index i) const {
    return data_.maps[(data_.solves ? front_.first_nonpivotal : front_.first_contribution_row) + i];
  }
  /// Its column j is at j.
  TESSERA_DEVICE const N* row_of_r(Index i) const {
    return data_.factors + front_.r_at + Band{0, 0, front_.width}.row_origin(i);
  }

  /// The block on the diagonal, by one thread in shared memory.
  TESSERA_DEVICE void solve_square(Index top, int size) const {
    const Rows<N> R{block_.shared, side + 1};
    N* const y = R[side];
    for_each(Index{size} * side, [&](Index t) {
      const Index i = t / side, j = t % side;
      if (j >= i && j < size) R[i][j] = row_of_r(top + i)[top + j];
      if (j == i) y[i] = x(top + i);
    });
    block_.sync();
    for (int step = 0; step < size && block_.thread() == 0; ++step) {
      const int j = data_.goes_up ? step : size - 1 - step;
      const N solved = x(top + j) = quotient(y[j], data_.goes_up ? adjoint_of(R[j][j]) : R[j][j]);
      for (int i = j + 1; i < size && data_.goes_up; ++i) y[i] = y[i] - adjoint_of(R[j][i]) * solved;
      for (int i = 0; i < j && !data_.goes_up; ++i) y[i] = y[i] - R[i][j] * solved;
    }
    block_.sync();
  }

  /// x ← (I - V L Vᴴ) x for each block, or with Lᴴ and backwards.
  TESSERA_DEVICE void reflect(const StoredReflector& stored) const {
    const BlockReflector& H = stored.H;
    const Index32* const stair = data_.maps + front_.first_stair + stored.first_column / block_size;
    N* const y = block_.shared + lanes * block_size;
    for (Index step = 0; step < H.blocks(); ++step) {
      const Index b = data_.goes_up ? step : H.blocks() - 1 - step, height = H.block_rows(stair, b);
      if (height == 0) continue;
      const Rows<const N> L{data_.factors + stored.offset + H.entries_before(stair, b), block_size};
      const Rows<const N> V = L.from(block_size);
      const Index top = H.first_row + H.block_start(b), head = stored.first_column + b * block_size;
      const auto has_head = [&](Index c) { return H.stacked && b * block_size + c < H.count; };
      for_each(lanes * block_size, [&](Index t) {
        const Index c = t % block_size;
        N sum = t < block_size && has_head(c) ? x(head + c) : N{};
        for (Index i = t / block_size; i < height; i += lanes) sum = sum + adjoint_of(V[i][c]) * x(top + i);
        block_.shared[t] = sum;
      });
      block_.sync();
      for_each(block_size, [&](Index c) {
        N sum{};
        for (int t = 0; t < lanes * block_size; ++t)
          sum = sum +
                (data_.goes_up ? L[c][t % block_size] : adjoint_of(L[t % block_size][c])) * block_.shared[t];
        y[c] = sum;
        if (has_head(c)) x(head + c) = x(head + c) - sum;
      });
      block_.sync();
      for_each(height, [&](Index i) {
        N value = x(top + i);
        for (int c = 0; c < block_size; ++c) value = value - V[i][c] * y[c];
        x(top + i) = value;
      });
      block_.sync();
    }
  }

  Block& block_;
  const Traversed<N>& data_;
  const BatchFront& front_;
  int column_;
};

/// Some fronts that do not depend on one another, with a thread block for each of their columns.
template <class N>
struct TraverseKernel {
  using Element = N;
  static constexpr int shared_entries = FrontColumn<N, void*>::shared_entries;

  Traversed<N> data;
  TraversalTask::Stage stage;
  const Index32* fronts;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    using Stage = TraversalTask::Stage;
    const FrontColumn<N, Block> front(block, data, fronts[block.index() / data.columns],
                                      static_cast<int>(block.index() % data.columns));
    if (stage != Stage::scatter) front.gather();
    if (stage == Stage::whole) front.transform();
    if (stage != Stage::gather) front.scatter();
  }
};

/// One step of a solve with a large front: its rows [first, end) and columns [left, right) of R. On the
/// diagonal they are solved with. Elsewhere their product is subtracted, in pieces.
template <class N>
struct SubstituteKernel {
  using Element = N;
  static constexpr int shared_entries = TraverseKernel<N>::shared_entries;
  static constexpr Index rows_each = 32, columns_each = 256;

  Traversed<N> data;
  Index first, end, left, right;

  Index blocks() const {
    if (left >= right) return 0;
    return data.columns * (left == first  ? 1
                           : data.goes_up ? divide_up(right - left, columns_each)
                                          : divide_up(end - first, rows_each));
  }

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const FrontColumn<N, Block> front(block, data, 0, static_cast<int>(block.index() % data.columns));
    const Index piece = block.index() / data.columns;
    if (left == first) {
      front.substitute(first, end, right);
    } else if (data.goes_up) {
      const Index start = left + piece * columns_each;
      front.subtract_adjoint(first, end, start, smaller(start + columns_each, right));
    } else {
      const Index top = first + piece * rows_each;
      front.subtract(top, smaller(top + rows_each, end), left, right);
    }
  }
};

/// Moves the rows of a large front's children from or to their nodes' tiles.
template <class N>
struct ExchangeKernel {
  using Element = N;

  Traversed<N> data;
  TileList<N> tiles;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Index index = 1 + block.index() / data.columns, node = data.fronts[index].child_node;
    if (!tiles.has(node)) return;
    const FrontColumn<N, Block> child(block, data, index, static_cast<int>(block.index() % data.columns));
    if (data.goes_up) return child.take_from(tiles[node]);
    child.take_from_parent();
    child.give_to(tiles[node]);
  }
};

/// The Euclidean norm of a vector, by one thread block. It is infinite if the squares overflow.
template <class N>
struct NormKernel {
  using Element = RealOf<N>;

  Index size;
  const N* values;
  N* norm;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Element squares = reduce(
        block, size, [&](Index i) { return real_part(adjoint_of(values[i]) * values[i]); },
        [](Element a, Element b) { return a + b; });
    if (block.thread() == 0) *norm = from_real<N>(std::sqrt(squares));
  }
};

}  // namespace tessera::qr::cuda
