#include "support/command.hpp"

namespace tessera::test {
namespace {

using testing::ContainsRegex;
using testing::Not;
using testing::StartsWith;

class Catalogue : public Command {
 protected:
  Outcome with_fault(const std::string& fault, const std::string& arguments) const {
    return shell(
        "FAULT=" + fault +
        " ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=\"${TESSERA%/*}/wrong_kernels.so\" \"$TESSERA\" " +
        arguments);
  }

  static std::vector<std::string> split(const std::string& text, char separator) {
    std::vector<std::string> parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
    return parts;
  }
};

TEST_F(Catalogue, CheckCatchesEachKindOfWrongKernelAndPrintsTheCommandThatRepeatsIt) {
  for (const auto& [fault, operation, finding] : std::vector<std::array<std::string, 3>>{
           {"tail", "gemm", "and should be"},
           {"digits", "gemm", "and should be"},
           {"beta", "gemm", "nan and should be"},
           {"overrun", "gemm --tile auto", "a guard of C was overwritten"},
           {"input", "gemm", "the input A was overwritten"},
           {"triangle", "syrk", "a guard of C was overwritten"}}) {
    SCOPED_TRACE(fault);
    const Outcome swept =
        with_fault(fault, "check " + operation + " --type double --order-c column --device cpu");
    EXPECT_EQ(swept.status, 1);
    EXPECT_THAT(swept.out, HasSubstr(finding));
    const std::vector<std::string> lines = split(swept.out, '\n');
    const std::string prefix = "  repeat: tessera ";
    ASSERT_THAT(lines.at(2), StartsWith(prefix));

    const std::string repeat = lines[2].substr(prefix.size());
    const Outcome repeated = with_fault(fault, repeat);
    EXPECT_EQ(repeated.status, 1);
    EXPECT_THAT(repeated.out, HasSubstr("FAILED 1 of 1 calls\n" + lines[1]));
    EXPECT_EQ(with_fault("none", repeat).status, 0);
  }
}

TEST_F(Catalogue, BenchAndExplainFailOnAWrongResultToo) {
  for (const std::string command : {"bench", "explain"}) {
    const Outcome outcome = with_fault("tail", command + " gemm --n 30 --device cpu");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("repeat it with: tessera check gemm --type=double"));
  }
}

TEST_F(Catalogue, AnAbsentBackEndIsSkippedAndNeverPassed) {
  const Outcome both = run("check dot --gpus 0");
  EXPECT_EQ(both.status, 0);
  EXPECT_THAT(both.out,
              ContainsRegex(
                  "dot +cpu +passed [0-9]+ calls.*\ndot +cuda +skipped: .*\n1 passed, 0 failed, 1 skipped"));
  const Outcome only = run("check dot --gpus 0 --device cuda");
  EXPECT_EQ(only.status, 2);
  EXPECT_THAT(only.err, HasSubstr("nothing was checked"));
  expect_refusal("bench dot --gpus 0 --device cuda", "has none");
}

TEST_F(Catalogue, BenchPrintsARowOfCsvForEachCombination) {
  const Outcome outcome = run("bench gemm --n 40,64 --type double,complex-float --tile 16 --iterations 3");
  const std::vector<std::string> lines = split(outcome.out, '\n');
  ASSERT_EQ(lines.size(), 5) << outcome.err;
  const std::vector<std::string> names = split(lines[0], ','), values = split(lines[2], ',');
  ASSERT_EQ(names.size(), values.size());
  std::map<std::string, std::string> row;
  for (std::size_t k = 0; k < names.size(); ++k) row[names[k]] = values[k];
  EXPECT_EQ(row["operation"] + " " + row["type"] + " " + row["m"] + " " + row["tile"], "gemm double 64 16");
  EXPECT_NEAR(std::stod(row["gflops"]) * std::stod(row["seconds"]) * 1e9 / (2 * 64 * 64 * 64), 1, 0.01);
  EXPECT_NEAR(std::stod(row["gbytes_per_second"]) * std::stod(row["seconds"]) * 1e9 / (3 * 64 * 64 * 8), 1,
              0.01);
  EXPECT_THAT(std::stod(row["error"]), testing::AllOf(testing::Gt(0), testing::Lt(1e-15)));
}

TEST_F(Catalogue, ExplainShowsTilesTailsOffsetsCostsAndDevices) {
  const std::string call = "explain trsm --m 10 --n 4 --tile 6 --device cpu";
  const Outcome steps = run(call);
  EXPECT_THAT(
      steps.out,
      ContainsRegex(R"(2  blas.gemm +cpu +[0-9.]+ us  A\[6:10,0:6\]\* B\[0:6,0:4\] -> B\[6:10,0:4\]\*)"));
  EXPECT_THAT(steps.out, ContainsRegex("2  blas.trsm +[0-9]"));
  EXPECT_THAT(run(call + " --mode tiled --offset 1").out, HasSubstr("B[1:5,1:5]"));
  EXPECT_THAT(run(call + " --steps 1").out, HasSubstr("and 2 more"));

  const std::string graph = run(call + " --dot").out;
  EXPECT_THAT(graph, testing::AllOf(StartsWith("digraph"), HasSubstr("1 -> 2;"), HasSubstr("2 -> 3;"),
                                    Not(HasSubstr("1 -> 3;"))));
}

TEST_F(Catalogue, TileAndBlockForceADecomposition) {
  EXPECT_THAT(run("explain qr --m 64 --n 8 --tile 8 --block 16").out,
              ContainsRegex(" 7  qr.factorize_panel +[0-9]"));
  EXPECT_THAT(run("explain spmv --n 200 --tile 96 --block 2x2").out,
              ContainsRegex(" 3  sparse.multiply +[0-9]"));
  EXPECT_THAT(run("explain corr --m 100 --n 8 --block 25").out,
              ContainsRegex(" 4  statistics.merge_pairs +[0-9]"));
}

TEST_F(Catalogue, ListShowsOperationsAndTheOptionsOfOne) {
  EXPECT_THAT(run("check --list").out, ContainsRegex("\nsptrsv +X = "));
  EXPECT_THAT(run("check trsm --list").out, HasSubstr("default left; check sweeps left, right\n"));
}

TEST_F(Catalogue, BadOptionsAreRefusedBeforeAnythingRuns) {
  expect_refusal("check gem", "there is no operation 'gem'; there are gemm, ");
  expect_refusal("check gemm --side left", "gemm has no option --side");
  expect_refusal("check --type half", "has to be one of float, ");
  expect_refusal("bench gemm --n 10,-1", "--n is '-1'");
  expect_refusal("bench gemm --tile 0", "--tile is '0'");
  expect_refusal("bench axpy --inc-x 0", "--inc-x is '0'");
  expect_refusal("bench axpy --alpha 1+i", "--alpha is '1+i'");
  expect_refusal("bench gemm --n 2000000000", "limit is");
  expect_refusal("explain gemm --tile 1", "over 100,000 tiles");
  expect_refusal("bench gemm --tile 8", "over a million tasks");
  expect_refusal("bench syrk --type complex-double --trans-a adjoint", "no adjoint");
  expect_refusal("explain gemm --n 4,8", "one value");
  expect_refusal("explain gemm --emit missing/a.cpp", "missing/a.cpp");
}

}  // namespace
}  // namespace tessera::test
