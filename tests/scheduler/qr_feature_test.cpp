#include <numeric>

#include "support/qr_problem.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

Reference pseudoinverse(const Reference& A) {
  return pseudoinverse_solution(A, identity(A.rows()), 1e-13);
}

double condition_of(const Reference& A, Index rank) {
  const std::vector<double> values = singular_values(A);
  return rank > 0 ? values[0] / values[rank - 1] : 1;
}

/// Weights and damping are exact in every type, so the rank stays exact too.
template <class T>
DenseMatrix<T> stacked(const DenseMatrix<T>& A, const Objective& objective, Index cols, bool is_matrix) {
  DenseMatrix<T> S(A.rows() + (objective.damping ? cols : 0), A.cols());
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index i = 0; i < A.rows(); ++i)
      S(i, j) =
          A(i, j) * static_cast<Real<T>>(objective.weights.empty() ? 1 : std::sqrt(objective.weights[i]));
    if (objective.damping && is_matrix)
      S(A.rows() + j, j) = static_cast<Real<T>>(
          *objective.damping * (objective.damping_scales.empty() ? 1 : objective.damping_scales[j]));
  }
  return S;
}

template <class T>
class QrFeatures : public RandomQrTest<T> {
 protected:
  /// A problem with every option drawn at random, and its factors.
  struct Case {
    RandomProblem<T> problem;
    SparseMatrix<T> A{};
    QrOptions options{};
    /// With the weights, and with the damping too.
    Reference weighted{};
    DenseMatrix<T> whole{};
    Index rank = 0;
    Index whole_rank = 0;

    DenseMatrix<T> stack(const DenseMatrix<T>& B) const {
      return stacked(B, options.objective, A.cols(), false);
    }
  };

  static Objective draw_objective(RandomProblem<T>& problem, bool is_damped) {
    Objective objective;
    for (Index i = problem.chance(0.4) ? problem.dense.rows() : 0; i > 0; --i)
      objective.weights.push_back(problem.pick({0.0, 0.25, 1.0, 1.0, 1.0, 4.0, 4.0}));
    if (!is_damped) return objective;
    objective.damping = problem.pick({0.0, 0.5, 2.0});
    for (Index j = problem.chance(0.5) ? problem.dense.cols() : 0; j > 0; --j)
      objective.damping_scales.push_back(problem.pick({0.0, 1.0, 2.0}));
    return objective;
  }

  /// Returns false if a rank is a matter of opinion.
  static bool find_references(Case& c) {
    c.weighted = widen(stacked(c.problem.dense, {.weights = c.options.objective.weights}, 0, true));
    c.whole = stacked(c.problem.dense, c.options.objective, c.A.cols(), true);
    const auto rank = RandomQrTest<T>::clear_rank(c.weighted),
               whole_rank = RandomQrTest<T>::clear_rank(widen(c.whole));
    c.rank = rank.value_or(0);
    c.whole_rank = whole_rank.value_or(0);
    return rank && whole_rank;
  }

  void for_each_case(unsigned first_seed, const std::function<void(Case&, SparseQR<T>&)>& check) {
    unsigned split = 0, deficient = 0, damped = 0;
    for (unsigned seed = first_seed; seed < first_seed + std::max(40U, this->trials() / 3); ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      Case c{RandomProblem<T>(seed)};
      c.A = c.problem.sparse();
      c.options = c.problem.options();
      c.options.objective = draw_objective(c.problem, c.problem.chance(0.3));
      c.options.keep_q = c.problem.chance(0.6);
      if (c.problem.chance(0.4)) c.options.dense_row_length = c.problem.template pick<Index>({3, 5, 8});
      for (Index j = c.problem.chance(0.3) ? c.A.cols() - 1 : -1; j >= 0; --j) {
        if (c.problem.chance(0.15)) c.options.last_columns.push_back(j);
      }
      if (!find_references(c)) continue;
      SparseQR<T> qr(this->runtime, c.A, c.options);
      split += qr.summary().dense_rows > 0 ? 1 : 0;
      deficient += c.rank < c.A.cols() ? 1 : 0;
      damped += c.options.objective.damping.value_or(0) > 0 ? 1 : 0;
      check(c, qr);
    }
    EXPECT_GT(std::min({split, deficient, damped}), 0);
  }
};

TYPED_TEST_SUITE(QrFeatures, Scalars, );

TYPED_TEST(QrFeatures, EveryObjectiveAndWayOfSolvingMatchesTheSvd) {
  using T = TypeParam;
  this->for_each_case(3'000'000, [&](auto& c, SparseQR<T>& qr) {
    const DenseMatrix<T> B = random_dense<T>(c.A.rows(), c.problem.template pick<Index>({1, 2, 35}));
    ASSERT_EQ(qr.rank(), c.whole_rank);
    this->expect_solution(c.whole, c.stack(B), qr.solve(B), c.whole_rank, c.options.solution);
    const auto [X, summary] = least_squares(this->runtime, c.A, B, c.options);
    ASSERT_EQ(summary.rank, c.whole_rank);
    this->expect_solution(c.whole, c.stack(B), X, c.whole_rank, c.options.solution);
    const Reference weighted_b = widen(stacked(B, {.weights = c.options.objective.weights}, 0, false));
    EXPECT_NEAR(summary.residual_norm, distance(product(c.weighted, widen(X)), weighted_b),
                1000 * this->epsilon * (norm<T>(c.A.values()) * norm<T>(X.values()) + norm<T>(B.values())));

    Objective& objective = c.options.objective;
    const Objective change = this->draw_objective(c.problem, objective.damping.has_value());
    objective.damping = change.damping;
    if (!change.weights.empty()) objective.weights = change.weights;
    if (!change.damping_scales.empty()) objective.damping_scales = change.damping_scales;
    if (!this->find_references(c)) return;
    qr.reweight(change);
    ASSERT_EQ(qr.rank(), c.whole_rank);
    this->expect_solution(c.whole, c.stack(B), qr.solve(B), c.whole_rank, c.options.solution);
  });
}

TYPED_TEST(QrFeatures, DependentColumnsNullSpaceAndConditionMatchTheSvd) {
  using T = TypeParam;
  this->for_each_case(4'000'000, [&](auto& c, SparseQR<T>& qr) {
    const Index n = c.A.cols();
    const std::vector<Index> dependent = qr.dependent_columns();
    ASSERT_EQ(std::ssize(dependent), n - c.rank);
    const Reference basis = without_columns(c.weighted, dependent);
    ASSERT_EQ(count_above(singular_values(basis), 1e-12), c.rank);
    const double condition = condition_of(basis, c.rank);

    const Reference N = widen(qr.null_space());
    ASSERT_EQ(N.cols(), n - c.rank);
    EXPECT_LE(norm<Complex>(product(c.weighted, N).values()),
              100 * this->epsilon * norm<Complex>(c.weighted.values()) * norm(N.values()));
    for (Index k = 0; k < N.cols(); ++k) {
      for (Index d = 0; d < N.cols(); ++d) ASSERT_EQ(N(dependent[d], k), d == k ? 1.0 : 0.0);
    }
    if (condition * std::sqrt(this->epsilon) > 0.1) return;

    const Reference projector = product(pseudoinverse(c.weighted), c.weighted);
    const std::vector<bool> estimable = qr.estimable();
    for (Index j = 0; j < n; ++j) {
      const double share_of_null_space = std::abs(1.0 - projector(j, j));
      if (share_of_null_space < 1e-13 || share_of_null_space > 1e4 * this->epsilon) {
        EXPECT_EQ(estimable[j], share_of_null_space < 1e-13) << j;
      }
    }

    const Condition estimate = qr.condition();
    EXPECT_THAT(estimate.as_given / condition, testing::DoubleNear(0.72, 0.3));
    EXPECT_THAT(estimate.unit_columns / condition_of(with_unit_columns(basis), c.rank),
                testing::DoubleNear(0.72, 0.3));
  });
}

TYPED_TEST(QrFeatures, LastColumnsAreDependentOnlyOnThoseBeforeThem) {
  using T = TypeParam;
  this->for_each_case(5'000'000, [&](auto& c, SparseQR<T>& qr) {
    const std::vector<Index> dependent = qr.dependent_columns();
    std::vector<Index> later = c.options.last_columns;
    const auto rank_of_others = [&] { return this->clear_rank(without_columns(c.weighted, later)); };
    for (std::optional<Index> before = rank_of_others(); !later.empty();) {
      const Index column = later.front();
      later.erase(later.begin());
      const std::optional<Index> after = rank_of_others();
      if (before && after) {
        EXPECT_EQ(std::ranges::count(dependent, column), 1 - (*after - *before)) << column;
      }
      before = after;
    }
  });
}

TYPED_TEST(QrFeatures, FactorsMultiplyBackToTheMatrix) {
  using T = TypeParam;
  this->for_each_case(6'000'000, [&](auto& c, SparseQR<T>& qr) {
    const Index rank = c.whole_rank;
    const Reference R = widen(qr.r()), AP = product(widen(c.whole), widen(qr.permutation()));
    ASSERT_EQ(R.rows(), rank);
    Reference triangle(rank, rank);
    for (Index j = 0; j < rank; ++j) {
      for (Index i = 0; i <= j; ++i) triangle(i, j) = R(i, j);
      for (Index i = j + 1; i < rank; ++i) ASSERT_EQ(R(i, j), 0.0);
    }
    const double size = norm(AP.values()), noise = 300 * this->epsilon,
                 condition = condition_of(triangle, rank);
    EXPECT_LE(distance(product(adjoint_of(R), R), product(adjoint_of(AP), AP)),
              noise * condition * size * size);

    const DenseMatrix<T> X = random_dense<T>(rank, 3);
    Reference transposed = adjoint_of(triangle);
    for (Complex& value : transposed.values()) value = std::conj(value);
    for (const auto& [op, matrix] : {std::pair(Operation::none, triangle),
                                     {Operation::adjoint, adjoint_of(triangle)},
                                     {Operation::transpose, transposed}}) {
      const Reference Y = widen(qr.solve_r(op, X));
      EXPECT_LE(distance(product(matrix, Y), widen(X)), noise * size * norm(Y.values()));
    }

    if (!c.options.keep_q) {
      EXPECT_THAT(refusal([&] { qr.multiply_q(Operation::none, X); }), HasSubstr("Q was not kept"));
      return;
    }
    DenseMatrix<T> I(rank, rank);
    for (Index j = 0; j < rank; ++j) I(j, j) = 1;
    const Reference Q = widen(qr.multiply_q(Operation::none, I));
    EXPECT_LE(distance(product(adjoint_of(Q), Q), identity(rank)), noise);
    EXPECT_LE(distance(product(Q, R), AP), noise * condition * size);
    const DenseMatrix<T> B = random_dense<T>(Q.rows(), 2);
    EXPECT_LE(distance(widen(qr.multiply_q(Operation::adjoint, B)), product(adjoint_of(Q), widen(B))),
              noise * norm(B.values()));
  });
}

TYPED_TEST(QrFeatures, CovariancesAndStandardErrorsMatchTheDenseInverse) {
  using T = TypeParam;
  this->for_each_case(7'000'000, [&](auto& c, SparseQR<T>& qr) {
    const Index n = c.A.cols(), size = c.problem.template pick<Index>({1, 3, 100});
    std::vector<std::pair<Index, Index>> entries(n);
    for (auto& entry : entries) entry = {c.problem.below(n), c.problem.below(n)};
    const std::vector<T> values = qr.covariance(entries);
    const std::vector<DenseMatrix<T>> blocks = qr.covariance_blocks(size);

    const Reference basis = without_columns(c.weighted, qr.dependent_columns()), P = pseudoinverse(basis);
    const Reference Z = product(P, adjoint_of(P));
    const double share = (qr.summary().dense_rows > 0 ? 3 * std::sqrt(this->epsilon) : 0) +
                         100 * this->epsilon * condition_of(basis, c.rank);
    const double bound = share * norm(Z.values());

    // An unknown is determined if the matrix, with a row to fix each anchor, leaves it no freedom.
    const std::vector<Index> dependent = qr.dependent_columns();
    std::vector<Index> anchors = dependent;
    if (c.options.solution != Solution::basic)
      std::erase_if(anchors, [&](Index j) { return std::ranges::count(c.options.last_columns, j) == 0; });
    const Reference anchored = without_columns(c.weighted, anchors);
    Reference projector = product(pseudoinverse(anchored), anchored);
    for (const Index j : anchors) projector(j, j) = 1;
    const auto expect_entry = [&](T value, Index i, Index j) {
      const double freedom = std::max(std::abs(1.0 - projector(i, i)), std::abs(1.0 - projector(j, j)));
      if (freedom < 1e-13) {
        EXPECT_LE(std::abs(Complex(value) - Z(i, j)), bound) << i << ", " << j;
      } else if (freedom > 1e4 * this->epsilon) {
        EXPECT_FALSE(is_finite(value)) << i << ", " << j;
      }
    };
    for (Index e = 0; e < n; ++e) expect_entry(values[e], entries[e].first, entries[e].second);
    ASSERT_EQ(std::ssize(blocks), divide_up(n, size));
    for (Index j = 0; j < n; ++j) {
      for (Index i = j / size * size; i < std::min(n, (j / size + 1) * size); ++i)
        expect_entry(blocks[j / size](i % size, j % size), i, j);
    }

    const DenseMatrix<T> b = random_dense<T>(c.A.rows(), 1), x = qr.solve(b);
    const std::vector<double>& weights = c.options.objective.weights;
    const Index freedom = c.A.rows() - std::ranges::count(weights, 0.0) - c.rank;
    const double squares = std::pow(
        distance(product(c.weighted, widen(x)), widen(stacked(b, {.weights = weights}, 0, false))), 2);
    const DenseMatrix<Real<T>> errors = qr.standard_errors(x, b);
    for (Index j = 0; j < n; ++j) {
      const bool has_variance = is_finite(blocks[j / size](j % size, j % size));
      ASSERT_EQ(std::isnan(errors(j, 0)),
                freedom == 0 || !has_variance || std::ranges::count(dependent, j) > 0);
      if (std::isnan(errors(j, 0))) continue;
      EXPECT_NEAR(std::pow(errors(j, 0), 2) * freedom / squares, Z(j, j).real(), 10 * bound);
    }
  });
}

}  // namespace
}  // namespace tessera::test
