#include <tessera/sparse_operator.hpp>

#include "common/views.hpp"
#include "sparse_product/banded_matrix.hpp"
#include "sparse_product/plan/plan.hpp"
#include "sparse_product/shared_solves.hpp"

namespace tessera {
namespace {

/// The entries (i, j) for which keep(i, j) holds.
template <class T, class Keep>
SparseMatrix<T> select(SparseView<T> A, Keep keep) {
  std::vector<Index> starts = {0};
  std::vector<Index32> indices;
  std::vector<T> values;
  for (Index j = 0; j < A.cols; ++j) {
    for (Index k = A.column_starts[j]; k < A.column_starts[j + 1]; ++k) {
      if (!keep(A.row_indices[k], j)) continue;
      indices.push_back(A.row_indices[k]);
      values.push_back(A.values[k]);
    }
    starts.push_back(std::ssize(indices));
  }
  return {A.rows, A.cols, std::move(starts), std::move(indices), std::move(values)};
}

/// The tiles along the diagonal, as sparse::substitute takes them.
template <class T>
Vector<T> diagonal_tiles(Runtime& runtime, SparseView<T> triangle, Index side, Diagonal diagonal) {
  Vector<T> tiles(runtime, round_up(triangle.rows, side) * side, untiled, Fill::none);
  const std::span<T> values = tiles.values();
  std::ranges::fill(values, T(-0.0));
  for (Index j = 0; j < triangle.cols; ++j) {
    for (Index k = triangle.column_starts[j]; k < triangle.column_starts[j + 1]; ++k) {
      const Index i = triangle.row_indices[k];
      if (i / side == j / side) values[i * side + j % side] = triangle.values[k] + T(0);
    }
    T& pivot = values[j * side + j % side];
    if (diagonal == Diagonal::unit) pivot = 1;
    if (pivot == T(0))
      throw InputError(fmt::format("the triangle is singular: entry ({0}, {0}) is zero or missing", j));
  }
  return tiles;
}

}  // namespace

template <class T>
struct detail::TriangleState {
  Runtime& runtime;
  bool lower;
  Vector<T> tiles;
  sparse::BandedMatrix<T> rest;
  std::unique_ptr<sparse::SharedSolves<T>> shared = std::make_unique<sparse::SharedSolves<T>>();

  sparse::Substitution substitution(Index x_rows, Operation operation) const {
    if (x_rows != rest.partition().size()) {
      throw InputError(fmt::format("the triangle has {} rows, but the right-hand side has {}",
                                   rest.partition().size(), x_rows));
    }
    return {rest.band(0), lower, operation};
  }
};

template <Scalar T>
SparseTriangle<T>::SparseTriangle(Runtime& runtime, SparseView<T> A, Triangle triangle, Diagonal diagonal,
                                  std::optional<SparseFormat> format) {
  detail::check_sparse(A, A.values.size());
  if (A.rows != A.cols)
    throw InputError(fmt::format("a triangle must be square, not {} x {}", A.rows, A.cols));
  sparse::require_memory_for_rows(runtime, A.rows);
  const bool lower = triangle == Triangle::lower;
  const SparseMatrix<T> part = select(A, [&](Index i, Index j) { return lower ? i >= j : i <= j; });
  const std::shared_ptr<const Profile> profile = runtime.planning_profile();
  const sparse::Plan plan = sparse::make_plan({.pattern = part.view(),
                                               .type = sparse::NumberType::of<T>(),
                                               .options = {.format = format},
                                               .blocks_only = true,
                                               .is_symmetric = {}},
                                              sparse::Costs(*profile));

  const FormatEstimate& chosen = plan.candidates[0];
  const Index side = chosen.format.block_rows;
  state_ = std::make_unique<State>(
      State{runtime,
            lower,
            diagonal_tiles(runtime, part.view(), side, diagonal),
            {runtime, select(part.view(), [&](Index i, Index j) { return i / side != j / side; }),
             chosen.format, false, plan.bands[0], chosen.product_seconds < sparse::brief_seconds}});
}

template <Scalar T>
SparseTriangle<T>::SparseTriangle(SparseTriangle&& other) noexcept = default;
template <Scalar T>
SparseTriangle<T>& SparseTriangle<T>::operator=(SparseTriangle&& other) noexcept = default;
template <Scalar T>
SparseTriangle<T>::~SparseTriangle() = default;

template <Scalar T>
const SparseFormat& SparseTriangle<T>::format() const {
  return state_->rest.band(0).pieces[0].format;
}

template <Scalar T>
void SparseTriangle<T>::solve(StridedView<T> X, Operation operation) const {
  Runtime::refuse_inside_record();
  check_operand(X);
  const sparse::Substitution substitution = state_->substitution(X.rows(), operation);
  std::vector<T> scratch(X.row_step() == 1 ? 0 : X.rows());
  const Vector<std::byte>& storage = state_->rest.storage(0);
  if (X.row_step() != 1)
    return sparse::substitute<T>(substitution, storage.values().data(), state_->tiles.values().data(), X,
                                 scratch);
  for (Index j = 0; j < X.cols() && X.rows() > 0; ++j)
    state_->shared->solve(state_->runtime, substitution, storage, state_->tiles,
                          std::span(&X(0, j), X.rows()));
}

template <Scalar T>
void SparseTriangle<T>::submit_solve(TiledRef<T> X, Operation operation) const {
  const detail::Storage& x = X.storage();
  const sparse::Substitution substitution = state_->substitution(x.rows().size(), operation);
  const bool may_be_apart =
      x.rows().tiles() > 1 && (state_->runtime.machine().memory_nodes > 1 || x.is_distributed());
  for (Index j = 0; j < x.cols().tiles() && x.whole().bytes() > 0; ++j) {
    const Index vectors = x.cols().start(j + 1) - x.cols().start(j);
    std::vector<Tile<T>> column;
    column.reserve(x.rows().tiles());
    for (Index i = 0; i < x.rows().tiles(); ++i) column.emplace_back(x.tile(i, j));
    state_->runtime.submit({.brief = state_->rest.brief() && vectors == 1}, sparse::codelets<T>().substitute,
                           substitution, state_->rest.storage(0), state_->tiles, column,
                           std::span<const Tile<T>>(), may_be_apart ? x.rows().size() * vectors : 0);
  }
}

#define TESSERA_INSTANTIATE(T) template class SparseTriangle<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera
