#include "scheduler/sparse_qr/refinement.hpp"

#include <cmath>

#include "scheduler/views.hpp"

namespace tessera::qr {
namespace {

constexpr int most_steps = 12;

template <class T>
class Refiner {
  using Units = std::span<const Real<T>>;
  static constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();

 public:
  Refiner(SplitFactorization<T>& factors, SparseView<T> A, MatrixView<const T> B, MatrixView<T> X)
      : factors_(factors),
        A_(A),
        B_(B),
        X_(X),
        transposed_(factors.summary().transposed),
        units_of_b_(transposed_ ? Units(factors.scaling().scales) : Units()),
        units_of_x_(transposed_ ? Units() : Units(factors.scaling().inverse_scales)) {
    for (Index k = 0; k < B.cols(); ++k) {
      const double size = largest_entry<T>(B.column(k), units_of_b_);
      sizes_.push_back(size > 0 ? static_cast<Real<T>>(size) : 1);
    }
  }

  bool run() {
    DenseMatrix<T> G = gradient();
    double change = INFINITY;
    for (int step = 0; step < most_steps; ++step) {
      const DenseMatrix<T> correction = correction_from(std::move(G));
      const double previous = std::exchange(change, relative_size(correction));
      if (!std::isfinite(change)) return false;
      for (Index k = 0; k < X_.cols(); ++k) {
        for (Index j = 0; j < X_.rows(); ++j) X_(j, k) += correction(j, k) * sizes_[k];
      }
      ++factors_.summary().refinement_steps;
      G = gradient();
      // Corrections shrink by a steady factor until they are rounding errors.
      if (change * (step > 0 ? change / previous : 1) <= epsilon || change > previous / 2) break;
    }
    // Either test alone can pass by chance: the second if A is ill-conditioned, the first if its sparse rows
    // are.
    return change <= std::sqrt(epsilon) && is_rounding_error(G);
  }

 private:
  /// What the normal equations of the factorized matrix take, over the size of its right-hand side.
  DenseMatrix<T> gradient() const {
    DenseMatrix<T> R = copy_of<T>(B_);
    multiply_add<T>(T(-1), A_, X_, R);
    for (Index k = 0; k < R.cols(); ++k) {
      for (T& value : R.view().column(k)) value /= sizes_[k];
    }
    return transposed_ ? R : times_adjoint(R);
  }

  DenseMatrix<T> correction_from(DenseMatrix<T> G) {
    factors_.solve_normal_equations(G);
    return transposed_ ? times_adjoint(G) : G;
  }

  DenseMatrix<T> times_adjoint(const DenseMatrix<T>& Y) const {
    DenseMatrix<T> product(A_.cols, Y.cols());
    adjoint_multiply_add<T>(T(1), A_, Y, product);
    return product;
  }

  double relative_size(const DenseMatrix<T>& correction) const {
    std::vector<double> shares(X_.cols());
    for (Index k = 0; k < X_.cols(); ++k) {
      shares[k] = largest_entry<T>(correction.view().column(k), units_of_x_) /
                  (1 + largest_entry<T>(X_.column(k), units_of_x_) / sizes_[k]);
    }
    return largest_entry<double>(shares);
  }

  bool is_rounding_error(const DenseMatrix<T>& G) const {
    for (Index k = 0; k < G.cols(); ++k) {
      const auto squares = [&](std::span<const T> values, Units units) {
        double sum = 0;
        for (std::size_t i = 0; i < values.size(); ++i)
          sum += std::norm(values[i] * (units.empty() ? 1 : units[i]) / sizes_[k]);
        return sum;
      };
      const double noise =
          1000 * epsilon * std::sqrt(squares(B_.column(k), units_of_b_) + squares(X_.column(k), units_of_x_));
      for (Index j = 0; j < G.rows(); ++j) {
        const double length = transposed_ ? 1 : std::sqrt(A_.column(j).size());
        if (!factors_.is_dead(j) && !(std::abs(G(j, k)) * factors_.scaling().scales[j] <= noise * length))
          return false;
      }
    }
    return true;
  }

  SplitFactorization<T>& factors_;
  SparseView<T> A_;
  MatrixView<const T> B_;
  MatrixView<T> X_;
  bool transposed_;
  /// They bring the columns of the factorized matrix near norm 1.
  Units units_of_b_;
  Units units_of_x_;
  /// Of each right-hand side, in those.
  std::vector<Real<T>> sizes_;
};

}  // namespace

template <class T>
bool refine(SplitFactorization<T>& factors, SparseView<T> A, MatrixView<const T> B, MatrixView<T> X) {
  const Phase phase("refine");
  return Refiner<T>(factors, A, B, X).run();
}

#define TESSERA_INSTANTIATE(T) \
  template bool refine(SplitFactorization<T>&, SparseView<T>, MatrixView<const T>, MatrixView<T>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
