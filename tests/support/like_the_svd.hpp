#pragma once

#include "support/qr_problem.hpp"
#include "support/support.hpp"

namespace tessera::test {

/// What LAPACK's SVD says of a problem in type T, and so what a solution of it must be.
template <class T>
class SvdAnswer {
 public:
  static constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();
  /// A gap is clear if no singular value lies between these shares of the largest.
  static constexpr double noise = 30 * epsilon, cautious = epsilon > 1e-10 ? 3e-3 : 1e-10;

  SvdAnswer(const DenseMatrix<T>& A, const DenseMatrix<T>& b) : A_(widen(A)), b_(widen(b)) {
    const Reference unit = with_unit_columns(A_);
    const Values scaled = singular_values(unit);
    given_ = singular_values(A_);
    rank = count_above(scaled, cautious);
    has_gap = rank > 0 && count_above(scaled, noise) == rank && count_above(given_, cautious) == rank &&
              count_above(given_, noise) == rank;
    const Reference& matrix = has_gap ? A_ : unit;
    x_ = pseudoinverse_solution(matrix, b_, cautious);
    residual_ = distance(product(matrix, x_), b_);
  }

  /// With a clear gap, the pseudoinverse's solution, or its fit. Without one, a fit as good as a cautious
  /// truncation's.
  void expect(const DenseMatrix<T>& x, Index found_rank, Solution solution = Solution::minimum_norm) const {
    const double size = norm<Complex>(b_.values());
    const Reference fit = product(A_, widen(x));
    if (!has_gap) {
      EXPECT_LE(distance(fit, b_), std::min(size, 1.05 * residual_) + 3 * epsilon / cautious * size);
      return;
    }
    EXPECT_EQ(found_rank, rank);
    // The usual perturbation bounds of least squares.
    const double least = given_[rank - 1], condition = given_[0] / least;
    const double length = norm<Complex>(x_.values()) + residual_ / least;
    if (solution == Solution::minimum_norm) {
      EXPECT_LE(distance(widen(x), x_), 300 * epsilon * condition * length);
    } else {
      EXPECT_LE(distance(fit, product(A_, x_)), std::pow(epsilon, 0.6) * given_[0] * length);
    }
  }

  /// The other columns must be a good basis, and the null vectors must be null.
  void expect_basis(SparseQR<T>& qr) const {
    if (!has_gap) return;
    const std::vector<Index> dependent = qr.dependent_columns();
    ASSERT_EQ(std::ssize(dependent), A_.cols() - rank);
    const Reference unit = with_unit_columns(A_);
    EXPECT_GT(singular_values(without_columns(unit, dependent))[rank - 1],
              std::pow(epsilon, 0.4) * singular_values(unit)[rank - 1]);
    const Reference N = with_unit_columns(widen(qr.null_space()));
    ASSERT_EQ(N.cols(), A_.cols() - rank);
    EXPECT_LE(norm<Complex>(product(A_, N).values()), 1000 * epsilon * given_[0] * std::sqrt(N.cols()));
  }

  bool has_gap = false;
  Index rank = 0;

 private:
  Reference A_;
  Reference b_;
  Values given_;
  Reference x_;
  double residual_ = 0;
};

template <class T>
double relative_error(const std::vector<T>& x, const Values& expected) {
  double squares = 0;
  for (std::size_t j = 0; j < expected.size(); ++j) squares += std::norm(Complex(x.at(j)) - expected[j]);
  return std::sqrt(squares) / norm<double>(expected);
}

/// For problems whose answer is known.
class KnownAnswerTest : public RuntimeTest {
 protected:
  /// In one call and from kept factors. Returns the summary of the one call.
  template <class T = double>
  QrSummary expect_answer(const Entries& entries, const Values& values, const Values& expected, Index rank,
                          double error, const QrOptions& given = {}) {
    const QrOptions options = on_every_rank(given);
    const SparseMatrix<T> A = entries.sparse<T>();
    const std::vector<T> b(values.begin(), values.end());
    const auto [x, summary] = least_squares(runtime, A, b, options);
    EXPECT_EQ(summary.rank, rank);
    EXPECT_LE(relative_error(x, expected), error);
    SparseQR qr(runtime, A, options);
    EXPECT_EQ(qr.rank(), rank);
    EXPECT_LE(relative_error(qr.solve(b), expected), error);
    return summary;
  }
};

}  // namespace tessera::test
