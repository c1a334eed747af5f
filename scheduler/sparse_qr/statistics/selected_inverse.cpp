#include "sparse_qr/statistics/selected_inverse.hpp"

#include <algorithm>

#include "sparse_qr/rank/rank_check.hpp"
#include "sparse_qr/ranks/shared_factors.hpp"
#include "sparse_qr/ranks/team.hpp"

namespace tessera::qr {

template <class T>
std::vector<T> selected_inverse(Factorization<T>& factorization, std::span<const Index> starts,
                                const WantedOfInverse<T>& wanted) {
  const Caller& caller = factorization.caller();
  const Factors<T>& factors = factorization.factors();
  const bool passes_factor =
      least_singular_value<T>(factorization, factorization.scaling().norms) * harmless_loss<T>() < 1;
  const std::span<const Front> fronts = factors.plan->fronts().fronts;
  std::vector<std::uint8_t> is_needed(fronts.size());
  // The inverses on the way from the root to a front may all be held at once.
  std::vector<double> held(fronts.size() + 1);
  double largest = 0;
  for (std::size_t f = 0; f < fronts.size(); ++f) {
    const Front& front = fronts[f];
    if (starts[f] < starts[f + 1]) is_needed[f] = 1;
    if (is_needed[f] == 0) continue;
    if (front.parent != none) is_needed[front.parent] = 1;
    const auto own = static_cast<double>(front.cols * inverse_stride<T>(front.cols));
    double& above = front.parent != none ? held[front.parent] : held.back();
    above = std::max(above, front.child_count > 1 ? own + held[f] : std::max(2 * own, held[f]));
    largest = std::max(largest, own);
  }
  // Among ranks, one more may be on its way.
  const double bytes = sizeof(T) * (held.back() + (factors.plan->ranks() > 1 ? largest : 0));
  caller.require_memory("the covariance", bytes);
  Team::require_memory("the covariance", std::vector(factors.plan->ranks(), static_cast<std::size_t>(bytes)));

  const auto* const rows = std::get_if<Input<T>>(&wanted);
  const auto entries = rows != nullptr ? std::span<const WantedEntry>() : std::get<0>(wanted);
  std::vector<T> results;
  for (const std::vector<T>& part :
       SharedFactors<T>::invert(caller, factors, {{is_needed, starts, entries}, rows, passes_factor}))
    results.insert(results.end(), part.begin(), part.end());
  caller.check_stop();
  return results;
}

#define TESSERA_INSTANTIATE(T)                                                        \
  template std::vector<T> selected_inverse(Factorization<T>&, std::span<const Index>, \
                                           const WantedOfInverse<T>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
