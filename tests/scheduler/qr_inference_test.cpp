// Leverages, the normal equations and damped covariances, against the pseudoinverse by LAPACK's SVD.

#include "support/qr_problem.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

/// [√W A; λ I]
Reference with_objective(const Reference& A, const std::vector<double>& weights, double damping) {
  Reference stacked(A.rows() + (damping > 0 ? A.cols() : 0), A.cols());
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index i = 0; i < A.rows(); ++i)
      stacked(i, j) = A(i, j) * (weights.empty() ? 1 : std::sqrt(weights[i]));
    if (damping > 0) stacked(A.rows() + j, j) = damping;
  }
  return stacked;
}

template <class T>
class QrInference : public RandomQrTest<T> {};
TYPED_TEST_SUITE(QrInference, Scalars, );

TYPED_TEST(QrInference, MatchesThePseudoinverseOverShapesRanksWeightsAndDenseRows) {
  using T = TypeParam;
  int checked = 0;
  for (unsigned seed = 0; seed < this->trials(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomProblem<T> problem(seed);
    const Index m = problem.dense.rows(), n = problem.dense.cols();
    QrOptions options = problem.options();
    options.solution = Solution::minimum_norm;
    options.keep_q = problem.chance(0.5);
    options.damped_covariance = problem.chance(0.5);
    if (problem.chance(0.3)) options.dense_row_length = 6;
    if (problem.chance(0.4)) options.objective.damping = problem.pick({0.0, 0.5});
    if (problem.chance(0.4)) {
      for (Index i = 0; i < m; ++i) options.objective.weights.push_back(problem.pick({0.0, 0.25, 1.0, 4.0}));
    }
    const Reference A = with_objective(widen(problem.dense), options.objective.weights, 0);
    const Reference whole =
        with_objective(A, {}, options.damped_covariance ? options.objective.damping.value_or(0) : 0);
    if (m * n == 0 || this->clear_rank(A).value_or(0) == 0) continue;
    ++checked;
    const auto bound_for = [&](const Reference& M) {
      const std::vector<double> values = singular_values(M);
      return 500 * this->epsilon * std::pow(values[0] / values[count_above(values, 1e-13) - 1], 2);
    };

    SparseQR<T> qr(this->runtime, problem.sparse(), options);
    const Reference inverse = pseudoinverse_solution(whole, identity(whole.rows()), 1e-13),
                    hat = product(whole, inverse);
    const std::vector<Real<T>> leverages = qr.leverages();
    ASSERT_EQ(std::ssize(leverages), m);
    for (Index i = 0; i < m; ++i)
      ASSERT_NEAR(leverages[i], hat(i, i).real(), bound_for(whole)) << "row " << i;

    const DenseMatrix<T> C = random_dense<T>(n, 2, seed);
    const Reference normal = product(inverse, adjoint_of(inverse));
    const double size = singular_values(normal)[0];
    EXPECT_LE(distance(widen(qr.solve_normal_equations(C)), product(normal, widen(C))),
              bound_for(whole) * size * norm(C.values()));
    const Reference expected = pseudoinverse_solution(adjoint_of(A), widen(C), 1e-13);
    EXPECT_LE(distance(widen(qr.solve_adjoint(C)), expected), bound_for(A) * norm(expected.values()));
    if (whole.rows() > m) {
      EXPECT_LE(distance(widen(qr.covariance_blocks(n).front()), normal), bound_for(whole) * size * n);
    }
  }
  EXPECT_GT(checked, this->trials() / 4);
}

using QrInferenceCases = RuntimeTest;

TEST_F(QrInferenceCases, LeveragesOfLargeFrontsAddUpToTheRank) {
  for (const double smallest : {1.0, 1e-9}) {
    // A weak anchor makes R ill-conditioned.
    SparseMatrix<double> A = grid_problem<double>(std::array<Index, 3>{9, 9, 9});
    A.values()[A.view().column_starts[1] - 1] *= smallest;
    for (const std::optional<Index> tile : {std::optional<Index>(8), {}}) {
      const std::vector<double> leverages = SparseQR(runtime, A, {.tile_size = tile}).leverages();
      EXPECT_NEAR(std::accumulate(leverages.begin(), leverages.end(), 0.0), A.cols(), 1e-5);
      EXPECT_NEAR(leverages.back(), 1, 1e-5);
    }
  }
}

TEST_F(QrInferenceCases, VeryUnevenWeightsKeepTheirDigits) {
  // Two heavy rows tie x₀ to x₁, three light ones measure them, and a still lighter one alone has x₂.
  const std::vector<Triplet<double>> entries = {{0, 0, 1}, {0, 1, -1}, {1, 0, 1}, {1, 1, -1}, {2, 0, 1},
                                                {3, 1, 1}, {4, 0, 1},  {4, 1, 1}, {5, 2, 1},  {5, 0, 1}};
  const SparseMatrix<double> A(6, 3, entries);
  for (const double w : {1e12, 1e20, 1e28}) {
    SCOPED_TRACE(w);
    SparseQR qr(runtime, A, {.objective = {.weights = {w, 3 * w, 1, 1, 1, 0.01}}});
    EXPECT_THAT(qr.leverages(),
                testing::Pointwise(testing::DoubleNear(1e-6), {0.25, 0.75, 1 / 6.0, 1 / 6.0, 4 / 6.0, 1.0}));
    const DenseMatrix<double> c(3, 1, {6, 0, 0});
    EXPECT_THAT(qr.solve_normal_equations(c).values(),
                testing::Pointwise(testing::DoubleNear(1e-9), {1, 1, -1}));
    EXPECT_THAT(qr.solve_adjoint(c).values(),
                testing::Pointwise(testing::DoubleNear(1e-5), {0, 0, 1, 1, 2, 0}));
  }
}

TEST_F(QrInferenceCases, TinyDampingOfASingularMatrixIsInTheCovarianceOnRequest) {
  // The variance along (1, 1) is 1 / λ², and that of x₂ is hardly changed.
  const SparseMatrix<double> A(2, 3, std::vector<Triplet<double>>{{0, 0, 1}, {0, 1, -1}, {1, 2, 2}});
  for (const double damping : {1e-3, 1e-7, 1e-12}) {
    SparseQR qr(runtime, A, {.objective = {.damping = damping}, .damped_covariance = true});
    const DenseMatrix<double> Z = qr.covariance_blocks(3).front();
    EXPECT_NEAR(Z(0, 1) * damping * damping, 0.5, 1e-5);
    EXPECT_NEAR(Z(2, 2), 0.25, 1e-5);
    EXPECT_THAT(qr.leverages(), testing::Each(testing::DoubleNear(1, 1e-5)));
    EXPECT_EQ(qr.dependent_columns().size(), 1);
  }
  EXPECT_THAT(SparseQR(runtime, A, {.objective = {.damping = 1e-3}}).covariance_blocks(3).front()(0, 1),
              testing::IsNan());
}

TEST_F(QrInferenceCases, BadOperandsAreRefused) {
  SparseQR qr(runtime, grid_problem<double>(std::array<Index, 2>{2, 2}));
  EXPECT_THAT(refusal([&] { qr.solve_normal_equations(DenseMatrix<double>(5, 1)); }), HasSubstr("takes 4"));
  EXPECT_THAT(refusal([&] {
                qr.solve_adjoint(DenseMatrix<double>(4, 1, {1, NAN, 1, 1}));
              }),
              HasSubstr("operand"));
}

}  // namespace
}  // namespace tessera::test
