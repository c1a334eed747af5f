#pragma once

// How a synchronous call takes the caller's views.

#include <fmt/core.h>

#include <cstdlib>
#include <functional>
#include <numeric>

#include <tessera/runtime.hpp>

namespace tessera {

/// Throws InputError unless it is a view, and, if it is to be written, each entry has its own address.
template <class T>
void check_operand(StridedView<T> view) {
  if (checked_size(view.rows(), view.cols(), sizeof(T)) == 0) return;
  if (view.data() == nullptr) throw InputError("a vector or matrix with entries has no data");
  if constexpr (!std::is_const_v<T>) {
    const Index down = std::abs(view.row_step());
    const Index across = std::abs(view.col_step());
    const bool repeats = (view.rows() > 1 && down == 0) || (view.cols() > 1 && across == 0);
    // The nearest entries that coincide are this many rows and columns apart.
    const Index common = std::max<Index>(std::gcd(down, across), 1);
    if (repeats || (down > 0 && across > 0 && across / common < view.rows() && down / common < view.cols())) {
      throw InputError(fmt::format("steps of {} and {} make the rows or columns of a {} x {} result overlap",
                                   view.row_step(), view.col_step(), view.rows(), view.cols()));
    }
  }
}

template <class T>
DenseMatrix<T> copy_of(StridedView<const T> A) {
  DenseMatrix<T> copy(A.rows(), A.cols());
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index i = 0; i < A.rows(); ++i) copy(i, j) = A(i, j);
  }
  return copy;
}

template <class T>
MatrixView<const T> as_column(std::span<const T> values) {
  return {values.data(), std::ssize(values), 1};
}

template <class T>
std::vector<T> values_of(const DenseMatrix<T>& X) {
  return {X.values().begin(), X.values().end()};
}

/// Whether it is a matrix by columns or by rows, or a vector with any increment but zero.
template <class T>
bool can_be_tiled(StridedView<T> view) {
  return view.is_column_major() || view.transposed().is_column_major() ||
         (view.cols() == 1 && view.row_step() != 0);
}

/// Where a view that can be tiled lies in memory. A vector with gaps is a row of a matrix.
template <class T>
detail::Buffer buffer_of(StridedView<T> view) {
  if (view.rows() == 0 || view.cols() == 0)
    return {nullptr, view.rows(), view.cols(), view.rows(), sizeof(T)};
  if (view.cols() == 1 && view.row_step() < 0)
    view = StridedView<T>::vector(&view(view.rows() - 1, 0), view.rows(), -view.row_step());
  if (view.cols() == 1 && view.row_step() > 1) view = {view.data(), 1, view.rows(), 1, view.row_step()};
  if (!view.is_column_major()) view = view.transposed();
  return {const_cast<std::remove_const_t<T>*>(view.data()), view.rows(), view.cols(),
          view.cols() > 1 ? view.col_step() : view.rows(), sizeof(T)};
}

/// Whether they share an entry. If either cannot be tiled, whether the ranges of their addresses meet.
template <class T, class U>
bool may_overlap(StridedView<T> a, StridedView<U> b) {
  const auto covering = []<class View>(View view) {
    if (can_be_tiled(view) || view.rows() == 0 || view.cols() == 0) return buffer_of(view);
    const auto corner = [&](bool last) {
      return &view((view.row_step() > 0) == last ? view.rows() - 1 : 0,
                   (view.col_step() > 0) == last ? view.cols() - 1 : 0);
    };
    return buffer_of(View::vector(corner(false), corner(true) - corner(false) + 1, 1));
  };
  return detail::overlap(covering(a), covering(b));
}

/// Whether it cannot be tiled, or has a stride that is too large for BLAS.
template <class T>
bool needs_copy(StridedView<T> view) {
  return !can_be_tiled(view) || buffer_of(view).stride > std::numeric_limits<int>::max();
}

/// A view that is registered for the length of one call, or else a copy of it.
template <class T>
class BorrowedView {
  using Element = std::remove_const_t<T>;

 public:
  struct Options {
    bool copy = false;
    /// Of a copy, only this is read and written.
    std::optional<Triangle> triangle{};
    /// Its tiles are given to the ranks cyclically, which write them and then exchange them.
    bool cyclic = false;
    /// A Graph keeps it for later calls, and waits for it itself.
    bool outlives_call = false;
  };

  BorrowedView(Runtime& runtime, StridedView<T> view, const Partition& rows, const Partition& cols,
               Options options = {})
      : runtime_(runtime), original_(view), triangle_(options.triangle) {
    if (Runtime::inside_task()) throw Error("a task cannot wait, and so cannot make a call on plain views");
    if (!std::is_const_v<T> && !options.outlives_call) scope_.emplace(runtime);
    if (options.copy || needs_copy(view)) {
      copy_ = DenseMatrix<Element>(view.rows(), view.cols());
      copy(view, copy_);
      view = copy_;
    }
    const detail::Buffer buffer = buffer_of(view);
    const bool backwards = view.rows() > 1 && view.row_step() < 0;
    const Partition down = backwards ? reversed(rows) : rows;
    const bool gaps = view.cols() == 1 ? std::abs(view.row_step()) > 1 : !view.is_column_major();
    window_ = {{0, buffer.rows}, {0, buffer.cols}, gaps && buffer.bytes() > 0};
    if (backwards) window_.down() = window_.down().every(-1);
    const Partition& stored_rows = window_.transposed ? cols : down;
    const auto in_turn = [&](Index i, Index j) {
      return static_cast<int>((i + j * stored_rows.tiles()) % runtime.ranks());
    };
    storage_ =
        detail::Storage(runtime, buffer, stored_rows, window_.transposed ? down : cols,
                        std::is_const_v<T> ? detail::Memory::borrowed_read_only : detail::Memory::borrowed,
                        options.cyclic ? in_turn : Owners());
  }
  BorrowedView(Runtime& runtime, StridedView<T> view, Index tile_rows, Index tile_cols, Options options = {})
      : BorrowedView(runtime, view, Partition(view.rows(), tile_rows), Partition(view.cols(), tile_cols),
                     options) {}

  TiledView<T> tiled() const { return {storage_, window_}; }
  std::span<const detail::DatumPointer> data_handles() const { return storage_.tiles(); }

  /// For one that is no copy; see Storage::move_to.
  void move_to(StridedView<T> view) { storage_.move_to(buffer_of(view).data); }

  /// Waits for the results, and leaves them in the view.
  void finish() const {
    runtime_.wait(*this);
    scope_->check();
    if (!copy_.values().empty()) copy(copy_, original_);
  }

 private:
  static Partition reversed(const Partition& tiles) {
    std::vector<Index> bounds;
    for (Index i = tiles.tiles(); i >= 0; --i) bounds.push_back(tiles.size() - tiles.start(i));
    return Partition::at(std::move(bounds));
  }

  void copy(StridedView<const Element> source, StridedView<Element> target) const {
    for (Index j = 0; j < source.cols(); ++j) {
      const Index end = triangle_ == Triangle::upper ? j + 1 : source.rows();
      for (Index i = triangle_ == Triangle::lower ? j : 0; i < end; ++i) target(i, j) = source(i, j);
    }
  }

  Runtime& runtime_;
  /// An output is borrowed before the first task of its call, and until after the last.
  std::optional<detail::CallScope> scope_;
  StridedView<T> original_;
  std::optional<Triangle> triangle_;
  DenseMatrix<Element> copy_;
  detail::Window window_;
  // Declared after the copy, since its destructor waits for the tasks.
  detail::Storage storage_;
};

}  // namespace tessera
