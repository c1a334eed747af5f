#pragma once

#include <string>
#include <vector>

#include <tessera/dense.hpp>

#include "header.hpp"

namespace tessera::io {

/// Reads one number a line, as people and spreadsheets save a vector.
class PlainColumn {
 public:
  /// Reads the whole file, since nothing else tells its length.
  explicit PlainColumn(LineReader& reader);

  const Header& header() const { return header_; }
  double held_bytes() const { return bytes_per_number * static_cast<double>(doubles_.capacity()); }

  template <Scalar T>
  DenseMatrix<T> read_array() {
    if constexpr (std::same_as<Real<T>, double>) {
      return {header_.rows, 1, {doubles_.begin(), doubles_.end()}};
    } else {
      if (float_fault_line_ > 0) reader_.fail_at(float_fault_line_, float_fault_);
      return {header_.rows, 1, {floats_.begin(), floats_.end()}};
    }
  }

 private:
  static constexpr double bytes_per_number = sizeof(double) + sizeof(float);

  void add(std::string_view cell);

  LineReader& reader_;
  Header header_;
  /// The precision is not known yet, and rounding twice can change the last bit, so both are kept.
  std::vector<double> doubles_;
  std::vector<float> floats_;
  /// The first number that fits a double but not a float.
  Index float_fault_line_ = 0;
  std::string float_fault_;
};

}  // namespace tessera::io
