#include "sparse_qr/plan/gpu_choice.hpp"

#include <numeric>

#include "sparse_qr/plan/batch_plan.hpp"
#include "sparse_qr/plan/front_work.hpp"

namespace tessera::qr {
namespace {

/// Places in a batch have 32 bits, and one that is asked for without a GPU takes a worker's scratch space.
constexpr double largest_batch_bytes = 3e9;
constexpr double largest_host_batch_bytes = 64e6;
/// Below this side a front is not weighed as a large one, and above the next it is not weighed for a batch.
constexpr Index32 least_tiled_side = 256;
constexpr Index32 largest_batched_side = 4096;
/// With several batches, copies overlap their work, and the CPUs can take some of the subtrees.
constexpr int least_batches_per_gpu = 4;

/// Consecutive subtrees, as one batch.
struct Forest {
  Index32 first = 0;
  Index32 end = 0;
  BatchShare share{};
  double bytes_copied = 0;
  double cpu_seconds = 0;
  Index roots = 0;

  void add(const Forest& other) {
    first = std::min(first, other.first);
    end = std::max(end, other.end);
    share.rounds = std::max(share.rounds, other.share.rounds);
    share.bytes += other.share.bytes;
    share.work += other.share.work;
    bytes_copied += other.bytes_copied;
    cpu_seconds += other.cpu_seconds;
    roots += other.roots;
  }

  double gpu_seconds(const GpuCosts& gpus) const {
    Work work = share.work;
    work.counts[0] = share.rounds;
    // The rows of each root may need a task to assemble them.
    return gpus.batch(work) + gpus.copy_seconds(bytes_copied) +
           static_cast<double>(roots) * gpus.tasks.assemble.fixed;
  }
};

/// On a share of the workers that may be less than one of them.
double seconds_on(const Forecast& forecast, double workers) {
  return forecast.on(std::max(workers, 1.0)) / std::clamp(workers, 1e-9, 1.0);
}

template <class T>
class Chooser {
 public:
  Chooser(const Fronts& all, std::span<const Work> work, const ScheduleOptions& options,
          std::vector<FrontChoice>& choices)
      : all_(all),
        options_(options),
        gpus_(options.gpus),
        choices_(choices),
        forced_(options.batches == true || options.forces_gpus) {
    for (const Work& each : work)
      seconds_.push_back(options.costs.subtree(each) - options.costs.subtree.fixed);
    most_bytes_ =
        gpus_.count > 0 ? std::min(largest_batch_bytes, gpus_.largest_task) : largest_host_batch_bytes;
    most_seconds_ =
        options.batches == true || gpus_.count == 0
            ? INFINITY
            : std::accumulate(seconds_.begin(), seconds_.end(), 0.0) / (least_batches_per_gpu * gpus_.count);
  }

  /// Each forest goes to the kind of worker that would be done with it first, after those before it.
  void choose_batches() {
    double on_gpus = 0, on_cpus = 0;
    for (const Forest& forest : find_forests()) {
      const double seconds = forest.gpu_seconds(gpus_);
      if (!forced_ &&
          (seconds >= forest.cpu_seconds ||
           (on_gpus + seconds) / gpus_.count >= (on_cpus + forest.cpu_seconds) / options_.workers)) {
        on_cpus += forest.cpu_seconds;
        continue;
      }
      on_gpus += seconds;
      std::fill(&choices_[forest.first], choices_.data() + forest.end, FrontChoice{0, forest.end, true});
    }
  }

  /// Children come first, so each front knows which of their rows would cross the bus.
  void choose_large_fronts() {
    const std::vector<double> shares = shares_of_workers(all_.fronts, seconds_, 1);
    for (Index32 f = 0; f < std::ssize(choices_); ++f) {
      const Front& front = all_.fronts[f];
      if (choices_[f].on_gpu) continue;
      if (options_.tile_size && choices_[f].tile != 0) {
        choices_[f].on_gpu = true;
        continue;
      }
      if (!options_.forces_gpus && (front.rows == 0 || std::max(front.rows, front.cols) < least_tiled_side))
        continue;
      const double gpus = shares[f] * gpus_.count;
      const auto [choice, on_gpus] = best_on_gpus(f, gpus);
      if (options_.forces_gpus ||
          seconds_on(on_gpus, gpus) + seconds_to_bring(front, true) <
              seconds_on(on_cpus(f), shares[f] * options_.workers) + seconds_to_bring(front, false))
        choices_[f] = choice;
    }
  }

 private:
  Forecast on_cpus(Index32 f) const {
    if (choices_[f].tile == 0) return {seconds_[f], seconds_[f]};
    return forecast_tiled<T>(shape_of(all_, all_.fronts[f], options_), choices_[f].tile, options_.costs);
  }

  double seconds_to_bring(const Front& front, bool to_gpus) const {
    double bytes = 0;
    for (const Index32 child : all_.children_of(front)) {
      if (choices_[child].on_gpu != to_gpus)
        bytes +=
            1.0 * sizeof(T) * size_of(all_.fronts[child], options_.appended).contribution_band().entries();
    }
    return gpus_.download({.bytes = bytes});
  }

  /// Whole if it fits. Tiles are zeroed on the host, and their R comes back.
  std::pair<FrontChoice, Forecast> best_on_gpus(Index32 f, double gpus) const {
    const Front& front = all_.fronts[f];
    const FrontPanels panels = plan_panels<T>(all_, front, options_.appended);
    if (panels.width > 0 &&
        (gpus_.count == 0 ||
         bytes_of_large_front<T>(all_, front, panels, options_.keep_q) <= gpus_.largest_task)) {
      const double seconds =
          gpus_.front(panels.work) + gpus_.copy_seconds(2 * sizeof(T) * own_entries(all_, front));
      return {{.batch_end = f + 1, .on_gpu = true, .is_large_front = true}, {seconds, seconds}};
    }
    const FrontShape shape = shape_of(all_, front, options_);
    const Index32 tile = best_tile<T>(shape, std::max(gpus, 1.0), gpus_.tasks);
    const Forecast tiled = forecast_tiled<T>(shape, tile, gpus_.tasks);
    const double coming_back =
        gpus_.download({.bytes = 1.0 * sizeof(T) * size_of(front, options_.appended).r_band().entries()});
    return {{tile, 0, true, shape.tiles_per_task}, {tiled.work + coming_back, tiled.path + coming_back}};
  }

  bool fits(const Forest& forest) const {
    return forest.share.rounds <= BatchRounds::most && forest.share.bytes <= most_bytes_ &&
           (forest.cpu_seconds <= most_seconds_ || forest.end - forest.first == 1);
  }

  /// The front by itself, unless it is better as a large one.
  std::optional<Forest> alone(Index32 f) const {
    const Front& front = all_.fronts[f];
    const Index32 side = std::max(front.rows, front.cols);
    if (side > largest_batched_side || (options_.tile_size && choices_[f].tile != 0)) return std::nullopt;
    const Forest forest{f, f + 1, share_of_batch<T>(all_, front, options_.appended, options_.keep_q),
                        sizeof(T) * (2 * own_entries(all_, front) + front.pivots), seconds_[f]};
    if (options_.batches == true || gpus_.count == 0 || side < least_tiled_side || front.rows == 0)
      return forest;
    return forest.gpu_seconds(gpus_) <= best_on_gpus(f, 1).second.work ? std::optional(forest) : std::nullopt;
  }

  /// The largest subtrees that fit, with siblings joined while they do.
  std::vector<Forest> find_forests() const {
    const auto count = static_cast<Index32>(choices_.size());
    std::vector<std::optional<Forest>> subtrees(count);
    for (Index32 f = 0; f < count; ++f) {
      const std::span<const Index32> children = all_.children_of(all_.fronts[f]);
      if (!std::ranges::all_of(children, [&](Index32 child) { return subtrees[child].has_value(); }))
        continue;
      std::optional<Forest> forest = alone(f);
      if (!forest) continue;
      const Index32 own_rounds = std::exchange(forest->share.rounds, 0);
      for (const Index32 child : children) forest->add(subtrees[child].value());
      forest->share.rounds += own_rounds;
      forest->roots = 1;
      if (fits(*forest)) subtrees[f] = forest;
    }

    std::vector<Forest> forests;
    for (Index32 f = 0; f < count; ++f) {
      const Index32 parent = all_.fronts[f].parent;
      const std::optional<Forest>& subtree = subtrees[f];
      if (!subtree || (parent != none && subtrees[parent])) continue;
      if (!forests.empty() && forests.back().end == subtree->first &&
          all_.fronts[subtree->first - 1].parent == parent) {
        Forest joined = forests.back();
        joined.add(*subtree);
        if (fits(joined)) {
          forests.back() = joined;
          continue;
        }
      }
      forests.push_back(*subtree);
    }
    return forests;
  }

  const Fronts& all_;
  const ScheduleOptions& options_;
  const GpuCosts& gpus_;
  std::vector<FrontChoice>& choices_;
  bool forced_;
  std::vector<double> seconds_;
  double most_bytes_ = 0;
  double most_seconds_ = 0;
};

}  // namespace

template <class T>
bool choose_for_gpus(const Fronts& fronts, std::span<const Work> work, const ScheduleOptions& options,
                     std::vector<FrontChoice>& choices) {
  const bool weighs = options.forces_gpus || (options.gpus.count > 0 && !options.tile_size);
  if (!weighs && options.batches != true) return false;
  Chooser<T> chooser(fronts, work, options, choices);
  if (options.batches.value_or(true)) chooser.choose_batches();
  if (weighs) chooser.choose_large_fronts();
  return std::ranges::any_of(choices, &FrontChoice::on_gpu);
}

#define TESSERA_INSTANTIATE(T)                                                                   \
  template bool choose_for_gpus<T>(const Fronts&, std::span<const Work>, const ScheduleOptions&, \
                                   std::vector<FrontChoice>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
