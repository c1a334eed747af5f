#pragma once

#include <tessera/codelet.hpp>

#include "codelets/qr/cuda_kernels.hpp"

namespace tessera::qr::cuda {

/// The CUDA bodies of the tile codelets. The Launcher is StreamLauncher, or host threads in tests.
/// They run on the host and must not read any tile, since those are in device memory.
template <class T, class Launcher>
class Bodies {
  using N = Number<T>;

 public:
  static void assemble_rows(CudaContext& gpu, PassedBand passed, TileRow row, In<Index32> rows_in_parent,
                            In<Index32> columns_in_parent, In<T> values, List<InOut<T>> tiles) {
    for (Index k = 0; k < tiles.size(); ++k) {
      Launcher::launch(
          gpu.stream, passed.band.rows(),
          AssembleKernel<N>{passed, rows_in_parent.data(), columns_in_parent.data(), numbers(values).data,
                            row.tiling.cols, row.window(k, numbers(tiles[k]))});
    }
  }

  static void factorize_panel(CudaContext& gpu, PanelPart part, In<Index32> stair, List<InOut<T>> tiles,
                              Out<T> reflectors) {
    part.for_each_sweep([&](Sweep sweep, Index tile, Index offset) {
      Launcher::launch(gpu.stream, 1,
                       FactorizeKernel<N>{sweep_data(part, sweep, stair, tiles, tile, part.panel),
                                          numbers(reflectors).data + offset});
    });
  }

  static void apply_reflectors(CudaContext& gpu, PanelPart part, Index32 column, Product product,
                               In<Index32> stair, In<T> reflectors, List<InOut<T>> tiles) {
    part.for_each_sweep(
        [&](Sweep sweep, Index tile, Index offset) {
          Launcher::launch(gpu.stream, divide_up(part.tiling.tile_cols(column), Launcher::columns),
                           ApplyKernel<N>{sweep_data(part, sweep, stair, tiles, tile, column),
                                          numbers(reflectors).data + offset, product});
        },
        product);
  }

  static void pack_rows(CudaContext& gpu, Band band, TileRow row, List<In<T>> tiles, Out<T> packed) {
    for (Index k = 0; k < tiles.size(); ++k) {
      Launcher::launch(gpu.stream, band.rows(),
                       PackKernel<N>{band, row.window(k, numbers(tiles[k])), numbers(packed).data});
    }
  }

 private:
  static Rows<N> numbers(MatrixView<T> tile) { return {reinterpret_cast<N*>(tile.data()), tile.stride()}; }
  static Rows<const N> numbers(In<T> tile) {
    return {reinterpret_cast<const N*>(tile.data()), tile.stride()};
  }

  static SweepData<N> sweep_data(const PanelPart& part, Sweep sweep, In<Index32> stair, List<InOut<T>> tiles,
                                 Index tile, Index column) {
    return {sweep, stair.data() + part.tiling.first_block(part.panel), numbers(tiles[0]),
            numbers(tiles[tile]), part.tiling.tile_cols(column)};
  }
};

}  // namespace tessera::qr::cuda
