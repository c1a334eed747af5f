#include <utility>
#include <variant>

#include <fmt/core.h>

#include <tessera/io.hpp>

#include "checks.hpp"
#include "io/matrices/assembly.hpp"
#include "io/matrices/container.hpp"
#include "io/matrices/dense_table.hpp"
#include "io/matrices/matrix_market.hpp"
#include "io/matrices/npy.hpp"
#include "io/matrices/rutherford_boeing.hpp"
#include "memory_limit.hpp"

namespace tessera {
namespace {

using Format = std::variant<io::MatrixMarket, io::RutherfordBoeing, io::DenseTable, io::Npy>;

Format open_format(io::LineReader& reader) {
  if (reader.content() == io::LineReader::Content::npy) return io::Npy(reader);
  if (reader.content() != io::LineReader::Content::text)
    reader.fail("it is an archive or a MATLAB file inside another; unpack it first");
  if (io::MatrixMarket::recognizes(reader.preview())) return io::MatrixMarket(reader);
  if (io::RutherfordBoeing::recognizes(reader.preview())) return io::RutherfordBoeing(reader);
  return io::DenseTable(reader);
}

bool is_container(const io::LineReader& reader) {
  return reader.content() != io::LineReader::Content::text &&
         reader.content() != io::LineReader::Content::npy;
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

}  // namespace

class MatrixFile::Impl {
 public:
  Impl(const std::filesystem::path& path, const ReadOptions& options) : options_(options) {
    const std::filesystem::path file = file_of(path);
    const std::string member = path.native().substr(std::min(file.native().size() + 1, path.native().size()));
    reader_.emplace(file, options.memory_limit,
                    io::ReaderOptions{.may_be_binary = true, .allows_infinity = options.allows_infinity});
    if (is_container(*reader_)) {
      container_ = std::make_shared<const io::Container>(*reader_, file, options.memory_limit);
      unpack(member);
    } else if (file != path) {
      reader_->fail(fmt::format("it is one matrix, and has none named {}", io::quote(member)));
    }
    read_header();
  }

  Impl(const Impl& matrix, const std::string& member)
      : options_{matrix.options_.memory_limit, matrix.rows()}, container_(matrix.container_) {
    unpack(member);
    read_header();
  }

  const io::Header& header() const { return header_; }
  const std::string& name() const { return reader_->name(); }
  const std::string& right_hand_side() const { return right_hand_side_; }
  const io::DenseTable* table() const { return std::get_if<io::DenseTable>(&*format_); }
  bool holds_vectors() const { return options_.vector_length.has_value(); }
  /// Whether its one row is given as a column.
  bool is_turned() const { return header_.rows == 1 && header_.cols == options_.vector_length; }
  Index rows() const { return is_turned() ? header_.cols : header_.rows; }
  Index cols() const { return is_turned() ? 1 : header_.cols; }
  /// Rows times columns.
  double size() const { return static_cast<double>(header_.rows * header_.cols); }

  /// These two read the form that the file has. The caller needs `other_bytes` to convert it.
  template <Scalar T>
  DenseMatrix<T> read_array(double other_bytes) {
    start_reading<T>();
    if (const io::DenseTable* const rows = table()) {
      reader_->require_memory(rows->held_bytes() + size() * sizeof(T) + other_bytes);
      return rows->read_array<T>();
    }
    reader_->require_memory(size() * sizeof(T) + std::max(other_bytes, size() * sizeof(T) / 4));
    if (auto* array = std::get_if<io::Npy>(&*format_)) return array->read_array<T>();
    return std::get<io::MatrixMarket>(*format_).read_array<T>();
  }

  template <Scalar T>
  SparseMatrix<T> read_coordinates(double other_bytes, RowRange kept = {}) {
    start_reading<T>();
    if (auto* boeing = std::get_if<io::RutherfordBoeing>(&*format_)) {
      reader_->require_memory(boeing->index_bytes() + io::Assembly<T>::bytes(header_, kept) + other_bytes);
      return boeing->read_coordinates<T>(kept);
    }
    reader_->require_memory(io::Assembly<T>::bytes(header_, kept) + other_bytes);
    return std::get<io::MatrixMarket>(*format_).read_coordinates<T>(kept);
  }

 private:
  void unpack(const std::string& wanted) {
    const io::Container::Member member = container_->unpack(wanted, holds_vectors(), unpacked_.emplace());
    right_hand_side_ = member.right_hand_side;
    reader_.emplace(unpacked_->path(), options_.memory_limit,
                    io::ReaderOptions{container_->name() + (member.name.empty() ? "" : ':' + member.name),
                                      true, options_.allows_infinity});
  }

  void read_header() {
    header_ = std::visit([](const auto& format) { return format.header(); },
                         format_.emplace(open_format(*reader_)));
  }

  template <Scalar T>
  void start_reading() {
    if (started_) reader_->fail_at(0, "the entries have been read already; open the file again");
    if (header_.field == io::Field::complex && !tessera::is_complex<T>) {
      reader_->fail("the matrix is complex, and cannot be read into a real type");
    }
    started_ = true;
  }

  ReadOptions options_;
  std::shared_ptr<const io::Container> container_;
  std::optional<io::TemporaryFile> unpacked_;
  std::string right_hand_side_;
  std::optional<io::LineReader> reader_;
  std::optional<Format> format_;
  io::Header header_;
  bool started_ = false;
};

MatrixFile::MatrixFile(const std::filesystem::path& path, const ReadOptions& options)
    : impl_(std::make_unique<Impl>(path, options)) {}
MatrixFile::MatrixFile(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
MatrixFile::MatrixFile(MatrixFile&&) noexcept = default;
MatrixFile& MatrixFile::operator=(MatrixFile&&) noexcept = default;
MatrixFile::~MatrixFile() = default;

Index MatrixFile::rows() const {
  return impl_->rows();
}

Index MatrixFile::cols() const {
  return impl_->cols();
}

bool MatrixFile::is_complex() const {
  return impl_->header().field == io::Field::complex;
}

const std::string& MatrixFile::name() const {
  return impl_->name();
}

std::vector<std::string> MatrixFile::warnings() const {
  const io::DenseTable* const table = impl_->table();
  if (table == nullptr) return {};
  std::vector<std::string> all = table->warnings;
  if (impl_->holds_vectors() && !table->decimal_comma_warning.empty())
    all.push_back(table->decimal_comma_warning);
  return all;
}

std::string MatrixFile::why_rows_differ_from(Index expected) const {
  const io::DenseTable* const table = impl_->table();
  if (table == nullptr || std::abs(rows() - expected) != 1) return {};
  return rows() > expected ? table->why_a_row_over : table->why_a_row_short;
}

std::optional<MatrixFile> MatrixFile::right_hand_side() const {
  if (impl_->right_hand_side().empty()) return std::nullopt;
  return MatrixFile(std::make_unique<Impl>(*impl_, impl_->right_hand_side()));
}

std::filesystem::path MatrixFile::file_of(const std::filesystem::path& path) {
  const std::string& text = path.native();
  for (std::size_t end = text.size(); end != std::string::npos && end > 0; end = text.rfind(':', end - 1)) {
    std::error_code unknown;
    if (text.substr(0, end) == "-" || std::filesystem::exists(text.substr(0, end), unknown))
      return text.substr(0, end);
  }
  return path;
}

template <Scalar T>
SparseMatrix<T> MatrixFile::read_sparse(RowRange kept) {
  detail::check_rows(kept);
  if (impl_->is_turned()) return to_sparse(read_dense<T>(), kept);
  if (!impl_->header().is_array) return impl_->read_coordinates<T>(0, kept);
  return to_sparse(impl_->read_array<T>(detail::sparse_bytes<T>(cols(), impl_->size())), kept);
}

template <Scalar T>
DenseMatrix<T> MatrixFile::read_dense() {
  DenseMatrix<T> A = impl_->header().is_array
                         ? impl_->read_array<T>(0)
                         : io::with_zeros(impl_->read_coordinates<T>(impl_->size() * sizeof(T)).view());
  if (impl_->is_turned()) return {rows(), 1, {A.values().begin(), A.values().end()}};
  return A;
}

#define TESSERA_INSTANTIATE(T)                                \
  template SparseMatrix<T> MatrixFile::read_sparse(RowRange); \
  template DenseMatrix<T> MatrixFile::read_dense();
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera
