#pragma once

#include <array>
#include <mutex>

#include "sparse_product/banded_matrix.hpp"

namespace tessera::sparse {

/// Products on the caller's own views, done when they return. The graph of the last one with A, and of the
/// last with its transpose, is kept for the next of the same layout.
template <class T>
class ViewProducts {
 public:
  ViewProducts();
  ~ViewProducts();

  /// Y ← alpha op(A) X + beta Y. The sizes have been checked.
  void run(Runtime& runtime, const BandedMatrix<T>& A, Operation operation, T alpha, StridedView<const T> X,
           T beta, StridedView<T> Y);
  /// A is about to go.
  void forget();

 private:
  class Recorded;

  /// A thread that finds it taken submits its tasks afresh.
  std::mutex mutex_;
  std::array<std::unique_ptr<Recorded>, 2> kept_;
};

}  // namespace tessera::sparse
