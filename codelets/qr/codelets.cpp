#include "codelets/qr/codelets.hpp"

#include "codelets/catalogue.hpp"
#include "codelets/qr/bodies.hpp"
#include "codelets/qr/cuda_bodies.hpp"
#include "codelets/qr/repair.hpp"

namespace tessera::qr {
namespace {

template <class T>
struct WorkOf {
  static constexpr auto subtree = [](SharedFactors<T> factors, Subtree fronts, auto&&... /*others*/) {
    double flops = 0, entries = 0;
    for (Index32 f = fronts.first_front; f < fronts.end_front; ++f) {
      const Front& front = factors->fronts->fronts[f];
      flops += front.flops;
      entries += 2.0 * front.rows * front.cols;
    }
    return Work::of<T>(flops / 2, entries);
  };

  // Each stored entry of a reflector takes two multiply-adds for each column that it is applied to.
  static constexpr auto panel = [](const PanelPart& part, auto&&... /*others*/) {
    const Index width = part.tiling.tile_cols(part.panel);
    return Work::of<T>(static_cast<double>(part.reflector_entries()) *
                       (2 * width - part.tiling.sweep(part.panel, part.panel).count));
  };
  static constexpr auto update = [](const PanelPart& part, Index32 column, auto&&... /*others*/) {
    return Work::of<T>(2.0 * part.reflector_entries() * part.tiling.tile_cols(column));
  };

  /// If the band has full rank, only its diagonal is read.
  static constexpr auto repair = [](SharedFactors<T> /*factors*/, Index32 /*front*/, Band band,
                                    auto&&... /*others*/) { return Work::of<T>(0, band.rows()); };

  static constexpr auto pass = [](In<Object<PassState<T>>> state, Index32 first, Index32 end,
                                  auto&&... /*others*/) {
    const Fronts& fronts = *state->factors->fronts;
    const bool solves = state->pass == Pass::solve || state->pass == Pass::adjoint_solve;
    double entries = 0;
    for (const Front& front : std::span(fronts.fronts).subspan(first, end - first))
      entries +=
          solves ? front.r_band(0).entries() : front.whole_sweep().entries(fronts.stair_of(front).data());
    return Work::of<T>((solves ? 1 : 2) * entries * state->output.cols(), entries);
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
  using codelet_catalogue::entry, codelet_catalogue::no_arithmetic;
  using Cpu = TileBodies<T>;
  using Cuda [[maybe_unused]] = cuda::Bodies<T, cuda::StreamLauncher>;
  static const Codelets<T> all{
      entry("qr.factorize_subtree", SubtreeBody<T>::factorize, WorkOf<T>::subtree),
      entry("qr.activate_rows", Cpu::activate_rows, no_arithmetic),
      entry("qr.assemble_rows", Cpu::assemble_rows, no_arithmetic, TESSERA_CUDA_BODY(Cuda::assemble_rows)),
      entry("qr.factorize_panel", Cpu::factorize_panel, WorkOf<T>::panel,
            TESSERA_CUDA_BODY(Cuda::factorize_panel)),
      entry("qr.apply_reflectors", Cpu::apply_reflectors, WorkOf<T>::update,
            TESSERA_CUDA_BODY(Cuda::apply_reflectors)),
      entry("qr.pack_rows", Cpu::pack_rows, no_arithmetic, TESSERA_CUDA_BODY(Cuda::pack_rows)),
      entry("qr.repair_rank", repair_rank<T>, WorkOf<T>::repair),
      entry("qr.pass_over_fronts", PassBody<T>::run, WorkOf<T>::pass),
      entry<ColumnScales<T>>(),
  };
  return all;
}

#define TESSERA_INSTANTIATE(T) template const Codelets<T>& codelets();
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
