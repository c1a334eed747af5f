#include "matrices.hpp"

#include <tessera/io.hpp>

namespace tessera::c {
namespace {

void check_type(tessera_type given, tessera_type wanted, const char* name) {
  constexpr std::array names = {"double", "float", "complex double", "complex float", "index"};
  if (given == wanted) return;
  throw InputError(fmt::format("{} is of type {}, and must be of type {}", name,
                               names[checked(given, TESSERA_INDEX, "type")], names[wanted]));
}

template <class T>
std::span<const T> array_of(const void* data, Index count, const char* name) {
  if (count > 0) required_text(static_cast<const char*>(data), name);
  return {static_cast<const T*>(data), static_cast<std::size_t>(checked_size(count, 1, sizeof(T)))};
}

template <class T, class I>
SparseArrays<T, I> arrays_of(const tessera_sparse& A) {
  const auto compression = checked(A.compression, Compression::triplets, "kind of compression");
  const auto indices = [&](const void* data, Index size, Compression if_compressed, const char* name) {
    const Index starts = std::clamp<Index>(size, 0, max_dimension) + 1;
    return array_of<I>(data, compression == if_compressed ? starts : A.entries, name);
  };
  return {compression,
          A.rows,
          A.cols,
          indices(A.row_indices, A.rows, Compression::rows, "row_indices"),
          indices(A.col_indices, A.cols, Compression::columns, "col_indices"),
          array_of<T>(A.values, A.entries, "values"),
          A.base};
}

template <class T>
struct WithWideIndices {
  SparseMatrix<T> matrix;
  std::vector<Index> rows;
  std::vector<Index> starts;
};

}  // namespace

void check_dense(const tessera_dense* matrix, tessera_type type, std::size_t element_bytes,
                 const char* name) {
  check_type(required(matrix, name).type, type, name);
  if (checked_size(matrix->rows, matrix->cols, element_bytes) > 0 && matrix->data == nullptr)
    throw InputError(fmt::format("{} is {} x {}, but its data is null", name, matrix->rows, matrix->cols));
  if ((matrix->rows > 1 && matrix->row_step == 0) ||
      (matrix->cols > 1 && matrix->rows > 0 && matrix->col_step == 0))
    throw InputError(fmt::format("{} has a step of 0; tessera_columns sets the steps", name));
}

template <Scalar T>
BorrowedSparse<T> borrow(const tessera_sparse* A, const char* name) {
  check_type(required(A, name).type, type_of<T>, name);
  if (A->index_bytes == 4) return BorrowedSparse<T>(arrays_of<T, Index32>(*A));
  if (A->index_bytes == 8) return BorrowedSparse<T>(arrays_of<T, Index>(*A));
  throw InputError(fmt::format("index_bytes is 4 or 8, not {}", A->index_bytes));
}

template <Scalar T>
void give(SparseMatrix<T> result, int base, tessera_sparse* place) {
  const auto widen = [&](auto indices) {
    std::vector<Index> wide(indices.begin(), indices.end());
    for (Index& index : wide) index += base;
    return wide;
  };
  const SparseView<T> A = result;
  required(place, "the result") = {type_of<T>,  TESSERA_CSC, 8,  base, A.rows, A.cols,
                                   A.entries(), {},          {}, {},   {}};
  const auto& kept = create<WithWideIndices<T>>(place->owner, std::move(result), widen(A.row_indices),
                                                widen(A.column_starts));
  place->row_indices = kept.rows.data();
  place->col_indices = kept.starts.data();
  place->values = kept.matrix.values().data();
}

#define TESSERA_INSTANTIATE(T)                                           \
  template BorrowedSparse<T> borrow(const tessera_sparse*, const char*); \
  template void give(SparseMatrix<T>, int, tessera_sparse*);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::c

using namespace tessera;
using namespace tessera::c;

tessera_dense tessera_columns(tessera_type type, int64_t rows, int64_t cols, const void* data) {
  return {type, rows, cols, 1, rows, const_cast<void*>(data), nullptr};
}

tessera_status tessera_read_sparse(const char* path, tessera_type type, tessera_sparse* A) {
  return guarded([&] {
    with_scalar(type, [&]<class T>(T) { give(read_sparse<T>(required_text(path, "the path")), 0, A); });
  });
}

tessera_status tessera_read_dense(const char* path, tessera_type type, tessera_dense* A) {
  return guarded([&] {
    with_scalar(type, [&]<class T>(T) { give(read_dense<T>(required_text(path, "the path")), A, "A"); });
  });
}
