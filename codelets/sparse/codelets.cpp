#include "sparse/codelets.hpp"

#include "registry.hpp"
#include "sparse/cuda/bodies.hpp"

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

  static T beta_in(List<In<T>> factors, T beta) {
    return factors.size() > 0 && beta != T(0) ? factors[0][1] : beta;
  }

  template <class Y>
  static void multiply(Product<T> product, List<In<T>> factors, In<std::byte> storage, Placement x_place,
                       List<In<T>> x, Placement y_place, Y y, Scratch<T> scratch) {
    if (factors.size() > 0) product.alpha = factors[0][0];
    product.beta = beta_in(factors, product.beta);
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
  static void gather(T beta, List<In<T>> factors, In<Range> windows, Index first_window, List<In<T>> parts,
                     Placement place, Y y) {
    const StridedView<T> output = operand_in<T>(y, place);
    scale(beta_in(factors, beta), output);
    for (Index k = 0; k < parts.size(); ++k) {
      const Range window = windows[first_window + k];
      const Range rows = overlap(window, {place.first_row, place.first_row + output.rows()});
      if (rows.size() == 0) continue;
      add_scaled(operand_in<const T>(parts[k], place).row_range(rows.begin - window.begin, rows.size()), T(1),
                 output.row_range(rows.begin - place.first_row, rows.size()));
    }
  }

  static void solve(Substitution substitution, In<std::byte> storage, In<T> tiles, List<InOut<T>> x,
                    List<In<T>> /*known*/, Scratch<T> scratch) {
    if (substitution.rows != substitution.band.rows) {
      const std::span whole(x[0].data() - substitution.rows.begin, substitution.band.rows.size());
      return substitute<T>(substitution, storage.data(), tiles.data(), whole, {});
    }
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
struct WorkOf {
  /// A scan reads each entry with its index and writes as much, if the band has its share of the matrix.
  static Work scan(SparseView<T> A, Range rows) {
    return Work::of<T>(0, 4.0 * A.entries() * rows.size() / std::max<Index>(A.rows, 1));
  }
  static constexpr auto comparison = [](InOut<Object<Comparison<T>>> job) { return scan(job->A, job->rows); };
  static constexpr auto conversion = [](const auto& job, auto&&... /*others*/) {
    return scan(job->matrix(), job->band().rows);
  };

  static constexpr auto product = [](const Product<T>& job, List<In<T>> /*factors*/,
                                     In<std::byte> /*storage*/, Placement /*x_place*/, List<In<T>> /*x*/,
                                     Placement y_place, MatrixView<T> y, Scratch<T> /*scratch*/) {
    return product_work<T>(job.band, operand_in(y, y_place).cols());
  };
  static constexpr auto sums = [](const Band& band, auto&&... /*others*/) {
    return Work::of<T>(slots_of(band) / 2);
  };
  static constexpr auto solve = [](const Substitution& job, In<std::byte> /*storage*/, In<T> tiles,
                                   List<InOut<T>> x, List<In<T>> /*known*/, Scratch<T> /*scratch*/) {
    const double share = static_cast<double>(job.rows.size()) / std::max<Index>(job.band.rows.size(), 1);
    const double bytes =
        share * static_cast<double>(job.band.bytes +
                                    sizeof(T) * (tiles.size() + 2 * job.band.rows.size() * x[0].cols()));
    return Work::of<T>(share * (slots_of(job.band) + tiles.size() / 2.0) * x[0].cols(), bytes / sizeof(T));
  };
};

}  // namespace

template <class T>
const Codelets<T>& codelets() {
  using registry::entry, registry::no_arithmetic;
  using Cpu = Bodies<T>;
  using Cuda [[maybe_unused]] = CudaBodies<T, cuda::StreamLauncher>;
  static const Codelets<T> all{
      entry(
          "sparse.compare_triangles", [](InOut<Object<Comparison<T>>> job) { job->run(); },
          WorkOf<T>::comparison),
      entry(
          "sparse.measure_band", [](InOut<Object<Conversion<T>>> job) { job->measure(); },
          WorkOf<T>::conversion),
      entry(
          "sparse.fill_band",
          [](In<Object<Conversion<T>>> job, Out<std::byte> storage) { job->fill(storage.data()); },
          WorkOf<T>::conversion),
      entry("sparse.multiply", Cpu::template multiply<Out<T>>, WorkOf<T>::product,
            TESSERA_CUDA_BODY(Cuda::template multiply<Out<T>>)),
      entry("sparse.multiply_add", Cpu::template multiply<InOut<T>>, WorkOf<T>::product,
            TESSERA_CUDA_BODY(Cuda::template multiply<InOut<T>>)),
      entry("sparse.gather", Cpu::template gather<Out<T>>, no_arithmetic,
            TESSERA_CUDA_BODY(Cuda::template gather<Out<T>>)),
      entry("sparse.gather_add", Cpu::template gather<InOut<T>>, no_arithmetic,
            TESSERA_CUDA_BODY(Cuda::template gather<InOut<T>>)),
      entry(
          "sparse.sum_moduli",
          [](Band band, In<std::byte> storage, Out<Real<T>> sums) {
            sum_moduli<T>(band, storage.data(), sums.column(0));
          },
          WorkOf<T>::sums),
      entry("sparse.substitute", Cpu::solve, WorkOf<T>::solve),
  };
  return all;
}

#define TESSERA_INSTANTIATE(T) template const Codelets<T>& codelets();
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::sparse
