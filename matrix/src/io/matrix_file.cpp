#include <utility>
#include <variant>

#include <tessera/io.hpp>

#include "../checks.hpp"
#include "../memory_limit.hpp"
#include "assembly.hpp"
#include "matrix_market.hpp"
#include "plain_column.hpp"
#include "rutherford_boeing.hpp"

namespace tessera {
namespace {

using Format = std::variant<io::MatrixMarket, io::RutherfordBoeing, io::PlainColumn>;

Format open_format(io::LineReader& reader) {
  if (io::MatrixMarket::recognizes(reader.preview())) return io::MatrixMarket(reader);
  if (io::RutherfordBoeing::recognizes(reader.preview())) return io::RutherfordBoeing(reader);
  return io::PlainColumn(reader);
}

template <Scalar T>
SparseMatrix<T> to_sparse(const DenseMatrix<T>& A, RowRange kept) {
  const Index first = std::min(kept.first, A.rows()), count = std::min(kept.end, A.rows()) - first;
  std::vector<Index> starts(A.cols() + 1);
  std::vector<Index32> rows(count * A.cols());
  std::vector<T> values(rows.size());
  for (Index j = 0; j < A.cols(); ++j) {
    starts[j + 1] = starts[j] + count;
    for (Index i = 0; i < count; ++i) {
      rows[starts[j] + i] = static_cast<Index32>(first + i);
      values[starts[j] + i] = A(first + i, j);
    }
  }
  return {A.rows(), A.cols(), std::move(starts), std::move(rows), std::move(values)};
}

template <Scalar T>
DenseMatrix<T> to_dense(SparseView<T> A) {
  DenseMatrix<T> dense(A.rows, A.cols);
  for (Index j = 0; j < A.cols; ++j) {
    for (Index k = A.column_starts[j]; k < A.column_starts[j + 1]; ++k)
      dense(A.row_indices[k], j) = A.values[k];
  }
  return dense;
}

}  // namespace

class MatrixFile::Impl {
 public:
  Impl(const std::filesystem::path& path, const ReadOptions& options)
      : reader_(path, options.memory_limit),
        format_(open_format(reader_)),
        header_(std::visit([](const auto& format) { return format.header(); }, format_)) {}

  const io::Header& header() const { return header_; }
  /// Rows times columns.
  double size() const { return static_cast<double>(header_.rows * header_.cols); }

  /// These two read the form that the file has. The caller needs `other_bytes` to convert it.
  template <Scalar T>
  DenseMatrix<T> read_array(double other_bytes) {
    start_reading<T>();
    if (auto* column = std::get_if<io::PlainColumn>(&format_)) {
      reader_.require_memory(column->held_bytes() + size() * sizeof(T) + other_bytes);
      return column->read_array<T>();
    }
    reader_.require_memory(size() * sizeof(T) + std::max(other_bytes, size() * sizeof(T) / 4));
    return std::get<io::MatrixMarket>(format_).read_array<T>();
  }

  template <Scalar T>
  SparseMatrix<T> read_coordinates(double other_bytes, RowRange kept = {}) {
    start_reading<T>();
    if (auto* boeing = std::get_if<io::RutherfordBoeing>(&format_)) {
      reader_.require_memory(boeing->index_bytes() + io::Assembly<T>::bytes(header_, kept) + other_bytes);
      return boeing->read_coordinates<T>(kept);
    }
    reader_.require_memory(io::Assembly<T>::bytes(header_, kept) + other_bytes);
    return std::get<io::MatrixMarket>(format_).read_coordinates<T>(kept);
  }

 private:
  template <Scalar T>
  void start_reading() {
    if (started_) reader_.fail_at(0, "the entries have been read already; open the file again");
    if (header_.field == io::Field::complex && !tessera::is_complex<T>) {
      reader_.fail("the matrix is complex, and cannot be read into a real type");
    }
    started_ = true;
  }

  io::LineReader reader_;
  Format format_;
  io::Header header_;
  bool started_ = false;
};

MatrixFile::MatrixFile(const std::filesystem::path& path, const ReadOptions& options)
    : impl_(std::make_unique<Impl>(path, options)) {}
MatrixFile::MatrixFile(MatrixFile&&) noexcept = default;
MatrixFile& MatrixFile::operator=(MatrixFile&&) noexcept = default;
MatrixFile::~MatrixFile() = default;

Index MatrixFile::rows() const {
  return impl_->header().rows;
}

Index MatrixFile::cols() const {
  return impl_->header().cols;
}

bool MatrixFile::is_complex() const {
  return impl_->header().field == io::Field::complex;
}

template <Scalar T>
SparseMatrix<T> MatrixFile::read_sparse(RowRange kept) {
  detail::check_rows(kept);
  if (!impl_->header().is_array) return impl_->read_coordinates<T>(0, kept);
  return to_sparse(impl_->read_array<T>(detail::sparse_bytes<T>(cols(), impl_->size())), kept);
}

template <Scalar T>
DenseMatrix<T> MatrixFile::read_dense() {
  if (impl_->header().is_array) return impl_->read_array<T>(0);
  return to_dense(impl_->read_coordinates<T>(impl_->size() * sizeof(T)).view());
}

#define TESSERA_INSTANTIATE(T)                                \
  template SparseMatrix<T> MatrixFile::read_sparse(RowRange); \
  template DenseMatrix<T> MatrixFile::read_dense();
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera
