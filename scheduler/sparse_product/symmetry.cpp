#include "scheduler/sparse_product/symmetry.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tessera::sparse {
namespace {

struct Place {
  Index row;
  Index column;
};

/// The first entry whose mirror image is missing or different. Going through the columns meets the upper
/// entries of each column in order, so one cursor for each column finds them.
template <class T>
std::optional<Place> first_asymmetry(SparseView<T> A, bool hermitian) {
  std::vector<Index> next(A.column_starts.begin(), A.column_starts.end() - 1);
  for (Index j = 0; j < A.cols; ++j) {
    for (Index k = next[j], end = A.column_starts[j + 1]; k < end; ++k) {
      const Index i = A.row_indices[k];
      const Index image = next[i]++;
      if (i < j || image >= A.column_starts[i + 1] || A.row_indices[image] != j ||
          A.values[image] != (hermitian ? conjugate(A.values[k]) : A.values[k])) {
        return Place{i, j};
      }
    }
  }
  return std::nullopt;
}

template <class T>
SparseMatrix<T> mirror(SparseView<T> A, bool lower, bool hermitian) {
  SparseMatrix<T> image = adjoint(A);
  if (!hermitian) std::ranges::transform(image.values(), image.values().begin(), conjugate<T>);
  std::vector<Index> starts = {0};
  std::vector<Index32> indices;
  std::vector<T> values;
  indices.reserve(2 * A.entries());
  values.reserve(2 * A.entries());
  const auto append = [&](SparseView<T> part, Index j, bool with_diagonal) {
    for (Index k = part.column_starts[j]; k < part.column_starts[j + 1]; ++k) {
      if (part.row_indices[k] == j && !with_diagonal) continue;
      if (part.row_indices[k] == j && hermitian && std::imag(part.values[k]) != 0) {
        throw InputError(fmt::format("a Hermitian matrix has a real diagonal, but entry ({0}, {0}) is not real", j));
      }
      indices.push_back(part.row_indices[k]);
      values.push_back(part.values[k]);
    }
  };
  for (Index j = 0; j < A.cols; ++j) {
    append(lower ? image.view() : A, j, false);
    append(lower ? A : image.view(), j, true);
    starts.push_back(std::ssize(indices));
  }
  return {A.rows, A.cols, std::move(starts), std::move(indices), std::move(values)};
}

}  // namespace

template <class T>
WholeMatrix<T>::WholeMatrix(SparseView<T> given, Symmetry declared) : given_(given) {
  detail::check_sparse(given, given.values.size());
  if (given.rows != given.cols) symmetry_ = Symmetry::as_given;
  if (declared == Symmetry::as_given) return;

  const bool hermitian = declared == Symmetry::hermitian;
  const char* const kind = hermitian ? "Hermitian" : "symmetric";
  if (given.rows != given.cols) throw InputError(fmt::format("a {} x {} matrix cannot be {}", given.rows, given.cols, kind));
  bool above = false;
  bool below = false;
  for (Index j = 0; j < given.cols; ++j) {
    above = above || (!given.column(j).empty() && given.column(j).front() < j);
    below = below || (!given.column(j).empty() && given.column(j).back() > j);
  }
  if (!above || !below) {
    mirrored_ = mirror(given, !above, hermitian);
  } else if (const std::optional<Place> place = first_asymmetry(given, hermitian)) {
    throw InputError(fmt::format("the matrix has entries in both triangles and is not {0}: compare ({1}, {2}) with ({2}, {1})",
                                 kind, place->row, place->column));
  }
  symmetry_ = declared;
}

template <class T>
Symmetry WholeMatrix<T>::symmetry() {
  if (!symmetry_) {
    symmetry_ = !first_asymmetry(given_, false)                   ? Symmetry::symmetric
                : is_complex<T> && !first_asymmetry(given_, true) ? Symmetry::hermitian
                                                                  : Symmetry::as_given;
  }
  return *symmetry_;
}

#define TESSERA_INSTANTIATE(T) template class WholeMatrix<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::sparse
