#include "plain_column.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace tessera::io {
namespace {

/// Taking a missing value for a comment or a heading would move every later number up a row.
bool is_comment(std::string_view line) {
  return (line.front() == '#' || line.front() == '%') && !marks_missing_value(line);
}

/// The line without a closing comment and without quotes.
std::string_view cell_of(std::string_view line) {
  for (std::size_t k = 1; k < line.size(); ++k) {
    if ((line[k] == '#' || line[k] == '%') && is_blank(line[k - 1]) && k + 1 < line.size()) {
      line = trim(line.substr(0, k));
    }
  }
  const bool quoted =
      line.size() >= 2 && (line.front() == '"' || line.front() == '\'') && line.back() == line.front();
  return quoted ? trim(line.substr(1, line.size() - 2)) : line;
}

/// A heading must not be a damaged number, such as one with a typographic minus sign.
bool is_heading(std::string_view cell) {
  double value = 0;
  if (cell.empty() || marks_missing_value(cell) || parse_real(cell, value) != Parsed::not_a_number)
    return false;
  const auto is_fraction = [](char a, char b) { return a == '.' && is_digit(b); };
  if (std::adjacent_find(cell.begin(), cell.end(), is_fraction) != cell.end()) return false;
  // In UTF-8, mathematical signs start with the byte E2 and full-width digits with EF.
  const auto lead = static_cast<unsigned char>(cell.front());
  const bool non_ascii_letter = lead > 0x7f && lead != 0xe2 && lead != 0xef;
  return is_letter(cell.front()) || (non_ascii_letter && std::none_of(cell.begin(), cell.end(), is_digit));
}

std::string explain_cell(Parsed fault, std::string_view cell) {
  if (cell.empty() || marks_missing_value(cell)) {
    return fmt::format("{} marks a missing value; fill it in", quote(cell));
  }
  if (is_heading(cell)) {
    return fmt::format("{} is not a number; put # before all text but one heading", quote(cell));
  }
  if (std::any_of(cell.begin(), cell.end(), is_blank)) {
    return fmt::format(
        "{} has several fields; a file with no %%MatrixMarket banner must have one number a line",
        quote(cell));
  }
  return explain<double>(fault, cell);
}

}  // namespace

PlainColumn::PlainColumn(LineReader& reader) : reader_(reader) {
  bool first = true;
  for (std::string_view line; reader_.next(line);) {
    line = trim(line);
    if (line.empty() || is_comment(line)) continue;
    const std::string_view cell = cell_of(line);
    if (!first || !is_heading(cell)) add(cell);
    first = false;
  }
  if (doubles_.empty()) reader_.fail("the file has no numbers");
  header_.rows = header_.listed = std::ssize(doubles_);
  header_.cols = 1;
  header_.is_array = true;
}

void PlainColumn::add(std::string_view cell) {
  double wide = 0;
  if (const Parsed result = parse_real(cell, wide); result != Parsed::number)
    reader_.fail(explain_cell(result, cell));
  float narrow = 0;
  if (const Parsed result = parse_real(cell, narrow); result != Parsed::number && float_fault_line_ == 0) {
    float_fault_line_ = reader_.line_number();
    float_fault_ = explain<float>(result, cell);
  }

  if (std::ssize(doubles_) == max_dimension) {
    reader_.fail(fmt::format("the column is longer than the limit of {} rows", max_dimension));
  }
  if (doubles_.size() == doubles_.capacity()) {
    const std::size_t capacity = 2 * doubles_.size() + 1;
    reader_.require_memory(held_bytes() + bytes_per_number * capacity);
    doubles_.reserve(capacity);
    floats_.reserve(capacity);
  }
  doubles_.push_back(wide);
  floats_.push_back(narrow);
}

}  // namespace tessera::io
