#pragma once

// Tessera for programs that use Eigen 3.4 or later. docs/eigen.md is its guide.

#include <Eigen/SparseCore>

#include <tessera/sparse_arrays.hpp>
#include <tessera/sparse_qr.hpp>

namespace tessera::eigen {

/// A dense matrix, array, vector, block or map where it lies, for products, BLAS, dense QR and correlation.
/// It can be written if the argument can.
template <class Dense>
requires((std::remove_cvref_t<Dense>::Flags & Eigen::DirectAccessBit) != 0) auto view(Dense&& matrix) {
  return StridedView<std::remove_pointer_t<decltype(matrix.data())>>(
      matrix.data(), matrix.rows(), matrix.cols(), matrix.rowStride(), matrix.colStride());
}

/// A compressed sparse matrix or map, which converts to a SparseView. If it is stored by columns, its values
/// stay where they are, and so do 32-bit row indices.
template <class Sparse>
BorrowedSparse<typename Sparse::Scalar> borrow(const Eigen::SparseCompressedBase<Sparse>& A) {
  if (!A.isCompressed()) throw InputError("the sparse matrix has gaps; call makeCompressed() first");
  using Indices = std::span<const typename Sparse::StorageIndex>;
  const Indices starts(A.outerIndexPtr(), A.outerSize() + 1), indices(A.innerIndexPtr(), A.nonZeros());
  return BorrowedSparse<typename Sparse::Scalar>(
      SparseArrays<typename Sparse::Scalar, typename Sparse::StorageIndex>{
          Sparse::IsRowMajor ? Compression::rows : Compression::columns, A.rows(), A.cols(),
          Sparse::IsRowMajor ? starts : indices, Sparse::IsRowMajor ? indices : starts,
          std::span(A.valuePtr(), A.nonZeros())});
}

template <class T>
using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

/// One of Tessera's results where it lies.
template <class T>
Eigen::Map<const Dense<T>> map(const DenseMatrix<T>& matrix) {
  return {matrix.values().data(), matrix.rows(), matrix.cols()};
}

// NOLINTBEGIN(readability-identifier-naming): the names are Eigen's

/// Stands in for Eigen::SparseQR and Eigen::SPQR; the ordering that the former is given is ignored. Like them
/// it gives the basic solution, and reports failure through info().
template <class Matrix, class IgnoredOrdering = void>
class SparseQR : public Eigen::SparseSolverBase<SparseQR<Matrix, IgnoredOrdering>> {
 public:
  using MatrixType = Matrix;
  using Scalar = typename Matrix::Scalar;
  using RealScalar = typename Matrix::RealScalar;
  using StorageIndex = typename Matrix::StorageIndex;
  using QRMatrixType = Eigen::SparseMatrix<Scalar, Eigen::ColMajor, StorageIndex>;
  using PermutationType = Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, StorageIndex>;
  enum { ColsAtCompileTime = Eigen::Dynamic, MaxColsAtCompileTime = Eigen::Dynamic };

  /// The first rank() columns of Q, or their transpose or adjoint.
  class Q {
   public:
    Q(const SparseQR& owner, Operation operation) : owner_(owner), operation_(operation) {}

    Index rows() const { return operation_ == Operation::none ? owner_.rows() : owner_.rank(); }
    Index cols() const { return operation_ == Operation::none ? owner_.rank() : owner_.rows(); }
    Q transpose() const { return turned(Operation::transpose); }
    Q adjoint() const { return turned(Operation::adjoint); }

    /// Q itself also takes a matrix with more rows if those are zeros.
    template <class Other>
    Eigen::Matrix<Scalar, Eigen::Dynamic, Other::ColsAtCompileTime> operator*(
        const Eigen::EigenBase<Other>& other) const {
      const Dense<Scalar>& X = other.derived();  // Anything else becomes a temporary one.
      const bool is_padded =
          operation_ == Operation::none && X.rows() > cols() && X.bottomRows(X.rows() - cols()).isZero(0);
      return map(owner_.factors().multiply_q(operation_,
                                             {X.data(), is_padded ? cols() : X.rows(), X.cols(), X.rows()}));
    }
    Dense<Scalar> toDense() const { return *this * Dense<Scalar>::Identity(cols(), cols()); }

   private:
    Q turned(Operation operation) const {
      if (operation_ != Operation::none) throw InputError("Q can be transposed only once");
      return {owner_, operation};
    }

    const SparseQR& owner_;
    Operation operation_;
  };

  /// Read at the next analysis.
  QrOptions options{.solution = Solution::basic};

  /// It runs on Runtime::shared().
  SparseQR() = default;
  explicit SparseQR(const Matrix& A) { compute(A); }

  SparseQR& compute(const Matrix& A) {
    analyzePattern(A);
    factorize(A);
    return *this;
  }
  /// Singletons depend on values, so the analysis itself waits for the first factorization.
  void analyzePattern(const Matrix& A) {
    factors_.reset();
    rows_ = A.rows();
    cols_ = A.cols();
    succeed();
  }
  /// After the first time, A has that pattern or a part of it.
  void factorize(const Matrix& A) {
    const Eigen::Ref<const QRMatrixType, Eigen::StandardCompressedFormat> compressed(A);
    r_.reset();
    permutation_.reset();
    this->m_isInitialized = true;
    attempt([&] {
      if (factors_) return factors_->refactorize(borrow(compressed).view());
      factors_.emplace(Runtime::shared(), borrow(compressed).view(), options);
      rows_ = A.rows();
      cols_ = A.cols();
    });
    is_factorized_ = info_ == Eigen::Success;
  }

  /// A column is dependent when its distance from those before it is at most this.
  void setPivotThreshold(RealScalar threshold) {
    options.tolerance = threshold;
    options.absolute_tolerance = true;
    factors_.reset();
  }

  Eigen::ComputationInfo info() const { return info_; }
  const std::string& lastErrorMessage() const { return error_; }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }

  // These throw Error unless the latest factorization succeeded.

  /// For covariances, the null space and the rest.
  tessera::SparseQR<Scalar>& factors() const {
    if (!factors_ || !is_factorized_) throw Error(error_.empty() ? "nothing has been factorized" : error_);
    return *factors_;
  }
  Index rank() const { return factors().rank(); }
  Q matrixQ() const { return {*this, Operation::none}; }

  /// Its rows past the rank are zeros.
  const QRMatrixType& matrixR() const {
    if (r_) return *r_;
    const SparseMatrix<Scalar> R = factors().r();
    if (R.entries() > std::numeric_limits<StorageIndex>::max())
      throw Error("R has too many entries for the matrix's index type");
    QRMatrixType& copy = r_.emplace(std::min(rows_, cols_), cols_);
    copy.resizeNonZeros(R.entries());
    std::ranges::copy(R.view().column_starts, copy.outerIndexPtr());
    std::ranges::copy(R.view().row_indices, copy.innerIndexPtr());
    std::ranges::copy(R.values(), copy.valuePtr());
    return copy;
  }

  const PermutationType& colsPermutation() const {
    if (permutation_) return *permutation_;
    const std::vector<Index> order = factors().column_order();
    std::ranges::copy(order, permutation_.emplace(cols_).indices().data());
    return *permutation_;
  }

  /// What Eigen's solve() calls. If it fails, X is NaN.
  template <class Right, class Result>
  void _solve_impl(const Eigen::MatrixBase<Right>& right, Eigen::MatrixBase<Result>& X) const {
    const Eigen::Ref<const Dense<Scalar>> B(right);
    attempt([&] {
      X = map(factors().solve(
          MatrixView<const Scalar>(B.data(), B.rows(), B.cols(), B.cols() > 1 ? B.outerStride() : B.rows())));
    });
    if (info_ != Eigen::Success) X.setConstant(std::numeric_limits<RealScalar>::quiet_NaN());
  }
  /// The base class has this only for a square matrix.
  template <class Right, class Result>
  void _solve_impl(const Eigen::SparseMatrixBase<Right>& right, Eigen::SparseMatrixBase<Result>& X) const {
    Dense<Scalar> solution(cols(), right.cols());
    _solve_impl(Dense<Scalar>(right.derived()), solution);
    X.derived() = solution.sparseView();
  }

 private:
  void succeed() const {
    info_ = Eigen::Success;
    error_.clear();
  }
  void attempt(const auto& job) const {
    try {
      job();
      succeed();
    } catch (const Error& error) {
      info_ =
          dynamic_cast<const InputError*>(&error) != nullptr ? Eigen::InvalidInput : Eigen::NumericalIssue;
      error_ = error.what();
    }
  }

  Index rows_ = 0;
  Index cols_ = 0;
  bool is_factorized_ = false;
  // Eigen's solvers solve through const references.
  mutable std::optional<tessera::SparseQR<Scalar>> factors_;
  mutable std::optional<QRMatrixType> r_;
  mutable std::optional<PermutationType> permutation_;
  mutable Eigen::ComputationInfo info_ = Eigen::Success;
  mutable std::string error_;
};

// NOLINTEND(readability-identifier-naming)

}  // namespace tessera::eigen
