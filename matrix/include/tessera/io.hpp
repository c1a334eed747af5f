#pragma once

#include <filesystem>
#include <memory>

#include <tessera/dense.hpp>
#include <tessera/sparse.hpp>

namespace tessera {

struct ReadOptions {
  /// In bytes. A file whose declared or actual size needs more to read gets MemoryError.
  std::size_t memory_limit = no_memory_limit;
};

/// A Matrix Market file, an assembled Rutherford-Boeing or Harwell-Boeing file, or a column of numbers,
/// gzipped or not. The content decides which. The stream is read once, so it may be a pipe.
/// A faulty file gets InputError with the message "path:line: cause".
class MatrixFile {
 public:
  /// Reads the header. A column of numbers has none, so all of it is read here.
  explicit MatrixFile(const std::filesystem::path& path, const ReadOptions& options = {});
  MatrixFile(MatrixFile&&) noexcept;
  MatrixFile& operator=(MatrixFile&&) noexcept;
  ~MatrixFile();

  Index rows() const;
  Index cols() const;
  /// Complex data can be read only into a complex type; real data into any.
  bool is_complex() const;

  /// One of these two may be called, once. Symmetry is expanded, repeats are summed and zeros are kept.
  template <Scalar T>
  SparseMatrix<T> read_sparse(RowRange kept = {});
  template <Scalar T>
  DenseMatrix<T> read_dense();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

template <Scalar T>
SparseMatrix<T> read_sparse(const std::filesystem::path& path, const ReadOptions& options = {}) {
  return MatrixFile(path, options).read_sparse<T>();
}

template <Scalar T>
DenseMatrix<T> read_dense(const std::filesystem::path& path, const ReadOptions& options = {}) {
  return MatrixFile(path, options).read_dense<T>();
}

/// A file to be written, as Matrix Market, CSV or text, and gzipped if its name ends in ".gz". Construct
/// it before the work whose result it is to hold, so that a bad path costs nothing.
class OutputFile {
 public:
  /// Throws InputError if the path cannot be written. It leaves nothing behind and changes no file.
  explicit OutputFile(std::filesystem::path path);

  /// Replaces a regular file in one step, so that a failure or a kill leaves the old one whole; devices
  /// and pipes are written directly. Finite values read back exactly. Throws Error if the write fails.
  template <Scalar T>
  void write(SparseView<T> A) const;
  template <Scalar T>
  void write(MatrixView<const T> A) const;
  /// The same as CSV, with a name before each row and above each column, and an empty cell for NaN. A name
  /// that a spreadsheet would take for a formula gets an apostrophe before it.
  void write_csv(MatrixView<const double> A, std::span<const std::string> row_names,
                 std::span<const std::string> column_names) const;
  /// The same for any text.
  void write_text(std::string_view text) const;

  template <Scalar T>
  void write(MatrixView<T> A) const {
    write(MatrixView<const T>(A));
  }
  template <Scalar T>
  void write(const SparseMatrix<T>& A) const {
    write(A.view());
  }
  template <Scalar T>
  void write(const DenseMatrix<T>& A) const {
    write(A.view());
  }

 private:
  std::filesystem::path path_;
};

/// Writes a sparse or dense matrix, or a view of one, as OutputFile does.
template <class Matrix>
void write_matrix(const std::filesystem::path& path, const Matrix& A) {
  OutputFile(path).write(A);
}

}  // namespace tessera
