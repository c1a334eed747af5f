#pragma once

// Sparse QR runs on the first rank alone, and the others get its results.

#include <tessera/sparse_qr.hpp>

namespace tessera::qr {

/// Runs the job on the first rank. If it throws, all ranks do.
void run_on_first_rank(Runtime& runtime, const std::function<void()>& job);

/// Throws InputError on every rank if one gives other values than the first, and not none. Such a rank would
/// take the answer to another problem for its own.
void check_same_bytes(Runtime& runtime, std::size_t digest);
std::size_t digest_of(std::span<const std::byte> bytes, std::size_t so_far = 0);

template <class T>
void check_same(Runtime& runtime, MatrixView<const T> B) {
  std::size_t digest = 0;
  for (Index j = 0; j < B.cols(); ++j) digest = digest_of(std::as_bytes(B.column(j)), digest);
  check_same_bytes(runtime, digest);
}
template <class T>
void check_same(Runtime& runtime, SparseView<T> A) {
  check_same_bytes(runtime, digest_of(std::as_bytes(A.values), digest_of(std::as_bytes(A.row_indices))));
}

void share(Runtime& runtime, QrSummary& summary);
void share(Runtime& runtime, std::vector<bool>& flags);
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

/// What the job returns on the first rank.
template <class Job>
auto on_first_rank(Runtime& runtime, const Job& job) {
  if constexpr (std::is_void_v<decltype(job())>) {
    run_on_first_rank(runtime, job);
  } else {
    decltype(job()) result{};
    run_on_first_rank(runtime, [&] { result = job(); });
    share(runtime, result);
    return result;
  }
}

}  // namespace tessera::qr
