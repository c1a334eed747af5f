#include "sparse_qr/factorize/inversion_graph.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "sparse_qr/factorize/roving_tile.hpp"
#include "sparse_qr/plan/node_order.hpp"

namespace tessera::qr {
namespace {

/// A node's inverses are found on its leader, even if its R is shared.
template <class T>
class InversionGraph {
  using Stage = InversionTask::Stage;

 public:
  InversionGraph(const Caller& caller, const Factors<T>& factors, const InversionRequest<T>& request)
      : runtime_(caller.runtime),
        factors_(factors),
        fronts_(factors.plan->fronts()),
        schedule_(factors.plan->schedule()),
        options_(factors.plan->task_options(caller.stop)),
        passes_factor_(request.passes_factor),
        finds_leverages_(request.rows != nullptr),
        wanted_(runtime_, request.wanted),
        rows_(runtime_, request.rows != nullptr ? *request.rows : Input<T>()),
        results_(schedule_.nodes.size()) {}

  std::vector<std::vector<T>> run() {
    std::vector<Index32> order = postorder_of(schedule_);
    std::ranges::reverse(order);
    for (const Index32 s : order) {
      if (schedule_.nodes[s].group.has(rank_) && is_needed(s)) submit_node(s);
    }
    std::vector<std::vector<T>> results(results_.size());
    for (std::size_t s = 0; s < results.size(); ++s) {
      if (results_[s].size() == 0) continue;
      runtime_.wait(results_[s]);
      results[s].assign(results_[s].values().begin(), results_[s].values().end());
    }
    return results;
  }

 private:
  /// A front's inverse, until this rank has submitted the nodes below that need it.
  struct Inverse {
    std::vector<RovingTile<T>> tiles;
    Index32 tile = 0;
    Index32 users = 0;
  };

  bool is_needed(Index32 s) const {
    const Subtree& own = schedule_.nodes[s].fronts;
    return std::ranges::count(wanted_->is_needed.subspan(own.first_front, own.end_front - own.first_front),
                              1) > 0;
  }
  Index32 front_above(Index32 s) const {
    return fronts_.fronts[schedule_.nodes[s].fronts.end_front - 1].parent;
  }

  Inverse& inverse_of(Index32 f, const TaskNode& node) {
    Inverse& inverse = inverses_[f];
    const Index32 cols = fronts_.fronts[f].cols;
    inverse.tile = node.block > 0 ? node.block : cols;
    while (std::ssize(inverse.tiles) < divide_up(cols, inverse.tile))
      inverse.tiles.emplace_back(*factors_.plan, inverse_stride<T>(inverse.tile), cols, node.leader);
    return inverse;
  }

  void release_unless_used(Index32 f) {
    const auto found = inverses_.find(f);
    if (found == inverses_.end() || found->second.users > 0) return;
    for (RovingTile<T>& tile : found->second.tiles) tile.release();
    inverses_.erase(found);
  }

  void submit_node(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    if (node.leader == rank_) {
      submit_own_node(s);
    } else if (node.is_shared()) {
      for (auto i = static_cast<Index32>(divide_up(node.pivots, node.block)) - 1; i >= 0; --i)
        bring_bands(s, i);
    }
    for (const Index32 child : schedule_.children[s]) {
      if (!is_needed(child)) continue;
      Inverse& inverse = inverse_of(front_above(child), node);
      for (RovingTile<T>& tile : inverse.tiles) tile.copy_to(schedule_.nodes[child].leader);
      if (schedule_.nodes[child].leader == rank_) ++inverse.users;
    }
    for (const Index32 child : schedule_.children[s]) release_unless_used(front_above(child));
    release_unless_used(node.fronts.first_front);
  }

  void submit_own_node(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    const Index32 first = node.fronts.first_front, end = node.fronts.end_front, parent = front_above(s);
    results_[s] = Vector<T>(runtime_, wanted_->starts[end] - wanted_->starts[first], untiled, Fill::none);
    Inverse no_parent;
    Inverse& above = parent != none ? inverses_.at(parent) : no_parent;
    const InversionTask task{.passes_factor = passes_factor_,
                             .finds_leverages = finds_leverages_,
                             .first_front = first,
                             .end_front = end,
                             .parents_tile = above.tile,
                             .tile = node.block};
    const std::vector<Tile<T>> sources = all_here<T>(above.tiles);
    node.block > 0 ? submit_large_front(s, task, sources) : submit_subtree(s, task, sources);
    --above.users;
    release_unless_used(parent);
  }

  /// Returns the leader's copies of the bands of R in a block, if another rank holds them.
  std::vector<Vector<T>> bring_bands(Index32 s, Index32 block) {
    const TaskNode& node = schedule_.nodes[s];
    const Index per_block = node.block / node.tiling.tile, first = block * per_block;
    const int holder = schedule_.holder_of_row(node, first);
    std::vector<Vector<T>> copies;
    for (Index i = first; i < std::min(first + per_block, node.bands()) && holder != node.leader; ++i) {
      const Band band = node.tiling.within(schedule_.fronts[node.fronts.first_front].r_band(), i);
      const Vector<T>& tile = node.leader == rank_
                                  ? copies.emplace_back(runtime_, band.entries(), untiled, Fill::none)
                                  : factors_.nodes[s].r[i];
      detail::pass_tile(runtime_, tile.data_handles(), holder, node.leader);
    }
    return copies;
  }

  /// Depth first, so that few fronts' inverses wait for their children.
  TaskOptions options_for(Index32 s) const {
    TaskOptions options = options_.of_node(s);
    options.priority = s;
    return options;
  }

  void submit(Index32 s, const InversionTask& task, std::span<const Vector<T>> r,
              std::span<const Tile<T>> sources, std::span<const Tile<T>> targets) {
    const bool reads = task.stage == Stage::whole || task.stage == Stage::read;
    runtime_.submit(options_for(s), codelets<T>().invert_fronts, task, factors_.plan->structure(), wanted_,
                    rows_, factors_.nodes[s].record, r, sources, targets,
                    std::span(&results_[s], reads ? 1 : 0));
  }

  /// The count of the work is of fronts.
  void submit_subtree(Index32 s, InversionTask task, std::span<const Tile<T>> above) {
    std::vector<Tile<T>> kept;
    task.work = Work::of<T>(0);
    for (Index32 f = task.end_front - 1; f >= task.first_front; --f) {
      if (wanted_->is_needed[f] == 0) continue;
      const Front& front = fronts_.fronts[f];
      task.work += Work::of<T>((std::pow(front.cols, 3) - std::pow(front.nonpivotal_cols(), 3)) / 3,
                               std::pow(front.cols, 2), {1});
      const auto is_elsewhere = [&](Index32 child) {
        return child < task.first_front && wanted_->is_needed[child] != 0;
      };
      if (std::ranges::any_of(fronts_.children_of(front), is_elsewhere))
        kept.push_back(inverse_of(f, schedule_.nodes[s]).tiles.front().here());
    }
    submit(s, task, factors_.nodes[s].r, above, kept);
  }

  void submit_large_front(Index32 s, InversionTask task, std::span<const Tile<T>> above) {
    const TaskNode& node = schedule_.nodes[s];
    const Index32 f = task.first_front, side = node.block, cols = node.tiling.cols;
    const std::vector<Tile<T>> tiles = all_here<T>(inverse_of(f, node).tiles);
    const std::span<const Tile<T>> Z = tiles;
    const auto count = static_cast<Index32>(Z.size());
    const auto in_stage = [&](Stage stage, Index32 tile, double multiply_adds, double entries) {
      task.stage = stage;
      task.first_tile = tile;
      task.work = Work::of<T>(multiply_adds, entries);
      return task;
    };

    if (passes_factor_)
      submit(s, in_stage(Stage::inherit, 0, std::pow(cols - node.pivots, 3) / 3, 1.0 * cols * cols), {},
             above, Z);
    for (Index32 j = 0; j < count && !passes_factor_; ++j)
      submit(s, in_stage(Stage::inherit, j, 0, 1.0 * cols * side), {}, above, Z.subspan(j, 1));

    for (auto i = static_cast<Index32>(divide_up(node.pivots, side)) - 1; i >= 0; --i) {
      const Index32 first = i * side, end = std::min(first + side, node.pivots);
      std::vector<Vector<T>> copies = bring_bands(s, i);
      const std::span<const Vector<T>> r =
          copies.empty() ? factors_.nodes[s].bands(node.tiling.tile, first, end) : copies;
      // Z(i, j) ← R(i, i)⁻¹ (Z(i, j) - R(i, i+1:) Z(i+1:, j)). A factor is zero under its diagonal.
      for (Index32 j = passes_factor_ ? i : i + 1; j < count; ++j) {
        const Index32 right = std::min((j + 1) * side, cols);
        runtime_.submit(
            options_for(s), codelets<T>().substitute_block,
            BlockOfR{f, first, end, first, passes_factor_ ? right : cols, false, right - j * side, first},
            factors_.plan->structure(), factors_.nodes[s].record, r, Z.first(0), Z[j]);
      }
      if (const double entries = 1.0 * (end - first) * (cols - first); !passes_factor_) {
        submit(s, in_stage(Stage::diagonal, i, entries * side / 2, entries), r, Z.subspan(i + 1),
               Z.subspan(i, 1));
      }
      for (Vector<T>& copy : copies) copy.release();
    }
    submit(s, in_stage(Stage::read, 0, 0, static_cast<double>(results_[s].size())), {}, Z, {});
  }

  Runtime& runtime_;
  const Factors<T>& factors_;
  const int rank_ = factors_.plan->rank();
  const Fronts& fronts_;
  const Schedule& schedule_;
  const Plan::Options options_;
  bool passes_factor_;
  bool finds_leverages_;
  Registered<Wanted> wanted_;
  Registered<Input<T>> rows_;
  std::map<Index32, Inverse> inverses_;
  std::vector<Vector<T>> results_;
};

}  // namespace

template <class T>
std::vector<std::vector<T>> invert_fronts(const Caller& caller, const Factors<T>& factors,
                                          const InversionRequest<T>& request) {
  return InversionGraph<T>(caller, factors, request).run();
}

#define TESSERA_INSTANTIATE(T)                                                         \
  template std::vector<std::vector<T>> invert_fronts(const Caller&, const Factors<T>&, \
                                                     const InversionRequest<T>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
