#pragma once

#include "codelets/qr/layout.hpp"

namespace tessera::qr {

/// A front cut into square tiles. The tile size is a multiple of the block size.
/// Panel k eliminates the columns of tile column k, and leaves their rows of the triangle in tile row k.
struct Tiling {
  Index32 tile = 0;
  Index32 rows = 0;
  Index32 cols = 0;
  /// The columns and the right-hand sides that are carried after them.
  Index32 width = 0;

  TESSERA_SHARED Index extent(Index total, Index i) const { return total - i * tile < tile ? total - i * tile : tile; }
  TESSERA_SHARED Index tile_rows(Index i) const { return extent(rows, i); }
  TESSERA_SHARED Index tile_cols(Index j) const { return extent(width, j); }
  Index row_tiles() const { return divide_up(rows, tile); }
  Index col_tiles() const { return divide_up(width, tile); }
  Index reflectors() const { return rows < cols ? rows : cols; }
  Index panels() const { return divide_up(reflectors(), tile); }
  Index first_block(Index panel) const { return panel * tile / block_size; }

  /// The sweep of a panel over tile row i.
  Sweep sweep(Index panel, Index i) const {
    return {static_cast<Index32>(extent(reflectors(), panel)), static_cast<Index32>(tile_rows(i)),
            static_cast<Index32>(i * tile), i != panel};
  }

  /// One past the last tile row that a panel reaches. The tiles further down are never made.
  Index end_tile_row(const Index32* stair, Index panel) const {
    const Index end = divide_up(stair[first_block(panel) + sweep(panel, panel).blocks() - 1], tile);
    return end > panel ? end : panel + 1;
  }

  /// The rows of a band that lie in tile row i; perhaps none.
  Band within(Band band, Index i) const {
    const auto clamp = [&](Index row) { return static_cast<Index32>(row < band.first ? band.first : row < band.end ? row : band.end); };
    return {clamp(i * tile), clamp((i + 1) * tile), band.width};
  }
};

/// The tile rows [first, end) of one panel: one task's share of it. The task's list of tiles starts with
/// the one in the panel's own row, whether that is in the share or not.
struct PanelPart {
  Tiling tiling;
  Index32 panel = 0;
  Index32 first = 0;
  Index32 end = 0;

  /// Calls visit(sweep, where its tile is in the list, where its reflectors start), and returns how
  /// many entries the reflectors take. `stair` is the whole front's.
  template <class Visit>
  Index for_each_sweep(const Index32* stair, Visit visit) const {
    Index offset = 0;
    for (Index i = first; i < end; ++i) {
      const Sweep sweep = tiling.sweep(panel, i);
      visit(sweep, i - first + (first == panel ? 0 : 1), offset);
      offset += sweep.entries(stair + tiling.first_block(panel));
    }
    return offset;
  }
};

/// The tiles of one tile row, from some tile column to the last.
struct TileRow {
  Tiling tiling;
  Index32 row = 0;
  Index32 first_column = 0;
};

/// A band of the rows that a child passes up.
struct PassedBand {
  Band band;
  Index32 child_pivots = 0;
  Index32 child_cols = 0;
};

}  // namespace tessera::qr
