#include "sparse_qr/plan/tile_choice.hpp"

#include <cmath>

#include <tessera/runtime.hpp>

#include "sparse_qr/plan/front_work.hpp"

namespace tessera::qr {
namespace {

/// Calibration measures whole fronts up to this size, and each worker keeps room for the largest.
constexpr double largest_whole_bytes = 6e6;
/// Laws are not exact enough to tell plans apart that differ by less, and a matrix that needs mending is
/// factorized once more if its tiles were tuned.
constexpr double clear_gain = 1.2;
/// Tiles also cost what no task's time shows: workers wake for them, and the submitter takes their cores.
constexpr double gain_from_tiling = 1.25;

/// Weighs the ways to factorize a front, under some laws and for some workers.
template <class T>
class Scales {
 public:
  Scales(const Fronts& all, std::span<const Work> work, const ScheduleOptions& options)
      : all_(all), options_(options), costs_(options.costs), whole_(work.size()) {
    std::ranges::transform(work, whole_.begin(),
                           [&](const Work& each) { return costs_.subtree(each) - costs_.subtree.fixed; });
    shares_ = shares_of_workers(all.fronts, whole_, workers_);
  }

  /// Zero if it is better whole.
  Index32 best_tile_of(Index f) const {
    const Front& front = all_.fronts[f];
    if (front.rows == 0 || (fits(f) && whole_[f] < 2 * least_overhead_)) return 0;
    const FrontShape shape = shape_of(all_, front, options_);
    const Index32 tile = best_tile<T>(shape, workers_of(f), costs_);
    if (!fits(f)) return tile;
    const bool gains =
        tile < std::max(front.rows, front.cols) &&
        whole_[f] > gain_from_tiling * forecast_tiled<T>(shape, tile, costs_).on(workers_of(f));
    return gains ? tile : 0;
  }

  /// With the time for which the front keeps its share of the workers.
  std::pair<FrontChoice, double> with_tile(Index f, Index32 tile) const {
    if (tile == 0) return {{}, whole_[f] * std::clamp<double>(shares_[f], 1, workers_)};
    const Grouping grouping =
        best_grouping<T>(shape_of(all_, all_.fronts[f], options_), tile, workers_of(f), costs_);
    return {{.tile = tile, .tiles_per_task = grouping.tiles_per_task}, grouping.seconds * workers_of(f)};
  }

  /// Ranks share a front by columns of tiles, and hold whole rows of them as they pass. So their work and
  /// their memory are even only if each has several. Returns `tile` unless it is far too large for that.
  Index32 tile_for_ranks(Index f, Index32 tile) const {
    constexpr Index32 columns_each = 3, step = 48;
    const auto ranks =
        static_cast<Index32>(std::min<double>(std::ceil(shares_[f] / options_.workers), options_.ranks));
    const Index32 cols = all_.fronts[f].cols;
    if (ranks <= 1 || cols <= 2 * least_block) return tile;
    const Index32 smaller = std::max(2, cols / (columns_each * ranks * step)) * step;
    return tile >= 2 * smaller ? smaller : tile;
  }

 private:
  double bytes_of(Index f) const { return 1.0 * sizeof(T) * all_.fronts[f].rows * all_.fronts[f].cols; }
  bool fits(Index f) const { return bytes_of(f) <= largest_whole_bytes; }
  /// Submission is never far ahead of the workers, so a large front has few others beside it.
  double workers_of(Index f) const {
    return std::clamp<double>(std::max(shares_[f], bytes_of(f) / Runtime::slack_bytes_per_worker), 1,
                              workers_);
  }

  const Fronts& all_;
  const ScheduleOptions& options_;
  const TaskCosts& costs_;
  const int workers_ = options_.workers * options_.ranks;
  /// What the fewest tiles that two workers could share would cost the runtime.
  double least_overhead_ = costs_.overhead(30, 6, 15);
  std::vector<double> whole_;
  std::vector<double> shares_;
};

}  // namespace

std::vector<double> shares_of_workers(std::span<const Front> fronts, std::span<const double> seconds,
                                      int workers) {
  const Index count = std::ssize(fronts);
  // One more place stands for the parent of the roots.
  const auto parent = [&](Index f) { return fronts[f].parent == none ? count : fronts[f].parent; };
  std::vector<double> below(count + 1, 0.0);
  for (Index f = 0; f < count; ++f) below[parent(f)] += below[f] + seconds[f];
  std::vector<double> shares(count + 1, workers);
  for (Index f = count - 1; f >= 0; --f)
    shares[f] = below[parent(f)] > 0 ? shares[parent(f)] * (below[f] + seconds[f]) / below[parent(f)] : 0;
  return shares;
}

FrontShape shape_of(const Fronts& fronts, const Front& front, const ScheduleOptions& options) {
  return {{0, front.rows, front.cols, front.cols + options.appended},
          fronts.stair_of(front).data(),
          options.tiles_per_task(),
          entries_from_children(fronts, front, options.appended),
          own_entries(fronts, front)};
}

template <class T>
TileChoice choose_tiles(const Fronts& all, std::span<const Work> work, const ScheduleOptions& options,
                        bool may_tune) {
  std::vector<FrontChoice> choices(all.fronts.size());
  if (const std::optional<Index> forced = options.tile_size) {
    std::ranges::transform(all.fronts, choices.begin(), [&](const Front& front) {
      if (front.rows == 0 || std::max(front.rows, front.cols) <= *forced) return FrontChoice();
      return FrontChoice{.tile = static_cast<Index32>(*forced), .tiles_per_task = options.tiles_per_task()};
    });
    return {std::move(choices)};
  }

  const ScheduleOptions built_in{reproducible_workers, TaskCosts::of<T>({})};
  const Scales<T> reference(all, work, built_in), here(all, work, options);
  std::vector<std::pair<Index, FrontChoice>> changes;
  double reference_total = 0, tuned_total = 0;
  for (Index f = 0; f < std::ssize(choices); ++f) {
    double seconds = 0;
    std::tie(choices[f], seconds) = here.with_tile(f, reference.best_tile_of(f));
    reference_total += seconds;
    if (const Index32 tile = may_tune ? here.best_tile_of(f) : choices[f].tile; tile != choices[f].tile) {
      const auto [tuned, tuned_seconds] = here.with_tile(f, tile);
      if (tuned_seconds < seconds) changes.emplace_back(f, tuned);
      seconds = std::min(seconds, tuned_seconds);
    }
    tuned_total += seconds;
  }
  bool is_reference = reference_total <= clear_gain * tuned_total;
  if (is_reference) changes.clear();
  for (const auto& [f, tuned] : changes) choices[f] = tuned;
  for (Index f = 0; f < std::ssize(choices) && may_tune && options.ranks > 1; ++f) {
    const Index32 tile = here.tile_for_ranks(f, choices[f].tile);
    if (tile == choices[f].tile) continue;
    choices[f] = here.with_tile(f, tile).first;
    is_reference = false;
  }
  return {std::move(choices), is_reference};
}

#define TESSERA_INSTANTIATE(T) \
  template TileChoice choose_tiles<T>(const Fronts&, std::span<const Work>, const ScheduleOptions&, bool);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
