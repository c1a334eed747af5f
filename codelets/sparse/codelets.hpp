#pragma once

#include <tessera/codelet.hpp>

#include "sparse/cpu/conversion.hpp"
#include "sparse/cpu/substitution.hpp"
#include "sparse/cpu/symmetry.hpp"
#include "sparse/operands.hpp"

namespace tessera::sparse {

/// Every codelet of sparse products. Where a list of tiles is not one array, because the task runs on
/// another memory node, the body first copies it to the start of its scratch space. If `factors` has a tile,
/// its two entries replace alpha, and a beta that is not zero. Only CPU bodies take one.
template <class T>
struct Codelets {
  template <class Y>
  using Multiply = Codelet<void(Product<T>, List<In<T>> factors, In<std::byte> storage, Placement,
                                List<In<T>> x, Placement, Y, Scratch<T>)>;
  template <class Y>
  using Gather = Codelet<void(T beta, List<In<T>> factors, In<Range> windows, Index first_window,
                              List<In<T>> parts, Placement, Y)>;

  Codelet<void(InOut<Object<Comparison<T>>>)> compare_triangles;
  /// The two scans of a conversion.
  Codelet<void(InOut<Object<Conversion<T>>>)> measure_band;
  Codelet<void(In<Object<Conversion<T>>>, Out<std::byte> storage)> fill_band;

  /// One band's product, with a beta of 0 and with any other.
  Multiply<Out<T>> multiply;
  Multiply<InOut<T>> multiply_add;
  /// A tile of y ← beta y + the parts of it that bands have computed. Part k has the rows
  /// windows[first_window + k], and lies as y does.
  Gather<Out<T>> gather;
  Gather<InOut<T>> gather_add;

  Codelet<void(Band, In<std::byte> storage, Out<Real<T>> sums)> sum_moduli;
  /// A task that takes only some rows has their tile first in x, and lists the others that it changes after
  /// it, or those that it reads in `known`. It needs the tiles to be at home, in one array.
  Codelet<void(Substitution, In<std::byte> storage, In<T> tiles, List<InOut<T>> x, List<In<T>> known,
               Scratch<T>)>
      substitute;
};

template <class T>
const Codelets<T>& codelets();

/// The multiply-adds of a product with one vector.
inline double slots_of(const Band& band) {
  const double mirrored = band.symmetric() ? 2 : 1;
  return (mirrored * band.pieces[0].steps + band.pieces[1].steps) * values_per_step(band.pieces[0].format);
}

/// The counts are the steps of the kernels and the rows, once and for each vector.
template <class T>
Work product_work(const Band& band, Index vectors) {
  const double steps = (band.symmetric() ? 2.0 : 1.0) * band.pieces[0].steps + band.pieces[1].steps;
  const auto rows = static_cast<double>(band.rows.size());
  return Work::of<T>(slots_of(band) * vectors,
                     static_cast<double>(band.bytes) / sizeof(T) + 2 * rows * vectors,
                     {steps, rows, steps * vectors, rows * vectors});
}

}  // namespace tessera::sparse
