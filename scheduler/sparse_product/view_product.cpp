#include "sparse_product/view_product.hpp"

#include "common/views.hpp"
#include "sparse_product/product_graph.hpp"

namespace tessera::sparse {
namespace {

/// Operands run forwards.
template <class T>
bool can_be_lent(StridedView<T> view) {
  return can_be_tiled(view) && view.row_step() > 0;
}

template <class T>
Operand operand_of(const BorrowedView<T>& borrowed) {
  return {borrowed.tiled().storage(), borrowed.tiled().window().transposed};
}

template <class T>
void run_on_this_thread(Runtime& runtime, const BandedMatrix<T>& A, Operation operation, T alpha,
                        StridedView<const T> X, T beta, StridedView<T> Y) {
  Index space = 0;
  for (Index b = 0; b < A.size(); ++b) {
    space = std::max(space, packing_space<T>(A.band(b), operation, Y.cols(),
                                             needs_packing<T>(X.cols(), X.row_step(), X.col_step()),
                                             needs_packing<T>(Y.cols(), Y.row_step(), Y.col_step())));
  }
  Vector<T> scratch = space > 0 ? Vector<T>(runtime, space, untiled, Fill::none) : Vector<T>();
  if (!keeps_to_rows(A, operation) && A.size() > 1) scale(std::exchange(beta, T(1)), Y);
  for (Index b = 0; b < A.size(); ++b) {
    const Range input = input_of(A.band(b), operation);
    const Range output = output_of(A.band(b), operation);
    const auto multiply = [&] {
      multiply_band<T>({A.band(b), operation, alpha, beta}, A.storage(b).values().data(),
                       X.row_range(input.begin, input.size()), Y.row_range(output.begin, output.size()),
                       scratch.values());
    };
    if (!runtime.is_observed()) {
      multiply();
      continue;
    }
    // As a brief task, it shows in the trace.
    Codelet<void()> observed(beta == T(0) ? codelets<T>().multiply.info() : codelets<T>().multiply_add.info(),
                             multiply);
    observed.with_work([&] { return product_work<T>(A.band(b), Y.cols()); });
    detail::in_own_scope(runtime, [&] { runtime.submit({.brief = true}, observed); });
  }
}

template <class T>
Partition rows_of_result(const BandedMatrix<T>& A, Operation operation, Index rows) {
  return keeps_to_rows(A, operation) ? A.partition() : Partition(rows, divide_up(rows, A.size()));
}

}  // namespace

template <class T>
class ViewProducts<T>::Recorded {
 public:
  Recorded(Runtime& runtime, const BandedMatrix<T>& A, Operation operation, StridedView<const T> X, T beta,
           StridedView<T> Y)
      : layout_(layout_of(operation, X, beta, Y)),
        x_(runtime, X, Partition(X.rows()), Partition(X.cols())),
        y_(runtime, Y, rows_of_result(A, operation, Y.rows()), Partition(Y.cols()), {.outlives_call = true}),
        factors_(runtime, 2),
        graph_(runtime.record([&] {
          const Tile<T> factors = factors_.tile(0);
          submit_product<T>(runtime, A, operation, 1, operand_of(x_), beta, operand_of(y_), {&factors, 1});
        })) {}

  bool suits(Operation operation, StridedView<const T> X, T beta, StridedView<T> Y) const {
    return layout_ == layout_of(operation, X, beta, Y);
  }

  void run(T alpha, StridedView<const T> X, T beta, StridedView<T> Y) {
    x_.move_to(X);
    y_.move_to(Y);
    factors_.values()[0] = alpha;
    factors_.values()[1] = beta;
    graph_.run();
  }

 private:
  using Layout = std::tuple<Operation, bool, std::array<Index, 5>>;

  static Layout layout_of(Operation operation, StridedView<const T> X, T beta, StridedView<T> Y) {
    return {operation, beta == T(0), {Y.cols(), X.row_step(), X.col_step(), Y.row_step(), Y.col_step()}};
  }

  Layout layout_;
  BorrowedView<const T> x_;
  BorrowedView<T> y_;
  Vector<T> factors_;
  Graph graph_;
};

template <class T>
ViewProducts<T>::ViewProducts() = default;
template <class T>
ViewProducts<T>::~ViewProducts() = default;

template <class T>
void ViewProducts<T>::forget() {
  kept_ = {};
}

template <class T>
void ViewProducts<T>::run(Runtime& runtime, const BandedMatrix<T>& A, Operation operation, T alpha,
                          StridedView<const T> X, T beta, StridedView<T> Y) {
  if (Y.rows() == 0 || Y.cols() == 0) return;
  // A matrix that is too small to share may still come with enough vectors to share.
  constexpr double least_bytes_to_share = 4e6;
  const Index batches = divide_up(Y.cols(), batch<T>);
  const bool by_columns =
      A.size() == 1 && static_cast<double>(A.bytes()) * static_cast<double>(batches) > least_bytes_to_share;
  const Partition cols(Y.cols(),
                       by_columns ? batch<T> * divide_up(batches, runtime.machine().threads) : untiled);
  if ((A.size() * cols.tiles() == 1 && A.bands_on_gpus() == 0) || Runtime::inside_task() || !can_be_lent(X) ||
      !can_be_lent(Y))
    return run_on_this_thread(runtime, A, operation, alpha, X, beta, Y);

  // A graph holds on to its temporaries, which grow with the vectors.
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && runtime.machine().replays_graphs() &&
                                                             batches == 1 && X.rows() > 0 && !needs_copy(X) &&
                                                             !needs_copy(Y)) {
    std::unique_ptr<Recorded>& place = kept_[operation == Operation::none ? 0 : 1];
    // One that throws is dropped.
    std::unique_ptr<Recorded> recorded = std::move(place);
    if (recorded != nullptr && !recorded->suits(operation, X, beta, Y)) recorded.reset();
    if (recorded == nullptr) recorded = std::make_unique<Recorded>(runtime, A, operation, X, beta, Y);
    recorded->run(alpha, X, beta, Y);
    place = std::move(recorded);
    return;
  }
  const BorrowedView<const T> x(runtime, X, Partition(X.rows()), cols);
  const BorrowedView<T> y(runtime, Y, rows_of_result(A, operation, Y.rows()), cols);
  submit_product<T>(runtime, A, operation, alpha, operand_of(x), beta, operand_of(y));
  y.finish();
}

#define TESSERA_INSTANTIATE(T) template class ViewProducts<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::sparse
