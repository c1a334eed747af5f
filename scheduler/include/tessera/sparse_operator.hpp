#pragma once

#include <memory>
#include <vector>

#include <tessera/product_options.hpp>
#include <tessera/runtime.hpp>
#include <tessera/sparse.hpp>

// Both classes copy what they need of the matrix, and throw InputError for a size mismatch or a bad option.
// The runtime must be alive for every call but the destructor. Const calls may come from several threads.

namespace tessera {

namespace detail {
template <class T>
struct OperatorState;
template <class T>
struct TriangleState;
}  // namespace detail

/// A sparse matrix, converted to the format in which it multiplies fastest on this machine.
template <Scalar T>
class TESSERA_EXPORT SparseOperator {
 public:
  SparseOperator(Runtime& runtime, SparseView<T> A, const ProductOptions& options = {});
  SparseOperator(Runtime& runtime, const SparseMatrix<T>& A, const ProductOptions& options = {})
      : SparseOperator(runtime, A.view(), options) {}
  SparseOperator(SparseOperator&& other) noexcept;
  SparseOperator& operator=(SparseOperator&& other) noexcept;
  ~SparseOperator();

  Index rows() const;
  Index cols() const;
  const ProductSummary& summary() const;

  /// Y ← alpha op(A) X + beta Y, done when it returns. Y is not read if beta is 0, nor A and X if alpha is.
  /// X and Y may overlap.
  void multiply(T alpha, StridedView<const T> X, T beta, StridedView<T> Y,
                Operation operation = Operation::none) const;
  void multiply(StridedView<const T> X, StridedView<T> Y, Operation operation = Operation::none) const {
    multiply(T(1), X, T(0), Y, operation);
  }

  /// The same as tasks on runtime data, with no wait. X and Y are different data whose columns are tiled
  /// alike. Their rows may be tiled in any way; a Y that follows partition() saves a pass.
  void submit_multiply(T alpha, TiledRef<const T> X, T beta, TiledRef<T> Y,
                       Operation operation = Operation::none) const;
  void submit_multiply(TiledRef<const T> X, TiledRef<T> Y, Operation operation = Operation::none) const {
    submit_multiply(T(1), X, T(0), Y, operation);
  }
  /// The bands of rows, one for each task of a product, with their owners.
  const Partition& partition() const;
  /// The same for a vector that it multiplies. Of one that is cut so, ranks send only the entries that others
  /// need.
  Partition col_partition() const;

  std::vector<T> row_sums() const;
  std::vector<Real<T>> absolute_row_sums() const;
  /// The largest absolute row sum. NaN if an entry is.
  Real<T> infinity_norm() const;

  // These leave products that are already submitted as they were.

  /// A ← factor A, in constant time: the factor joins alpha.
  void scale(T factor);
  void negate() { scale(T(-1)); }
  /// Takes new values on the old pattern, and keeps the format and the bands. Any other pattern of the same
  /// size is also right, but may suit the format less. If it throws, the old values stay.
  void update(SparseView<T> A);

 private:
  using State = detail::OperatorState<T>;
  std::unique_ptr<State> state_;
};

/// One triangle of a square matrix, converted for solves. Entries in the other triangle are ignored.
template <Scalar T>
class TESSERA_EXPORT SparseTriangle {
 public:
  /// Throws InputError if the diagonal has a zero or lacks an entry. The format is always one of blocks.
  SparseTriangle(Runtime& runtime, SparseView<T> A, Triangle triangle, Diagonal diagonal = Diagonal::stored,
                 std::optional<SparseFormat> format = {});
  SparseTriangle(Runtime& runtime, const SparseMatrix<T>& A, Triangle triangle,
                 Diagonal diagonal = Diagonal::stored, std::optional<SparseFormat> format = {})
      : SparseTriangle(runtime, A.view(), triangle, diagonal, format) {}
  SparseTriangle(SparseTriangle&& other) noexcept;
  SparseTriangle& operator=(SparseTriangle&& other) noexcept;
  ~SparseTriangle();

  const SparseFormat& format() const;

  /// X ← op(T)⁻¹ X, done when it returns. Workers share repeated solves where the pattern allows, which
  /// changes no bit.
  void solve(StridedView<T> X, Operation operation = Operation::none) const;
  /// The same as one task for each column of tiles, with no wait.
  void submit_solve(TiledRef<T> X, Operation operation = Operation::none) const;

 private:
  using State = detail::TriangleState<T>;
  std::unique_ptr<State> state_;
};

}  // namespace tessera
