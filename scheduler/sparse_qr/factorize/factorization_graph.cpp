#include "sparse_qr/factorize/factorization_graph.hpp"

#include "qr/cpu/assembly.hpp"
#include "sparse_qr/factorize/front_tiles.hpp"

namespace tessera::qr {
namespace {

/// Rows of a front's contribution block, for a tiled parent to assemble.
struct ContributionRows {
  Index32 front = 0;
  Band band;
  /// The block of its node that holds them, and where.
  std::size_t block = 0;
  Index offset = 0;
  Tile<const Index32> rows_in_parent{};
  Tile<const Index32> columns_in_parent{};
};

/// The contribution blocks of a node, until its parent has taken them.
template <class T>
struct Contribution {
  /// A subtree or a batch has one block. A tiled front has one for each row of tiles.
  std::vector<Vector<T>> blocks;
  std::vector<ContributionRows> bands;
};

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
      total_cost_ += node.cost.work;
      longest_path_ = std::max(longest_path_, node.span_above + node.span);
    }
  }

  void run(std::span<const Index32> order) {
    factors_.nodes.reserve(schedule_.nodes.size());
    while (factors_.nodes.size() < schedule_.nodes.size())
      factors_.nodes.push_back({Object<PivotRecord<T>>(runtime_)});
    for (const Index32 s : order) {
      const TaskNode& node = schedule_.nodes[s];
      *factors_.nodes[s].record = {node.first_pivot, node.pivots, plan_.request().appended};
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
    if (!plan_.request().may_use_gpus(node)) options.device = Device::cpu;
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

  /// In the order that PlannedFront::input counts.
  std::vector<Tile<T>> inputs_of(Index32 s) {
    std::vector<Tile<T>> inputs;
    for (const Index32 child : schedule_.children[s]) {
      if (schedule_.nodes[s].tiled() && schedule_.nodes[child].contributes_bands()) continue;
      for (Vector<T>& block : contributions_[child].blocks) inputs.push_back(block.tile(0));
    }
    return inputs;
  }

  void release_inputs(Index32 s) {
    for (const Index32 child : schedule_.children[s]) {
      for (Vector<T>& block : contributions_[child].blocks) block.release();
    }
  }

  void submit_subtree(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    NodeFactors<T>& own = factors_.nodes[s];
    Vector<T>& r = own.r.emplace_back(allocate(node.r_entries));
    Vector<T>& reflectors = own.reflectors.emplace_back(allocate(node.reflector_entries));
    Vector<T>& contribution = contributions_[s].blocks.emplace_back(allocate(node.contribution_entries));
    if (node.batched) {
      submit_batch(s, r, reflectors, contribution);
    } else {
      runtime_.submit(options_for(s), codelets_.factorize_subtree, node.fronts, plan_.structure(), input_,
                      inputs_of(s), node.fronts.defers_repair ? Records() : records_of_children(s),
                      own.record, r, reflectors, contribution, node.scratch_entries);
    }
    release_inputs(s);
    report(node.cost.work);
  }

  void list_reflectors() {
    for (const TaskNode& node : schedule_.nodes)
      node.tiled() ? list_tiled_reflectors(node) : list_whole_reflectors(node);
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

  void submit_batch(Index32 s, Vector<T>& r, Vector<T>& reflectors, Vector<T>& contribution) {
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
    if (node.parent == none || !schedule_.nodes[node.parent].tiled()) return;
    for (Index32 f = node.fronts.first_front; f < node.fronts.end_front; ++f) {
      const PlannedFront& front = schedule_.fronts[f];
      if (front.parent >= node.fronts.end_front && front.contribution_rows() > 0)
        contribute(s, {f, front.contribution_band(), 0, front.contribution_at});
    }
  }

  void contribute(Index32 s, ContributionRows rows) {
    std::vector<ContributionRows>& bands = contributions_[s].bands;
    const Front& front = fronts_.fronts[rows.front];
    const bool known = !bands.empty() && bands.back().front == rows.front;
    rows.rows_in_parent =
        known ? bands.back().rows_in_parent : register_indices(fronts_.rows_in_parent(front));
    rows.columns_in_parent =
        known ? bands.back().columns_in_parent : register_indices(fronts_.columns_in_parent(front));
    bands.push_back(std::move(rows));
  }

  void submit_tiled_front(Index32 s) {
    const TaskNode& node = schedule_.nodes[s];
    const Tiling& tiling = node.tiling;
    const Front& front = fronts_.fronts[node.fronts.first_front];
    const Index32* const stair_values = fronts_.stair_of(front).data();
    const Tile<const Index32> stair = register_indices(fronts_.stair_of(front));
    const auto panels = static_cast<Index32>(tiling.panels());

    FrontTiles<T> tiles(runtime_, tiling);
    for (Index32 k = 0, active = 0; k < panels; ++k) {
      const auto end = static_cast<Index32>(tiling.end_tile_row(stair_values, k));
      for (; active < end; ++active) submit_assembly(s, {tiling, active, k}, tiles);
      if (active == tiling.row_tiles()) release_inputs(s);

      for (const PanelPart& part : parts_of_panel(tiling, stair_values, k, node.tiles_per_task)) {
        Vector<T> reflectors = allocate(part.reflector_entries());
        // A(k:, k) = (I - V Tᴴ Vᴴ)ᴴ R
        runtime_.submit(at_tile(s, part.first, k), codelets_.factorize_panel, part, stair,
                        tiles.down(part, k), reflectors);
        tiles.release_eliminated(part);
        // A(k:, j) ← (I - V Tᴴ Vᴴ) A(k:, j)
        for (Index32 j = k + 1; j < tiling.col_tiles(); ++j) {
          runtime_.submit(at_tile(s, part.first, j), codelets_.apply_reflectors, part, j, Product::adjoint_q,
                          stair, reflectors, tiles.down(part, j));
        }
        plan_.request().keep_q ? factors_.nodes[s].reflectors.push_back(std::move(reflectors))
                               : reflectors.release();
      }
      submit_packing(s, {tiling, k, k}, tiles);
      tiles.release_row(k);
      report(node.cost.work / panels);
    }
  }

  void submit_assembly(Index32 s, TileRow row, FrontTiles<T>& tiles) {
    const TaskOptions options = at_tile(s, row.row, row.first_column);
    tiles.make(row);
    const std::vector<Tile<T>> list = tiles.across(row);
    runtime_.submit(options, codelets_.activate_rows, schedule_.nodes[s].fronts.first_front, row,
                    plan_.structure(), input_, inputs_of(s), list);

    const Index end_row = Index{row.row + 1} * row.tiling.tile;
    for (const Index32 index : schedule_.children[s]) {
      Contribution<T>& contribution = contributions_[index];
      for (const ContributionRows& rows : contribution.bands) {
        const Front& child = fronts_.fronts[rows.front];
        const Band& band = rows.band;
        const auto [first, end] =
            places_between(fronts_.rows_in_parent(child).subspan(band.first - child.pivots, band.rows()),
                           end_row - row.tiling.tile, end_row);
        if (first == end) continue;
        const Band here{static_cast<Index32>(band.first + first), static_cast<Index32>(band.first + end),
                        band.width};
        runtime_.submit(where_planned(s, options), codelets_.assemble_rows,
                        ContributionBand{here, child.pivots, child.cols,
                                         rows.offset + band.row_origin(here.first) + here.first},
                        row, rows.rows_in_parent, rows.columns_in_parent, contribution.blocks[rows.block],
                        list);
        if (schedule_.nodes[index].tiled() && here.end == band.end) contribution.blocks[rows.block].release();
      }
    }
  }

  /// Moves a finished row of tiles into R and into the front's contribution block.
  void submit_packing(Index32 s, TileRow row, FrontTiles<T>& tiles) {
    const TaskOptions options = at_tile(s, row.row, row.first_column);
    const Index32 f = schedule_.nodes[s].fronts.first_front;
    const PlannedFront& front = schedule_.fronts[f];
    const std::vector<Tile<T>> list = tiles.across(row);

    // Even a front with no pivots is repaired once, to pass on its children's spill.
    if (const Band band = row.tiling.within(front.r_band(), row.row); band.rows() > 0 || row.row == 0) {
      Vector<T>& r = factors_.nodes[s].r.emplace_back(allocate(band.entries()));
      runtime_.submit(options, codelets_.pack_rows, band, row, list, r);
      if (!schedule_.nodes[s].fronts.defers_repair) submit_repair(s, row.row, options);
    }
    if (const Band band = row.tiling.within(front.contribution_band(), row.row); band.rows() > 0) {
      Contribution<T>& contribution = contributions_[s];
      contribute(s, {f, band, contribution.blocks.size()});
      runtime_.submit(options, codelets_.pack_rows, band, row, list,
                      contribution.blocks.emplace_back(allocate(band.entries())));
    }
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

  const Caller& caller_;
  Runtime& runtime_;
  const Plan& plan_;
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
