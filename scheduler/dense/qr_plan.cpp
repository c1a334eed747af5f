#include "dense/qr_plan.hpp"

#include <algorithm>
#include <map>

#include "common/qr_costs.hpp"
#include "dense/tiling.hpp"

namespace tessera::dense {
namespace {

constexpr Index largest_given_tile = 1 << 16;
constexpr Index cached_tile_bytes = 256 << 10;
constexpr Index most_leaf_rows = 1 << 29;

/// A merge is a third of the work of as many rows as there are columns, so leaves are many times that high.
Index leaf_rows(Index cols, std::optional<Index> block_rows) {
  return std::min(block_rows.value_or(std::max<Index>(16 * cols, 8192)), most_leaf_rows);
}

/// As many rows of ranks as leave each a tall matrix, since they exchange nothing but triangles.
Index grid_rows_for(Index rows, Index cols, Index tile, int ranks) {
  Index grid_rows = ranks;
  while (grid_rows > 1 &&
         (ranks % grid_rows != 0 || rows / grid_rows < std::max(4 * cols, round_up(cols, tile))))
    --grid_rows;
  return grid_rows;
}

/// The tile rows where the leaves start, and then the end. Each run has the same number.
std::vector<Index> cut_leaves(const QrPlan& plan, Index runs, std::optional<Index> block_rows) {
  const Index wanted = leaf_rows(plan.cols, block_rows);
  const Index whole_tiles = plan.rows / plan.tile;
  const Index leaves =
      runs * std::max<Index>(1, whole_tiles / runs / divide_up(std::max(wanted, plan.cols), plan.tile));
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

/// A leaf takes its rows a group at a time, and eliminates them against every panel.
std::vector<Elimination> plan_leaves(QrPlan& plan, std::span<const Index> bounds, Index32 group,
                                     int workers) {
  const Index leaves = std::ssize(bounds) - 1, panels = divide_up(std::min(plan.rows, plan.cols), plan.tile);
  const Index lanes = std::min<Index>(leaves, workers + 1);
  const Index groups_under_way = std::max<Index>(2, std::min<Index>(panels, 2 * workers / lanes));
  std::map<std::tuple<Index, Index, Index>, Index> shared_slots;
  std::vector<Elimination> steps;
  for (Index leaf = 0; leaf < leaves; ++leaf) {
    const qr::Tiling tiling =
        tiling_of(plan, std::min(plan.rows, bounds[leaf + 1] * plan.tile) - bounds[leaf] * plan.tile);
    const auto tile_rows = static_cast<Index32>(tiling.row_tiles());
    for (Index32 first = 0; first < tile_rows; first += group) {
      const Index32 end = std::min(tile_rows, first + group);
      for (Index i = first; i < end; ++i) {
        const std::tuple position(leaf % lanes, i / group % groups_under_way, i % group);
        const Index unused = std::ssize(plan.first_in_slot);
        plan.slot_of.push_back(i < panels ? unused : shared_slots.emplace(position, unused).first->second);
        if (plan.slot_of.back() == unused) plan.first_in_slot.push_back(bounds[leaf] + i);
      }
      for (Index32 k = 0; k < std::min<Index>(end, panels); ++k) {
        steps.push_back({{tiling, plan.full_stair.data(), k, std::max(first, k), end},
                         bounds[leaf],
                         {},
                         k + first / group});
      }
    }
  }
  return steps;
}

/// A binary tree over the triangles that start at those tile rows. Panel k of a merge reaches the first k + 1
/// tile rows of the second triangle.
void plan_merges(const QrPlan& plan, std::span<const Index> tops, Index32 group,
                 std::vector<Elimination>& steps) {
  const Index panels = divide_up(plan.cols, plan.tile), count = std::ssize(tops);
  for (Index apart = 1, depth = steps.back().depth + 1; apart < count; apart *= 2, ++depth) {
    const qr::Tiling tiling = tiling_of(plan, 2 * panels * plan.tile);
    for (Index leaf = 0; leaf + apart < count; leaf += 2 * apart) {
      for (Index32 k = 0; k < panels; ++k) {
        const auto end = static_cast<Index32>(panels + k + 1);
        for (auto first = static_cast<Index32>(panels); first < end; first += group) {
          steps.push_back({{tiling, plan.merge_stair.data(), k, first, std::min(end, first + group)},
                           tops[leaf],
                           tops[leaf + apart],
                           depth + k});
        }
      }
    }
  }
}

}  // namespace

template <class T>
Index choose_tile(const Runtime& runtime, Index rows, Index cols, const DenseQrOptions& options) {
  check_size_option("the tile size", options.tile_size);
  check_size_option("the number of rows in a block", options.block_rows);
  if (cols > most_leaf_rows) throw InputError("dense QR takes at most 2^29 columns");
  if (options.tile_size) return round_up(std::min(*options.tile_size, largest_given_tile), 64 / sizeof(T));

  const int workers = runtime.machine().reproducible ? qr::reproducible_workers
                                                     : runtime.machine().threads + runtime.machine().gpus;
  const Index leaves = std::max(grid_rows_for(rows, cols, 1, runtime.ranks()),
                                rows / std::max(leaf_rows(cols, options.block_rows), cols));
  const auto height = static_cast<Index32>(rows / leaves), width = static_cast<Index32>(cols);
  const std::vector<Index32> stair(qr::blocks_of(std::min(height, width)), height);
  const qr::FrontShape leaf{
      {0, height, width, width}, stair.data(), qr::most_tiles_per_task(false), 1.0 * height * width};
  const auto best = [&](double among, const qr::TaskCosts& costs) {
    const double each = std::max(1.0, among / static_cast<double>(leaves));
    const Index32 tile = qr::best_tile<T>(leaf, each, costs);
    return std::pair(qr::forecast_tiled<T>(leaf, tile, costs).on(each) * each / among, tile);
  };
  // The laws do not know that a tall matrix passes through a few tiles, which should stay in the cache.
  qr::TaskCosts cpus = qr::TaskCosts::of<T>(*runtime.planning_profile());
  if (leaves > 1)
    cpus.largest_tile = std::max<Index32>(width, cached_tile_bytes / sizeof(T) / std::max(width, 1));
  const auto on_cpus = best(workers * runtime.ranks(), cpus);
  const qr::GpuCosts gpus = qr::GpuCosts::of<T>(runtime, leaf.tiles_per_task);
  return (gpus.count > 0 ? std::min(on_cpus, best(gpus.count * runtime.ranks(), gpus.tasks)) : on_cpus)
      .second;
}

#define TESSERA_INSTANTIATE(T) \
  template Index choose_tile<T>(const Runtime&, Index, Index, const DenseQrOptions&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

QrPlan::QrPlan(Index matrix_rows, Index matrix_cols, Index tile_size, const DenseQrOptions& options,
               int workers, int ranks)
    : rows(matrix_rows), cols(matrix_cols), tile(tile_size) {
  if (rows == 0 || cols == 0) return;

  const Index panels = divide_up(std::min(rows, cols), tile);
  // More workers need more tasks.
  const Index32 group = std::clamp(128 / workers, 3, qr::most_tiles_per_task(options.tile_size.has_value()));
  for (Index block = 0; block < qr::blocks_of(std::min(rows, cols)); ++block) {
    full_stair.push_back(std::numeric_limits<Index32>::max());
    merge_stair.push_back(static_cast<Index32>(panels * tile + std::min(cols, qr::block_size * (block + 1))));
  }

  const Index grid_rows = grid_rows_for(rows, cols, tile, ranks);
  grid_cols = ranks / grid_rows;
  const std::vector<Index> bounds = cut_leaves(*this, grid_rows, options.block_rows);
  const Index leaves = (std::ssize(bounds) - 1) / grid_rows;
  std::vector<std::vector<Elimination>> by_run;
  std::vector<Index> tops;
  for (Index run = 0; run < grid_rows; ++run) {
    const auto own = std::span(bounds).subspan(run * leaves, leaves + 1);
    plan_merges(*this, own.first(leaves), group,
                by_run.emplace_back(plan_leaves(*this, own, group, workers)));
    tops.push_back(own.front());
  }
  // The runs take turns, since a rank sends another what that needs only when it comes to the other's task.
  const std::size_t longest = std::ranges::max_element(by_run, {}, &std::vector<Elimination>::size)->size();
  for (std::size_t position = 0; position < longest; ++position) {
    for (const std::vector<Elimination>& steps : by_run) {
      if (position < steps.size()) eliminations.push_back(steps[position]);
    }
  }
  plan_merges(*this, tops, group, eliminations);
  tops.push_back(bounds.back());
  runs = Partition::at(std::move(tops));
}

}  // namespace tessera::dense
