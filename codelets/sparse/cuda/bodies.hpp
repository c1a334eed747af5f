#pragma once

#include <bit>

#include <tessera/codelet.hpp>

#include "sparse/cpu/product.hpp"
#include "sparse/cuda/kernels.hpp"
#include "sparse/operands.hpp"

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
    add(gpu, {}, product.beta, output);
    if (x.size() == 0 || product.alpha == T(0)) return;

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
      const auto run = [&](auto by_rows) {
        launch(gpu, piece.groups * group_rows(piece.format),
               ProductKernel<N, by_rows.value>{{piece, storage.data()},
                                               action,
                                               number(product.alpha),
                                               on_device<const N>(input),
                                               x_place.first_row,
                                               on_device<N>(output),
                                               y_place.first_row});
      };
      if (action.flow == Flow::forward && piece.format.layout != Layout::coordinates) {
        run(std::true_type());
      } else {
        run(std::false_type());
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
             AddKernel<N>{on_device<const N>(operand_in<const T>(parts[k], place)), number(T(1)),
                          on_device<N>(output), windows.data() + first_window + k, place.first_row});
    }
  }

 private:
  static N number(T value) { return std::bit_cast<N>(value); }

  template <class Number, class U>
  static DeviceView<Number> on_device(StridedView<U> view) {
    return {reinterpret_cast<Number*>(view.data()), view.rows(), view.cols(), view.row_step(),
            view.col_step()};
  }

  template <class Kernel>
  static void launch(CudaContext& gpu, Index threads, const Kernel& kernel) {
    Launcher::launch(gpu.stream, divide_up(threads, Launcher::threads), kernel);
  }

  static void add(CudaContext& gpu, StridedView<const T> X, T beta, StridedView<T> Y) {
    if (X.data() == nullptr && beta == T(1)) return;
    launch(gpu, Y.rows(), AddKernel<N>{on_device<const N>(X), number(beta), on_device<N>(Y)});
  }
};

}  // namespace tessera::sparse
