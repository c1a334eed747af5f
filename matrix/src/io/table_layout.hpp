#pragma once

#include "csv_reader.hpp"

namespace tessera::io {

/// What the first rows show of a table.
struct TableLayout {
  /// The titles and the header.
  Index rows_above_data = 0;
  /// For each column, empty where the header has none.
  std::vector<std::string> names;
  /// Unless no number shows it.
  std::optional<char> decimal;
  std::vector<std::string> warnings;
};

/// Throws InputError if the header could be in more than one place.
TableLayout find_layout(const CsvReader& reader, const LineReader& lines, const TableOptions& options);

/// "column 3" for an empty name in third place, and as in pandas "x.1" for a second "x".
std::vector<std::string> distinct_names(std::vector<std::string> names);

/// Where commas separate the fields, 1.234 counts as showing a decimal point.
inline bool suggests_point(std::string_view ambiguous, char delimiter) {
  return delimiter == ',' && ambiguous.find('.') != std::string_view::npos;
}

}  // namespace tessera::io
