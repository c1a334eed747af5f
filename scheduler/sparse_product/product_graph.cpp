#include "sparse_product/product_graph.hpp"

namespace tessera::sparse {
namespace {

/// The tasks for one column of tiles.
template <class T>
class ProductGraph {
 public:
  ProductGraph(Runtime& runtime, const BandedMatrix<T>& A, Operation operation, T alpha, Operand X, Operand Y,
               std::span<const Tile<T>> factors, Index column)
      : runtime_(runtime),
        A_(A),
        operation_(operation),
        alpha_(alpha),
        X_(X),
        Y_(Y),
        factors_(factors),
        column_(column),
        vectors_(Y.cols().start(column + 1) - Y.cols().start(column)),
        options_{
            .priority = A.priority, .brief = A.brief() && Y.cols().size() <= batch<T>, .device = A.device} {}

  void submit(T beta) {
    if (keeps_to_rows(A_, operation_) ? Y_.rows() == A_.partition()
                                      : A_.size() == 1 && Y_.rows().tiles() == 1) {
      // Y(b) ← alpha A(b, :) X + beta Y(b)
      for (Index b = 0; b < A_.size(); ++b) multiply(b, beta, Y_.tile<T>(b, column_));
      return;
    }
    // P(b) ← alpha op(A(b, :)) X
    std::vector<TiledMatrix<T>> parts;
    for (Index b = 0; b < A_.size(); ++b) {
      const Index rows = output_of(A_.band(b), operation_).size();
      parts.emplace_back(runtime_, Y_.transposed ? vectors_ : rows, Y_.transposed ? rows : vectors_, untiled,
                         untiled, Fill::none);
      multiply(b, T(0), parts.back().tile(0, 0));
    }
    // Y(i) ← beta Y(i) + Σ P(b)(i)
    for (Index i = 0; i < Y_.rows().tiles(); ++i) gather(parts, beta, i);
    for (TiledMatrix<T>& part : parts) part.release();
  }

 private:
  bool packs(Operand operand) const {
    // Any step other than 1 stands for the stride, which depends on where the task runs.
    return operand.transposed ? needs_packing<T>(vectors_, 0, 1) : needs_packing<T>(vectors_, 1, 0);
  }

  void multiply(Index b, T beta, const Tile<T>& y) {
    const Band& band = A_.band(b);
    const Range input = input_of(band, operation_);
    const Index first = input.size() > 0 ? X_.rows().tile_of(input.begin) : 0;
    std::vector<Tile<const T>> x;
    for (Index i = first; input.size() > 0 && X_.rows().start(i) < input.end; ++i)
      x.push_back(X_.tile<const T>(i, column_));

    const bool may_be_apart =
        x.size() > 1 && (runtime_.machine().memory_nodes > 1 || X_.storage.is_distributed());
    const Index scratch = (may_be_apart ? input.size() * vectors_ : 0) +
                          packing_space<T>(band, operation_, vectors_, packs(X_), packs(Y_));
    const auto submit_with = [&](const auto& codelet) {
      TaskOptions options = options_;
      options.label = {"band {}", b};
      // The bands that found no room would push the others out.
      if (A_.bands_on_gpus() > 0 && b >= A_.bands_on_gpus()) options.device = Device::cpu;
      runtime_.submit(options, codelet, Product<T>{band, operation_, alpha_, beta}, factors_, A_.storage(b),
                      Placement{X_.rows().start(first), X_.transposed}, x,
                      Placement{output_of(band, operation_).begin, Y_.transposed}, y, scratch);
    };
    beta == T(0) ? submit_with(codelets<T>().multiply) : submit_with(codelets<T>().multiply_add);
  }

  void gather(std::span<const TiledMatrix<T>> parts, T beta, Index i) {
    const Range rows{Y_.rows().start(i), Y_.rows().start(i + 1)};
    const auto reaches = [&](Index b) { return overlap(output_of(A_.band(b), operation_), rows).size() > 0; };
    Range bands{0, A_.size()};
    while (bands.size() > 0 && !reaches(bands.end - 1)) --bands.end;
    while (bands.size() > 0 && !reaches(bands.begin)) ++bands.begin;
    const auto submit_with = [&](const auto& codelet) {
      runtime_.submit(options_, codelet, beta, factors_, A_.windows(),
                      bands.begin + (keeps_to_rows(A_, operation_) ? 0 : A_.size()),
                      parts.subspan(bands.begin, bands.size()), Placement{rows.begin, Y_.transposed},
                      Y_.tile<T>(i, column_));
    };
    beta == T(0) ? submit_with(codelets<T>().gather) : submit_with(codelets<T>().gather_add);
  }

  Runtime& runtime_;
  const BandedMatrix<T>& A_;
  Operation operation_;
  T alpha_;
  Operand X_;
  Operand Y_;
  std::span<const Tile<T>> factors_;
  Index column_;
  Index vectors_;
  TaskOptions options_;
};

}  // namespace

template <class T>
void submit_product(Runtime& runtime, const BandedMatrix<T>& A, Operation operation, T alpha, Operand X,
                    T beta, Operand Y, std::span<const Tile<T>> factors) {
  if (Y.rows().size() == 0 || Y.cols().size() == 0) return;
  for (Index column = 0; column < Y.cols().tiles(); ++column)
    ProductGraph<T>(runtime, A, operation, alpha, X, Y, factors, column).submit(beta);
}

#define TESSERA_INSTANTIATE(T)                                                                      \
  template void submit_product(Runtime&, const BandedMatrix<T>&, Operation, T, Operand, T, Operand, \
                               std::span<const Tile<T>>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::sparse
