#include "sparse_qr/plan/gpu_choice.hpp"

#include <numeric>

#include "sparse_qr/plan/batch_plan.hpp"
#include "sparse_qr/plan/front_work.hpp"

namespace tessera::qr {
namespace {

/// Places in a batch have 32 bits, and one that is asked for without a GPU takes a worker's scratch space.
constexpr double largest_batch_bytes = 3e9;
constexpr double largest_host_batch_bytes = 64e6;
/// Below this side a front is not weighed against tiles, and above the next it is not weighed for a batch.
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
    return batch_seconds(work, bytes_copied, gpus) + static_cast<double>(roots) * gpus.tasks.assemble.fixed;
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
        forced_(options.batches == true) {
    for (const Work& each : work)
      seconds_.push_back(options.costs.subtree(each) - options.costs.subtree.fixed);
    most_bytes_ =
        gpus_.count > 0 ? std::min(largest_batch_bytes, gpus_.largest_task) : largest_host_batch_bytes;
    most_seconds_ = forced_ ? INFINITY
                            : std::accumulate(seconds_.begin(), seconds_.end(), 0.0) /
                                  (least_batches_per_gpu * gpus_.count);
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

  void choose_tiled_fronts() {
    const std::vector<double> shares = shares_of_workers(all_.fronts, seconds_, 1);
    for (std::size_t f = 0; f < choices_.size(); ++f) {
      const Front& front = all_.fronts[f];
      if (choices_[f].on_gpu || front.rows == 0 || std::max(front.rows, front.cols) < least_tiled_side)
        continue;
      const FrontShape shape = shape_of(all_, front, options_);
      const Forecast on_cpus = choices_[f].tile != 0
                                   ? forecast_tiled<T>(shape, choices_[f].tile, options_.costs)
                                   : Forecast{seconds_[f], seconds_[f]};
      const double gpus = shares[f] * gpus_.count;
      const Index32 tile = best_tile<T>(shape, std::max(gpus, 1.0), gpus_.tasks);
      Forecast on_gpus = forecast_tiled<T>(shape, tile, gpus_.tasks);
      const double coming_back = gpus_.download(
          {.bytes = 1.0 * sizeof(T) * packed_offset(front.triangle_rows(), shape.tiling.width)});
      on_gpus = {on_gpus.work + coming_back, on_gpus.path + coming_back};
      if (seconds_on(on_gpus, gpus) < seconds_on(on_cpus, shares[f] * options_.workers))
        choices_[f] = {tile, 0, true, shape.tiles_per_task};
    }
  }

 private:
  bool fits(const Forest& forest) const {
    return forest.share.rounds <= BatchRounds::most && forest.share.bytes <= most_bytes_ &&
           forest.cpu_seconds <= most_seconds_;
  }

  /// The front by itself, unless it is better tiled.
  std::optional<Forest> alone(Index32 f) const {
    const Front& front = all_.fronts[f];
    const Index32 side = std::max(front.rows, front.cols);
    if (side > largest_batched_side || (options_.tile_size && choices_[f].tile != 0)) return std::nullopt;
    const Forest forest{
        f, f + 1, share_of_batch<T>(all_, front, options_.appended, options_.keep_q),
        sizeof(T) * (2 * own_entries(all_, front) + size_of(front, options_.appended).r_band().entries()),
        seconds_[f]};
    if (forced_ || side < least_tiled_side || front.rows == 0) return forest;
    const FrontShape shape = shape_of(all_, front, options_);
    const Forecast tiled = forecast_tiled<T>(shape, best_tile<T>(shape, 1, gpus_.tasks), gpus_.tasks);
    return forest.gpu_seconds(gpus_) <= tiled.work ? std::optional(forest) : std::nullopt;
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

double batch_seconds(const Work& work, double bytes_copied, const GpuCosts& gpus) {
  return gpus.batch(work) + gpus.download({.bytes = bytes_copied}) + 8 * gpus.download.fixed;
}

template <class T>
bool choose_for_gpus(const Fronts& fronts, std::span<const Work> work, const ScheduleOptions& options,
                     std::vector<FrontChoice>& choices) {
  const bool weighs = options.gpus.count > 0 && !options.tile_size;
  if (!weighs && options.batches != true) return false;
  Chooser<T> chooser(fronts, work, options, choices);
  if (options.batches.value_or(true)) chooser.choose_batches();
  if (weighs) chooser.choose_tiled_fronts();
  return std::ranges::any_of(choices, &FrontChoice::on_gpu);
}

#define TESSERA_INSTANTIATE(T)                                                                   \
  template bool choose_for_gpus<T>(const Fronts&, std::span<const Work>, const ScheduleOptions&, \
                                   std::vector<FrontChoice>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
