#include "io/matrices/dense_table.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "io/tables/table_cell.hpp"
#include "io/tables/table_layout.hpp"

namespace tessera::io {
namespace {

using Rows = std::deque<CsvRow>;

std::string_view unquoted(std::string_view cell) {
  const bool is_quoted = cell.size() >= 2 && cell.front() == '\'' && cell.back() == '\'';
  return is_quoted ? trim(cell.substr(1, cell.size() - 2)) : cell;
}

/// The two parts of what Python writes as (1+2j) or 2j.
std::optional<std::pair<std::string_view, std::string_view>> complex_parts(std::string_view cell) {
  if (cell.starts_with('(') && cell.ends_with(')')) cell = cell.substr(1, cell.size() - 2);
  if (cell.size() < 2 || !cell.ends_with('j') || is_letter(cell.front())) return std::nullopt;
  cell.remove_suffix(1);
  for (std::size_t k = 1; k < cell.size(); ++k) {
    if ((cell[k] == '+' || cell[k] == '-') && to_lower(cell[k - 1]) != 'e')
      return std::pair(cell.substr(0, k), cell.substr(k));
  }
  return std::pair(std::string_view("0"), cell);
}

/// A name must not be a damaged number, such as x=1.5 or one in full-width digits.
bool is_name(std::string_view cell) {
  cell = unquoted(cell);
  if (kind_of(cell) != Cell::Kind::text) return false;
  double value = 0;
  if (parse_real(trim(cell.substr(cell.find_last_of("=:") + 1)), value) != Parsed::not_a_number &&
      cell.find('.') != std::string_view::npos)
    return false;
  // In UTF-8, mathematical signs start with the byte E2 and full-width digits with EF.
  const auto lead = static_cast<unsigned char>(cell.front());
  return is_letter(cell.front()) || lead == '_' || (lead > 0x7f && lead != 0xe2 && lead != 0xef) ||
         (cell.size() > 1 && (lead == '(' || lead == '[') && is_letter(cell[1]));
}

bool counts_from_zero(const CsvRow& row) {
  for (Index k = 0; k < row.size(); ++k) {
    if (row[k] != std::to_string(k)) return false;
  }
  return true;
}

/// pandas writes a column of floats with a point in every cell, and one of integers with none. Formats such
/// as %g mix the two. Integers alone show nothing.
bool has_numbers_of_pandas(const Rows& rows, Index first) {
  bool has_floats = false;
  for (Index k = 0; first < std::ssize(rows) && k < rows[first].size(); ++k) {
    const auto whole = std::count_if(rows.begin() + first, rows.end(),
                                     [&](const CsvRow& row) { return parse_integer(row[k]).has_value(); });
    if (whole > 0 && whole < std::ssize(rows) - first) return false;
    has_floats = has_floats || whole == 0;
  }
  return has_floats;
}

bool has_text_in_every_row(const Rows& rows, Index first, Index column) {
  return first < std::ssize(rows) && std::all_of(rows.begin() + first, rows.end(), [&](const CsvRow& row) {
           return row.text.empty() || is_name(row[column]);
         });
}

/// As in 1,5 and 12,25.
bool may_be_one_column_with_decimal_commas(const Rows& rows, Index first) {
  return std::all_of(rows.begin() + first, rows.end(), [](const CsvRow& row) {
    return row.size() <= 2 && parse_integer(row[0]) && std::ranges::all_of(row[1], is_digit);
  });
}

}  // namespace

DenseTable::DenseTable(LineReader& lines) : lines_(lines) {
  if (lines.preview().starts_with("# Created by Octave"))
    lines.fail("the file is in Octave's text format; save it with save -v7");
  CsvReader reader(lines, {}, CsvReader::Content::matrix);
  const Index first_data = find_header(reader);
  if (first_data == std::ssize(reader.first_rows()))
    lines.fail_at(reader.first_rows().front().line, "the file has no numbers");
  find_labels(reader, first_data);

  CsvRow row;
  for (Index i = 0; i < first_data; ++i) reader.next(row);
  // Spreadsheets leave rows of empty cells at the end. Anywhere else they are missing values.
  for (std::optional<CsvRow> empty; reader.next(row);) {
    if (row.text.empty() && row.size() > 1) {
      if (!empty) empty = row;
      continue;
    }
    add_row(empty.value_or(row));
  }
  if (header_.rows == 0) lines.fail_at(0, "the file has no numbers");
  header_.cols = width_ - labels_;
  if (may_have_index_) drop_first_column();
  header_.listed = header_.rows * header_.cols;
  header_.is_array = true;
  if (first_data == 0) refuse_matrix_market_without_banner();
}

Index DenseTable::find_header(const CsvReader& reader) {
  const Rows& rows = reader.first_rows();
  const CsvRow& first = rows.front();
  const auto note = [&](std::string_view text) { return lines_.message_at(first.line, text); };
  Index names = 0, integers = 0;
  for (Index k = 0; k < first.size(); ++k) {
    names += is_name(first[k]) ? 1 : 0;
    integers += parse_integer(first[k]) ? 1 : 0;
  }
  if (first.filled() == 0) return 0;
  if (names == first.filled()) return 1;
  const bool has_only_names_and_integers = names + integers == first.filled();
  if (first[0].empty() && first.filled() == first.size() - 1 && has_only_names_and_integers) return 1;
  if (names > 0 && has_only_names_and_integers) {
    if (names == 1 && has_text_in_every_row(rows, 0, 0) && !has_numbers_of_pandas(rows, 1)) {
      lines_.fail_at(first.line, fmt::format("the row that starts with {} could be names or data; give the "
                                             "columns names that are not numbers",
                                             quote(first[0])));
    }
    warnings.push_back(note("this row has names and numbers, and is taken for the header"));
    return 1;
  }
  if (!counts_from_zero(first)) return 0;
  if (first.size() > 1 && reader.delimiter() != ' ' && has_numbers_of_pandas(rows, 1)) {
    why_a_row_short = note("this row counts from 0, so it is taken for the header that pandas writes");
    return 1;
  }
  why_a_row_over = note(fmt::format(
      "this row is read as data, but may be the header that {}.to_csv writes; save it with header=False",
      first.size() == 1 ? "Series" : "DataFrame"));
  if (first.size() > 1 && reader.delimiter() != ' ') warnings.push_back(why_a_row_over);
  return 0;
}

void DenseTable::find_labels(const CsvReader& reader, Index first_data) {
  const Rows& rows = reader.first_rows();
  const CsvRow &top = rows.front(), &first = rows[first_data];
  const bool is_short = first_data > 0 && has_header_one_name_short(rows, 0, reader.delimiter());
  // A delimiter may end every line.
  width_ = is_short ? first.size() : top.size();
  const auto is_empty_below = [&](Index k) {
    return std::ranges::all_of(rows, [&](const CsvRow& row) { return row[k].empty(); });
  };
  while (width_ > 1 && is_empty_below(width_ - 1)) --width_;
  // A name may have spaces in it.
  if (first_data > 0 && reader.delimiter() == ' ') width_ = first.size();

  const bool is_unnamed = first_data > 0 && (is_short || top[0].empty() || top[0] == "Unnamed: 0");
  labels_ = width_ > 1 && (is_unnamed || has_text_in_every_row(rows, first_data, 0)) ? 1 : 0;
  may_have_index_ = first_data == 0 && labels_ == 0 && width_ > 1 && rows.size() > 1 &&
                    reader.delimiter() != ' ' && has_numbers_of_pandas(rows, 0);

  std::vector<Index> columns;
  for (Index k = labels_; k < width_; ++k) columns.push_back(k);
  // Between spaces, as in one column, a comma is refused: 1,234 could be either.
  decimal_ = reader.delimiter() == ' ' || reader.delimiter() == ','
                 ? std::optional('.')
                 : find_decimal(rows, first_data, columns, reader.delimiter());

  if (reader.delimiter() != ',' || labels_ > 0 || top.size() > (first_data > 0 ? 1 : 2) ||
      !may_be_one_column_with_decimal_commas(rows, first_data))
    return;
  const auto has_comma = [](const CsvRow& row) { return row.size() == 2; };
  const auto with_comma = std::find_if(rows.begin() + first_data, rows.end(), has_comma);
  if (with_comma == rows.end()) return;
  const std::string cell = fmt::format("{},{}", (*with_comma)[0], (*with_comma)[1]);
  const auto is_no_pair = [](const CsvRow& row) {
    return row.size() == 1 || (row[1].size() > 1 && row[1].starts_with('0')) || row[0] == "-0";
  };
  if (std::ranges::any_of(rows, is_no_pair))
    lines_.fail_at(with_comma->line, explain<double>(Parsed::not_a_number, cell));
  decimal_comma_warning = lines_.message_at(
      with_comma->line,
      fmt::format("{} is read as two columns; if it is one number, write a decimal point", quote(cell)));
}

void DenseTable::add_row(const CsvRow& row) {
  if (const Index extra = row.first_filled(width_); extra < row.size() || row.size() < width_) {
    lines_.fail_at(row.line,
                   fmt::format("this row has {} field{}, and those above have {}; put # before a line "
                               "that is no row of the matrix",
                               row.size(), row.size() == 1 ? "" : "s", width_));
  }
  if (header_.rows == max_dimension)
    lines_.fail_at(row.line, fmt::format("the table is longer than the limit of {} rows", max_dimension));
  may_have_index_ = may_have_index_ && row[0] == std::to_string(header_.rows);
  if (doubles_.size() + width_ > doubles_.capacity()) {
    const std::size_t capacity = 2 * doubles_.size() + width_;
    lines_.require_memory(held_bytes() + static_cast<double>((sizeof(double) + sizeof(float)) * capacity));
    doubles_.reserve(capacity);
    floats_.reserve(capacity);
  }
  for (Index k = labels_; k < width_; ++k) add(row, k);
  ++header_.rows;
}

void DenseTable::add(const CsvRow& row, Index column) {
  const std::string_view cell = unquoted(row[column]);
  const auto fail = [&](const std::string& cause) {
    lines_.fail_at(row.line, width_ == 1 ? cause : fmt::format("in field {}, {}", column + 1, cause));
  };
  std::string_view real = cell;
  if (const auto parts = complex_parts(cell)) {
    real = parts->first;
    header_.field = Field::complex;
    imaginary_parts_.resize(doubles_.size() + 1);
    if (const Parsed fault = parse_real(parts->second, imaginary_parts_.back()); fault != Parsed::number)
      fail(explain<double>(fault, cell));
  }

  double wide = 0;
  float narrow = 0;
  const Parsed parsed = parse_real(real, wide);
  bool fits = true;
  if (parsed == Parsed::number && (decimal_ != ',' || real.find('.') == std::string_view::npos)) {
    fits = parse_real(real, narrow) == Parsed::number;
  } else if (parsed == Parsed::not_finite && lines_.is_allowed_infinity(wide)) {
    narrow = static_cast<float>(wide);
  } else if (parsed == Parsed::not_finite || parsed == Parsed::overflow) {
    fail(explain<double>(parsed, cell));
  } else if (const Cell read = read_cell(real, decimal_.value_or('.')); read.kind == Cell::Kind::missing) {
    fail(fmt::format("{} marks a missing value; fill it in", quote(cell)));
  } else if (read.kind == Cell::Kind::text || (!decimal_ && real.find(',') != std::string_view::npos)) {
    fail(is_name(cell)
             ? fmt::format("{} is not a number; put # before all text but one row of names", quote(cell))
             : explain<double>(Parsed::not_a_number, cell));
  } else {
    wide = read.value;
    fits = std::abs(wide) <= std::numeric_limits<float>::max();
    narrow = fits ? static_cast<float>(wide) : 0;
  }
  if (!imaginary_parts_.empty() && std::abs(imaginary_parts_.back()) > std::numeric_limits<float>::max())
    fits = false;
  if (!fits && float_fault_line_ == 0) {
    float_fault_line_ = row.line;
    float_fault_ = explain<float>(Parsed::overflow, cell);
  }
  doubles_.push_back(wide);
  floats_.push_back(narrow);
}

void DenseTable::drop_first_column() {
  const auto drop = [&](auto& values) {
    Index place = 0;
    std::erase_if(values, [&](auto /*value*/) { return place++ % header_.cols == 0; });
  };
  drop(doubles_);
  drop(floats_);
  drop(imaginary_parts_);
  --header_.cols;
  warnings.push_back(
      lines_.message_at(0,
                        "the first column counts the rows from 0, so it is left out as the index "
                        "that pandas writes; if it is data, give the columns a row of names"));
}

void DenseTable::refuse_matrix_market_without_banner() const {
  if (header_.cols < 3 || header_.rows < 2 || doubles_[2] != static_cast<double>(header_.rows - 1)) return;
  for (Index place = 0; place < std::ssize(doubles_); ++place) {
    const double index = doubles_[place];
    const Index k = place % header_.cols;
    if (k < 2 && (index < 1 || index > doubles_[k] || index != std::floor(index))) return;
  }
  lines_.fail_at(0,
                 "the rows are the sizes and entries of a sparse matrix; put a %%MatrixMarket banner above "
                 "them, or a row of names if they are a dense one");
}

double DenseTable::held_bytes() const {
  return static_cast<double>((sizeof(double) + sizeof(float)) * doubles_.capacity() +
                             sizeof(double) * imaginary_parts_.capacity());
}

template <Scalar T>
DenseMatrix<T> DenseTable::read_array() const {
  constexpr bool is_single = std::same_as<Real<T>, float>;
  if (is_single && float_fault_line_ > 0) lines_.fail_at(float_fault_line_, float_fault_);
  DenseMatrix<T> A(header_.rows, header_.cols);
  for (Index i = 0, place = 0; i < A.rows(); ++i) {
    for (Index j = 0; j < A.cols(); ++j, ++place) {
      A(i, j) = static_cast<Real<T>>(is_single ? floats_[place] : doubles_[place]);
      if constexpr (is_complex<T>) {
        if (place < std::ssize(imaginary_parts_)) A(i, j).imag(static_cast<Real<T>>(imaginary_parts_[place]));
      }
    }
  }
  return A;
}

#define TESSERA_INSTANTIATE(T) template DenseMatrix<T> DenseTable::read_array() const;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::io
