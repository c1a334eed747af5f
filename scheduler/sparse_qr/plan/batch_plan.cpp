#include "sparse_qr/plan/batch_plan.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "sparse_qr/plan/front_work.hpp"

namespace tessera::qr {
namespace {

/// Calls visit(job) for each panel of a front in a batch, in the order of their product. The first panel of a
/// column of tiles takes three row tiles, and each later one two more under the triangle, down to the
/// staircase.
template <class Visit>
void for_each_batch_panel(const Fronts& fronts, const Front& front, Visit visit) {
  const std::span<const Index32> stair = fronts.stair_of(front);
  for (Index32 k = 0; k * batch_tile < front.triangle_rows(); ++k) {
    const Index32 top = k * batch_tile, count = std::min(batch_tile, front.triangle_rows() - top);
    const Index32 end = stair[blocks_of(top + count) - 1];
    for (Index32 next = k + 1; end - top > 1 && (next == k + 1 || next * batch_tile < end);
         next += panel_tiles - 1) {
      visit(BatchJob{.stacked = next > k + 1,
                     .count = static_cast<std::uint8_t>(count),
                     .height = static_cast<std::uint8_t>(
                         std::min(panel_tiles * batch_tile, end - (next - 1) * batch_tile)),
                     .row_tiles = {k, next, next + 1}});
    }
  }
}

bool has_targets(const BatchJob& panel, Index32 width) {
  return (panel.row_tiles[0] + 1) * batch_tile < width;
}

/// Calls visit(round, job) for a front that is assembled before round 0, and returns how many rounds it
/// takes. A panel waits for the one before it in its column, and for the last update of its new rows. So the
/// columns of tiles follow one another down the front as a wave.
template <class Visit>
Index32 for_each_job(const Fronts& fronts, const Front& front, Index32 width, Visit visit) {
  std::vector<Index32> free_from(divide_up(front.rows, batch_tile));
  Index32 round = 0, rounds = 0;
  for_each_batch_panel(fronts, front, [&](BatchJob job) {
    const std::span<const Index32> tiles(job.row_tiles, divide_up(job.height, batch_tile));
    round = job.stacked ? round + 1 : 0;
    for (const Index32 tile : tiles.subspan(job.stacked ? 1 : 0)) round = std::max(round, free_from[tile]);
    visit(round, job);
    const Index32 end = round + (has_targets(job, width) ? 2 : 1);
    for (const Index32 tile : tiles) free_from[tile] = end;
    rounds = std::max(rounds, end);

    job.kind = BatchJob::Kind::apply;
    for (Index32 j = job.row_tiles[0] + 1; j * batch_tile < width; j += target_tiles) {
      job.column_tiles[0] = j;
      job.column_tiles[1] = (j + 1) * batch_tile < width ? j + 1 : -1;
      visit(round + 1, job);
    }
  });
  for (Index32 i = 0; i * batch_tile < front.triangle_rows(); ++i) {
    const Index32 height = std::min(batch_tile, front.triangle_rows() - i * batch_tile);
    visit(rounds, BatchJob{.kind = BatchJob::Kind::copy_out,
                           .height = static_cast<std::uint8_t>(height),
                           .row_tiles = {i}});
  }
  return rounds + 1;
}

template <class T>
Work job_work(const BatchJob& job) {
  const double entries = 1.0 * (job.height - (job.stacked ? batch_tile : 0)) * batch_tile;
  switch (job.kind) {
    case BatchJob::Kind::factorize:
      return Work::of<T>(2 * entries * job.count, 3 * entries, {0, 1, static_cast<double>(job.count)});
    case BatchJob::Kind::apply:
      return Work::of<T>(2 * entries * target_tiles * batch_tile, (2 * target_tiles + 1) * entries, {0, 1});
    default:
      return Work::of<T>(0, 4 * entries, {0, 1});
  }
}

Index kept_entries(const Fronts& fronts, const Front& front, const BatchJob& job) {
  return job.block_reflector().entries(fronts.stair_of(front).data() +
                                       job.row_tiles[0] * (batch_tile / block_size));
}

/// Returns where they start.
Index32 add_to_maps(BatchPlan& plan, std::span<const Index32> values) {
  plan.maps.insert(plan.maps.end(), values.begin(), values.end());
  return static_cast<Index32>(plan.maps.size() - values.size());
}

/// Adds a front of that size, with its maps into its parent if that is in the batch.
BatchFront& add_front(BatchPlan& plan, const Fronts& fronts, const Front& front, FrontSize size,
                      Index32 parent) {
  BatchFront& added = plan.fronts.emplace_back(BatchFront{size, 0, parent});
  added.first_local = static_cast<Index32>(plan.levels.local_rows);
  plan.levels.local_rows += std::max(size.rows, size.cols);
  if (parent == none) return added;
  added.first_nonpivotal = add_to_maps(plan, fronts.columns_in_parent(front));
  added.first_contribution_row = add_to_maps(plan, fronts.rows_in_parent(front));
  return added;
}

/// Its fronts and their levels, without any in other nodes.
BatchPlan list_fronts(const Fronts& fronts, const Subtree& range, std::span<const PlannedFront> planned) {
  BatchPlan plan;
  const Index32 first = range.first_front, count = range.end_front - first;
  std::vector<Index32> heights(count);
  for (Index32 f = first; f < range.end_front; ++f) {
    const Front& front = fronts.fronts[f];
    const Index32 parent =
        front.parent != none && front.parent < range.end_front ? front.parent - first : none;
    const Index32 first_stair = add_to_maps(plan, fronts.stair_of(front));
    BatchFront& own = add_front(plan, fronts, front, planned[f], parent);
    own.at = static_cast<Index32>(plan.array_entries);
    own.first_stair = first_stair;
    own.first_child = static_cast<Index32>(plan.maps.size());
    for (const Index32 child : fronts.children_of(front)) {
      if (child >= first) plan.maps.push_back(child - first);
    }
    own.child_count = static_cast<Index32>(plan.maps.size()) - own.first_child;
    own.first_pivot = front.first_pivot - planned[first].first_pivot;
    own.first_own_row = front.first_own_row - planned[first].first_own_row;
    own.own_rows = front.own_rows;
    own.exchange_at = static_cast<Index32>(planned[f].exchange_at);
    own.r_at = static_cast<Index32>(planned[f].r_at);
    own.contribution_at = static_cast<Index32>(planned[f].contribution_at);
    plan.array_entries += Index{own.rows} * own.width;
    plan.given_entries +=
        static_cast<Index>(own_entries(fronts, front)) + Index{own.own_rows} * own.appended();
    plan.levels.pivots += own.pivots;
    if (parent != none) heights[parent] = std::max(heights[parent], heights[f - first] + 1);
  }

  std::vector<Index32> by_level(count);
  std::iota(by_level.begin(), by_level.end(), 0);
  std::ranges::stable_sort(by_level, {}, [&](Index32 f) { return heights[f]; });
  plan.levels.first_front = add_to_maps(plan, by_level);
  plan.levels.count = heights[by_level.back()] + 1;
  for (Index32 k = 0; k < count; ++k) plan.levels.ends.at(heights[by_level[k]]) = k + 1;
  return plan;
}

/// Places have 32 bits, and the reflectors take a little more than the front.
constexpr double most_front_entries = 1 << 30;

template <class T>
FrontPanels panels_of_width(const Fronts& fronts, const Front& front, Index32 appended, Index32 width) {
  FrontPanels panels{size_of(front, appended), round_up(front.cols + appended, 2 * cache_line<T>), width,
                     static_cast<Index32>(divide_up(front.triangle_rows(), width))};
  const Index32* const stair = fronts.stair_of(front).data();
  panels.work =
      Work::of<T>(0, 1.0 * front.rows * panels.stride + 2 * entries_from_children(fronts, front, appended) +
                         2.0 * packed_offset(front.triangle_rows(), panels.front.width));
  for (Index32 k = 0; k < panels.count; ++k) {
    const Index32 end = std::min((k + 1) * width, front.triangle_rows());
    panels.ends[k] = std::max(end, stair[blocks_of(end) - 1]);
    const BlockReflector H = panels.block_reflector(k);
    panels.offsets[k + 1] =
        panels.offsets[k] + static_cast<Index32>(H.entries(stair + H.first_row / block_size));
    // geqrf and Vᴴ V; and two products and a triangular solve for each later column.
    const double count = H.count, entries = count * H.rows, later = panels.front.width - end;
    panels.work +=
        Work::of<T>(count * (2 * entries - count * count / 3) + later * (2 * entries + count * count / 2), 0,
                    {1, count, entries});
  }
  return panels;
}

}  // namespace

template <class T>
FrontPanels plan_panels(const Fronts& fronts, const Front& front, Index32 appended) {
  // A product of this depth runs near the speed of a square one.
  constexpr Index32 widest = 256, narrowest = 16;
  constexpr double most_waste = 1.5;
  const double useful = front.flops * (is_complex<T> ? 4 : 1);
  if (1.0 * front.rows * (front.cols + appended + 2 * cache_line<T>) > most_front_entries) return {};
  for (Index32 width = widest;; width /= 2) {
    const FrontPanels panels = panels_of_width<T>(fronts, front, appended, width);
    if (panels.work.flops <= most_waste * useful || width == narrowest ||
        2 * panels.count > FrontPanels::most)
      return panels;
  }
}

template <class T>
double bytes_of_large_front(const Fronts& fronts, const Front& front, const FrontPanels& panels,
                            bool keep_q) {
  const FrontSize& size = panels.front;
  const double given = own_entries(fronts, front) + 1.0 * front.own_rows * size.appended();
  const double data = 1.0 * size.rows * panels.stride + packed_offset(size.triangle_rows(), size.width) +
                      entries_from_children(fronts, front, size.appended()) +
                      (keep_q ? panels.offsets[panels.count] : 0) + 2 * given +
                      (size.appended() + 1.0) * size.pivots;
  // Two panels as V, one as it is factorized and as it is stored, and W.
  const double temporaries = 1.0 * panels.width * (4.0 * size.rows + 3 * panels.width + size.width);
  double maps = size.cols;
  for (const Index32 child : fronts.children_of(front))
    maps += 2.0 * fronts.fronts[child].nonpivotal_cols() + 40;
  return sizeof(T) * std::max(data, temporaries) + sizeof(Index32) * maps;
}

template <class T>
BatchPlan plan_large_front(const Fronts& fronts, const Subtree& range,
                           std::span<const PlannedFront> planned) {
  BatchPlan plan = list_fronts(fronts, range, planned);
  const Front& front = fronts.fronts[range.first_front];
  FrontPanels& panels = plan.panels = plan_panels<T>(fronts, front, planned[range.first_front].appended());
  plan.array_entries = front.rows * panels.stride;
  if (range.keeps_q) {
    plan.reflector_entries = panels.offsets[panels.count];
    plan.reflectors.push_back({panels.front.block_reflector()});
    plan.fronts[0].reflector_count = 1;
  }

  plan.fronts[0].first_child = static_cast<Index32>(plan.maps.size());
  plan.fronts[0].child_count = front.child_count;
  for (Index32 k = 1; k <= front.child_count; ++k) plan.maps.push_back(k);
  for (const Index32 index : fronts.children_of(front)) {
    const PlannedFront& child = planned[index];
    BatchFront& added =
        add_front(plan, fronts, fronts.fronts[index],
                  {0, child.contribution_rows(), child.nonpivotal_cols(), child.nonpivotal_cols()}, 0);
    added.child_node = child.child_node;
    added.exchange_at = static_cast<Index32>(child.exchange_at);
    const auto add_band = [&](Band band, Index32 input, Index offset) {
      plan.bands.push_back({{band, child.pivots, child.cols, offset},
                            input,
                            added.first_nonpivotal,
                            added.first_contribution_row,
                            panels.child_rows});
      panels.child_rows += static_cast<Index32>(band.rows());
    };
    const Band whole = child.contribution_band();
    if (whole.rows() == 0) continue;
    if (child.tile == 0) {
      add_band(whole, child.input, child.contribution_at);
      continue;
    }
    for (Index32 i = whole.first / child.tile, input = child.input; i < child.tiling().panels(); ++i)
      add_band(child.tiling().within(whole, i), input++, 0);
  }
  return plan;
}

template <class T>
BatchShare share_of_batch(const Fronts& fronts, const Front& front, Index32 appended, bool keep_q) {
  const Index32 width = front.cols + appended;
  BatchShare share{.work = Work::of<T>(0)};
  double kept = 0;
  share.rounds = for_each_job(fronts, front, width, [&](Index32 /*round*/, const BatchJob& job) {
    share.work += job_work<T>(job);
    if (keep_q && job.kind == BatchJob::Kind::factorize) kept += kept_entries(fronts, front, job);
  });
  // No two panels of a round share a row tile, and the panels of two rounds are alive at once.
  const double panels = width > batch_tile ? 2.0 * divide_up(front.rows, 2 * batch_tile) : 0;
  const double given = own_entries(fronts, front) + 1.0 * front.own_rows * appended;
  share.bytes = sizeof(T) * (1.0 * front.rows * width + packed_offset(front.triangle_rows(), width) + kept +
                             panels * packed_panel_entries + given + (appended + 1.0) * front.pivots) +
                sizeof(Index32) * (given + 3.0 * front.cols) + sizeof(BatchJob) * share.work.counts[1] +
                sizeof(BatchFront);
  return share;
}

template <class T>
BatchPlan plan_batch(const Fronts& fronts, const Subtree& range, std::span<const PlannedFront> planned) {
  BatchPlan plan = list_fronts(fronts, range, planned);
  plan.rounds.front_entries = plan.array_entries;
  plan.rounds.work = Work::of<T>(0, plan.array_entries + plan.given_entries);

  std::vector<std::vector<BatchJob>> rounds(BatchRounds::most);
  std::vector<Index32> panels(BatchRounds::most), starts(plan.fronts.size());
  for (Index32 f = 0; f < std::ssize(plan.fronts); ++f) {
    const Front& front = fronts.fronts[range.first_front + f];
    BatchFront& own = plan.fronts[f];
    own.first_reflector = static_cast<Index32>(plan.reflectors.size());
    Index32 panel_at = none;
    const Index32 end =
        starts[f] + for_each_job(fronts, front, own.width, [&](Index32 after_start, BatchJob job) {
          const Index32 round = starts[f] + after_start;
          if (job.kind == BatchJob::Kind::factorize && has_targets(job, own.width)) {
            // Even and odd rounds take alternate places.
            const Index place =
                plan.rounds.front_entries + (Index{2} * panels[round]++ + round % 2) * packed_panel_entries;
            plan.array_entries = std::max(plan.array_entries, place + packed_panel_entries);
            job.panel_at = panel_at = static_cast<Index32>(place);
          }
          if (job.kind == BatchJob::Kind::factorize && range.keeps_q) {
            plan.reflectors.push_back(
                {job.block_reflector(), job.row_tiles[0] * batch_tile, 0, plan.reflector_entries});
            ++own.reflector_count;
            job.reflectors_at = static_cast<Index32>(plan.reflector_entries);
            plan.reflector_entries += kept_entries(fronts, front, job);
          }
          if (job.kind == BatchJob::Kind::apply) job.panel_at = panel_at;
          job.front = f;
          plan.rounds.work += job_work<T>(job);
          rounds.at(round).push_back(job);
        });
    if (own.parent != none) starts[own.parent] = std::max(starts[own.parent], end);
  }

  for (std::vector<BatchJob>& round : rounds) {
    if (round.empty()) continue;
    // Blocks start in order, so the longest go first.
    std::ranges::stable_sort(round, {}, &BatchJob::kind);
    plan.jobs.insert(plan.jobs.end(), round.begin(), round.end());
    plan.rounds.ends[plan.rounds.count++] = static_cast<Index32>(plan.jobs.size());
  }
  plan.rounds.work.counts[0] = plan.rounds.count;
  return plan;
}

#define TESSERA_INSTANTIATE(T)                                                                    \
  template BatchShare share_of_batch<T>(const Fronts&, const Front&, Index32, bool);              \
  template FrontPanels plan_panels<T>(const Fronts&, const Front&, Index32);                      \
  template double bytes_of_large_front<T>(const Fronts&, const Front&, const FrontPanels&, bool); \
  template BatchPlan plan_batch<T>(const Fronts&, const Subtree&, std::span<const PlannedFront>); \
  template BatchPlan plan_large_front<T>(const Fronts&, const Subtree&, std::span<const PlannedFront>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
