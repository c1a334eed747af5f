#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "qr/layout.hpp"

namespace tessera::qr {

/// A front cut into square tiles. The tile size is a multiple of the block size.
/// Panel k eliminates the columns of tile column k, and leaves their rows of the triangle in tile row k.
struct Tiling {
  /// A tile column that has the whole width.
  static constexpr Index32 all_columns = -1;

  Index32 tile = 0;
  Index32 rows = 0;
  Index32 cols = 0;
  /// The columns and the right-hand sides that are appended after them.
  Index32 width = 0;

  TESSERA_SHARED Index extent(Index total, Index i) const {
    return total - i * tile < tile ? total - i * tile : tile;
  }
  TESSERA_SHARED Index tile_rows(Index i) const { return extent(rows, i); }
  TESSERA_SHARED Index tile_cols(Index j) const { return j == all_columns ? width : extent(width, j); }
  Index row_tiles() const { return divide_up(rows, tile); }
  Index col_tiles() const { return divide_up(width, tile); }
  Index reflectors() const { return rows < cols ? rows : cols; }
  Index panels() const { return divide_up(reflectors(), tile); }
  Index first_block(Index panel) const { return panel * tile / block_size; }

  /// The block reflector of a panel over tile row i.
  BlockReflector block_reflector(Index panel, Index i) const {
    return {static_cast<Index32>(extent(reflectors(), panel)), static_cast<Index32>(tile_rows(i)),
            static_cast<Index32>(i * tile), i != panel};
  }

  /// One past the last tile row that a panel reaches. The tiles further down are never made.
  Index end_tile_row(const Index32* stair, Index panel) const {
    const Index end = divide_up(stair[first_block(panel) + block_reflector(panel, panel).blocks() - 1], tile);
    return end > panel ? end : panel + 1;
  }

  /// The rows of a band that lie in tile row i; perhaps none.
  Band within(Band band, Index i) const {
    const auto clamp = [&](Index row) {
      return static_cast<Index32>(row < band.first ? band.first : row < band.end ? row : band.end);
    };
    return {clamp(i * tile), clamp((i + 1) * tile), band.width};
  }
};

/// The tile rows [first, end) of one panel: one task's share of it. The task's list of tiles starts with
/// the one in the panel's own row, whether that is in the share or not.
struct PanelPart {
  static constexpr Index32 most_tiles = 8;

  /// `stair` is the whole front's.
  PanelPart(Tiling front, const Index32* stair, Index32 k, Index32 first_row, Index32 end_row)
      : tiling(front), panel(k), first(first_row), end(end_row) {
    for (Index i = first; i < end; ++i) {
      offsets[i - first + 1] =
          offsets[i - first] + tiling.block_reflector(panel, i).entries(stair + tiling.first_block(panel));
    }
  }

  Index reflector_entries() const { return offsets[end - first]; }
  Index entries_of(const BlockReflector& H) const {
    const Index position = H.first_row / tiling.tile - first;
    return offsets[position + 1] - offsets[position];
  }

  /// Calls visit(tile row) for each tile in the task's list.
  void for_each_tile_row(auto visit) const {
    visit(panel);
    for (Index i = std::max(first, panel + 1); i < end; ++i) visit(i);
  }

  /// Calls visit(block reflector, where its tile is in the list, where its reflectors start), in the order
  /// that the product takes them.
  template <class Visit>
  void for_each_block_reflector(Visit visit, Product product = Product::adjoint_q) const {
    for (Index position = first; position < end; ++position) {
      const Index i = product == Product::adjoint_q ? position : first + end - 1 - position;
      visit(tiling.block_reflector(panel, i), i - first + (first == panel ? 0 : 1), offsets[i - first]);
    }
  }

  Tiling tiling;
  Index32 panel;
  Index32 first;
  Index32 end;
  /// They travel with the task, because a CUDA body cannot read the staircase.
  std::array<Index, most_tiles + 1> offsets{};
};

/// In the order that they factorize it.
inline std::vector<PanelPart> parts_of_panel(const Tiling& tiling, const Index32* stair, Index32 panel,
                                             Index32 tiles_each) {
  std::vector<PanelPart> parts;
  const auto end = static_cast<Index32>(tiling.end_tile_row(stair, panel));
  for (Index32 first = panel; first < end; first += tiles_each)
    parts.emplace_back(tiling, stair, panel, first, std::min(end, first + tiles_each));
  return parts;
}

/// A rectangle of a front: one tile, or all of it.
template <class T>
struct FrontBlock {
  Rows<T> entries;
  Index first_row = 0;
  Index end_row = 0;
  Index first_column = 0;
  Index end_column = 0;
};

/// The tiles of one tile row, from some tile column to the last.
struct TileRow {
  Tiling tiling;
  Index32 row = 0;
  Index32 first_column = 0;

  /// Tile k of them.
  template <class T>
  FrontBlock<T> block(Index k, Rows<T> entries) const {
    const Index top = Index{row} * tiling.tile;
    const Index left = (first_column + k) * tiling.tile;
    return {entries, top, top + tiling.tile_rows(row), left, left + tiling.tile_cols(first_column + k)};
  }
};

/// A band of a child's contribution block.
struct ContributionBand {
  Band band;
  Index32 child_pivots = 0;
  Index32 child_cols = 0;
  /// Where the band starts among the values that come with it.
  Index offset = 0;
};

}  // namespace tessera::qr
