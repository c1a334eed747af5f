#include "scheduler/dense/qr_plan.hpp"

#include <algorithm>
#include <map>

#include "scheduler/dense/tiling.hpp"

namespace tessera::dense {
namespace {

constexpr Index largest_tile = 1 << 16;
constexpr Index most_leaf_rows = 1 << 29;

/// A strip of a tile should stay in the first-level cache, unless the tile is so narrow that its tasks would
/// be too short.
Index default_tile(Index rows, Index cols) {
  const Index side = std::min(rows, cols);
  if (side <= 32) return 1024;
  return side > 192 && side < 600 && rows < 16 * cols ? 96 : 192;
}

/// The tile rows where the leaves start, and then the end. A merge is a third of the work of as many rows as
/// there are columns, so leaves are many times that high.
std::vector<Index> cut_leaves(const QrPlan& plan, std::optional<Index> block_rows) {
  const Index wanted = std::min(block_rows.value_or(std::max<Index>(16 * plan.cols, 8192)), most_leaf_rows);
  const Index whole_tiles = plan.rows / plan.tile;
  const Index leaves = std::max<Index>(1, whole_tiles / divide_up(std::max(wanted, plan.cols), plan.tile));
  std::vector<Index> bounds;
  bounds.reserve(leaves + 1);
  for (Index leaf = 0; leaf < leaves; ++leaf) bounds.push_back(whole_tiles * leaf / leaves);
  bounds.push_back(divide_up(plan.rows, plan.tile));
  return bounds;
}

qr::Tiling tiling_of(const QrPlan& plan, Index rows) {
  const auto cols = static_cast<Index32>(plan.cols);
  return {static_cast<Index32>(plan.tile), static_cast<Index32>(rows), cols, cols};
}

}  // namespace

QrPlan::QrPlan(Index matrix_rows, Index matrix_cols, Index line, const DenseQrOptions& options, int workers)
    : rows(matrix_rows), cols(matrix_cols) {
  check_size_option("the tile size", options.tile_size);
  check_size_option("the number of rows in a block", options.block_rows);
  if (cols > most_leaf_rows) throw InputError("dense QR takes at most 2^29 columns");
  tile = round_up(std::min(options.tile_size.value_or(default_tile(rows, cols)), largest_tile), line);
  if (rows == 0 || cols == 0) return;

  const std::vector<Index> bounds = cut_leaves(*this, options.block_rows);
  const Index leaves = std::ssize(bounds) - 1;
  const Index panels = divide_up(std::min(rows, cols), tile);
  const Index32 group = std::clamp(32 / workers, 2, options.tile_size ? 3 : qr::PanelPart::most_tiles);
  for (Index block = 0; block < qr::blocks_of(std::min(rows, cols)); ++block) {
    full_stair.push_back(std::numeric_limits<Index32>::max());
    merge_stair.push_back(static_cast<Index32>(panels * tile + std::min(cols, qr::block_size * (block + 1))));
  }

  // A leaf takes its rows a group at a time, and eliminates them against every panel.
  const Index lanes = std::min<Index>(leaves, workers + 1);
  const Index groups_under_way = std::max<Index>(2, std::min<Index>(panels, 2 * workers / lanes));
  std::map<std::tuple<Index, Index, Index>, Index> shared_slots;
  for (Index leaf = 0; leaf < leaves; ++leaf) {
    const qr::Tiling tiling = tiling_of(*this, std::min(rows, bounds[leaf + 1] * tile) - bounds[leaf] * tile);
    const auto tile_rows = static_cast<Index32>(tiling.row_tiles());
    for (Index32 first = 0; first < tile_rows; first += group) {
      const Index32 end = std::min(tile_rows, first + group);
      for (Index i = first; i < end; ++i) {
        const std::tuple turn(leaf % lanes, i / group % groups_under_way, i % group);
        slot_of.push_back(i < panels ? slots : shared_slots.emplace(turn, slots).first->second);
        slots = std::max(slots, slot_of.back() + 1);
      }
      for (Index32 k = 0; k < std::min<Index>(end, panels); ++k) {
        eliminations.push_back(
            {{tiling, full_stair.data(), k, std::max(first, k), end}, bounds[leaf], {}, k + first / group});
      }
    }
  }

  // Panel k of a merge reaches the first k + 1 tile rows of the second triangle.
  const qr::Tiling tiling = tiling_of(*this, 2 * panels * tile);
  for (Index apart = 1, depth = eliminations.back().depth + 1; apart < leaves; apart *= 2, ++depth) {
    for (Index leaf = 0; leaf + apart < leaves; leaf += 2 * apart) {
      for (Index32 k = 0; k < panels; ++k) {
        const auto end = static_cast<Index32>(panels + k + 1);
        for (auto first = static_cast<Index32>(panels); first < end; first += group) {
          eliminations.push_back({{tiling, merge_stair.data(), k, first, std::min(end, first + group)},
                                  bounds[leaf],
                                  bounds[leaf + apart],
                                  depth + k});
        }
      }
    }
  }
}

}  // namespace tessera::dense
