#include "sparse_product/trial.hpp"

#include <algorithm>

#include "common/stopwatch.hpp"
#include "sparse_product/view_product.hpp"

namespace tessera::sparse {

template <class T>
std::size_t fastest_of(Runtime& runtime, std::span<const std::unique_ptr<BandedMatrix<T>>> forms, Index cols,
                       const ProductOptions& options) {
  // They take turns, so that a slow spell falls on all. The first products of a turn fill the caches.
  constexpr int turns = 4, least_products = 6, cold = 2;
  constexpr double long_turn = 1e-3, share_of_products = 1e-3;
  constexpr double clear_gain = 1.03;
  const Phase phase("time the formats");
  const Index rows = forms[0]->partition().size(),
              vectors = std::min<Index>(options.right_hand_sides, batch<T>);
  const auto [inputs, outputs] =
      options.operation == Operation::none ? std::pair(cols, rows) : std::pair(rows, cols);
  std::vector<T> x(inputs * vectors, T(1)), y(outputs * vectors);
  std::vector<ViewProducts<T>> products(forms.size());
  std::vector<std::vector<double>> seconds(forms.size());
  for (int turn = 0; turn < turns; ++turn) {
    for (std::size_t k = 0; k < forms.size(); ++k) {
      double spent = 0;
      for (int product = 0; product < least_products ||
                            (spent < long_turn && product < share_of_products * options.expected_products);
           ++product) {
        Stopwatch stopwatch;
        products[k].run(runtime, *forms[k], options.operation, 1,
                        StridedView<const T>::row_major(x.data(), inputs, vectors), 0,
                        StridedView<T>::row_major(y.data(), outputs, vectors));
        const double lap = stopwatch.lap();
        spent += lap;
        if (product >= cold) seconds[k].push_back(lap);
      }
    }
  }
  std::vector<double> typical(forms.size());
  for (std::size_t k = 0; k < forms.size(); ++k) {
    std::ranges::sort(seconds[k]);
    typical[k] = seconds[k][seconds[k].size() / 3] * (k > 0 ? clear_gain : 1);
  }
  return std::ranges::min_element(typical) - typical.begin();
}

#define TESSERA_INSTANTIATE(T)                                                                        \
  template std::size_t fastest_of(Runtime&, std::span<const std::unique_ptr<BandedMatrix<T>>>, Index, \
                                  const ProductOptions&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::sparse
