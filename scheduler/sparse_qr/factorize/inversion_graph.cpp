#include "sparse_qr/factorize/inversion_graph.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "sparse_qr/rank/rank_check.hpp"

namespace tessera::qr {
namespace {

template <class T>
class InversionGraph {
  using Stage = InversionTask::Stage;

 public:
  InversionGraph(const Caller& caller, const Factors<T>& factors, const Wanted& wanted, const Input<T>* rows,
                 bool passes_factor)
      : runtime_(caller.runtime),
        factors_(factors),
        fronts_(factors.plan->fronts()),
        schedule_(factors.plan->schedule()),
        options_(factors.plan->task_options(caller.stop)),
        passes_factor_(passes_factor),
        finds_leverages_(rows != nullptr),
        wanted_(runtime_, wanted),
        rows_(runtime_, rows != nullptr ? *rows : Input<T>()),
        results_(schedule_.nodes.size()) {}

  std::vector<T> run() {
    for (auto s = static_cast<Index32>(schedule_.nodes.size()) - 1; s >= 0; --s) submit_node(s);
    std::vector<T> results;
    for (const Vector<T>& part : results_) {
      if (part.size() == 0) continue;
      runtime_.wait(part);
      results.insert(results.end(), part.values().begin(), part.values().end());
    }
    return results;
  }

 private:
  /// A front's inverse, until the node of the first child that needs it has been submitted.
  struct Inverse {
    TiledMatrix<T> storage;
    std::vector<Tile<T>> tiles;
    Index32 tile = 0;
    Index32 first_user = none;
  };

  Inverse allocate(Index32 f, Index32 tile, Index32 first_user) const {
    const Index cols = fronts_.fronts[f].cols, count = divide_up(cols, tile);
    Inverse inverse{
        {runtime_, inverse_stride<T>(tile), count * cols, untiled, cols, Fill::none}, {}, tile, first_user};
    for (Index k = 0; k < count; ++k) inverse.tiles.push_back(inverse.storage.tile(0, k));
    return inverse;
  }

  /// The node of its first needed child, if that is not its own.
  Index32 first_user_of(Index32 f, const TaskNode& node) const {
    Index32 first = node.fronts.first_front;
    for (const Index32 child : fronts_.children_of(fronts_.fronts[f])) {
      if (wanted_->is_needed[child] != 0) first = std::min(first, child);
    }
    return first < node.fronts.first_front ? factors_.plan->node_of(first) : none;
  }

  void submit_node(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    const Index32 first = node.fronts.first_front, end = node.fronts.end_front;
    if (std::ranges::count(wanted_->is_needed.subspan(first, end - first), 0) == end - first) return;
    results_[s] = Vector<T>(runtime_, wanted_->starts[end] - wanted_->starts[first], untiled, Fill::none);
    const Index32 parent = fronts_.fronts[end - 1].parent;
    Inverse no_parent;
    Inverse& above = parent != none ? inverses_.at(parent) : no_parent;
    const InversionTask task{.passes_factor = passes_factor_,
                             .finds_leverages = finds_leverages_,
                             .first_front = first,
                             .end_front = end,
                             .parents_tile = above.tile,
                             .tile = node.block};
    node.block > 0 ? submit_large_front(s, task, above.tiles) : submit_subtree(s, task, above.tiles);
    if (above.first_user != s) return;
    above.storage.release();
    inverses_.erase(parent);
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
      if (const Index32 user = first_user_of(f, schedule_.nodes[s]); user != none)
        kept.push_back((inverses_[f] = allocate(f, front.cols, user)).tiles.front());
    }
    submit(s, task, factors_.nodes[s].r, above, kept);
  }

  void submit_large_front(Index32 s, InversionTask task, std::span<const Tile<T>> above) {
    const TaskNode& node = schedule_.nodes[s];
    const Index32 f = task.first_front, side = node.block, cols = node.tiling.cols;
    Inverse inverse = allocate(f, side, first_user_of(f, node));
    const std::span<const Tile<T>> Z = inverse.tiles;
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
      const std::span<const Vector<T>> r = factors_.nodes[s].bands(node.tiling.tile, first, end);
      // Z(i, j) ← R(i, i)⁻¹ (Z(i, j) - R(i, i+1:) Z(i+1:, j)). A factor is zero under its diagonal.
      for (Index32 j = passes_factor_ ? i : i + 1; j < count; ++j) {
        const Index32 right = std::min((j + 1) * side, cols);
        runtime_.submit(
            options_for(s), codelets<T>().substitute_block,
            BlockOfR{f, first, end, first, passes_factor_ ? right : cols, false, right - j * side, first},
            factors_.plan->structure(), factors_.nodes[s].record, r, Z.first(0), Z[j]);
      }
      if (passes_factor_) continue;
      const double entries = 1.0 * (end - first) * (cols - first);
      submit(s, in_stage(Stage::diagonal, i, entries * side / 2, entries), r, Z.subspan(i + 1),
             Z.subspan(i, 1));
    }
    submit(s, in_stage(Stage::read, 0, 0, static_cast<double>(results_[s].size())), {}, Z, {});
    if (inverse.first_user == none) return inverse.storage.release();
    inverses_[f] = std::move(inverse);
  }

  Runtime& runtime_;
  const Factors<T>& factors_;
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
std::vector<T> invert_fronts(Factorization<T>& factorization, std::span<const Index> starts,
                             const WantedOfInverse<T>& wanted) {
  const Caller& caller = factorization.caller();
  const Factors<T>& factors = factorization.factors();
  const bool passes_factor =
      least_singular_value<T>(factorization, factorization.scaling().norms) * harmless_loss<T>() < 1;
  const std::span<const Front> fronts = factors.plan->fronts().fronts;
  std::vector<std::uint8_t> is_needed(fronts.size());
  // The inverses on the way from the root to a front may all be held at once.
  std::vector<double> held(fronts.size() + 1);
  for (std::size_t f = 0; f < fronts.size(); ++f) {
    const Front& front = fronts[f];
    if (starts[f] < starts[f + 1]) is_needed[f] = 1;
    if (is_needed[f] == 0) continue;
    if (front.parent != none) is_needed[front.parent] = 1;
    const auto own = static_cast<double>(front.cols * inverse_stride<T>(front.cols));
    double& above = front.parent != none ? held[front.parent] : held.back();
    above = std::max(above, front.child_count > 1 ? own + held[f] : std::max(2 * own, held[f]));
  }
  caller.require_memory("the covariance", sizeof(T) * held.back());

  const auto* const rows = std::get_if<Input<T>>(&wanted);
  const auto entries = rows != nullptr ? std::span<const WantedEntry>() : std::get<0>(wanted);
  std::vector<T> results =
      InversionGraph<T>(caller, factors, {is_needed, starts, entries}, rows, passes_factor).run();
  caller.check_stop();
  return results;
}

#define TESSERA_INSTANTIATE(T) \
  template std::vector<T> invert_fronts(Factorization<T>&, std::span<const Index>, const WantedOfInverse<T>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
