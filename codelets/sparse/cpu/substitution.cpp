#include "sparse/cpu/substitution.hpp"

#include <algorithm>

namespace tessera::sparse {
namespace {

/// Solves with the leading `order` rows and columns of a tile, or of its transpose.
template <class T>
void solve_tile(const T* tile, BlockStrides strides, int order, bool downward, bool conjugated, T* x) {
  const auto entry = [&](int i, int j) { return tile[i * strides.row + j * strides.column]; };
  const auto factor = [&](T value) { return conjugated ? conjugate(value) : value; };
  for (int step = 0; step < order; ++step) {
    const int i = downward ? step : order - 1 - step;
    T rest = x[i];
    for (int j = downward ? 0 : i + 1; j < (downward ? i : order); ++j) {
      if (!is_padding(entry(i, j))) rest -= factor(entry(i, j)) * x[j];
    }
    x[i] = entry(i, i) == T(1) ? rest : rest / factor(entry(i, i));
  }
}

template <class T>
void substitute_vector(const Substitution& substitution, const std::byte* storage, const T* tiles, T* x,
                       const Kernels<T>& set) {
  const Band& band = substitution.band;
  const KernelCall<T> job{
      {band.pieces[0], storage}, action_of(band, 0, substitution.operation), T(-1), {x}, {x}};
  const Kernel<T> kernel = set.find(job.piece.format, job.action.flow, 1);
  const bool transposed = substitution.operation != Operation::none;
  const bool downward = substitution.lower != transposed;
  const int side = job.piece.format.block_rows;
  const BlockStrides strides = transposed ? BlockStrides{1, side} : BlockStrides{side, 1};
  const Index first = substitution.rows.begin / side, end = divide_up(substitution.rows.end, side);

  for (Index step = 0; step < end - first; ++step) {
    const Index tile = downward ? first + step : end - 1 - step;
    if (!transposed) kernel(job, tile, tile + 1);
    solve_tile(tiles + tile * side * side, strides, std::min<Index>(side, band.rows.size() - tile * side),
               downward, substitution.operation == Operation::adjoint, x + tile * side);
    if (transposed) kernel(job, tile, tile + 1);
  }
}

}  // namespace

template <class T>
void substitute(const Substitution& substitution, const std::byte* storage, const T* tiles, StridedView<T> X,
                std::span<T> scratch, const Kernels<T>& set) {
  for (Index j = 0; j < X.cols() && X.rows() > 0; ++j) {
    const StridedView<T> column = X.column_range(j, 1);
    if (X.row_step() == 1) {
      substitute_vector(substitution, storage, tiles, column.data(), set);
      continue;
    }
    const StridedView<T> copy(scratch.first(X.rows()));
    add_scaled<T>(column, T(0), copy);
    substitute_vector(substitution, storage, tiles, copy.data(), set);
    add_scaled<T>(copy, T(0), column);
  }
}

#define TESSERA_INSTANTIATE(T)                                                                            \
  template void substitute(const Substitution&, const std::byte*, const T*, StridedView<T>, std::span<T>, \
                           const Kernels<T>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::sparse
