#pragma once

#include <deque>

#include <tessera/table.hpp>

#include "csv_parser.hpp"
#include "line_reader.hpp"

namespace tessera::io {

/// The rows of a CSV file that are not blank, with a look ahead at the first of them.
class CsvReader {
 public:
  /// Takes the delimiter from the options, from a line such as "sep=;", or else from the first lines.
  CsvReader(LineReader& lines, const TableOptions& options);

  char delimiter() const { return delimiter_; }
  /// Before the first call of next(), up to a thousand rows and at least one.
  const std::deque<CsvRow>& first_rows() const { return first_rows_; }
  /// False at the end of the file.
  bool next(CsvRow& row);

 private:
  bool read(CsvRow& row);
  bool next_line(std::string_view& line);

  LineReader& lines_;
  /// Read to find the delimiter, and the number of them that have been parsed since.
  std::vector<std::string> first_lines_;
  std::size_t parsed_lines_ = 0;
  Index line_number_ = 0;
  char delimiter_ = ',';
  CsvParser parser_{delimiter_};
  std::deque<CsvRow> first_rows_;
};

}  // namespace tessera::io
