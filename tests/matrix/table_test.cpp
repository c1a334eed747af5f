#include <zlib.h>

#include <cmath>
#include <limits>

#include <tessera/io.hpp>
#include <tessera/table.hpp>

#include "support/support.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Values = std::vector<double>;

/// Stands for NaN, so that tables can be compared.
constexpr double gap = -777;

std::string repeated(const std::string& text, Index count) {
  std::string all;
  for (Index k = 0; k < count; ++k) all += text;
  return all;
}

class Table : public FolderTest {
 protected:
  struct Content : TableSummary {
    std::vector<std::string> names;
    /// Row after row.
    Values values;
  };

  static Content read_path(const std::filesystem::path& path, const TableOptions& options = {}) {
    TableFile table(path, options);
    Values all;
    for (auto rows = table.next_rows(); rows.rows() > 0; rows = table.next_rows()) {
      for (Index k = 0; k < rows.rows() * rows.cols(); ++k)
        all.push_back(rows(k / rows.cols(), k % rows.cols()));
    }
    Content content{table.summary(), {}, {}};
    for (const NumberColumn& column : content.numbers) content.names.push_back(column.name);
    for (Index i = 0; i < content.rows; ++i) {
      for (const NumberColumn& column : content.numbers) {
        const double value = all[i * table.cols() + column.place];
        content.values.push_back(std::isnan(value) ? gap : value);
      }
    }
    return content;
  }
  Content read(const std::string& text, const TableOptions& options = {}) const {
    return read_path(file(text), options);
  }
  std::string fault(const std::string& text, const TableOptions& options = {}) const {
    return refusal([&] { read(text, options); });
  }

  /// Each has the same two columns of numbers, and a warning only if one is given.
  void expect_clean(const std::string& text, const std::string& warning = {},
                    const TableOptions& options = {}) const {
    SCOPED_TRACE(text);
    const Content content = read(text, options);
    EXPECT_THAT(content.names, ElementsAre("x", "y"));
    EXPECT_EQ(content.values, (Values{1.5, 2000, -3, 4, 5, 6.25}));
    if (warning.empty()) {
      EXPECT_THAT(content.warnings, IsEmpty());
    } else {
      EXPECT_THAT(content.warnings, ElementsAre(HasSubstr(warning)));
    }
  }

  const std::string clean = "x,y\n1.5,2000\n-3,4\n5,6.25\n";
};

TEST_F(Table, EveryWayOfSavingGivesTheSameNumbers) {
  expect_clean(clean);
  expect_clean("\xef\xbb\xbfx,y\r\n1.5,2000\r\n-3,4\r5,6.25");
  expect_clean("x\ty\n1.5\t2e3\n-3\t4\n+5\t6.25\n");
  expect_clean("x;y\n1,5;2.000\n-3;4\n5;6,25\n");
  expect_clean(
      "x;y\n1,5;2\xc2\xa0"
      "000,0\n\xe2\x88\x92"
      "3,0;4,0\n5,0;6,25\n");
  expect_clean("x,y\n\"1,5\",2000\n-3,4\n5,\"6,25\"\n");
  expect_clean("sep=|\nx|y\n1.5|2'000\n-3|4\n5|6.25\n");
  expect_clean("\"x\", \"y \"\n 1.5 , \"2,000\"\n\" -3\",4\n5,6.25\n");
  expect_clean("\n,x,y,,\n,1.5,2000,,\n,,,,\n  \n,-3,4,,\n,5,6.25,,\n,,,,\n");
  expect_clean("x,y\n150%,\"$2,000.00\"\n-300 %,$4\n500%,$ 6.25\n");
  expect_clean("x,note,y\n1.5,\"a, \"\"b\"\"\n\n7,8\",2000\n-3,c;1;d,4\n5,,6.25\n");
  expect_clean("x y\n1.5 2000\n-3 4\n5 6.25\n", "", {.delimiter = ' '});
}

TEST_F(Table, GzipIsRead) {
  gzFile zipped = gzopen((folder / "t.gz").c_str(), "wb");
  gzputs(zipped, clean.c_str());
  gzclose(zipped);
  EXPECT_EQ(read_path(folder / "t.gz").values, read(clean).values);
}

TEST_F(Table, TitlesAndFootersAreLeftOutWithAWarning) {
  expect_clean("Survey,\n,\n" + clean, "a:3: this is taken for the header");
  expect_clean("Survey\nRows,3\nid,x,y\na,1.5,2000\nb,-3,4\nc,5,6.25\n", "a:3: this is taken for the header");
  expect_clean(clean + "Total:,2010.25\n\nSource: a survey\n", "a:5: the rows from 'Total:' on are left out");
  expect_clean("5\" disks,of 1990\n" + clean + "9,9\n8,8\n", "", {.skip_rows = 1, .footer_rows = 2});
}

TEST_F(Table, TotalsThatMayBeDataAreKeptWithAWarning) {
  const Content category = read("group,x\nMen,1\nTotal,2\nMen,3\nTotal,4\n");
  EXPECT_EQ(category.values, (Values{1, 2, 3, 4}));
  EXPECT_THAT(category.warnings, ElementsAre(HasSubstr("a:3: the row 'Total'")));
  EXPECT_EQ(read("group,x\nMen,1\nTotal,2\n", {.footer_rows = 0}).values, (Values{1, 2}));
  EXPECT_THAT(read("x,y\n" + repeated("1,2\n", 9) + "9,18\n").warnings,
              ElementsAre(HasSubstr("a:11: the last row is the sum")));
}

TEST_F(Table, ColumnsWithNoHeaderAreNumbered) {
  const Content content = read("1,2\n3,4\n");
  EXPECT_THAT(content.names, ElementsAre("column 1", "column 2"));
  EXPECT_EQ(content.values, (Values{1, 2, 3, 4}));
  EXPECT_THAT(content.warnings, ElementsAre(HasSubstr("--header-rows 1")));
}

TEST_F(Table, ADoubtfulHeaderIsRefusedUntilAnOptionSettlesIt) {
  const std::string years = "country,2019,2020\nPeru,1,2\nChad,3,4\n";
  EXPECT_THAT(fault(years), HasSubstr("a:1: the row that starts with 'country' could be names or data"));
  EXPECT_THAT(read(years, {.header_rows = 1}).names, ElementsAre("2019", "2020"));
  EXPECT_EQ(read(years, {.header_rows = 0}).rows, 3);

  const std::string units = "x,y\nmm,g\n1,2\n3,4\n";
  EXPECT_THAT(fault(units), HasSubstr("a:2: this row, with 'mm', and line 1 could both be the header"));
  EXPECT_THAT(read(units, {.header_rows = 2}).names, ElementsAre("x mm", "y g"));
}

TEST_F(Table, NamesAreDistinctAndKeepTheirBytes) {
  EXPECT_THAT(read(",x,x,x.1,\"two\nlines\",caf\xe9\n1,2,3,4,5,6\n").names,
              ElementsAre("column 1", "x", "x.2", "x.1", "two lines", "caf\xe9"));
}

TEST_F(Table, MarksOfMissingValuesAreNaN) {
  for (const std::string mark : {"", "\"\"", "NA", "n/a", "NaN", "-nan", "NULL", "None", "<NA>", "-1.#IND",
                                 "#N/A", "#DIV/0!", "-inf", "?", "-999"}) {
    EXPECT_EQ(read("x,y\n" + mark + ",1\n2,3\n", {.missing = {"?", "-999"}}).values, (Values{gap, 1, 2, 3}))
        << mark;
  }
}

TEST_F(Table, TruthValuesAndLossesAreNumbers) {
  EXPECT_EQ(read("x;y\nTRUE;($5)\nfalse;-$6\nTrue;(7.5)\n").values, (Values{1, -5, 0, -6, 1, -7.5}));
}

TEST_F(Table, WhatOnlyResemblesANumberIsText) {
  for (const std::string cell :
       {"2024-01-02", "1.2.3", "12,5", "1,23.5", "0,123", "(1)", "--1", "1e999", "$", "5 kg", "€5"}) {
    const Content content = read("x;y\n$1.5;1\n2.5;2\n" + cell + ";3\n4.5;4\n");
    EXPECT_THAT(content.names, ElementsAre("y")) << cell;
    EXPECT_THAT(content.warnings, ElementsAre(HasSubstr("a:4: column 'x' is skipped"))) << cell;
  }
  EXPECT_THAT(read("x,y\n5 kg,1\n6 kg,2\n").warnings, ElementsAre(HasSubstr("move a unit to the header")));
}

TEST_F(Table, TextFarDownAColumnIsNamedWithItsLine) {
  const Content content = read("id,x,y\n" + repeated("a,1,2\n", 30'000) + "a,oops,3\n");
  EXPECT_THAT(content.names, ElementsAre("y"));
  EXPECT_EQ(content.rows, 30'001);
  EXPECT_EQ(content.values.back(), 3);
  ASSERT_EQ(content.texts.size(), 2);
  EXPECT_EQ(content.texts[1].line, 30'002);
  EXPECT_EQ(content.texts[1].cell, "'oops'");
}

TEST_F(Table, AnAmbiguousSeparatorIsNotGuessed) {
  const std::string text = "x;y\n1;1,234\n2;5\n";
  EXPECT_THAT(fault(text), HasSubstr("a:2: '1,234' may have a decimal mark or a thousands separator"));
  EXPECT_EQ(read(text, {.decimal = '.'}).values[1], 1234);
  EXPECT_EQ(read(text, {.decimal = ','}).values[1], 1.234);
  EXPECT_EQ(read("x,y\n1,1.234\n").values[1], 1.234);
  EXPECT_EQ(read("x,y\n\"1,5\",1.234\n2,2.345\n").values, (Values{1.234, 2.345}));

  const std::string whole = "x;y\n" + repeated("1;2\n", 1500);
  EXPECT_THAT(fault(whole + "1;1.234\n"), HasSubstr("a:1502: '1.234'"));
  EXPECT_EQ(read(whole + "1,5;1.234\n").values.back(), 1234);
}

TEST_F(Table, ShortRowsAreFilledAndLongOnesRefused) {
  const Content content = read("x,y\n1,2\n3\n4,5\n");
  EXPECT_EQ(content.values, (Values{1, 2, 3, gap, 4, 5}));
  EXPECT_THAT(content.warnings, ElementsAre(HasSubstr("a:3: the row ends before column 2")));
  EXPECT_THAT(fault(clean + "1,234,5\n"), HasSubstr("a:5: field 3, '5', is past the table's 2 columns"));
  EXPECT_THAT(fault("x\n1,5\n2,5\n"), HasSubstr("give --delimiter"));
}

TEST_F(Table, FaultsNameTheirLineAndCause) {
  EXPECT_THAT(fault(clean + "1,\"2\n3,4\n"), HasSubstr("a:5: the quote that opens field 2 is never closed"));
  EXPECT_THAT(fault(clean + "\"1\"x,2\n"), HasSubstr("a:5: field 1 has a stray quote"));
  EXPECT_THAT(fault("\"x\";\"y\"\n"), HasSubstr("no rows of data"));
  EXPECT_THAT(fault(",,\n\n"), HasSubstr("no rows"));
  EXPECT_THAT(fault("x,y\nNA,NA\n"), HasSubstr("every value of the table is missing"));
  EXPECT_THAT(fault("x|y\n1|2\n3|4\n"), HasSubstr("--delimiter"));
  EXPECT_THAT(fault(clean + clean), HasSubstr("a:5: no column has only numbers"));
  EXPECT_THAT(fault(clean, {.skip_rows = 9}), HasSubstr("no rows are left"));
}

TEST_F(Table, LimitsAndBadOptionsAreRefused) {
  EXPECT_EQ(read(repeated("1,", max_table_columns)).names.size(), max_table_columns);
  EXPECT_THAT(fault(repeated("1,", max_table_columns + 1)),
              HasSubstr("a:1: the row has more than the limit"));
  EXPECT_THAT(fault(clean + '"' + repeated(std::string(1 << 20, 'a') + '\n', 17)),
              HasSubstr("a:5: the row is longer than 16 MiB"));
  EXPECT_THAT(fault(clean, {.delimiter = '"'}), HasSubstr("cannot be the delimiter"));
  EXPECT_THAT(fault(clean, {.decimal = ';'}), HasSubstr("a point or a comma"));
  EXPECT_THAT(fault(clean, {.footer_rows = 101}), HasSubstr("from 0 to 100"));
}

TEST_F(Table, WrittenNamesStayTextAndNumbersAreExact) {
  const DenseMatrix<double> A(2, 2, {0.1, std::numeric_limits<double>::quiet_NaN(), 1.0 / 3, -1e-300});
  const std::vector<std::string> rows = {"=1+1", "a,\"b\""};
  const std::vector<std::string> columns = {"@cmd", "-x"};
  const OutputFile output(folder / "out.csv");
  output.write_csv(A, rows, columns);
  EXPECT_EQ(content_of(folder / "out.csv"),
            ",\"'@cmd\",\"'-x\"\n\"'=1+1\",0.1,0.3333333333333333\n\"a,\"\"b\"\"\",,-1e-300\n");
  EXPECT_THAT(refusal([&] { output.write_csv(A, rows, {}); }), HasSubstr("one name for each"));
}

}  // namespace
}  // namespace tessera::test
