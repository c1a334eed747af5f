#pragma once

#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <tessera/error.hpp>
#include <tessera/types.hpp>

namespace tessera {

/// Whatever may write elements of type U converts to the same thing for const ones.
template <class U, class T>
concept WritableOf = std::is_same_v<const U, T> && !std::is_const_v<U>;

/// A column-major matrix in memory that someone else owns. A vector is a matrix of one column.
template <class T>
class MatrixView {
 public:
  MatrixView() = default;
  /// Column j starts at data + j * stride; the stride is the BLAS leading dimension.
  MatrixView(T* data, Index rows, Index cols, Index stride)
      : data_(data), rows_(rows), cols_(cols), stride_(stride) {}
  MatrixView(T* data, Index rows, Index cols) : MatrixView(data, rows, cols, rows) {}
  template <WritableOf<T> U>
  MatrixView(MatrixView<U> view) : MatrixView(view.data(), view.rows(), view.cols(), view.stride()) {}

  T* data() const { return data_; }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index stride() const { return stride_; }
  Index size() const { return rows_ * cols_; }

  T& operator()(Index i, Index j) const { return data_[i + j * stride_]; }
  /// Entry i of all size(), counted column by column.
  T& operator[](Index i) const {
    return cols_ == 1 || stride_ == rows_ ? data_[i] : (*this)(i % rows_, i / rows_);
  }

  std::span<T> column(Index j) const { return {data_ + j * stride_, static_cast<std::size_t>(rows_)}; }
  MatrixView block(Index first_row, Index first_col, Index rows, Index cols) const {
    return {data_ + first_row + first_col * stride_, rows, cols, stride_};
  }

 private:
  T* data_ = nullptr;
  Index rows_ = 0;
  Index cols_ = 0;
  Index stride_ = 0;
};

/// rows × cols. Throws InputError if a size is negative or that many elements have no address.
TESSERA_EXPORT Index checked_size(Index rows, Index cols, std::size_t element_bytes);
/// Throws InputError unless these describe a view: sizes, stride and a pointer if there are entries.
TESSERA_EXPORT void check_view(const void* data, Index rows, Index cols, Index stride,
                               std::size_t element_bytes);

namespace detail {
/// For memory that is about to be filled. Faults on small pages would take longer than filling it.
TESSERA_EXPORT void prefer_huge_pages(void* start, std::size_t bytes);
}  // namespace detail

/// A column-major matrix that owns its entries. They start as zeros.
template <class T>
class DenseMatrix {
 public:
  DenseMatrix() = default;
  DenseMatrix(Index rows, Index cols) : rows_(rows), cols_(cols) {
    const std::size_t size = checked_size(rows, cols, sizeof(T));
    values_.reserve(size);
    detail::prefer_huge_pages(values_.data(), size * sizeof(T));
    values_.resize(size);
  }
  /// Takes over the entries, column after column, and throws InputError unless there are rows × cols.
  DenseMatrix(Index rows, Index cols, std::vector<T> values)
      : rows_(rows), cols_(cols), values_(std::move(values)) {
    if (std::ssize(values_) != checked_size(rows, cols, sizeof(T))) {
      throw InputError("a dense matrix needs one value for each row of each column");
    }
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  std::span<T> values() { return values_; }
  std::span<const T> values() const { return values_; }

  T& operator()(Index i, Index j) { return values_[i + j * rows_]; }
  const T& operator()(Index i, Index j) const { return values_[i + j * rows_]; }

  MatrixView<T> view() { return {values_.data(), rows_, cols_}; }
  MatrixView<const T> view() const { return {values_.data(), rows_, cols_}; }
  operator MatrixView<T>() { return view(); }
  operator MatrixView<const T>() const { return view(); }

 private:
  Index rows_ = 0;
  Index cols_ = 0;
  std::vector<T> values_;
};

/// A matrix or vector with any distance between its rows and between its columns, in memory that someone else
/// owns. Vectors, spans and the two types above convert to it.
template <class T>
class StridedView {
  using Element = std::remove_const_t<T>;

 public:
  StridedView() = default;
  /// Entry (i, j) is data[i * row_step + j * col_step]. Steps may be negative.
  StridedView(T* data, Index rows, Index cols, Index row_step, Index col_step)
      : data_(data), rows_(rows), cols_(cols), row_step_(row_step), col_step_(col_step) {}

  static StridedView vector(T* data, Index size, Index step) { return {data, size, 1, step, 1}; }
  static StridedView row_major(T* data, Index rows, Index cols) { return {data, rows, cols, cols, 1}; }

  template <std::convertible_to<std::span<T>> Range>
  StridedView(Range&& values)  // NOLINT(bugprone-forwarding-reference-overload): the concept excludes copies
      : StridedView(vector(std::data(values), std::ssize(values), 1)) {}
  template <class U>
  requires std::same_as<U, T> || std::same_as<U, Element> StridedView(MatrixView<U> view)
      : StridedView(view.data(), view.rows(), view.cols(), 1, view.stride()) {}
  StridedView(DenseMatrix<Element>& matrix) : StridedView(matrix.view()) {}
  StridedView(const DenseMatrix<Element>& matrix) requires std::is_const_v<T> : StridedView(matrix.view()) {}
  template <WritableOf<T> U>
  StridedView(StridedView<U> view)
      : StridedView(view.data(), view.rows(), view.cols(), view.row_step(), view.col_step()) {}

  T* data() const { return data_; }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index row_step() const { return row_step_; }
  Index col_step() const { return col_step_; }
  T& operator()(Index i, Index j) const { return data_[i * row_step_ + j * col_step_]; }

  /// Whether a MatrixView could describe it.
  bool is_column_major() const { return row_step_ == 1 && (cols_ == 1 || col_step_ >= rows_); }

  StridedView transposed() const { return {data_, cols_, rows_, col_step_, row_step_}; }
  StridedView row_range(Index first, Index count) const {
    return {count > 0 && cols_ > 0 ? data_ + first * row_step_ : data_, count, cols_, row_step_, col_step_};
  }
  StridedView column_range(Index first, Index count) const {
    return transposed().row_range(first, count).transposed();
  }

 private:
  T* data_ = nullptr;
  Index rows_ = 0;
  Index cols_ = 0;
  Index row_step_ = 1;
  Index col_step_ = 1;
};

/// The Euclidean norm, without overflow or underflow on the way. Not finite if an entry is not.
template <Scalar T>
TESSERA_EXPORT double norm(std::span<const T> values);

}  // namespace tessera
