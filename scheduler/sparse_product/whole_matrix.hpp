#pragma once

#include <optional>

#include <tessera/product_options.hpp>
#include <tessera/runtime.hpp>
#include <tessera/sparse.hpp>

namespace tessera::sparse {

/// A caller's matrix with both its triangles, and its symmetry, which is checked at most once.
template <class T>
class WholeMatrix {
 public:
  /// Throws InputError if the arrays are not valid, or the matrix is not as declared. `given` must outlive
  /// it.
  WholeMatrix(Runtime& runtime, SparseView<T> given, Symmetry declared);

  SparseView<T> view() const { return mirrored_ ? mirrored_->view() : given_; }
  /// as_given if it is neither symmetric nor Hermitian. Patterns and values must match exactly.
  Symmetry symmetry();

 private:
  Runtime& runtime_;
  SparseView<T> given_;
  std::optional<SparseMatrix<T>> mirrored_;
  std::optional<Symmetry> symmetry_;
};

}  // namespace tessera::sparse
