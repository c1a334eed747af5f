#include "sparse_qr/ranks/shared_dense_qr.hpp"

#include "common/views.hpp"

namespace tessera::qr {
namespace {

template <class T>
void pass_matrix(Runtime& runtime, int from, int to, DenseMatrix<T>& A) {
  detail::pass_values(runtime, from, to, [&](detail::Wire& wire) {
    Index rows = A.rows(), cols = A.cols();
    wire(rows, cols);
    if (rows != A.rows() || cols != A.cols()) A = DenseMatrix<T>(rows, cols);
    wire.entries(A.values());
  });
}

template <class T>
void copy_into(MatrixView<const T> source, DenseMatrix<T>& target, Index row, Index col) {
  for (Index k = 0; k < source.cols(); ++k) std::ranges::copy(source.column(k), &target(row, col + k));
}

}  // namespace

template <class T>
SharedDenseQR<T>::SharedDenseQR(const Caller& caller, const char* job, Index rows, Index cols, int ranks,
                                const Columns& columns)
    : runtime_(&caller.runtime), blocks_(cols, std::max(columns_per_step, divide_up(cols, ranks))) {
  // One process has no messages to bound, and makes enough columns at once for all its workers.
  const Index at_once =
      columns_per_step * (ranks > 1 ? 1 : divide_up(caller.runtime.machine().planned_threads, 2));
  // A block is copied as it is factorized, and the columns on their way as they are sent and reflected.
  const double bytes =
      sizeof(T) * rows * (2.5 * blocks_.extent(0) + (ranks > 1 ? 3 : 1) * std::min(at_once, cols));
  caller.require_memory(job, bytes + 1.0 * sizeof(T) * cols * cols);
  Team::require_memory(job, std::vector(blocks_.tiles(), static_cast<std::size_t>(bytes)));
  if (blocks_.tiles() > 1) ticket_ = Team::new_ticket();
  r_ = DenseMatrix<T>(cols, cols);
  for (int rank = 0; rank < blocks_.tiles(); ++rank) {
    const Index start = blocks_.start(rank), width = blocks_.extent(rank);
    DenseMatrix<T> triangle;
    for (Index first = start; first < start + width; first += at_once) {
      DenseMatrix<T> X = columns(first, std::min(at_once, start + width - first));
      reflect(X, rank);
      copy_into<T>(X.view().block(0, 0, start, X.cols()), r_, 0, first);
      const MatrixView<const T> rest = X.view().block(start, 0, rows - start, X.cols());
      if (rank == 0) {
        triangle = own_.take(*runtime_, rest, width, caller.stop);
      } else {
        Team::lead(Team::Step::take_columns, scalar_number<T>, ticket_,
                   [&] { triangle = hand_over(*runtime_, own_, copy_of<T>(rest), rank, width); });
      }
    }
    copy_into<T>(triangle, r_, start, start);
  }
}

template <class T>
DenseMatrix<T> SharedDenseQR<T>::Block::take(Runtime& runtime, MatrixView<const T> columns, Index width,
                                             std::stop_token stop) {
  const Index rows = columns.rows();
  gathered.reserve(rows * width);
  for (Index k = 0; k < columns.cols(); ++k)
    gathered.insert(gathered.end(), columns.column(k).begin(), columns.column(k).end());
  if (std::ssize(gathered) < rows * width) return {};
  factors.emplace(runtime, MatrixView<const T>(gathered.data(), rows, width), DenseQrOptions{.stop = stop});
  gathered = std::vector<T>();
  return factors->r();
}

template <class T>
void SharedDenseQR<T>::reflect(DenseMatrix<T>& X, int blocks) const {
  if (blocks > 0) own_.factors->multiply_q(X, Operation::adjoint);
  // The others have room for only so many columns.
  for (Index first = 0; first < X.cols() && blocks > 1; first += columns_per_step) {
    DenseMatrix<T> some =
        copy_of<T>(X.view().block(0, first, X.rows(), std::min(columns_per_step, X.cols() - first)));
    Team::lead(Team::Step::reflect, scalar_number<T>, ticket_,
               [&] { pass_round(*runtime_, own_, some, blocks); });
    copy_into<T>(some, X, 0, first);
  }
}

template <class T>
void SharedDenseQR<T>::pass_round(Runtime& runtime, const Block& own, DenseMatrix<T>& X, int blocks) {
  detail::spread_values(runtime, [&](detail::Wire& wire) { wire(blocks); });
  for (int rank = 1; rank < blocks; ++rank) {
    pass_matrix(runtime, rank - 1, rank, X);
    if (rank != runtime.machine().rank) continue;
    const Index rows = own.factors->rows();
    own.factors->multiply_q(X.view().block(X.rows() - rows, 0, rows, X.cols()), Operation::adjoint);
  }
  pass_matrix(runtime, blocks - 1, 0, X);
}

template <class T>
DenseMatrix<T> SharedDenseQR<T>::hand_over(Runtime& runtime, Block& own, DenseMatrix<T> columns, int rank,
                                           Index width) {
  detail::spread_values(runtime, [&](detail::Wire& wire) { wire(rank, width); });
  pass_matrix(runtime, 0, rank, columns);
  DenseMatrix<T> triangle;
  if (rank == runtime.machine().rank) triangle = own.take(runtime, columns, width);
  pass_matrix(runtime, rank, 0, triangle);
  return triangle;
}

template <class T>
void SharedDenseQR<T>::follow(Runtime& runtime, Team::Step step, std::shared_ptr<void>& held) {
  if (held == nullptr) held = std::make_shared<Block>();
  Block& own = *static_cast<Block*>(held.get());
  DenseMatrix<T> X;
  if (step == Team::Step::reflect) pass_round(runtime, own, X, 0);
  if (step == Team::Step::take_columns) hand_over(runtime, own, {}, 0, 0);
}

#define TESSERA_INSTANTIATE(T) template class SharedDenseQR<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
