#pragma once

#include <bit>

#include <tessera/codelet.hpp>

#include "sparse/cpu/product.hpp"
#include "sparse/cuda/kernels.hpp"
#include "sparse/operands.hpp"
#include "workers.hpp"

namespace tessera::sparse {

/// The CUDA bodies of the product codelets. The Launcher is StreamLauncher, or host threads in tests.
/// They run on the host and must not read any tile, since those are in device memory.
template <class T, class Launcher>
class CudaBodies {
  using N = cuda::Number<T>;

 public:
  template <class Y>
  static void multiply(CudaContext& gpu, Product<T> product, List<In<T>> /*factors*/, In<std::byte> storage,
                       Placement x_place, List<In<T>> x, Placement y_place, Y y, Scratch<T> scratch) {
    const Band& band = product.band;
    const StridedView<T> output = operand_in<T>(y, y_place);
    const bool multiplies = x.size() > 0 && product.alpha != T(0);
    // Each row is then in one group, whose thread scales it too.
    const bool stores_every_row = multiplies && !band.symmetric() && band.piece_count == 1 &&
                                  goes_by_rows(band.pieces[0], action_of(band, 0, product.operation));
    if (!stores_every_row) add(gpu, {}, product.beta, output);
    if (!multiplies) return;

    StridedView<const T> input = operand_in<const T>(x[0], x_place);
    if (x.size() > 1) {
      const Range rows = input_of(band, product.operation);
      const StridedView<T> copy = compact_operand(scratch.data(), rows.size(), output.cols(), x_place);
      for_each_overlap(x, x_place, rows, [&](StridedView<const T> part, Index top) {
        add(gpu, part, T(0), copy.row_range(top, part.rows()));
      });
      input = copy;
      x_place.first_row = rows.begin;
    }
    for (int index = 0; index < band.piece_count; ++index) {
      const Piece& piece = band.pieces[index];
      const Action action = action_of(band, index, product.operation);
      const PieceProduct<N> job{{piece, storage.data()}, action,
                                number(product.alpha),   number(stores_every_row ? product.beta : T(1)),
                                entries_of(input),       x_place.first_row,
                                entries_of(output),      y_place.first_row};
      const Index lanes = piece.groups * group_rows(piece.format);
      if (!goes_by_rows(piece, action)) {
        launch(gpu, lanes, ScatterKernel<N>{job});
        continue;
      }
      launch_rows<1, 2, 3, 4, 6, 8, 0>(gpu, lanes, job, output.cols() == 1 ? piece.format.block_cols : 0);
      if (piece.has_long_rows) {
        Launcher::launch(gpu.stream,
                         divide_up(piece.groups, LongRowKernel<N>::groups_each(Launcher::threads)),
                         LongRowKernel<N>{job});
      }
    }
  }

  template <class Y>
  static void gather(CudaContext& gpu, T beta, List<In<T>> /*factors*/, In<Range> windows, Index first_window,
                     List<In<T>> parts, Placement place, Y y) {
    const StridedView<T> output = operand_in<T>(y, place);
    add(gpu, {}, beta, output);
    for (Index k = 0; k < parts.size(); ++k) {
      launch(gpu, output.rows(),
             AddKernel<N>{entries_of(operand_in<const T>(parts[k], place)), number(T(1)), entries_of(output),
                          windows.data() + first_window + k, place.first_row});
    }
  }

 private:
  static N number(T value) { return std::bit_cast<N>(value); }

  static bool goes_by_rows(const Piece& piece, Action action) {
    return action.flow == Flow::forward && piece.format.layout != Layout::coordinates;
  }

  template <int... widths>
  static void launch_rows(CudaContext& gpu, Index lanes, const PieceProduct<N>& job, int width) {
    ((width == widths ? launch(gpu, lanes, RowKernel<N, widths>{job}) : void()), ...);
  }

  template <class Kernel>
  static void launch(CudaContext& gpu, Index threads, const Kernel& kernel) {
    Launcher::launch(gpu.stream, divide_up(threads, Launcher::threads), kernel);
  }

  static void add(CudaContext& gpu, StridedView<const T> X, T beta, StridedView<T> Y) {
    if (X.data() == nullptr && beta == T(1)) return;
    launch(gpu, Y.rows(), AddKernel<N>{entries_of(X), number(beta), entries_of(Y)});
  }
};

}  // namespace tessera::sparse
