#include "qr/codelets.hpp"

#include "qr/cpu/assembly.hpp"
#include "qr/cpu/bodies.hpp"
#include "qr/cuda/batch_body.hpp"
#include "qr/cuda/bodies.hpp"
#include "qr/cuda/traversal_body.hpp"
#include "qr/steps.hpp"
#include "qr/work.hpp"
#include "registry.hpp"

namespace tessera::qr {
namespace {

template <class T>
struct WorkOf {
  /// For a task whose first parameter has it from the planner.
  static constexpr auto planned = [](const auto& task, auto&&... /*others*/) { return task.work; };

  static constexpr auto listing = [](const Subtree& batch, Index /*stride*/, const Structure& /*tree*/,
                                     const Input<T>& /*input*/, Out<Index32> /*places*/, Out<T> values) {
    return Work::of<T>(
        0, 0, {static_cast<double>(batch.end_front - batch.first_front), static_cast<double>(values.size())});
  };
  // The arrays of a set never change, so these may read them at submission.
  static constexpr auto batch_repair = [](const Subtree& batch, const Structure& tree, auto&&... /*others*/) {
    const PlannedFront &first = tree.fronts[batch.first_front], &last = tree.fronts[batch.end_front - 1];
    return Work::of<T>(0, std::max(1, last.first_pivot + last.pivots - first.first_pivot),
                       {static_cast<double>(batch.end_front - batch.first_front)});
  };
  static constexpr auto activation = [](Index32 index, TileRow row, const Structure& tree,
                                        const Input<T>& input, List<In<T>> /*contributions*/,
                                        List<Out<T>> tiles) {
    const PlannedFront& front = tree.fronts[index];
    const FrontBlock<T> block = row.block<T>(0, {});
    double copied = 0;
    for (const Index32 each : tree.children_of(front)) {
      const PlannedFront& child = tree.fronts[each];
      if (child.input == none) continue;
      const auto [first, end] = places_between(tree.rows_in_parent(child), block.first_row, block.end_row);
      copied += packed_offset(end, child.nonpivotal_cols()) - packed_offset(first, child.nonpivotal_cols());
    }
    const auto [first, end] = places_between(tree.own_positions(front), block.first_row, block.end_row);
    const Index own =
        input.row_starts[front.first_own_row + end] - input.row_starts[front.first_own_row + first];
    return assembly_work<T>((block.end_row - block.first_row) * (row.tiling.width - block.first_column),
                            copied, own * tiles.size());
  };
  static constexpr auto assembly = [](const ContributionBand& contribution, auto&&... /*others*/) {
    return assembly_work<T>(0, contribution.band.entries(), 0);
  };
  static constexpr auto packing = [](Band band, auto&&... /*others*/) {
    return packing_work<T>(band.entries());
  };

  static constexpr auto panel = [](const PanelPart& part, auto&&... /*others*/) {
    return part_work<T>(part, part.panel, true);
  };
  static constexpr auto update = [](const PanelPart& part, Index32 column, auto&&... /*others*/) {
    return part_work<T>(part, column, false);
  };

  /// If the band has full rank, only its diagonal is read.
  static constexpr auto repair = [](const Subtree& /*front*/, Band band, auto&&... /*others*/) {
    return Work::of<T>(0, std::max<Index>(1, band.rows()));
  };

  static constexpr auto selection = [](const ResultRanges& /*ranges*/, const Structure& /*tree*/,
                                       const FactorTables<T>& /*tables*/, In<T> /*X*/,
                                       Out<T> input) { return Work::of<T>(0, 2.0 * input.size()); };
  static constexpr auto collection = [](const ResultRanges& ranges, const Structure& /*tree*/,
                                        const FactorTables<T>& /*tables*/, List<In<T>> nodes, InOut<T> X) {
    return Work::of<T>(0, 2.0 * (ranges.starts[nodes.size()] - ranges.starts[0]) * X.cols());
  };
  /// The count is of rows.
  static constexpr auto substitution = [](BlockOfR block, auto&&... /*others*/) {
    const double rows = block.end - block.first;
    const double entries = rows * (block.right - block.left - (block.left == block.first ? rows / 2 : 0));
    return Work::of<T>(entries * (block.columns == 1 ? 1 : round_up(block.columns, cache_line<T>)), entries,
                       {rows});
  };
};

void run_step(Index step, StepGuess /*guess*/, In<Object<StepValue>> body,
              List<InOut<Object<StepValue>>> values, List<InOut<std::byte>> arrays) {
  std::vector<std::any*> own_values(values.size());
  for (Index k = 0; k < values.size(); ++k) own_values[k] = &values[k]->value;
  std::vector<std::span<std::byte>> own_arrays(arrays.size());
  for (Index k = 0; k < arrays.size(); ++k) own_arrays[k] = arrays[k].column(0);
  std::any_cast<const StepBody&>(body->value)(step, own_values, own_arrays);
}

}  // namespace

const StepCodelet& step_codelet() {
  static const StepCodelet codelet =
      registry::entry("qr.run_step", run_step, [](Index /*step*/, StepGuess guess, auto&&... /*others*/) {
        return Work{.bytes = 1, .counts = {guess.in_loop, guess.in_graph}};
      });
  return codelet;
}

template <class T>
const Codelets<T>& codelets() {
  using registry::entry;
  using Cpu = TileBodies<T>;
  using Cuda [[maybe_unused]] = cuda::Bodies<T, DeviceWorker>;
  static const Codelets<T> all{
      entry("qr.factorize_subtree", SubtreeBodies<T>::factorize, WorkOf<T>::planned),
      entry("qr.list_entries", SubtreeBodies<T>::list_entries, WorkOf<T>::listing),
      entry<cuda::FactorizeBatch<T>>(),
      entry<cuda::FactorizeFront<T>>(),
      entry("qr.repair_batch", SubtreeBodies<T>::repair, WorkOf<T>::batch_repair),
      entry("qr.activate_rows", Cpu::activate_rows, WorkOf<T>::activation),
      entry("qr.assemble_rows", Cpu::assemble_rows, WorkOf<T>::assembly,
            TESSERA_CUDA_BODY(Cuda::assemble_rows)),
      entry("qr.factorize_panel", Cpu::factorize_panel, WorkOf<T>::panel,
            TESSERA_CUDA_BODY(Cuda::factorize_panel)),
      entry("qr.apply_reflectors", Cpu::apply_reflectors, WorkOf<T>::update,
            TESSERA_CUDA_BODY(Cuda::apply_reflectors)),
      entry("qr.pack_rows", Cpu::pack_rows, WorkOf<T>::packing, TESSERA_CUDA_BODY(Cuda::pack_rows)),
      entry("qr.repair_rank", Cpu::repair_rank, WorkOf<T>::repair),
      entry("qr.traverse_fronts", TraversalBodies<T>::traverse, WorkOf<T>::planned),
      entry<cuda::TraverseBatch<T>>(),
      entry("qr.select_rows", TraversalBodies<T>::select, WorkOf<T>::selection),
      entry("qr.collect_results", TraversalBodies<T>::collect, WorkOf<T>::collection),
      entry("qr.substitute_block", TraversalBodies<T>::substitute, WorkOf<T>::substitution),
      entry("qr.invert_fronts", InversionBody<T>::invert, WorkOf<T>::planned),
      entry<ColumnScales<T>>(),
  };
  return all;
}

#define TESSERA_INSTANTIATE(T) template const Codelets<T>& codelets();
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
