#include "sparse_qr/factorize/traversal_graph.hpp"

#include <algorithm>
#include <deque>
#include <limits>

#include "common/views.hpp"
#include "sparse_qr/factorize/roving_tile.hpp"
#include "sparse_qr/plan/node_order.hpp"

namespace tessera::qr {
namespace {

/// Right-hand sides that go through the factors together.
constexpr Index columns_per_group = 24;
/// A traversal with fewer multiply-adds than this is over before the workers have woken.
constexpr double brief_work = 1e5;
constexpr int priority_of_shared_nodes = 1 << 20;

}  // namespace

/// This rank's tasks of one group of columns.
template <class T>
class TraversalGraph {
  using Stage = TraversalTask::Stage;

 public:
  TraversalGraph(const Caller& caller, const Factors<T>& factors, TraversalRequest request,
                 MatrixView<const T> X, MatrixView<T> Y, Index first_column = 0)
      : runtime_(caller.runtime),
        factors_(factors),
        schedule_(factors.plan->schedule()),
        options_(factors.plan->task_options(caller.stop)),
        request_(request),
        common_(common_task(factors, request)),
        first_column_(first_column),
        columns_(Y.cols()),
        stride_(traversal_stride<T>(request.traversal, columns_)),
        output_(borrow(Y, detail::Memory::borrowed)),
        input_(uses_r(request.traversal) ? detail::Storage() : borrow(X, detail::Memory::borrowed_read_only)),
        tiles_(runtime_, tiles_of_nodes(), Fill::none) {
    double entries = 0;
    for (const TaskNode& node : schedule_.nodes) entries += size_of(node).entries + size_of(node).cols;
    is_brief_ = entries * static_cast<double>(columns_) < brief_work;
    for (Index32 s = 0; s < std::ssize(factors_.nodes); ++s) {
      if (!factors_.nodes[s].is_resident) continue;
      const TaskNode& node = schedule_.nodes[s];
      batch_rows_[s] = {
          {runtime_, request_.from_appended ? 0 : inputs_of(node).second * columns_, untiled, Fill::none},
          {runtime_, request_.only_norms ? 1 : results_of(node).second * columns_, untiled, Fill::none}};
    }
  }

  void submit() {
    const bool is_upward = goes_up(common_.traversal);
    std::vector<Index32> order = postorder_of(schedule_);
    if (!is_upward) std::ranges::reverse(order);
    for (const Index32 s : order) {
      if (is_upward) exchange_with_children(s);
      if (schedule_.nodes[s].ranks().has(rank_)) submit_node(s);
      if (!is_upward) exchange_with_children(s);
    }
    const auto is_own = [&](Index32 s) {
      return s < std::ssize(order) && schedule_.nodes[s].leader == rank_;
    };
    for (Index32 first = 0, end = 0; first < std::ssize(order); first = std::max(end, first + 1)) {
      for (end = first; is_own(end) && end - first < ResultRanges::most_nodes;) ++end;
      if (end > first) submit_collection(first, end);
    }
  }

  void wait() { runtime_.wait(Tile<T>(output_.tiles().front())); }

  /// Runs a graph of its tasks on these matrices, which lie as the first did.
  void replay(MatrixView<const T> X, MatrixView<T> Y) {
    if (graph_.size() == 0) graph_ = runtime_.record([&] { submit(); });
    output_.move_to(Y.data());
    if (!uses_r(common_.traversal)) input_.move_to(const_cast<T*>(X.data()));
    graph_.run();
  }

 private:
  static TraversalTask common_task(const Factors<T>& factors, TraversalRequest request) {
    const bool has_spills = !uses_r(request.traversal) && factors.has_repairs;
    return {.traversal = request.traversal, .scales = request.scales, .rows_for_each = has_spills ? 2 : 1};
  }

  detail::Storage borrow(MatrixView<const T> X, detail::Memory memory) const {
    return {runtime_, buffer_of<const T>(X), Partition(X.rows()), Partition(X.cols()), memory};
  }

  const TraversalSize& size_of(const TaskNode& node) const {
    return uses_r(common_.traversal) ? node.through_r : node.through_q;
  }
  Index exchanged_entries(Index rows) const { return rows * common_.rows_for_each * columns_; }
  /// Its places in the row order for a product with Q, and otherwise in the column order.
  std::pair<Index32, Index32> results_of(const TaskNode& node) const {
    return common_.traversal == Traversal::q ? std::pair(node.first_own_row, node.own_rows)
                                             : std::pair(node.first_pivot, node.pivots);
  }

  std::pair<Index32, Index32> inputs_of(const TaskNode& node) const {
    return common_.traversal == Traversal::adjoint_q ? std::pair(node.first_own_row, node.own_rows)
                                                     : std::pair(node.first_pivot, node.pivots);
  }
  Tile<const T> input() const {
    return Tile<const T>((uses_r(common_.traversal) ? output_ : input_).tiles().front());
  }

  Partition tiles_of_nodes() const {
    std::vector<Index> bounds = {0};
    for (Index32 s = 0; const TaskNode& node : schedule_.nodes) {
      const Index results = factors_.nodes[s++].is_resident ? 0 : results_of(node).second * columns_;
      const bool is_used =
          node.leader == rank_ || (node.parent != none && schedule_.nodes[node.parent].leader == rank_);
      // No tile may be empty.
      bounds.push_back(bounds.back() + 1 + (is_used ? exchanged_entries(node.exchange_rows) + results : 0));
    }
    return Partition::at(std::move(bounds));
  }

  TaskOptions options_for(Index32 s) const {
    TaskOptions options = options_.of_node(s);
    options.brief = is_brief_;
    // Other ranks wait for the nodes above the subtrees.
    options.priority = schedule_.nodes[s].group.count > 1 ? priority_of_shared_nodes : 0;
    // Narrow work does not repay moving factors to a GPU, and would round otherwise there.
    options.device = Device::cpu;
    return options;
  }

  void exchange_with_children(Index32 s) {
    if (schedule_.nodes[s].group.count == 1) return;
    for (const Index32 child : schedule_.children[s]) {
      int from = schedule_.nodes[s].leader, to = schedule_.nodes[child].leader;
      if (goes_up(common_.traversal)) std::swap(from, to);
      detail::pass_tile(runtime_, tiles_.tile(child).data_handles(), from, to);
    }
  }

  void submit_node(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    const bool solves = uses_r(common_.traversal);
    if (factors_.nodes[s].is_resident) return submit_batch(s);
    if (node.block == 0)
      return submit_stage(s, Stage::whole, solves ? factors_.nodes[s].r : factors_.nodes[s].reflectors, {});
    const Partition cuts(solves ? node.tiling.cols : node.tiling.rows,
                         solves ? node.block : node.tiling.tile);
    std::vector<RovingTile<T>> blocks;
    blocks.reserve(cuts.tiles());
    for (Index i = 0; i < cuts.tiles(); ++i)
      blocks.emplace_back(*factors_.plan, stride_, cuts.extent(i), node.leader);
    if (node.leader == rank_) submit_stage(s, Stage::gather, {}, all_here<T>(blocks));
    solves ? submit_substitution(s, blocks) : submit_reflectors(s, blocks);
    for (RovingTile<T>& block : blocks) block.move_to(node.leader);
    if (node.leader == rank_) submit_stage(s, Stage::scatter, {}, all_here<T>(blocks));
    for (RovingTile<T>& block : blocks) block.release();
  }

  void submit_stage(Index32 s, Stage stage, std::span<const Vector<T>> factors,
                    std::span<const Tile<T>> blocks) {
    const TaskNode& node = schedule_.nodes[s];
    TraversalTask task = common_;
    task.stage = stage;
    task.first_front = node.fronts.first_front;
    task.end_front = node.fronts.end_front;
    task.result_at = 1 + exchanged_entries(node.exchange_rows);
    task.stack_at = (node.largest_side + block_size) * stride_;
    TraversalSize size = size_of(node);
    if (stage != Stage::whole) size.entries = 0;
    task.work = traversal_work<T>(size, task.traversal, columns_);

    std::vector<Tile<T>> from_children, to_children;
    for (const Index32 child : schedule_.children[s])
      (goes_up(task.traversal) ? from_children : to_children).push_back(tiles_.tile(child));
    runtime_.submit(options_for(s), codelets<T>().traverse_fronts, task, factors_.plan->structure(),
                    factors_.tables, factors_.nodes[s].record, factors, input(), from_children, to_children,
                    tiles_.tile(s), blocks, task.stack_at + exchanged_entries(node.stack_rows));
  }

  void submit_batch(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    const NodeFactors<T>& own = factors_.nodes[s];
    const BatchArrays& arrays = factors_.plan->arrays_of(s);
    BatchRows& rows = batch_rows_.at(s);
    const auto columns = static_cast<Index32>(columns_);
    BatchTraversal task{common_.traversal,
                        common_.rows_for_each,
                        columns,
                        columns,
                        0,
                        request_.only_norms,
                        batch_traversal_work<T>(node, common_.traversal, columns_)};
    if (request_.from_appended) {
      task.input_columns = factors_.plan->request().appended;
      task.first_input_column = static_cast<Index32>(first_column_);
    } else {
      const auto [first, count] = inputs_of(node);
      runtime_.submit(
          options_for(s), codelets<T>().select_rows,
          ResultRanges{
              .traversal = common_.traversal, .starts = {first, first + count}, .scales = common_.scales},
          factors_.plan->structure(), factors_.tables, input(), rows.input);
    }

    std::vector<Tile<T>> incoming, outgoing = {tiles_.tile(s)};
    for (const Index32 child : schedule_.children[s]) incoming.push_back(tiles_.tile(child));
    if (!goes_up(common_.traversal)) std::swap(incoming, outgoing);
    TaskOptions options = options_for(s);
    if (node.on_gpu) options.device = Device::cuda;
    const bool solves = uses_r(common_.traversal);
    const BatchLevels& levels = node.batch->levels;
    runtime_.submit(options, codelets<T>().traverse_batch, task, levels, node.batch->panels, arrays.fronts,
                    arrays.maps, std::span(&arrays.own_positions, solves ? 0 : 1),
                    std::span(&arrays.reflectors, solves ? 0 : 1), (solves ? own.r : own.reflectors).front(),
                    request_.from_appended ? own.projected : rows.input, incoming, outgoing, rows.results,
                    levels.local_rows * columns_ + (task.only_norm ? levels.pivots : 0));
  }

  /// The blocks of X go to the rank that has the rows of R.
  void submit_substitution(Index32 s, std::span<RovingTile<T>> X) {
    const TaskNode& node = schedule_.nodes[s];
    const auto submit = [&](Index32 i, Index32 j, std::span<RovingTile<T>> source, RovingTile<T>& target) {
      const int holder = schedule_.holder_of_row(node, Index{i} * node.block / node.tiling.tile);
      for (RovingTile<T>& each : source) each.copy_to(holder);
      target.move_to(holder);
      if (holder != rank_) return;
      const BlockOfR block{node.fronts.first_front,
                           i * node.block,
                           std::min((i + 1) * node.block, node.pivots),
                           j * node.block,
                           std::min((j + 1) * node.block, node.tiling.cols),
                           goes_up(common_.traversal),
                           static_cast<Index32>(columns_)};
      TaskOptions options = options_for(s);
      options.priority -= std::abs(i - j);
      runtime_.submit(options, codelets<T>().substitute_block, block, factors_.plan->structure(),
                      factors_.nodes[s].record,
                      factors_.nodes[s].bands(node.tiling.tile, block.first, block.end), all_here(source),
                      target.here());
    };
    const auto rows = static_cast<Index32>(divide_up(node.pivots, node.block)),
               cols = static_cast<Index32>(X.size());
    if (common_.traversal == Traversal::solve) {
      // X(j) ← R(j, j)⁻¹ X(j), and X(i) ← X(i) - R(i, j) X(j)
      for (Index32 j = cols - 1; j >= 0; --j) {
        if (j < rows) submit(j, j, {}, X[j]);
        for (Index32 i = std::min(j, rows) - 1; i >= 0; --i) submit(i, j, X.subspan(j, 1), X[i]);
      }
    } else {
      // X(i) ← R(i, i)⁻ᴴ X(i), and X(j) ← X(j) - R(i, j)ᴴ X(i)
      for (Index32 i = 0; i < rows; ++i) {
        submit(i, i, {}, X[i]);
        for (Index32 j = i + 1; j < cols; ++j) submit(i, j, X.subspan(i, 1), X[j]);
      }
    }
  }

  /// X is one more column of the front's tiles.
  void submit_reflectors(Index32 s, std::span<RovingTile<T>> X) {
    const TaskNode& node = schedule_.nodes[s];
    Tiling tiling = node.tiling;
    tiling.width = static_cast<Index32>(stride_);
    const Fronts& fronts = factors_.plan->fronts();
    const std::span<const Index32> stair = fronts.stair_of(fronts.fronts[node.fronts.first_front]);
    const Tile<const Index32> stair_tile = stairs_.emplace_back(runtime_, stair).tile(0);
    std::vector<PanelPart> parts;
    for (Index32 k = 0; k < tiling.panels(); ++k)
      std::ranges::copy(parts_of_panel(tiling, stair.data(), k, node.tiles_per_task),
                        std::back_inserter(parts));

    const Product product = common_.traversal == Traversal::q ? Product::q : Product::adjoint_q;
    for (std::size_t k = 0; k < parts.size(); ++k) {
      const std::size_t p = product == Product::adjoint_q ? k : parts.size() - 1 - k;
      const int owner = node.owner_of_column(parts[p].panel);
      parts[p].for_each_tile_row([&](Index i) { X[i].move_to(owner); });
      if (owner != rank_) continue;
      std::vector<Tile<T>> list;
      parts[p].for_each_tile_row([&](Index i) { list.push_back(X[i].here()); });
      runtime_.submit(options_for(s), codelets<T>().apply_reflectors, parts[p], Tiling::all_columns, product,
                      stair_tile, factors_.nodes[s].reflectors[p], list);
    }
  }

  void submit_collection(Index32 first, Index32 end) {
    ResultRanges ranges{common_.traversal,
                        {results_of(schedule_.nodes[first]).first},
                        {},
                        common_.scales,
                        request_.only_norms};
    std::vector<Tile<T>> list;
    for (Index32 s = first; s < end; ++s) {
      ranges.starts[s - first + 1] = ranges.starts[s - first] + results_of(schedule_.nodes[s]).second;
      ranges.is_batch[s - first] = factors_.nodes[s].is_resident;
      list.push_back(factors_.nodes[s].is_resident ? batch_rows_.at(s).results.tile(0) : tiles_.tile(s));
    }
    runtime_.submit(options_for(end - 1), codelets<T>().collect_results, ranges, factors_.plan->structure(),
                    factors_.tables, list, Tile<T>(output_.tiles().front()));
  }

  Runtime& runtime_;
  const Factors<T>& factors_;
  const int rank_ = factors_.plan->rank();
  const Schedule& schedule_;
  const Plan::Options options_;
  const TraversalRequest request_;
  const TraversalTask common_;
  /// Among all the columns of the traversal.
  Index first_column_;
  Index columns_;
  Index stride_;
  bool is_brief_ = false;
  detail::Storage output_;
  /// A solve has none, and reads its output.
  detail::Storage input_;
  Vector<T> tiles_;
  /// A resident node has these beside its tile, so that only they cross the bus.
  struct BatchRows {
    Vector<T> input;
    Vector<T> results;
  };
  std::map<Index32, BatchRows> batch_rows_;
  std::vector<Vector<const Index32>> stairs_;
  Graph graph_;
};

namespace {

/// Returns whether it has run the traversal. A single solve has two or three, which would not repay a graph.
template <class T>
bool replay_if_repeated(const Caller& caller, const Factors<T>& factors, TraversalRequest request,
                        MatrixView<const T> X, MatrixView<T> Y) {
  constexpr int least_times = 4;
  // A graph holds on to a few matrices of this size.
  constexpr std::size_t spare_copies = 100;
  const Runtime& runtime = caller.runtime;
  if (!runtime.machine().replays_graphs() || runtime.is_observed() || Y.cols() > columns_per_group ||
      Y.cols() == 0 || X.rows() == 0)
    return false;
  RepeatedTraversal<T>& repeated = (*factors.repeated)[static_cast<int>(request.traversal)];
  const std::unique_lock lock(repeated.mutex, std::try_to_lock);
  if (!lock) return false;
  // One that throws is dropped.
  std::shared_ptr<TraversalGraph<T>> graph = std::move(repeated.graph);
  if (const std::tuple shape(caller.stop, request, Y.cols(), X.stride(), Y.stride());
      std::exchange(repeated.shape, shape) != shape) {
    graph = nullptr;
    repeated.times = 0;
  }
  if (graph == nullptr) {
    repeated.times = std::min(repeated.times + 1, least_times);
    const auto bytes = sizeof(T) * (X.rows() + Y.rows()) * traversal_stride<T>(request.traversal, Y.cols());
    if (repeated.times < least_times || spare_copies * bytes > runtime.memory_left()) return false;
    graph = std::make_shared<TraversalGraph<T>>(caller, factors, request, X, Y);
  }
  graph->replay(X, Y);
  repeated.graph = std::move(graph);
  return true;
}

}  // namespace

template <class T>
void traverse_fronts(const Caller& caller, const Factors<T>& factors, TraversalRequest request,
                     MatrixView<const T> X, MatrixView<T> Y) {
  if (replay_if_repeated(caller, factors, request, X, Y)) return caller.check_stop();
  // A rank works on one group while the blocks of another are elsewhere.
  if (factors.plan->ranks() > 1) detail::let_run_ahead(std::numeric_limits<std::size_t>::max());
  std::deque<TraversalGraph<T>> running;
  for (Index first = 0; first < Y.cols(); first += columns_per_group) {
    if (static_cast<int>(running.size()) > caller.runtime.machine().planned_threads) {
      running.front().wait();
      running.pop_front();
      caller.check_stop();
    }
    const Index count = std::min(columns_per_group, Y.cols() - first);
    running
        .emplace_back(caller, factors, request, X.block(0, first, X.rows(), count),
                      Y.block(0, first, Y.rows(), count), first)
        .submit();
  }
  for (TraversalGraph<T>& graph : running) graph.wait();
  caller.check_stop();
}

#define TESSERA_INSTANTIATE(T)                                                                           \
  template void traverse_fronts(const Caller&, const Factors<T>&, TraversalRequest, MatrixView<const T>, \
                                MatrixView<T>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
