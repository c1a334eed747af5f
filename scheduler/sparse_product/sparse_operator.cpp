#include <tessera/sparse_operator.hpp>

#include "common/views.hpp"
#include "sparse_product/distributed/distributed_operator.hpp"

namespace tessera {

template <class T>
struct detail::OperatorState {
  Index cols;
  std::unique_ptr<sparse::Operator<T>> matrix;
  T factor = 1;

  void check_sizes(Operation operation, Index x_rows, Index x_cols, Index y_rows, Index y_cols) const {
    const Index rows = matrix->partition().size();
    const bool plain = operation == Operation::none;
    detail::check_product_sizes({plain ? rows : cols, plain ? cols : rows, {}, {}}, x_rows, x_cols, y_rows,
                                y_cols);
  }

  T scaled(T alpha, Operation operation) const {
    return alpha == T(0) ? alpha : alpha * (operation == Operation::adjoint ? conjugate(factor) : factor);
  }
};

template <Scalar T>
SparseOperator<T>::SparseOperator(Runtime& runtime, SparseView<T> A, const ProductOptions& options) {
  state_ = std::make_unique<State>(State{A.cols, sparse::make_operator(runtime, A, options)});
}

template <Scalar T>
SparseOperator<T>::SparseOperator(SparseOperator&& other) noexcept = default;
template <Scalar T>
SparseOperator<T>& SparseOperator<T>::operator=(SparseOperator&& other) noexcept = default;
template <Scalar T>
SparseOperator<T>::~SparseOperator() = default;

template <Scalar T>
Index SparseOperator<T>::rows() const {
  return partition().size();
}

template <Scalar T>
Index SparseOperator<T>::cols() const {
  return state_->cols;
}

template <Scalar T>
const ProductSummary& SparseOperator<T>::summary() const {
  return state_->matrix->summary();
}

template <Scalar T>
const Partition& SparseOperator<T>::partition() const {
  return state_->matrix->partition();
}

template <Scalar T>
Partition SparseOperator<T>::col_partition() const {
  return state_->matrix->col_partition();
}

template <Scalar T>
void SparseOperator<T>::multiply(T alpha, StridedView<const T> X, T beta, StridedView<T> Y,
                                 Operation operation) const {
  Runtime::refuse_inside_record();
  check_operand(X);
  check_operand(Y);
  state_->check_sizes(operation, X.rows(), X.cols(), Y.rows(), Y.cols());
  DenseMatrix<T> copy;
  if (may_overlap(X, Y)) {
    copy = DenseMatrix<T>(X.rows(), X.cols());
    sparse::add_scaled<T>(X, T(0), copy);
    X = copy;
  }
  state_->matrix->run(operation, state_->scaled(alpha, operation), X, beta, Y);
}

template <Scalar T>
void SparseOperator<T>::submit_multiply(T alpha, TiledRef<const T> X, T beta, TiledRef<T> Y,
                                        Operation operation) const {
  const sparse::Operand x{X.storage()};
  const sparse::Operand y{Y.storage()};
  state_->check_sizes(operation, x.rows().size(), x.cols().size(), y.rows().size(), y.cols().size());
  if (&x.storage == &y.storage)
    throw InputError("a submitted product cannot overwrite its own input; give it another vector");
  if (x.cols() != y.cols())
    throw InputError("the columns of a product's input and output must be tiled alike");
  state_->matrix->submit(operation, state_->scaled(alpha, operation), x, beta, y);
}

template <Scalar T>
std::vector<T> SparseOperator<T>::row_sums() const {
  const std::vector<T> ones(cols(), T(1));
  std::vector<T> sums(rows());
  multiply(ones, sums);
  return sums;
}

template <Scalar T>
std::vector<Real<T>> SparseOperator<T>::absolute_row_sums() const {
  std::vector<Real<T>> sums = state_->matrix->absolute_row_sums();
  for (Real<T>& sum : sums) sum *= std::abs(state_->factor);
  return sums;
}

template <Scalar T>
Real<T> SparseOperator<T>::infinity_norm() const {
  Real<T> largest = 0;
  for (const Real<T> sum : absolute_row_sums()) {
    if (sum > largest || std::isnan(sum)) largest = sum;
  }
  return largest;
}

template <Scalar T>
void SparseOperator<T>::scale(T factor) {
  state_->factor *= factor;
}

template <Scalar T>
void SparseOperator<T>::update(SparseView<T> A) {
  if (A.rows != rows() || A.cols != cols()) {
    throw InputError(fmt::format("the new values are of a {} x {} matrix, not a {} x {} one", A.rows, A.cols,
                                 rows(), cols()));
  }
  state_->matrix->update(A);
  state_->factor = 1;
}

#define TESSERA_INSTANTIATE(T) template class SparseOperator<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera
