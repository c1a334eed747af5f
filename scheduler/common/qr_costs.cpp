#include "common/qr_costs.hpp"

#include <cmath>

#include "qr/codelets.hpp"
#include "qr/steps.hpp"
#include "qr/work.hpp"

namespace tessera::qr {

template <class T>
TaskCosts TaskCosts::of(const Profile& profile, int workers) {
  const Codelets<T>& all = codelets<T>();
  const auto law = [&](const auto& codelet) { return profile.cost(codelet.info(), Work::of<T>(0)); };
  TaskCosts costs{law(all.factorize_subtree),     law(all.activate_rows),
                  law(all.assemble_rows),         law(all.factorize_panel),
                  law(all.apply_reflectors),      law(all.pack_rows),
                  law(all.traverse_fronts),       profile.cost(step_codelet().info(), {}),
                  profile.cost(Overhead::task),   profile.cost(Overhead::tile),
                  profile.cost(Overhead::wake),   profile.cost(Overhead::fresh_memory),
                  profile.cost(Overhead::message)};
  costs.workers = workers;
  return costs;
}

template <class T>
GpuCosts GpuCosts::of(const Runtime& runtime, Index32 tiles_per_task) {
  if (runtime.machine().gpus == 0) return {};
  const std::shared_ptr<const Profile> profile = runtime.planning_profile();
  const Codelets<T>& all = codelets<T>();
  const WorkerKind gpu{Device::cuda};
  const auto law = [&](const auto& codelet) { return profile->cost(codelet.info(), Work::of<T>(0), gpu); };
  GpuCosts costs{runtime.machine().gpus,
                 TaskCosts::of<T>(*profile),
                 law(all.factorize_batch),
                 law(all.factorize_front),
                 law(all.traverse_batch),
                 profile->cost(Overhead::download, gpu),
                 static_cast<double>(runtime.machine().largest_gpu_task())};
  costs.tasks.activate = profile->cost(Overhead::upload, gpu);
  costs.tasks.assemble = law(all.assemble_rows);
  costs.tasks.panel = law(all.factorize_panel);
  costs.tasks.update = law(all.apply_reflectors);
  costs.tasks.pack = law(all.pack_rows);
  // An update has its tiles, the reflectors of each, and the triangle's tile; one more covers the padding.
  costs.tasks.largest_tile =
      static_cast<Index32>(std::sqrt(costs.largest_task / sizeof(T) / (2 * tiles_per_task + 3)));
  return costs;
}

template <class T>
Forecast forecast_tiled(const FrontShape& front, Index32 tile, const TaskCosts& costs) {
  Tiling tiling = front.tiling;
  tiling.tile = tile;
  const Index last = tiling.col_tiles() - 1;
  Forecast total;
  double submission = 0;
  for (Index32 k = 0, active = 0; k < tiling.panels(); ++k) {
    const auto end = static_cast<Index32>(tiling.end_tile_row(front.stair, k));
    const auto across = static_cast<double>(last + 1 - k);
    const auto width = static_cast<double>(tiling.width - k * tile);
    for (; active < end; ++active) {
      const double share = static_cast<double>(tiling.tile_rows(active)) / tiling.rows;
      total.work += costs.activate(assembly_work<T>(width * tiling.tile_rows(active),
                                                    share * front.entries_from_children,
                                                    share * front.own_entries * across));
      submission += costs.overhead(1, across, across);
    }
    // The parts of a panel follow one another, and so do their updates of a column, which the next panel
    // needs.
    double longest = 0, in_turn = 0;
    for (Index32 first = k; first < end; first += front.tiles_per_task) {
      const PanelPart part(tiling, front.stair, k, first, std::min(end, first + front.tiles_per_task));
      const double each = costs.overhead(1, part.end - part.first + 3, 0);
      submission += across * each + costs.overhead(0, 0, 1);
      const auto update = [&](Index j) {
        return j > k && j <= last ? costs.update(part_work<T>(part, j, false)) : 0;
      };
      const double panel = costs.panel(part_work<T>(part, k, true));
      const double next = update(k + 1);
      total.work += panel + (last > k + 1 ? (across - 2) * next : 0) + update(last);
      longest = std::max(longest, panel + next + 2 * each);
      in_turn += std::max(panel, next) + each;
    }
    total.path = std::max(total.path + longest, in_turn);
    total.work += costs.pack(packing_work<T>(width * tiling.tile_rows(k)));
    submission += costs.overhead(2, across, 1);
  }
  total.work = std::max(total.work + submission, submission * costs.workers);
  return total;
}

template <class T>
Index32 best_tile(const FrontShape& front, double workers, const TaskCosts& costs) {
  // Whole cache lines of every type, and whole strips of the kernels.
  constexpr std::array<Index32, 9> sizes = {48, 96, 144, 192, 240, 384, 576, 1152, 2304};
  const Index32 side = std::max(front.tiling.rows, front.tiling.width);
  // No front needs more than a few thousand tiles a side, and weighing those would take long.
  constexpr Index32 most_tiles = 2048, usual = 3;
  Index last = 0, first = 0;
  while (last + 1 < std::ssize(sizes) && sizes[last] < side && sizes[last + 1] <= costs.largest_tile) ++last;
  while (first < last && side / sizes[first] > most_tiles) ++first;
  const auto seconds = [&](Index k) { return forecast_tiled<T>(front, sizes[k], costs).on(workers); };

  // Small tiles take longest to weigh, so the search goes down only while they gain.
  const Index start = std::clamp<Index>(usual, first, last);
  Index best = start;
  double least = seconds(start);
  const auto improves = [&](Index k) {
    const double time = seconds(k);
    if (time >= least) return false;
    std::tie(best, least) = std::pair(k, time);
    return true;
  };
  for (Index k = start - 1; k >= first && improves(k);) --k;
  for (Index k = start + 1; k <= last; ++k) improves(k);
  return sizes[best];
}

template <class T>
Grouping best_grouping(FrontShape front, Index32 tile, double workers, const TaskCosts& costs) {
  constexpr double least_gain = 1.02;
  Grouping best{front.tiles_per_task, forecast_tiled<T>(front, tile, costs).on(workers)};
  for (front.tiles_per_task /= 2; front.tiles_per_task > 0 && workers > 1; front.tiles_per_task /= 2) {
    if (Index{front.tiles_per_task} * tile >= front.tiling.rows) continue;
    const double seconds = forecast_tiled<T>(front, tile, costs).on(workers);
    if (seconds > best.seconds) break;
    if (least_gain * seconds < best.seconds) best = {front.tiles_per_task, seconds};
  }
  return best;
}

#define TESSERA_INSTANTIATE(T)                                                       \
  template TaskCosts TaskCosts::of<T>(const Profile&, int);                          \
  template GpuCosts GpuCosts::of<T>(const Runtime&, Index32);                        \
  template Forecast forecast_tiled<T>(const FrontShape&, Index32, const TaskCosts&); \
  template Grouping best_grouping<T>(FrontShape, Index32, double, const TaskCosts&); \
  template Index32 best_tile<T>(const FrontShape&, double, const TaskCosts&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
