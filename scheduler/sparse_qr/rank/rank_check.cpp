#include "sparse_qr/rank/rank_check.hpp"

#include <algorithm>

#include "sparse_qr/rank/mending.hpp"

namespace tessera::qr {
namespace {

constexpr int most_rounds = 12;

/// The columns of R₁₁ have a lower least singular value than the matrix itself. So where there is no gap, the
/// limits widen with each round, or one round would undo another.
double slack_of(int round) {
  constexpr double widest = 64;
  return round == 0 ? 1 : std::min(std::ldexp(2.0, round), widest);
}

enum class LiveEntries : std::uint8_t { all, only_norm };

/// M⁻ᴴ times random vectors on the live columns, in those units.
template <class T>
DenseMatrix<T> sample_inverse(Factorization<T>& qr, std::span<const Real<T>> units, Index count,
                              LiveEntries wanted = LiveEntries::all) {
  DenseMatrix<T> Y = random_dense<T>(qr.cols(), count);
  const auto spread = static_cast<Real<T>>(1 / std::sqrt(random_variance<T>));
  for (Index k = 0; k < count; ++k) {
    for (Index j = 0; j < Y.rows(); ++j) Y(j, k) *= qr.is_dead(j) ? 0 : spread * units[j];
  }
  if (wanted == LiveEntries::all) {
    qr.adjoint_solve(Y, Units::scaled);
  } else {
    qr.adjoint_solve_for_norm(Y, Units::scaled);
  }
  for (Index j = 0; j < Y.rows() && qr.rank() < Y.rows(); ++j) {
    for (Index k = 0; k < count && qr.is_dead(j); ++k) Y(j, k) /= units[j];
  }
  return Y;
}

/// One solve with Rᴴ clears most factorizations. The rest of the work is done only where it does not.
template <class T>
class RankCheck {
 public:
  RankCheck(Factorization<T>& qr, SparseView<T> A)
      : qr_(qr),
        A_(A),
        scaling_(qr.scaling()),
        sample_(sample_inverse(qr, scaling_.units(), 1, LiveEntries::only_norm)) {
    double squares = 0;
    for (Index j = 0; j < A.cols; ++j) {
      const double size = std::abs(sample_(j, 0));
      if (!qr.is_dead(j)) {
        squares += size * size;
        continue;
      }
      if (!(size <= growth_)) growth_ = std::isnan(size) ? INFINITY : size;
      evidence_.dropped = std::max(evidence_.dropped, remainder(j) / std::max(1.0, size));
    }
    evidence_.inverse_norm = std::isnan(squares) ? INFINITY : std::sqrt(squares);

    // No singular value of unit columns passes the root of their number.
    evidence_.cut = scaling_.tolerance;
    const bool has_dropped_more_than_noise = evidence_.dropped * gap_under_cut > evidence_.cut;
    if (may_be_near(evidence_.cut * std::sqrt(A.cols) * gap()) || has_dropped_more_than_noise)
      evidence_.cut *= norm_in_units(A, scaling_);
    if (has_dropped_more_than_noise) lengths_ = null_vector_lengths(qr, scaling_.units());
  }

  /// Returns whether another factorization is needed, with that choice.
  bool mend(ColumnChoice& choice, int round) {
    if (!may_be_near(evidence_.cut) && !may_have_grown() && lengths_.empty()) return false;
    if (choice.fates.empty()) choice = {std::vector(A_.cols, Fate::open), qr_.options().last_columns};
    bool revives = false;
    for (Index j = 0; j < A_.cols; ++j) {
      if (!qr_.is_dead(j)) continue;
      const bool is_independent = dropped(j) > evidence_.cut * (round == 0 ? 1 : 2 * slack_of(round));
      choice.fates[j] = is_independent ? Fate::strict : Fate::dead;
      revives = revives || is_independent;
    }
    if (!may_be_near(evidence_.cut) && !may_have_grown()) return revives;
    if (qr_.has_resident_nodes()) sample_ = sample_inverse(qr_, scaling_.units(), 1);
    return mend_basis<T>(qr_, A_, {sample_.values(), evidence_.cut, slack_of(round)}, choice) || revives;
  }

  RankEvidence conclude() {
    const double cut = evidence_.cut;
    if (!lengths_.empty()) evidence_.dropped = 0;
    for (Index j = 0; j < std::ssize(lengths_); ++j)
      evidence_.dropped = std::max(evidence_.dropped, dropped(j));
    evidence_.is_doubtful =
        evidence_.dropped * gap_under_cut > cut ||
        (may_be_near(cut * gap()) && least_singular_value<T>(qr_, scaling_.units()) <= cut * gap());
    if (scaling_.is_absolute) evidence_.inverse_norm = 1 / least_singular_value<T>(qr_, scaling_.norms);
    return evidence_;
  }

  bool may_have_grown() const { return growth_ * growth_margin >= tolerable_growth<T>(); }
  bool has_grown() const { return growth_ > std::max(tolerable_growth<T>(), 4 * std::sqrt(A_.cols)); }

 private:
  double gap() const { return clear_gap<T>(qr_.rank(), A_.cols); }
  bool may_be_near(double singular_value) const {
    return evidence_.inverse_norm * singular_value * sampling_margin >= 1;
  }
  double remainder(Index j) const { return double{qr_.remainder(j)} / scaling_.units()[j]; }
  double dropped(Index j) const {
    return lengths_.empty() || !qr_.is_dead(j) ? 0 : remainder(j) / lengths_[j];
  }

  Factorization<T>& qr_;
  SparseView<T> A_;
  const Scaling<T>& scaling_;
  DenseMatrix<T> sample_;
  /// Empty if the sample shows that only noise was dropped.
  std::vector<double> lengths_;
  double growth_ = 0;
  RankEvidence evidence_;
};

}  // namespace

template <class T>
std::vector<double> null_vector_lengths(Factorization<T>& qr, std::span<const Real<T>> units) {
  constexpr Index samples = 8;
  const DenseMatrix<T> Y = sample_inverse(qr, units, samples);
  std::vector<double> lengths(qr.cols(), 1);
  for (Index j = 0; j < Y.rows(); ++j) {
    for (Index k = 0; k < samples && qr.is_dead(j); ++k) lengths[j] += std::norm(Wide<T>(Y(j, k))) / samples;
    lengths[j] = std::isnan(lengths[j]) ? INFINITY : std::sqrt(lengths[j]);
  }
  return lengths;
}

template <class T>
RankEvidence reveal_rank(Factorization<T>& qr, SparseView<T> A, MatrixView<const T> B, bool keep_q,
                         RankPolicy policy) {
  ColumnChoice choice;
  for (int round = 0; round < most_rounds; ++round) {
    qr.factorize(A, B, keep_q, choice);
    if (qr.scaling().tolerance == 0) return {};

    const Phase phase("check the rank");
    RankCheck<T> check(qr, A);
    const bool mends = policy == RankPolicy::reveal && check.mend(choice, round);
    // The choice of columns must not depend on the profile.
    if (!qr.has_reference_tiling() && (mends || qr.has_pivot_near_threshold())) {
      qr.keep_to_reference_tiling();
      choice = {};
      round = -1;
    } else if (!mends) {
      RankEvidence evidence = check.conclude();
      evidence.has_passed = policy == RankPolicy::reveal || !(evidence.is_doubtful || check.has_grown());
      return evidence;
    }
  }
  throw Error("no well-conditioned choice of columns was found; raise the tolerance, or add damping");
}

#define TESSERA_INSTANTIATE(T)                                                                   \
  template std::vector<double> null_vector_lengths(Factorization<T>&, std::span<const Real<T>>); \
  template RankEvidence reveal_rank(Factorization<T>&, SparseView<T>, MatrixView<const T>, bool, RankPolicy);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
