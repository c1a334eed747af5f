#include "sparse_qr/solve/null_space.hpp"

#include <algorithm>
#include <cmath>

#include <tessera/blas.hpp>
#include <tessera/generate.hpp>

#include "common/views.hpp"
#include "sparse_qr/solve/null_pivoting.hpp"

namespace tessera::qr {
namespace {

/// A projection that shrinks a vector by more than this has left errors that are large beside what
/// remains, and is repeated.
constexpr double harmless_shrinking = 4;
constexpr int most_repeats = 4;

/// The entries of N are copied as they grow, analysed, and then held in fronts and reflectors.
template <class T>
constexpr std::size_t bytes_per_factorized_entry = 32 + 5 * sizeof(T);

template <class T>
std::vector<double> column_norms(MatrixView<T> X) {
  std::vector<double> norms(X.cols());
  for (Index k = 0; k < X.cols(); ++k) norms[k] = norm<std::remove_const_t<T>>(X.column(k));
  return norms;
}

bool any_shrank(const std::vector<double>& before, const std::vector<double>& after) {
  return !std::equal(before.begin(), before.end(), after.begin(),
                     [](double b, double a) { return b <= harmless_shrinking * a; });
}

}  // namespace

template <class T>
NullSpace<T>::NullSpace(SplitFactorization<T>& factorization) : factorization_(factorization) {
  for (Index32 j = 0; j < factorization.cols(); ++j) {
    if (factorization.is_dead(j) && !factorization.scaling().is_zero(j)) columns_.push_back(j);
  }
}

template <class T>
void NullSpace<T>::minimise_norm(DenseMatrix<T>& X, const std::function<void()>& restore,
                                 bool from_dead_entries) {
  for (int round = 0; round <= most_repeats && !is_trivial(); ++round) {
    if (round > 0 && restore && !is_pivoted()) restore();
    const std::vector<double> before = column_norms(X.view());
    if (!std::ranges::all_of(before, is_finite<double>)) break;
    if (dense_factors_ && from_dead_entries && round < most_repeats) {
      // The rest of the fit shows whether there will be another round, which needs only the dead entries.
      const DenseMatrix<T> Z = fit(X);
      const Index width = std::ssize(columns_);
      if (!any_shrank(before, column_norms(Z.view().block(width, 0, Z.rows() - width, Z.cols()))))
        return subtract(Z, X);
      for (Index k = 0; k < X.cols(); ++k) {
        for (Index i = 0; i < width; ++i) X(columns_[i], k) -= Z(i, k);
      }
      continue;
    }
    project_once(X);
    if (!any_shrank(before, column_norms(X.view()))) break;
  }
}

template <class T>
void NullSpace<T>::project_out(MatrixView<T> X) {
  for (Index j = 0; j < X.rows(); ++j) {
    for (Index k = 0; k < X.cols() && factorization_.scaling().is_zero(j); ++k) X(j, k) = T(0);
  }
  if (!columns_.empty()) project_once(X);
}

template <class T>
void NullSpace<T>::project_once(MatrixView<T> X) {
  const auto width = static_cast<Index>(columns_.size());
  const auto iterate = [&](Index steps) {
    DenseMatrix<T> trial(X.rows(), X.cols());
    for (Index k = 0; k < X.cols(); ++k) {
      std::copy_n(X.column(k).begin(), X.rows(), trial.view().column(k).begin());
      if (!project_iteratively(trial.view().column(k), steps)) return false;
    }
    for (Index k = 0; k < X.cols(); ++k)
      std::copy_n(trial.view().column(k).begin(), X.rows(), X.column(k).begin());
    return true;
  };
  if (!dense_factors_ && !sparse_factors_ && !factorize_short_basis()) {
    constexpr Index fewest_useful_steps = 8;
    if (const Index steps = steps_to_try(); steps >= fewest_useful_steps * X.cols() && iterate(steps)) return;
    if (!factorize_basis()) {
      if (iterate((100 + 10 * width) * X.cols())) return;
      throw Error(
          "the null space is too large to form and too ill-conditioned to iterate on; ask for the basic "
          "solution");
    }
  }
  if (!is_pivoted()) return subtract(fit(X), X);

  // Vast entries lie at the pivots, from where they go without rounding.
  DenseMatrix<T> Z(width, X.cols());
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index i = 0; i < width; ++i) Z(i, k) = X(pivots_[i], k);
  }
  multiply_add<T>(T(-1), pivoted_, Z, X);
  multiply_add<T>(T(-1), pivoted_, fit(X), X);
}

// Solving for N Z, rather than multiplying by N, leaves R N Z at the level of rounding.
template <class T>
void NullSpace<T>::subtract(const DenseMatrix<T>& Z, MatrixView<T> X) {
  DenseMatrix<T> NZ(X.rows(), X.cols());
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index i = 0; i < std::ssize(columns_); ++i) NZ(columns_[i], k) = Z(i, k);
  }
  factorization_.solve(NZ);
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index j = 0; j < X.rows(); ++j) X(j, k) -= NZ(j, k);
  }
}

template <class T>
DenseMatrix<T> NullSpace<T>::fit(MatrixView<const T> X) {
  if (sparse_factors_) {
    DenseMatrix<T> Z = sparse_factors_->project(X);
    sparse_factors_->solve(Z);
    return Z;
  }
  DenseMatrix<T> Z = copy_of<T>(X);
  dense_factors_->multiply_by_adjoint_q(Z);
  Blas<T>(factorization_.caller().runtime)
      .trsm(Side::left, Triangle::upper, Operation::none, Diagonal::stored, 1, dense_factors_->r(),
            Z.view().block(0, 0, std::ssize(columns_), Z.cols()));
  return Z;
}

template <class T>
bool NullSpace<T>::suits_dense_basis() const {
  // Dense reflectors would spread the rounding of a vast unknown over those that no null vector joins it to.
  return factorization_.cols() * std::ssize(columns_) <= 2 * factorization_.sparse().summary().r_entries &&
         factorization_.scaling().sizes.spread() * std::sqrt(epsilon<T>) < 1;
}

// Costs are in the flops that would take as long. A step reads R twice, at the speed of memory.
template <class T>
Index NullSpace<T>::steps_to_try() const {
  const QrSummary& summary = factorization_.sparse().summary();
  // The steps cannot tell a null vector's rounding from its entries.
  if (factorization_.scaling().sizes.spread() > std::pow(harmless_loss<T>(), 2)) return 0;
  const auto entries = static_cast<double>(summary.r_entries);
  const auto rows = static_cast<double>(factorization_.cols()), width = static_cast<double>(columns_.size());
  const double forming = width * (2 * entries + rows * (suits_dense_basis() ? 200 + 2 * width : 600));
  // Beside a far dearer factorization, the steps could lose as much as they could win.
  if (suits_dense_basis() && forming < summary.flops / 2) return 0;
  return static_cast<Index>(forming / (100 * entries + 1000 * rows));
}

// CGLS on min |x - N z|, whose residual is the answer. No singular value of N is under 1, so |Nᴴ x|
// bounds the part of x that is still in the null space.
template <class T>
bool NullSpace<T>::project_iteratively(std::span<T> x, Index& steps_left) {
  using R = Real<T>;
  const auto width = static_cast<Index>(columns_.size());
  DenseMatrix<T> work(static_cast<Index>(x.size()), 1);
  const std::span<T> w = work.values();
  std::vector<T> gradient(width);
  std::vector<T> direction(width);
  double norm_of_n = 1;

  for (double previous = 0;; --steps_left) {
    std::copy(x.begin(), x.end(), w.begin());
    factorization_.adjoint_solve(work);
    for (Index i = 0; i < width; ++i) gradient[i] = w[columns_[i]];
    const double size = norm<T>(gradient);
    if (size <= 4 * std::numeric_limits<R>::epsilon() * norm_of_n * norm<T>(x)) return true;
    if (steps_left == 0 || !std::isfinite(size)) return false;

    const auto beta = static_cast<R>(previous == 0 ? 0 : std::pow(size / previous, 2));
    std::fill(w.begin(), w.end(), T(0));
    for (Index i = 0; i < width; ++i) w[columns_[i]] = direction[i] = gradient[i] + beta * direction[i];
    factorization_.solve(work);
    const double length = norm<T>(w);
    norm_of_n = std::max(norm_of_n, length / norm<T>(direction));
    const auto alpha = static_cast<R>(std::pow(size / length, 2));
    for (std::size_t j = 0; j < x.size(); ++j) x[j] -= alpha * w[j];
    previous = size;
  }
}

template <class T>
SparseMatrix<T> NullSpace<T>::basis() {
  std::vector<Index32> dead;
  for (Index32 j = 0; j < factorization_.cols(); ++j) {
    if (factorization_.is_dead(j)) dead.push_back(j);
  }
  return NullVectors<T>(factorization_, noise()).all(dead, 3 * (sizeof(T) + sizeof(Index)));
}

template <class T>
const Noise<T>& NullSpace<T>::noise() {
  if (!noise_) noise_.emplace(factorization_);
  return *noise_;
}

template <class T>
void NullSpace<T>::factorize_sparse(SparseMatrix<T> N) {
  const Caller& caller = factorization_.caller();
  const Scaling<T>& scaling = factorization_.scaling();
  std::vector<Index32> pivots;
  if (scaling.sizes.spread() > harmless_loss<T>() &&
      largest_entry<T>(N.view().values) * std::sqrt(epsilon<T>) > 1)
    pivots = pivot_null_vectors(caller, N, columns_, scaling, noise().largest());
  // The summary counts the factorizations of A alone.
  const Effort effort = caller.effort;
  analyses_ = {};
  auto factors = std::make_unique<SplitFactorization<T>>(caller, QrOptions(), analyses_);
  factors->factorize(N, {}, true, RankPolicy::trust);
  caller.effort = effort;
  sparse_factors_ = std::move(factors);
  pivots_ = std::move(pivots);
  if (is_pivoted()) pivoted_ = std::move(N);
}

template <class T>
bool NullSpace<T>::factorize_short_basis() try {
  constexpr Index few = 24;
  if (std::exchange(has_tried_short_basis_, true) || (suits_dense_basis() && std::ssize(columns_) <= few))
    return false;
  auto N = NullVectors<T>(factorization_, noise()).all_if_short(columns_, bytes_per_factorized_entry<T>);
  if (N) factorize_sparse(std::move(*N));
  return N.has_value();
} catch (const MemoryError&) {
  return false;
}

template <class T>
bool NullSpace<T>::factorize_basis() try {
  if (suits_dense_basis()) {
    const Index width = std::ssize(columns_);
    SharedDenseQR<T> factors(factorization_.caller(), "the null space", factorization_.cols(), width,
                             factorization_.sparse().factors().plan->ranks(), [&](Index first, Index count) {
                               return dense_null_vectors<T>(
                                   factorization_, std::span(columns_).subspan(first, count), noise());
                             });
    Index pivots = 0;
    while (pivots < width && factors.r()(pivots, pivots) != T(0)) ++pivots;
    // Rounding can wipe a pivot out, and only sparse QR goes on from there.
    if (pivots == width) {
      dense_factors_ = std::move(factors);
      return true;
    }
  }
  factorize_sparse(NullVectors<T>(factorization_, noise()).all(columns_, bytes_per_factorized_entry<T>));
  return true;
} catch (const MemoryError&) {
  return false;
}

// A few random null vectors are zero only where all are. What counts as zero in an unknown grows with its row
// of R₁₁⁻¹.
template <class T>
std::vector<bool> NullSpace<T>::estimable(std::span<const Index> anchors) {
  constexpr double largest_noise = 1e-2;
  const std::span<const Real<T>> norms = factorization_.scaling().norms;
  std::vector<bool> is_fixed(factorization_.cols());
  for (Index j = 0; j < factorization_.cols(); ++j) is_fixed[j] = !factorization_.is_dead(j);
  for (const Index j : anchors) is_fixed[j] = true;
  if (is_trivial()) return is_fixed;

  DenseMatrix<T> X = random_dense<T>(factorization_.cols(), few_samples);
  for (Index j = 0; j < X.rows(); ++j) {
    for (Index k = 0; k < X.cols(); ++k) X(j, k) *= is_fixed[j] ? 0 : 1 / norms[j];
  }
  const std::vector<double> sizes = solved_row_sizes(factorization_, std::move(X));
  const std::vector<double> inverse_rows = inverse_row_sizes(factorization_);
  const double longest = std::ranges::max(sizes);
  const double tolerance = std::max(factorization_.evidence().dropped, default_tolerance<T>);
  for (Index j = 0; j < factorization_.cols(); ++j)
    is_fixed[j] = is_fixed[j] && sizes[j] <= std::min(tolerance * longest * inverse_rows[j], largest_noise);
  return is_fixed;
}

#define TESSERA_INSTANTIATE(T) template class NullSpace<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
