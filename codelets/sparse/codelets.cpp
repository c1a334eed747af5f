#include "codelets/sparse/codelets.hpp"

#ifdef TESSERA_WITH_CUDA
#include "codelets/cuda/launch.hpp"
#include "codelets/sparse/cuda_bodies.hpp"
#endif

namespace tessera::sparse {
namespace {

template <class T>
struct Bodies {
  /// The tiles as one view, if they are one array.
  template <class Access>
  static auto joined(List<Access> tiles, Placement placement) {
    auto whole = operand_in(tiles[0], placement);
    for (Index k = 1; k < tiles.size(); ++k) {
      const auto next = operand_in(tiles[k], placement);
      if (next.data() != whole.data() + whole.rows() * whole.row_step() ||
          next.row_step() != whole.row_step() || next.col_step() != whole.col_step()) {
        return std::optional<decltype(whole)>();
      }
      whole = {whole.data(), whole.rows() + next.rows(), whole.cols(), whole.row_step(), whole.col_step()};
    }
    return std::optional(whole);
  }

  template <class Y>
  static void multiply(Product<T> product, In<std::byte> storage, Placement x_place, List<In<T>> x,
                       Placement y_place, Y y, Scratch<T> scratch) {
    const StridedView<T> output = operand_in<T>(y, y_place);
    const Range rows = input_of(product.band, product.operation);
    if (x.size() == 0) return scale(product.beta, output);
    if (const auto whole = joined(x, x_place)) {
      return multiply_band(product, storage.data(),
                           whole->row_range(rows.begin - x_place.first_row, rows.size()), output, scratch);
    }
    const StridedView<T> copy = compact_operand(scratch.data(), rows.size(), output.cols(), x_place);
    for_each_overlap(x, x_place, rows, [&](StridedView<const T> part, Index top) {
      add_scaled(part, T(0), copy.row_range(top, part.rows()));
    });
    multiply_band<T>(product, storage.data(), copy, output, scratch.subspan(copy.rows() * copy.cols()));
  }

  template <class Y>
  static void gather(T beta, In<Range> windows, Index first_window, List<In<T>> parts, Placement place, Y y) {
    const StridedView<T> output = operand_in<T>(y, place);
    scale(beta, output);
    for (Index k = 0; k < parts.size(); ++k) {
      const Range window = windows[first_window + k];
      const Range rows = overlap(window, {place.first_row, place.first_row + output.rows()});
      if (rows.size() == 0) continue;
      add_scaled(operand_in<const T>(parts[k], place).row_range(rows.begin - window.begin, rows.size()), T(1),
                 output.row_range(rows.begin - place.first_row, rows.size()));
    }
  }

  static void solve(Substitution substitution, In<std::byte> storage, In<T> tiles, List<InOut<T>> x,
                    Scratch<T> scratch) {
    if (const auto whole = joined(x, {}))
      return substitute<T>(substitution, storage.data(), tiles.data(), *whole, {});
    const Range rows = substitution.band.rows;
    const StridedView<T> copy = compact_operand(scratch.data(), rows.size(), x[0].cols(), {});
    for_each_overlap(x, {}, rows, [&](StridedView<T> part, Index top) {
      add_scaled<T>(part, T(0), copy.row_range(top, part.rows()));
    });
    substitute<T>(substitution, storage.data(), tiles.data(), copy, {});
    for_each_overlap(x, {}, rows, [&](StridedView<T> part, Index top) {
      add_scaled<T>(copy.row_range(top, part.rows()), T(0), part);
    });
  }
};

template <class T>
Codelets<T> make_codelets() {
  Codelets<T> all{
      {"sparse.compare_triangles", [](InOut<Object<Comparison<T>>> comparison) { comparison->run(); }},
      {"sparse.measure_band", [](InOut<Object<Conversion<T>>> conversion) { conversion->measure(); }},
      {"sparse.fill_band", [](In<Object<Conversion<T>>> conversion,
                              Out<std::byte> storage) { conversion->fill(storage.data()); }},
      {"sparse.multiply", Bodies<T>::template multiply<Out<T>>},
      {"sparse.multiply_add", Bodies<T>::template multiply<InOut<T>>},
      {"sparse.gather", Bodies<T>::template gather<Out<T>>},
      {"sparse.gather_add", Bodies<T>::template gather<InOut<T>>},
      {"sparse.sum_moduli", [](Band band, In<std::byte> storage,
                               Out<Real<T>> sums) { sum_moduli<T>(band, storage.data(), sums.column(0)); }},
      {"sparse.substitute", Bodies<T>::solve},
  };
#ifdef TESSERA_WITH_CUDA
  using Cuda = CudaBodies<T, cuda::StreamLauncher>;
  all.multiply.on_cuda(Cuda::template multiply<Out<T>>);
  all.multiply_add.on_cuda(Cuda::template multiply<InOut<T>>);
  all.gather.on_cuda(Cuda::template gather<Out<T>>);
  all.gather_add.on_cuda(Cuda::template gather<InOut<T>>);
#endif
  return all;
}

}  // namespace

template <class T>
const Codelets<T>& codelets() {
  static const Codelets<T> all = make_codelets<T>();
  return all;
}

#define TESSERA_INSTANTIATE(T) template const Codelets<T>& codelets();
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::sparse
