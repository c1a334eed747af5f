#pragma once

#include "qr/cuda/dense_reflector.hpp"

namespace tessera::qr::cuda {

/// The CUDA bodies of the tile codelets, over a GpuWorker. They run on the host and must not read any tile,
/// since those are in device memory.
template <class T, class Worker>
class Bodies {
  using N = Number<T>;

 public:
  static void assemble_rows(CudaContext& gpu, ContributionBand contribution, TileRow row,
                            In<Index32> rows_in_parent, In<Index32> columns_in_parent, In<T> values,
                            List<InOut<T>> tiles) {
    for (Index k = 0; k < tiles.size(); ++k) {
      Worker{gpu}.launch(contribution.band.rows(),
                         AssembleKernel<N>{contribution, rows_in_parent.data(), columns_in_parent.data(),
                                           numbers(values.data()) + contribution.offset, row.tiling.cols,
                                           row.block(k, numbers(rows(tiles[k])))});
    }
  }

  static void factorize_panel(CudaContext& gpu, PanelPart part, In<Index32> stair, List<InOut<T>> tiles,
                              Out<T> reflectors) {
    const Worker worker{gpu};
    const Index32* const steps = stair.data() + part.tiling.first_block(part.panel);
    part.for_each_block_reflector([&](BlockReflector H, Index tile, Index offset) {
      if (part.entries_of(H) == 0) return;
      factorize_columns(worker, H, steps, rows(tiles[0]), rows(tiles[tile]), reflectors.data() + offset);
      if (const Index rest = part.tiling.tile_cols(part.panel) - H.count; rest > 0) {
        DenseReflector<T>(worker, H, steps, reflectors.data() + offset)
            .apply(worker, rows(tiles[0], H.count), rows(tiles[tile], H.count), rest, Product::adjoint_q);
      }
    });
  }

  static void apply_reflectors(CudaContext& gpu, PanelPart part, Index32 column, Product product,
                               In<Index32> stair, In<T> reflectors, List<InOut<T>> tiles) {
    part.for_each_block_reflector(
        [&](BlockReflector H, Index tile, Index offset) {
          if (part.entries_of(H) == 0) return;
          DenseReflector<T>(Worker{gpu}, H, stair.data() + part.tiling.first_block(part.panel),
                            reflectors.data() + offset)
              .apply(Worker{gpu}, rows(tiles[0]), rows(tiles[tile]), part.tiling.tile_cols(column), product);
        },
        product);
  }

  static void pack_rows(CudaContext& gpu, Band band, TileRow row, List<In<T>> tiles, Out<T> packed) {
    for (Index k = 0; k < tiles.size(); ++k) {
      const Rows<const N> tile{numbers(tiles[k].data()), tiles[k].stride()};
      Worker{gpu}.launch(band.rows(), PackKernel<N>{band, row.block(k, tile), numbers(packed.data())});
    }
  }

 private:
  static Rows<T> rows(MatrixView<T> tile, Index first_column = 0) {
    return {tile.data() + first_column, tile.stride()};
  }
};

}  // namespace tessera::qr::cuda
