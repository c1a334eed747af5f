#include <Eigen/OrderingMethods>

#include <tessera/eigen.hpp>
#include <tessera/tessera.hpp>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Sparse = Eigen::SparseMatrix<double>;
using WithEigen = RuntimeTest;

/// Its column 3 is the sum of the first two.
template <class T>
eigen::Dense<T> deficient() {
  eigen::Dense<T> A = eigen::map(random_dense<T>(9, 5));
  A(0, 0) = A(4, 2) = A(8, 4) = 0;
  A.col(3) = A.col(0) + A.col(1);
  return A;
}

TEST_F(WithEigen, TheSolverIsUsedAsEigensIs) {
  const MatrixXd dense = deficient<double>(), B = eigen::map(random_dense<double>(9, 2));
  Sparse A = dense.sparseView();
  eigen::SparseQR<Sparse, Eigen::COLAMDOrdering<int>> qr;
  qr.analyzePattern(A);
  for (const double scale : {1.0, 3.0}) {
    A = scale * dense.sparseView();
    A.uncompress();
    qr.factorize(A);
    ASSERT_EQ(qr.info(), Eigen::Success);
    ASSERT_EQ(qr.rank(), 4);
    const MatrixXd X = qr.solve(B);
    EXPECT_LT((A.transpose() * (A * X - B)).norm(), 1e-12);

    const MatrixXd R = qr.matrixR();
    EXPECT_TRUE((qr.matrixQ() * qr.matrixR()).isApprox(scale * dense * qr.colsPermutation()));
    EXPECT_TRUE((qr.matrixQ().transpose() * qr.matrixQ().toDense()).isIdentity(1e-13));
    VectorXd y = VectorXd::Zero(5);
    y.head(4) = R.topLeftCorner(4, 4).triangularView<Eigen::Upper>().solve(
        (qr.matrixQ().adjoint() * B.col(1)).head(4));
    EXPECT_TRUE((qr.colsPermutation() * y).isApprox(X.col(1)));
    const Sparse from_sparse = qr.solve(Sparse(B.sparseView()));
    EXPECT_TRUE(MatrixXd(from_sparse).isApprox(X));
  }
  EXPECT_THROW(qr.matrixQ() * B, InputError);
  qr.setPivotThreshold(100);
  EXPECT_EQ(qr.compute(A).rank(), 0);
}

TEST_F(WithEigen, RowMajorComplexMatricesWithWideIndicesSolve) {
  using Rows = Eigen::SparseMatrix<Complex, Eigen::RowMajor, std::int64_t>;
  const Rows A = deficient<Complex>().sparseView();
  const Eigen::VectorXcd b = eigen::map(random_dense<Complex>(9, 1));
  const Eigen::VectorXcd x = eigen::SparseQR<Rows>(A).solve(b);
  EXPECT_LT((A.adjoint() * (A * x - b)).norm(), 1e-12);
  Eigen::VectorXcd y(9);
  SparseOperator<Complex>(runtime, eigen::borrow(A)).multiply(eigen::view(x), eigen::view(y));
  EXPECT_TRUE(y.isApprox(A * x));
}

TEST_F(WithEigen, AFailureShowsInInfoAndSpoilsTheSolution) {
  Sparse A = deficient<double>().sparseView();
  eigen::SparseQR<Sparse> qr(A);
  A.coeffRef(1, 1) = NAN;
  qr.factorize(A);
  EXPECT_EQ(qr.info(), Eigen::InvalidInput);
  EXPECT_THAT(qr.lastErrorMessage(), HasSubstr("row 1, column 1"));
  EXPECT_TRUE(VectorXd(qr.solve(VectorXd::Ones(9))).array().isNaN().all());
  EXPECT_NE(qr.info(), Eigen::Success);
}

TEST_F(WithEigen, ViewsCopyNothing) {
  const MatrixXd A = deficient<double>();
  Eigen::Matrix<double, 4, 6, Eigen::RowMajor> C = decltype(C)::Zero();
  Blas<double>(runtime).gemm(Operation::none, Operation::none, 1, eigen::view(A.block(1, 2, 2, 3)),
                             eigen::view(A.topLeftCorner(4, 3).transpose()), 0,
                             eigen::view(C.block(1, 2, 2, 4)));
  EXPECT_TRUE(C.block(1, 2, 2, 4).isApprox(A.block(1, 2, 2, 3) * A.topLeftCorner(4, 3).transpose()));
  EXPECT_EQ(&eigen::view(A.row(2))(0, 3), &A.coeffRef(2, 3));

  Sparse sparse = A.sparseView();
  const BorrowedSparse<double> borrowed = eigen::borrow(sparse);
  EXPECT_EQ(borrowed.view().values.data(), sparse.valuePtr());
  EXPECT_EQ(borrowed.view().row_indices.data(), sparse.innerIndexPtr());
  sparse.uncompress();
  EXPECT_THAT(refusal([&] { eigen::borrow(sparse); }), HasSubstr("makeCompressed"));
}

}  // namespace
}  // namespace tessera::test
