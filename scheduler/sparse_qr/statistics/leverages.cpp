#include "sparse_qr/statistics/leverages.hpp"

#include <algorithm>

#include "sparse_qr/statistics/selected_inverse.hpp"

namespace tessera::qr {
namespace {

/// A row of A lies in its own front. That of a singleton can be fitted exactly.
template <class T>
std::vector<double> leverages_in_fronts(Factorization<T>& factorization, SparseView<T> A) {
  const Fronts& fronts = factorization.fronts();
  std::vector<double> results(A.rows);
  for (Index32 k = 0; k < fronts.singletons; ++k) {
    if (fronts.row_order[k] != none) results[fronts.row_order[k]] = 1;
  }
  if (fronts.fronts.empty()) return results;
  std::vector<Index> starts = {0};
  for (const Front& front : fronts.fronts) starts.push_back(starts.back() + front.own_rows);
  const Input<T> rows{fronts.row_starts,
                      fronts.entry_columns,
                      fronts.entry_sources,
                      A.values,
                      {},
                      factorization.scaling().scales,
                      {}};
  const std::vector<T> values = selected_inverse<T>(factorization, starts, rows);
  for (std::size_t k = 0; k < values.size(); ++k)
    results[fronts.row_order[fronts.singletons + k]] = std::real(values[k]);
  return results;
}

/// Adds the squared norm of each row of A M, times the sign.
template <class T>
void add_squares(SparseView<T> A, const DenseMatrix<T>& M, double sign, std::vector<double>& results) {
  for (Index k = 0; k < M.cols(); ++k) {
    DenseMatrix<T> product(A.rows, 1);
    multiply_add<T>(T(1), A, M.view().block(0, k, M.rows(), 1), product);
    for (Index i = 0; i < A.rows; ++i) results[i] += sign * std::norm(product(i, 0));
  }
}

}  // namespace

template <class T>
std::vector<double> leverages(SplitFactorization<T>& factors, SparseView<T> A) {
  const SparseView<T> sparse_rows = factors.sparse_rows(A);
  std::vector<double> results = leverages_in_fronts(factors.sparse(), sparse_rows);
  if (factors.is_split()) {
    const auto [V, W] = factors.change_of_inverse();
    add_squares(sparse_rows, V, -1, results);
    add_squares(sparse_rows, W, 1, results);
    factors.set_leverages_of_dense_rows(results);
  }
  for (double& value : results) value = std::clamp(value, 0.0, 1.0);
  return results;
}

#define TESSERA_INSTANTIATE(T) template std::vector<double> leverages(SplitFactorization<T>&, SparseView<T>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
