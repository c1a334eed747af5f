#include "codelets/qr/codelets.hpp"

#include "codelets/catalogue.hpp"
#include "codelets/qr/batch_body.hpp"
#include "codelets/qr/bodies.hpp"
#include "codelets/qr/cuda_bodies.hpp"
#include "codelets/qr/repair.hpp"
#include "codelets/qr/work.hpp"

namespace tessera::qr {
namespace {

template <class T>
struct WorkOf {
  static constexpr auto subtree = [](SharedFactors<T> /*factors*/, const Subtree& fronts,
                                     auto&&... /*others*/) { return fronts.work; };

  static constexpr auto listing = [](SharedFactors<T> /*factors*/, Index32 /*first*/, In<BatchFront> batch,
                                     Out<Index32> /*places*/, Out<T> values) {
    return Work::of<T>(0, 0, {static_cast<double>(batch.size()), static_cast<double>(values.size())});
  };
  static constexpr auto batch_repair = [](SharedFactors<T> factors, const Subtree& batch,
                                          auto&&... /*others*/) {
    const Front &first = factors->fronts->fronts[batch.first_front],
                &last = factors->fronts->fronts[batch.end_front - 1];
    return Work::of<T>(0, std::max(1, last.first_pivot + last.pivots - first.first_pivot),
                       {static_cast<double>(batch.end_front - batch.first_front)});
  };

  static constexpr auto activation = [](SharedFactors<T> factors, Index32 index, TileRow row,
                                        List<In<T>> /*passed_in*/, List<Out<T>> tiles) {
    const Fronts& fronts = *factors->fronts;
    const Front& front = fronts.fronts[index];
    const Window<T> window = row.window<T>(0, {});
    double copied = 0;
    for (const Index32 each : fronts.children_of(front)) {
      if (factors->placements[each].input == none) continue;
      const Front& child = fronts.fronts[each];
      const auto [first, end] =
          places_between(fronts.rows_in_parent(child), window.first_row, window.end_row);
      copied += packed_offset(end, child.border()) - packed_offset(first, child.border());
    }
    const auto [first, end] = places_between(fronts.own_positions(front), window.first_row, window.end_row);
    const Index own =
        fronts.row_starts[front.first_own_row + end] - fronts.row_starts[front.first_own_row + first];
    return assembly_work<T>((window.end_row - window.first_row) * (row.tiling.width - window.first_column),
                            copied, own * tiles.size());
  };
  static constexpr auto assembly = [](const PassedBand& passed, auto&&... /*others*/) {
    return assembly_work<T>(0, passed.band.entries(), 0);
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
  static constexpr auto repair = [](SharedFactors<T> /*factors*/, Index32 /*front*/, Band band,
                                    auto&&... /*others*/) { return Work::of<T>(0, band.rows()); };

  static constexpr auto pass = [](In<Object<PassState<T>>> state, Index32 first, Index32 end,
                                  auto&&... /*others*/) {
    return pass_work<T>(*state->factors->fronts, first, end, state->pass, state->output.cols());
  };
  /// The count is of fronts.
  static constexpr auto inversion = [](In<Object<InverseState<T>>> state, Index32 first, Index32 end,
                                       auto&&... /*others*/) {
    Work work = Work::of<T>(0);
    for (Index32 f = first; f < end; ++f) {
      const Front& front = state->factors->fronts->fronts[f];
      if (state->is_needed[f])
        work += Work::of<T>((std::pow(front.cols, 3) - std::pow(front.border(), 3)) / 3,
                            std::pow(front.cols, 2), {1});
    }
    return work;
  };
};

template <class T>
void repair_rank(SharedFactors<T> factors, Index32 front, Band band, InOut<T> r, List<In<Token>> /*children*/,
                 InOut<Token> /*done*/) {
  settle_pivots(*factors, front, band, r.data());
}

}  // namespace

template <class T>
const Codelets<T>& codelets() {
  using codelet_catalogue::entry;
  using Cpu = TileBodies<T>;
  using Cuda [[maybe_unused]] = cuda::Bodies<T, DeviceWorker>;
  static const Codelets<T> all{
      entry("qr.factorize_subtree", SubtreeBody<T>::factorize, WorkOf<T>::subtree),
      entry("qr.list_entries", SubtreeBody<T>::list_entries, WorkOf<T>::listing),
      entry<FactorizeBatch<T>>(),
      entry("qr.repair_batch", SubtreeBody<T>::repair, WorkOf<T>::batch_repair),
      entry("qr.activate_rows", Cpu::activate_rows, WorkOf<T>::activation),
      entry("qr.assemble_rows", Cpu::assemble_rows, WorkOf<T>::assembly,
            TESSERA_CUDA_BODY(Cuda::assemble_rows)),
      entry("qr.factorize_panel", Cpu::factorize_panel, WorkOf<T>::panel,
            TESSERA_CUDA_BODY(Cuda::factorize_panel)),
      entry("qr.apply_reflectors", Cpu::apply_reflectors, WorkOf<T>::update,
            TESSERA_CUDA_BODY(Cuda::apply_reflectors)),
      entry("qr.pack_rows", Cpu::pack_rows, WorkOf<T>::packing, TESSERA_CUDA_BODY(Cuda::pack_rows)),
      entry("qr.repair_rank", repair_rank<T>, WorkOf<T>::repair),
      entry("qr.pass_over_fronts", PassBody<T>::run, WorkOf<T>::pass),
      entry("qr.invert_fronts", PassBody<T>::invert, WorkOf<T>::inversion),
      entry<ColumnScales<T>>(),
  };
  return all;
}

#define TESSERA_INSTANTIATE(T) template const Codelets<T>& codelets();
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
