#include "sparse_qr/factorize/factorization_graph.hpp"

#include "qr/cpu/assembly.hpp"
#include "sparse_qr/factorize/contributions.hpp"
#include "sparse_qr/factorize/front_tiles.hpp"
#include "sparse_qr/plan/prediction.hpp"

namespace tessera::qr {
namespace {

/// It goes through the nodes whose group has this rank, and submits that rank's tasks and messages.
template <class T>
class FactorizationGraph {
 public:
  FactorizationGraph(const Caller& caller, const Input<T>& input, Factors<T>& factors,
                     const std::function<void(double)>& progress)
      : caller_(caller),
        runtime_(caller.runtime),
        plan_(*factors.plan),
        schedule_(plan_.schedule()),
        fronts_(plan_.fronts()),
        options_(plan_.task_options(caller.stop)),
        factors_(factors),
        progress_(progress),
        input_(runtime_, input),
        contributions_(schedule_.nodes.size()) {
    for (const TaskNode& node : schedule_.nodes) {
      if (node.group.has(rank_)) total_cost_ += node.cost.work;
      longest_path_ = std::max(longest_path_, node.span_above + node.span);
    }
  }

  void run(std::span<const Index32> order) {
    factors_.nodes.reserve(schedule_.nodes.size());
    while (factors_.nodes.size() < schedule_.nodes.size())
      factors_.nodes.push_back({Object<PivotRecord<T>>(runtime_)});
    for (const Index32 s : order) {
      const TaskNode& node = schedule_.nodes[s];
      if (schedule_.concerns(node, rank_)) contributions_[s] = {plan_, node};
      if (!node.group.has(rank_)) continue;
      if (node.ranks().has(rank_))
        *factors_.nodes[s].record = {node.first_pivot, node.pivots, plan_.request().appended};
      detail::let_run_ahead(static_cast<std::size_t>(sizeof(T) * entries_in_transit(node)));
      if (node.group.count > 1) receive_from_children(s);
      node.tiled() ? submit_tiled_front(s) : submit_subtree(s);
    }
    progress_(1);
    if (plan_.request().keep_q) list_reflectors();
    for (Index32 s = 0; s < std::ssize(schedule_.nodes); ++s) {
      if (schedule_.nodes[s].fronts.defers_repair) submit_deferred_repair(s);
    }
    // The root ends last, so the submitter sleeps only once.
    for (auto node = factors_.nodes.rbegin(); node != factors_.nodes.rend(); ++node) {
      finish(node->record, Fetch::yes);
      factors_.has_repairs = factors_.has_repairs || !node->record->repairs.empty();
      for (const Vector<T>& band : node->r) finish(band, Fetch::no);
      for (const Vector<T>& part : node->reflectors) finish(part, Fetch::no);
      finish(node->projected, Fetch::no);
    }
    caller_.check_stop();
  }

 private:
  void finish(const detail::Data auto& data, Fetch fetch) {
    runtime_.wait(data, fetch);
    detail::seal(data.data_handles());
  }

  /// The longer the path from a task to the root, the sooner it should run.
  TaskOptions options_for(Index32 s, double share_left = 1) const {
    constexpr double highest_priority = 1e9;
    const TaskNode& node = schedule_.nodes[s];
    TaskOptions options = options_.of_node(s);
    options.priority =
        static_cast<int>(highest_priority * (node.span_above + share_left * node.span) / longest_path_);
    if (!plan_.request().may_use_gpus(node) || plan_.ranks() > 1) options.device = Device::cpu;
    if (plan_.request().forces_gpus && node.on_gpu) options.device = Device::cuda;
    return options;
  }

  /// For a task that works from tile (i, j) of a front on. A tile is needed when the panel of its column
  /// starts.
  TaskOptions at_tile(Index32 s, Index i, Index j) const {
    const TaskNode& node = schedule_.nodes[s];
    TaskOptions options = options_for(s, 1 - static_cast<double>(j) / node.tiling.col_tiles());
    options.label = {"front {}, tile ({}, {})", node.fronts.first_front, i, j};
    return options;
  }

  /// A policy weighs one task at a time, and would bring rows back from a device to save their first copy.
  TaskOptions where_planned(Index32 s, TaskOptions options) const {
    if (schedule_.nodes[s].on_gpu) options.device = Device::cuda;
    return options;
  }

  void report(double cost) { progress_((submitted_cost_ += cost) / total_cost_); }
  Vector<T> allocate(Index entries) { return Vector<T>(runtime_, entries, untiled, Fill::none); }

  using Records = std::vector<Tile<Object<PivotRecord<T>>>>;
  Records records_of_children(Index32 s) const {
    Records records;
    for (const Index32 child : schedule_.children[s])
      records.emplace_back(factors_.nodes[child].record.data_handles().front());
    return records;
  }

  void pass(const detail::Data auto& data, int from, int to, int priority) {
    detail::pass_tile(runtime_, data.data_handles(), from, to, priority);
  }

  /// In the order that PlannedFront::input counts.
  void for_each_input(Index32 s, auto visit) {
    for (const Index32 child : schedule_.children[s]) {
      if (schedule_.nodes[s].tiled() && schedule_.nodes[child].contributes_bands()) continue;
      for (RovingTile<T>& block : contributions_[child].blocks) visit(block);
    }
  }

  std::vector<Tile<T>> inputs_of(Index32 s) {
    std::vector<Tile<T>> inputs;
    for_each_input(s, [&](RovingTile<T>& block) { inputs.push_back(block.here()); });
    return inputs;
  }

  void release_inputs(Index32 s) {
    for (const Index32 child : schedule_.children[s]) {
      for (RovingTile<T>& block : contributions_[child].blocks) block.release();
    }
  }

  /// Their records, and those inputs.
  void receive_from_children(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    const int repairer = schedule_.holder_of_row(node, 0), priority = options_for(s).priority;
    for (const Index32 child : schedule_.children[s]) {
      if (!schedule_.nodes[child].ranks().has(repairer))
        pass(factors_.nodes[child].record, schedule_.nodes[child].leader, repairer, priority);
    }
    const Index assemblers =
        node.is_shared() ? std::min<Index>(node.group.count, node.tiling.row_tiles()) : 1;
    for_each_input(s, [&](RovingTile<T>& block) {
      for (Index i = 0; i < assemblers; ++i) block.copy_to(node.assembler_of_row(i), priority);
    });
  }

  void submit_subtree(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    if (node.leader == rank_) {
      NodeFactors<T>& own = factors_.nodes[s];
      Vector<T>& r = own.r.emplace_back(allocate(node.r_entries));
      Vector<T>& reflectors = own.reflectors.emplace_back(allocate(node.reflector_entries));
      const Tile<T> contribution = contributions_[s].blocks.front().here();
      if (node.batched) {
        submit_batch(s, r, reflectors, contribution);
      } else {
        runtime_.submit(options_for(s), codelets_.factorize_subtree, node.fronts, plan_.structure(), input_,
                        inputs_of(s), node.fronts.defers_repair ? Records() : records_of_children(s),
                        own.record, r, reflectors, contribution, node.scratch_entries);
      }
    }
    release_inputs(s);
    report(node.cost.work);
  }

  void list_reflectors() {
    for (const TaskNode& node : schedule_.nodes) {
      // The products with a front that is cut into blocks go panel by panel.
      if (node.leader == rank_ && node.block == 0)
        node.tiled() ? list_tiled_reflectors(node) : list_whole_reflectors(node);
      factors_.first_reflector.resize(node.fronts.end_front, std::ssize(factors_.reflectors));
    }
    start_reflectors_of_front();
  }

  void start_reflectors_of_front() { factors_.first_reflector.push_back(std::ssize(factors_.reflectors)); }

  void list_tiled_reflectors(const TaskNode& node) {
    const Index32* const stair = fronts_.stair_of(fronts_.fronts[node.fronts.first_front]).data();
    start_reflectors_of_front();
    for (Index32 k = 0, kept = 0; k < node.tiling.panels(); ++k) {
      for (const PanelPart& part : parts_of_panel(node.tiling, stair, k, node.tiles_per_task)) {
        part.for_each_block_reflector([&](BlockReflector H, Index /*tile*/, Index offset) {
          factors_.reflectors.push_back({H, k * node.tiling.tile, kept, offset});
        });
        ++kept;
      }
    }
  }

  void list_whole_reflectors(const TaskNode& node) {
    Index offset = 0;
    for (Index32 f = node.fronts.first_front; f < node.fronts.end_front; ++f) {
      start_reflectors_of_front();
      if (node.batched) {
        const BatchFront& front = node.batch->fronts[f - node.fronts.first_front];
        std::copy_n(node.batch->reflectors.begin() + front.first_reflector, front.reflector_count,
                    std::back_inserter(factors_.reflectors));
      } else {
        const BlockReflector H = schedule_.fronts[f].block_reflector();
        factors_.reflectors.push_back({H, 0, 0, offset});
        offset += H.entries(fronts_.stair_of(fronts_.fronts[f]).data());
      }
    }
  }

  /// Only a batch with a small pivot, or with a spill to take in, comes to the host.
  void submit_deferred_repair(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    NodeFactors<T>& own = factors_.nodes[s];
    own.is_resident = node.batched && takes_no_spill(s) && record_if_all_live(s);
    if (own.is_resident) return;
    if (!node.tiled()) {
      runtime_.submit(options_for(s), codelets_.repair_batch, node.fronts, plan_.structure(), input_,
                      records_of_children(s), own.record, own.r.front());
      return;
    }
    for (Index32 i = 0; i < std::ssize(own.r); ++i) submit_repair(s, i, options_for(s));
  }

  bool takes_no_spill(Index32 s) {
    return std::ranges::all_of(schedule_.children[s], [&](Index32 child) {
      const Object<PivotRecord<T>>& record = factors_.nodes[child].record;
      runtime_.wait(record);
      return std::ranges::none_of(record->repairs, [&](const auto& entry) {
        return schedule_.fronts[entry.first].child_node != none && entry.second.rows_for_parent > 0;
      });
    });
  }

  bool record_if_all_live(Index32 s) {
    const Vector<Real<T>>& sizes = batches_.at(s).sizes;
    runtime_.wait(sizes);
    caller_.check_stop();
    const Index32* column = fronts_.column_order.data() + schedule_.nodes[s].first_pivot;
    for (const Real<T> size : sizes.values()) {
      if (size <= input_->thresholds[*column++]) return false;
    }
    std::ranges::copy(sizes.values(), factors_.nodes[s].record->sizes.begin());
    return true;
  }

  void submit_batch(Index32 s, Vector<T>& r, Vector<T>& reflectors, const Tile<T>& contribution) {
    const TaskNode& node = schedule_.nodes[s];
    const BatchPlan& plan = *node.batch;
    const BatchArrays& arrays = plan_.arrays_of(s);
    auto& [places, values, sizes] = batches_[s] = {{runtime_, plan.given_entries, untiled, Fill::none},
                                                   allocate(plan.given_entries),
                                                   {runtime_, node.pivots, untiled, Fill::none}};
    Vector<T>& projected = factors_.nodes[s].projected =
        allocate(Index{node.pivots} * plan_.request().appended);

    runtime_.submit(options_for(s), codelets_.list_entries, node.fronts, plan.panels.stride,
                    plan_.structure(), input_, places, values);
    const TaskOptions options = where_planned(s, options_for(s));
    if (node.is_large_front) {
      runtime_.submit(options, codelets_.factorize_front, plan.panels, arrays.fronts, arrays.bands,
                      arrays.maps, places, values, inputs_of(s), r, reflectors, contribution, sizes,
                      projected, node.scratch_entries);
    } else {
      runtime_.submit(options, codelets_.factorize_batch, plan.rounds, arrays.fronts, arrays.jobs,
                      arrays.maps, places, values, r, reflectors, contribution, sizes, projected,
                      node.scratch_entries);
    }
  }

  void submit_tiled_front(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    const Tiling& tiling = node.tiling;
    const std::span<const Index32> stair = fronts_.stair_of(fronts_.fronts[node.fronts.first_front]);
    const Tile<const Index32> stair_tile = register_indices(stair);
    const auto panels = static_cast<Index32>(tiling.panels());

    FrontTiles<T> tiles(plan_, tiling);
    for (Index32 k = 0, active = 0; k < panels; ++k) {
      const auto end = static_cast<Index32>(tiling.end_tile_row(stair.data(), k));
      for (; active < end; ++active) submit_assembly(s, {tiling, active, k}, tiles);
      if (active == tiling.row_tiles()) release_inputs(s);
      const std::vector<int> ring = ring_of_panel(node, k);
      for (const PanelPart& part : parts_of_panel(tiling, stair.data(), k, node.tiles_per_task))
        submit_part(s, part, ring, stair_tile, tiles);
      submit_packing(s, {tiling, k, k}, tiles);
      tiles.release_row(k);
      report(node.cost.work / panels);
    }
    if (node.is_shared()) pass_record_round(s);
  }

  /// The ranks that the reflectors of panel k go round, in the order of their columns.
  static std::vector<int> ring_of_panel(const TaskNode& node, Index32 k) {
    std::vector<int> ring;
    for (Index j = k; j < node.tiling.col_tiles() && std::ssize(ring) < node.ranks().count; ++j) {
      if (std::ranges::count(ring, node.owner_of_column(j)) == 0) ring.push_back(node.owner_of_column(j));
    }
    return ring;
  }

  void submit_part(Index32 s, const PanelPart& part, const std::vector<int>& ring,
                   const Tile<const Index32>& stair, FrontTiles<T>& tiles) {
    const TaskNode& node = schedule_.nodes[s];
    const Index32 k = part.panel;
    Vector<T> reflectors =
        std::ranges::count(ring, rank_) > 0 ? allocate(part.reflector_entries()) : Vector<T>();
    const TaskOptions options = at_tile(s, part.first, k);
    // A(k:, k) = (I - V Tᴴ Vᴴ)ᴴ R
    if (ring[0] == rank_)
      runtime_.submit(options, codelets_.factorize_panel, part, stair, tiles.down(part, k), reflectors);
    tiles.release_eliminated(part);
    for (std::size_t hop = 1; hop < ring.size(); ++hop)
      pass(reflectors, ring[hop - 1], ring[hop], options.priority);
    // A(k:, j) ← (I - V Tᴴ Vᴴ) A(k:, j)
    for (Index32 j = k + 1; j < node.tiling.col_tiles(); ++j) {
      if (node.owner_of_column(j) != rank_) continue;
      runtime_.submit(at_tile(s, part.first, j), codelets_.apply_reflectors, part, j, Product::adjoint_q,
                      stair, reflectors, tiles.down(part, j));
    }
    if (!plan_.request().keep_q || ring[0] != rank_) reflectors.release();
    if (plan_.request().keep_q) factors_.nodes[s].reflectors.push_back(std::move(reflectors));
  }

  void submit_assembly(Index32 s, TileRow row, FrontTiles<T>& tiles) {
    const TaskNode& node = schedule_.nodes[s];
    const TaskOptions options = at_tile(s, row.row, row.first_column);
    const int assembler = node.assembler_of_row(row.row);
    tiles.make(row, assembler);
    std::vector<Tile<T>> list;
    if (assembler == rank_) {
      list = tiles.across(row);
      runtime_.submit(options, codelets_.activate_rows, node.fronts.first_front, row, plan_.structure(),
                      input_, inputs_of(s), list);
    }

    const Index end_row = Index{row.row + 1} * row.tiling.tile;
    for (const Index32 index : schedule_.children[s]) {
      for (const ContributionRows& rows : contributions_[index].bands) {
        const Front& child = fronts_.fronts[rows.front];
        const Band& band = rows.band;
        const auto [first, end] =
            places_between(fronts_.rows_in_parent(child).subspan(band.first - child.pivots, band.rows()),
                           end_row - row.tiling.tile, end_row);
        if (first == end) continue;
        const Band here{static_cast<Index32>(band.first + first), static_cast<Index32>(band.first + end),
                        band.width};
        RovingTile<T>& block = contributions_[index].blocks[rows.block];
        block.copy_to(assembler, options.priority);
        if (assembler == rank_) {
          const auto& [rows_in_parent, columns_in_parent] = maps_of(rows.front);
          runtime_.submit(where_planned(s, options), codelets_.assemble_rows,
                          ContributionBand{here, child.pivots, child.cols,
                                           rows.offset + band.row_origin(here.first) + here.first},
                          row, rows_in_parent, columns_in_parent, block.here(), list);
        }
        if (schedule_.nodes[index].tiled() && here.end == band.end) block.release();
      }
    }
    for (Index j = row.first_column; j < row.tiling.col_tiles(); ++j)
      tiles(row.row, j).move_to(node.owner_of_column(j), options.priority);
  }

  /// Moves a finished row of tiles into R and into the front's contribution block.
  void submit_packing(Index32 s, TileRow row, FrontTiles<T>& tiles) {
    const TaskNode& node = schedule_.nodes[s];
    const TaskOptions options = at_tile(s, row.row, row.first_column);
    const PlannedFront& front = schedule_.fronts[node.fronts.first_front];
    const int holder = schedule_.holder_of_row(node, row.row);
    for (Index j = row.first_column; j < row.tiling.col_tiles(); ++j)
      tiles(row.row, j).move_to(holder, options.priority);

    // Even a front with no pivots is repaired once, to pass on its children's spill.
    if (const Band band = row.tiling.within(front.r_band(), row.row); row.row < node.bands()) {
      NodeFactors<T>& own = factors_.nodes[s];
      Vector<T>& r = own.r.emplace_back(holder == rank_ ? allocate(band.entries()) : Vector<T>());
      if (row.row > 0) pass(own.record, schedule_.holder_of_row(node, row.row - 1), holder, options.priority);
      if (holder == rank_) runtime_.submit(options, codelets_.pack_rows, band, row, tiles.across(row), r);
      if (holder == rank_ && !node.fronts.defers_repair) submit_repair(s, row.row, options);
    }
    if (const Band band = row.tiling.within(front.contribution_band(), row.row);
        band.rows() > 0 && holder == rank_) {
      runtime_.submit(options, codelets_.pack_rows, band, row, tiles.across(row),
                      contributions_[s].blocks[row.row - front.r_rows() / row.tiling.tile].here());
    }
  }

  /// From the rank that has finished it to the rest of the group, whose solves read it.
  void pass_record_round(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    const int last = schedule_.holder_of_row(node, node.bands() - 1) - node.group.first;
    const auto rank_after = [&](int hops) { return node.group.first + (last + hops) % node.group.count; };
    for (int hop = 1; hop < node.group.count; ++hop)
      pass(factors_.nodes[s].record, rank_after(hop - 1), rank_after(hop), options_for(s, 0).priority);
  }

  /// Of a tiled front's band i.
  void submit_repair(Index32 s, Index32 i, const TaskOptions& options) {
    const TaskNode& node = schedule_.nodes[s];
    const Band band = node.tiling.within(schedule_.fronts[node.fronts.first_front].r_band(), i);
    runtime_.submit(options, codelets_.repair_rank, node.fronts, band, plan_.structure(), input_,
                    i == 0 ? records_of_children(s) : Records(), factors_.nodes[s].record,
                    factors_.nodes[s].r[i]);
  }

  Tile<const Index32> register_indices(std::span<const Index32> indices) {
    return indices_.emplace_back(runtime_, indices).tile(0);
  }

  /// Of its rows and its columns to its parent's.
  using Maps = std::pair<Tile<const Index32>, Tile<const Index32>>;
  const Maps& maps_of(Index32 f) {
    const auto [maps, is_new] = maps_.try_emplace(f);
    if (is_new) {
      maps->second = {register_indices(fronts_.rows_in_parent(fronts_.fronts[f])),
                      register_indices(fronts_.columns_in_parent(fronts_.fronts[f]))};
    }
    return maps->second;
  }

  const Caller& caller_;
  Runtime& runtime_;
  const Plan& plan_;
  const int rank_ = plan_.rank();
  const Schedule& schedule_;
  const Fronts& fronts_;
  const Plan::Options options_;
  const Codelets<T>& codelets_ = codelets<T>();
  Factors<T>& factors_;
  const std::function<void(double)>& progress_;
  // A profile may say that nothing takes any time.
  double total_cost_ = 1e-12;
  double longest_path_ = 1e-12;
  double submitted_cost_ = 0;

  // If submission throws, their destructors wait for the tasks that are under way.
  Registered<Input<T>> input_;
  std::vector<Vector<const Index32>> indices_;
  std::map<Index32, Maps> maps_;
  /// By node. If these were released, the submitter would wait for the device.
  struct Batch {
    Vector<Index32> places;
    Vector<T> values;
    Vector<Real<T>> sizes;
  };
  std::map<Index32, Batch> batches_;
  std::vector<Contribution<T>> contributions_;
};

}  // namespace

template <class T>
void factorize_fronts(const Caller& caller, const Input<T>& input, Factors<T>& factors,
                      std::span<const Index32> order, const std::function<void(double)>& progress) {
  detail::in_own_scope(caller.runtime,
                       [&] { FactorizationGraph<T>(caller, input, factors, progress).run(order); });
}

#define TESSERA_INSTANTIATE(T)                                                                          \
  template void factorize_fronts(const Caller&, const Input<T>&, Factors<T>&, std::span<const Index32>, \
                                 const std::function<void(double)>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
