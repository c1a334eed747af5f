#pragma once

// The results of a call come together on the first rank, and all ranks get them.

#include <tessera/constraints.hpp>
#include <tessera/sparse_qr.hpp>

#include "sparse_qr/ranks/team.hpp"

namespace tessera::qr {

inline void share(Runtime& runtime, QrSummary& summary) {
  detail::spread_values(runtime, [&](detail::Wire& wire) {
    QrSummary::for_each_field(summary, [&](const char* /*name*/, auto& field) { wire(field); });
  });
}

inline void share(Runtime& runtime, std::vector<bool>& flags) {
  std::vector<char> bytes(flags.begin(), flags.end());
  runtime.broadcast(bytes);
  flags.assign(bytes.begin(), bytes.end());
}

template <class T>
void share(Runtime& runtime, T& values) {
  runtime.broadcast(values);
}

template <class T>
void share(Runtime& runtime, DenseMatrix<T>& A) {
  std::array sizes = {A.rows(), A.cols()};
  runtime.broadcast(sizes);
  if (runtime.rank() > 0) A = DenseMatrix<T>(sizes[0], sizes[1]);
  runtime.broadcast_bytes(std::as_writable_bytes(A.values()), 0);
}

template <class T>
void share(Runtime& runtime, std::vector<DenseMatrix<T>>& matrices) {
  std::size_t count = matrices.size();
  runtime.broadcast(count);
  matrices.resize(count);
  for (DenseMatrix<T>& A : matrices) share(runtime, A);
}

template <class T>
void share(Runtime& runtime, SparseMatrix<T>& A) {
  const auto shared = [&]<class U>(std::span<const U> given) {
    std::vector<U> copy(given.begin(), given.end());
    runtime.broadcast(copy);
    return copy;
  };
  std::array sizes = {A.rows(), A.cols()};
  runtime.broadcast(sizes);
  A = {sizes[0], sizes[1], shared(A.view().column_starts), shared(A.view().row_indices),
       shared(A.view().values)};
}

template <class X>
void share(Runtime& runtime, LeastSquares<X>& solved) {
  share(runtime, solved.x);
  share(runtime, solved.summary);
}

template <class T>
void share(Runtime& runtime, ConstrainedLeastSquares<T>& solved) {
  share(runtime, solved.x);
  share(runtime, solved.summary);
  share(runtime, solved.multipliers);
  share(runtime, solved.active);
}

/// What the job returns on the first rank, where it has a scope of its own and the other ranks' help.
template <class Job>
auto with_team(Runtime& runtime, const Job& job) {
  if (runtime.ranks() == 1) return detail::in_own_scope(runtime, job);
  decltype(job()) result{};
  Team(runtime).run([&] { result = job(); });
  share(runtime, result);
  return result;
}

}  // namespace tessera::qr
