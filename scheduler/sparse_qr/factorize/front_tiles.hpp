#pragma once

#include "sparse_qr/factorize/roving_tile.hpp"

namespace tessera::qr {

/// The tiles of a front. A row of them is made when the first panel reaches it, and each goes as soon as
/// it is finished with, so a front never takes the memory of its whole rectangle.
template <class T>
class FrontTiles {
 public:
  FrontTiles(const Plan& plan, Tiling tiling) : plan_(plan), tiling_(tiling), rows_(tiling.row_tiles()) {}

  void make(TileRow row, int rank) {
    std::vector<RovingTile<T>>& tiles = rows_[row.row];
    tiles.resize(tiling_.col_tiles());
    for (Index j = row.first_column; j < tiling_.col_tiles(); ++j)
      tiles[j] = {plan_, padded_width<T>(tiling_.tile_cols(j)), tiling_.tile_rows(row.row), rank};
  }

  RovingTile<T>& operator()(Index i, Index j) { return rows_[i][j]; }
  std::vector<Tile<T>> across(TileRow row) {
    return all_here(std::span(rows_[row.row]).subspan(row.first_column));
  }

  /// The tiles of column j that a part of a panel works on.
  std::vector<Tile<T>> down(PanelPart part, Index j) {
    std::vector<Tile<T>> list;
    part.for_each_tile_row([&](Index i) { list.push_back(rows_[i][j].here()); });
    return list;
  }

  /// Gives up the tiles of a panel that lie under its own row.
  void release_eliminated(PanelPart part) {
    for (Index i = std::max(part.first, part.panel + 1); i < part.end; ++i) rows_[i][part.panel].release();
  }

  void release_row(Index i) {
    for (RovingTile<T>& tile : rows_[i]) tile.release();
  }

 private:
  const Plan& plan_;
  Tiling tiling_;
  std::vector<std::vector<RovingTile<T>>> rows_;
};

}  // namespace tessera::qr
