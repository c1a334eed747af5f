#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tessera/dense.hpp>
#include <tessera/sparse.hpp>

namespace tessera {

struct ReadOptions {
  /// In bytes. A file whose declared or actual size needs more to read gets MemoryError.
  std::size_t memory_limit = no_memory_limit;
  /// Says that the file holds right-hand sides or other vectors of this length. One row of that length is
  /// then taken for a column, and a file of the SuiteSparse collection gives its right-hand side.
  std::optional<Index> vector_length{};
  /// Real numbers may be infinite, as bounds are.
  bool allows_infinity = false;
};

/// A Matrix Market, Rutherford-Boeing, Harwell-Boeing, NumPy, SciPy or MATLAB file, a table of numbers, or an
/// archive of such files; gzipped or not. The content decides which. Of a file with several matrices,
/// "FILE:NAME" picks one. It may be a pipe. A faulty file gets InputError with the message "path:line:
/// cause".
class TESSERA_EXPORT MatrixFile {
 public:
  /// Reads the header. A table has none, so all of it is read here.
  explicit MatrixFile(const std::filesystem::path& path, const ReadOptions& options = {});
  MatrixFile(MatrixFile&&) noexcept;
  MatrixFile& operator=(MatrixFile&&) noexcept;
  ~MatrixFile();

  Index rows() const;
  Index cols() const;
  /// Complex data can be read only into a complex type; real data into any.
  bool is_complex() const;

  /// The path, with the name of the matrix if the file has names.
  const std::string& name() const;
  /// Where a table might have been meant otherwise, as "path:line: what was done".
  std::vector<std::string> warnings() const;
  /// What may explain that it has not so many rows, in the same form; or nothing.
  std::string why_rows_differ_from(Index expected) const;
  /// The one that the SuiteSparse collection keeps in the same file, if there is one.
  std::optional<MatrixFile> right_hand_side() const;
  /// The path without the name of a matrix.
  static std::filesystem::path file_of(const std::filesystem::path& path);

  /// One of these two may be called, once. Symmetry is expanded, repeats are summed and zeros are kept.
  template <Scalar T>
  SparseMatrix<T> read_sparse(RowRange kept = {});
  template <Scalar T>
  DenseMatrix<T> read_dense();

 private:
  class Impl;
  explicit MatrixFile(std::unique_ptr<Impl> impl);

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

/// A file to be written, and gzipped if its name ends in ".gz". The path "-" is standard output. Construct it
/// before the work whose result it is to hold, so that a bad path costs nothing.
class TESSERA_EXPORT OutputFile {
 public:
  /// Throws InputError if the path cannot be written. It leaves nothing behind and changes no file.
  explicit OutputFile(std::filesystem::path path);

  /// A name that ends in ".csv" or ".npy" gets that format, with every zero, and any other Matrix Market.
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
  /// That of the name, before any ".gz".
  std::string extension() const;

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
