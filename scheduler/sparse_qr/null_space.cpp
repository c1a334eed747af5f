#include "scheduler/sparse_qr/null_space.hpp"

#include <algorithm>
#include <cmath>

namespace tessera::qr {
namespace {

/// A projection that shrinks a vector by more than this has left errors that are large beside what
/// remains, and is repeated.
constexpr double harmless_shrinking = 4;
constexpr int most_repeats = 4;

template <class T>
std::vector<double> column_norms(MatrixView<T> X) {
  std::vector<double> norms(X.cols());
  for (Index k = 0; k < X.cols(); ++k) norms[k] = norm<T>(X.column(k));
  return norms;
}

bool any_shrank(const std::vector<double>& before, const std::vector<double>& after) {
  return !std::equal(before.begin(), before.end(), after.begin(),
                     [](double b, double a) { return b <= harmless_shrinking * a; });
}

}  // namespace

template <class T>
NullSpace<T>::NullSpace(Factorization<T>& factorization) : factorization_(factorization) {
  for (Index32 j = 0; j < factorization.cols(); ++j) {
    if (factorization.is_dead(j) && !factorization.is_zero(j)) columns_.push_back(j);
  }
}

template <class T>
DenseMatrix<T> NullSpace<T>::least_norm_solution(DenseMatrix<T> C) {
  if (columns_.empty()) {
    factorization_.solve(C);
    return C;
  }
  // Each round solves afresh from the dead entries found so far, which keeps R X = C to rounding.
  DenseMatrix<T> X;
  for (int round = 0; round <= most_repeats; ++round) {
    X = C;
    factorization_.solve(X);
    const std::vector<double> before = column_norms(X.view());
    project_once(X);
    if (!any_shrank(before, column_norms(X.view()))) break;
    for (Index k = 0; k < X.cols(); ++k) {
      for (const Index32 j : columns_) C(j, k) = X(j, k);
    }
  }
  return X;
}

template <class T>
void NullSpace<T>::project_out(MatrixView<T> X) {
  for (Index j = 0; j < X.rows(); ++j) {
    for (Index k = 0; k < X.cols() && factorization_.is_zero(j); ++k) X(j, k) = T(0);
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
  if (basis_ == nullptr) {
    // Forming N costs about one step for every four of its columns, so that many steps are tried first.
    constexpr Index fewest_useful_steps = 8;
    if (width / 4 >= fewest_useful_steps * X.cols() && iterate(width / 4)) return;
    if (!factorize_basis()) {
      if (iterate((100 + 10 * width) * X.cols())) return;
      throw Error(
          "the null space is too large to form and too ill-conditioned to iterate on; ask for the basic "
          "solution");
    }
  }
  DenseMatrix<T> Z = basis_->adjoint_q(X);
  basis_->solve(Z);
  // Solving for N Z, rather than multiplying by N, leaves R N Z at the level of rounding.
  DenseMatrix<T> NZ(X.rows(), X.cols());
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index i = 0; i < width; ++i) NZ(columns_[i], k) = Z(i, k);
  }
  factorization_.solve(NZ);
  for (Index k = 0; k < X.cols(); ++k) {
    for (Index j = 0; j < X.rows(); ++j) X(j, k) -= NZ(j, k);
  }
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
bool NullSpace<T>::factorize_basis() {
  constexpr Index columns_at_once = 48;
  // Its entries are copied as they grow, analysed, and then held in fronts and reflectors.
  constexpr std::size_t bytes_per_entry = 24 + 4 * sizeof(T);
  const Index rows = factorization_.cols();
  const auto width = static_cast<Index>(columns_.size());
  const std::size_t limit = factorization_.runtime().machine().memory_limit;
  const std::size_t most_entries = (limit - factorization_.summary().planned_bytes) / bytes_per_entry;

  std::vector<Index> starts = {0};
  std::vector<Index32> indices;
  std::vector<T> values;
  for (Index first = 0; first < width; first += columns_at_once) {
    DenseMatrix<T> block(rows, std::min(columns_at_once, width - first));
    for (Index k = 0; k < block.cols(); ++k) block(columns_[first + k], k) = T(1);
    factorization_.solve(block);
    for (Index k = 0; k < block.cols(); ++k) {
      // Null vectors are often sparse but for rounding errors.
      const double noise = std::numeric_limits<Real<T>>::epsilon() * norm<T>(block.view().column(k)) / 4;
      if (!std::isfinite(noise))
        throw Error("the null space overflows; raise the tolerance, or ask for the basic solution");
      for (Index32 j = 0; j < rows; ++j) {
        if (j != columns_[first + k] && (block(j, k) == T(0) || std::abs(block(j, k)) <= noise)) continue;
        indices.push_back(j);
        values.push_back(block(j, k));
      }
      starts.push_back(static_cast<Index>(indices.size()));
    }
    if (values.size() > most_entries) return false;
  }

  auto basis = std::make_unique<Factorization<T>>(factorization_.runtime(), QrOptions{.tolerance = 0.0});
  try {
    basis->factorize({{rows, width, starts, indices}, values});
  } catch (const MemoryError&) {
    return false;
  }
  basis_ = std::move(basis);
  return true;
}

#define TESSERA_INSTANTIATE(T) template class NullSpace<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
