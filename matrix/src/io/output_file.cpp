#include <charconv>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include <tessera/io.hpp>

#include "../checks.hpp"
#include "file_writer.hpp"

namespace tessera {
namespace {

/// Lines of numbers, written in large blocks.
class NumberWriter {
 public:
  NumberWriter(const std::filesystem::path& path, std::string_view format, bool complex) : file_(path) {
    file_.write(fmt::format("%%MatrixMarket matrix {} {} general\n", format, complex ? "complex" : "real"));
  }

  template <class... Numbers>
  void line(Numbers... numbers) {
    if (used_ + longest_line > block_.size()) flush();
    (put(numbers), ...);
    block_[used_ - 1] = '\n';
  }

  void commit() {
    flush();
    file_.commit();
  }

 private:
  /// Two indices of 10 characters and two parts of 24, with room to spare.
  static constexpr std::size_t longest_line = 128;

  template <class Number>
  void put(Number number) {
    if constexpr (is_complex<Number>) {
      put(number.real());
      put(number.imag());
    } else {
      used_ = std::to_chars(block_.data() + used_, block_.data() + block_.size(), number).ptr - block_.data();
      block_[used_++] = ' ';
    }
  }

  void flush() { file_.write({block_.data(), std::exchange(used_, 0)}); }

  io::FileWriter file_;
  std::vector<char> block_ = std::vector<char>(256 << 10);
  std::size_t used_ = 0;
};

}  // namespace

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)) {
  io::check_writable(path_);
}

void OutputFile::write_text(std::string_view text) const {
  io::FileWriter file(path_);
  file.write(text);
  file.commit();
}

template <Scalar T>
void OutputFile::write(SparseView<T> A) const {
  detail::check_sparse(A, A.values.size());
  NumberWriter writer(path_, "coordinate", is_complex<T>);
  writer.line(A.rows, A.cols, A.entries());
  for (Index j = 0; j < A.cols; ++j) {
    for (Index k = A.column_starts[j]; k < A.column_starts[j + 1]; ++k) {
      writer.line(A.row_indices[k] + 1, j + 1, A.values[k]);
    }
  }
  writer.commit();
}

template <Scalar T>
void OutputFile::write(MatrixView<const T> A) const {
  detail::check_view(A);
  NumberWriter writer(path_, "array", is_complex<T>);
  writer.line(A.rows(), A.cols());
  for (Index j = 0; j < A.cols() && A.rows() > 0; ++j) {
    for (const T value : A.column(j)) writer.line(value);
  }
  writer.commit();
}

#define TESSERA_INSTANTIATE(T)                          \
  template void OutputFile::write(SparseView<T>) const; \
  template void OutputFile::write(MatrixView<const T>) const;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera
