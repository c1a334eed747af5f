#include "sparse_product/wavefront.hpp"

#include <algorithm>
#include <utility>

namespace tessera::sparse {
namespace {

/// Work is counted in slots. A row of blocks costs as much as this many, and a task should take a microsecond
/// or two.
constexpr Index work_of_group = 30, least_run = 4000, most_runs = 1 << 15;

class Cutter {
 public:
  Cutter(const PieceView<std::byte>& blocks, Index rows, bool lower)
      : blocks_(blocks), rows_(rows), lower_(lower), side_(blocks.format.block_rows) {}

  /// Of the groups before that one.
  Index work_before(Index g) const {
    return static_cast<Index>(blocks_.groups[g].first_step) * values_per_step(blocks_.format) +
           g * work_of_group;
  }

  /// Calls visit(first, last) with the columns of each of a group's blocks.
  void for_each_block(Index g, auto visit) const {
    for (Index step = blocks_.groups[g].first_step, end = blocks_.groups[g + 1].first_step; step < end;
         ++step) {
      const Index first = Index{blocks_.groups[g].column} + blocks_.index_at(step);
      visit(first, std::min(first + blocks_.format.block_cols, rows_) - 1);
    }
  }

  /// A mesh in its natural order has a line or a plane between two breaks. Cut alike, their runs depend on
  /// those beside them in the last one, and so form diagonals that can run together.
  Partition cut(Index workers) const {
    constexpr Index runs_per_worker = 4;
    const Index groups = blocks_.group_count;
    const Index length = std::max(least_run, work_before(groups) / most_runs);
    std::vector<Index> bounds = {0};
    for (Index g = 1, first = 0; g <= groups; ++g) {
      const Index work = work_before(g) - work_before(first);
      if (g < groups && (work < length || work_across(g) < 2 * length)) continue;
      const Index runs =
          std::clamp<Index>(std::min<Index>(work / length, runs_per_worker * workers), 1, g - first);
      for (Index k = 1; k <= runs; ++k)
        bounds.push_back(std::min(rows_, (first + (g - first) * k / runs) * side_));
      first = g;
    }
    return Partition::at(std::move(bounds));
  }

 private:
  /// The work between the later of the two groups around a boundary and the nearest that it needs.
  Index work_across(Index boundary) const {
    Index nearest = lower_ ? 0 : blocks_.group_count;
    for_each_block(lower_ ? boundary : boundary - 1, [&](Index first, Index last) {
      nearest =
          lower_ ? std::max(nearest, std::min(last / side_ + 1, boundary)) : std::min(nearest, first / side_);
    });
    return std::abs(work_before(boundary) - work_before(nearest));
  }

  const PieceView<std::byte>& blocks_;
  Index rows_;
  bool lower_;
  Index side_;
};

}  // namespace

std::optional<Wavefront> find_wavefront(const PieceView<std::byte>& blocks, Index rows, bool lower,
                                        int workers) {
  // A dependency costs as much as this many slots, and a short solve does not repay waking the workers.
  constexpr Index work_of_link = 300, least_total = 25 * least_run;
  constexpr double least_parallelism = 1.5;
  const Cutter cutter(blocks, rows, lower);
  const Index total = cutter.work_before(blocks.group_count), side = blocks.format.block_rows;
  if (total < least_total) return std::nullopt;
  Wavefront wavefront{cutter.cut(workers), {}};
  const Partition& runs = wavefront.runs;
  const auto count = static_cast<Index32>(runs.tiles());
  std::vector<Index32> run_of(rows), seen_by(count, -1);
  for (Index32 k = 0; k < count; ++k) std::fill_n(run_of.begin() + runs.start(k), runs.extent(k), k);

  wavefront.reached.resize(count);
  std::vector<Index> starts(count), ends(count);
  Index links = 0;
  for (Index32 position = 0; position < count; ++position) {
    const Index32 k = lower ? position : count - 1 - position;
    const Index first = runs.start(k) / side, end = divide_up(runs.start(k + 1), side);
    seen_by[k] = k;
    for (Index g = first; g < end; ++g) {
      cutter.for_each_block(g, [&](Index left, Index right) {
        for (Index32 other = run_of[left]; other <= run_of[right]; ++other) {
          if (std::exchange(seen_by[other], k) != k) wavefront.reached[k].push_back(other);
        }
      });
    }
    links += std::ssize(wavefront.reached[k]);
    if (links * work_of_link > total) return std::nullopt;
    for (const Index32 other : wavefront.reached[k]) starts[k] = std::max(starts[k], ends[other]);
    ends[k] = starts[k] + cutter.work_before(end) - cutter.work_before(first);
    // Padding may reach a later run, which then has to wait.
    for (const Index32 other : wavefront.reached[k]) starts[other] = std::max(starts[other], ends[k]);
  }
  if (least_parallelism * static_cast<double>(std::ranges::max(ends)) > static_cast<double>(total))
    return std::nullopt;
  return wavefront;
}

}  // namespace tessera::sparse
