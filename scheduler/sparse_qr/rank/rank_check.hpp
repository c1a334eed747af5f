#pragma once

// Heath's rule sees one pivot at a time. It misses live columns that are singular with no small pivot, and
// dead ones that depend on them through huge multiples. So every factorization is checked.

#include "common/power_method.hpp"
#include "sparse_qr/factorize/factorization.hpp"

namespace tessera::qr {

/// What is done about the rank of a matrix.
enum class RankPolicy : std::uint8_t {
  /// Mend and factorize again until the check passes.
  reveal,
  /// Only say whether it passed.
  check,
  /// The columns that are not zero are known to be independent.
  trust,
};

/// A null vector whose |A n| / |n| is not this far under the cut is more than rounding noise.
inline constexpr double gap_under_cut = 8;

/// What the check has found. Sizes are in the units of the rank.
struct RankEvidence {
  bool has_passed = true;
  bool is_doubtful = false;
  /// Singular values up to this count as zero.
  double cut = 0;
  /// The largest |A n| / |n| of a null vector.
  double dropped = 0;
  /// A sample of the Frobenius norm of R₁₁⁻¹, with unit columns.
  double inverse_norm = 0;
};

/// Factorizes A so that its live columns are a well-conditioned basis, with as many as it has singular values
/// over the cut. Throws Error if it finds none.
template <class T>
RankEvidence reveal_rank(Factorization<T>& qr, SparseView<T> A, MatrixView<const T> B, bool keep_q,
                         RankPolicy policy);

/// For each dead column, about the length of its null vector, when the scaled columns are divided by `units`.
template <class T>
std::vector<double> null_vector_lengths(Factorization<T>& qr, std::span<const Real<T>> units);

/// Of the live columns, scaled and divided by `units`; from above. It is infinite if there are none.
template <class T, class Factors>
double least_singular_value(Factors& qr, std::span<const Real<T>> units, PowerSteps steps = {}) {
  const auto apply = [&](DenseMatrix<T>& x) {
    for (Index j = 0; j < x.rows(); ++j) x(j, 0) *= qr.is_dead(j) ? 0 : units[j];
    qr.solve_normal_equations(x, Units::scaled);
    for (Index j = 0; j < x.rows(); ++j) x(j, 0) *= units[j];
  };
  return 1 / largest_singular_value<T>(qr.cols(), apply, steps);
}

}  // namespace tessera::qr
