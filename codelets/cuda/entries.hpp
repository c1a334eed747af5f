#pragma once

// What kernels take in place of views and values, and the loops that they share.

#include "cuda/launch.hpp"
#include "cuda/scalar.hpp"

namespace tessera::cuda {

/// A StridedView.
template <class N>
struct Entries {
  N* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_step = 1;
  Index col_step = 1;

  TESSERA_SHARED N& operator()(Index i, Index j = 0) const { return data[i * row_step + j * col_step]; }
};

/// A Value.
template <class N>
struct Coefficient {
  N host;
  const N* data;

  TESSERA_SHARED N get() const { return data != nullptr ? *data : host; }
};

/// Where some tiles of a List lie, from tile `first` on. A kernel's arguments have room for only so many.
template <class N>
struct TileList {
  static constexpr int most = 64;

  TESSERA_SHARED bool has(Index k) const { return k >= first && k < first + most; }
  TESSERA_SHARED N* operator[](Index k) const { return tiles[k - first]; }

  Index first = 0;
  N* tiles[most] = {};
};

/// Calls visit(list) for as many as a List needs.
template <class N, class Tiles, class Visit>
void for_each_list_of_tiles(const Tiles& tiles, Visit visit) {
  for (TileList<N> list; list.first < tiles.size(); list.first += list.most) {
    for (Index k = list.first; k < tiles.size() && list.has(k); ++k)
      list.tiles[k - list.first] =
          static_cast<N*>(const_cast<void*>(static_cast<const void*>(tiles[k].data())));
    visit(list);
  }
}

TESSERA_SHARED Index smaller(Index a, Index b) {
  return a < b ? a : b;
}

/// Shares the entries of a matrix among blocks: a piece of one column for each.
struct Pieces {
  static constexpr Index height = 4096;
  Index rows;

  TESSERA_SHARED Index per_column() const { return (rows + height - 1) / height; }
  Index blocks(Index cols = 1) const { return per_column() * cols; }

  template <class Block>
  TESSERA_DEVICE Index column(const Block& block) const {
    return block.index() / per_column();
  }
  template <class Block, class Visit>
  TESSERA_DEVICE void for_each_row(const Block& block, Visit visit) const {
    const Index top = block.index() % per_column() * height;
    const Index bottom = smaller(rows, top + height);
    for (Index i = top + block.thread(); i < bottom; i += Block::threads) visit(i);
  }
};

/// Combines term(i) over `count` indices and all the threads of a block, and gives each thread the result.
/// A zero Element is the identity.
template <class Block, class Term, class Combine>
TESSERA_DEVICE auto reduce(Block& block, Index count, Term term, Combine combine) {
  // Four chains hide the latency of one.
  decltype(term(0)) a{}, b{}, c{}, d{};
  constexpr Index step = Block::threads;
  Index i = block.thread();
  for (; i + 3 * step < count; i += 4 * step) {
    a = combine(a, term(i));
    b = combine(b, term(i + step));
    c = combine(c, term(i + 2 * step));
    d = combine(d, term(i + 3 * step));
  }
  for (; i < count; i += step) a = combine(a, term(i));

  auto* const mine = block.shared + block.thread();
  *mine = combine(combine(a, b), combine(c, d));
  block.sync();
  for (int half = Block::threads / 2; half > 0; half /= 2) {
    if (block.thread() < half) *mine = combine(*mine, mine[half]);
    block.sync();
  }
  a = block.shared[0];
  block.sync();
  return a;
}

}  // namespace tessera::cuda
