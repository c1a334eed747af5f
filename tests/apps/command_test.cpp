#include "support/command.hpp"

namespace tessera::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

TEST_F(Command, SolveWritesTheSolutionAndReportsIt) {
  const nlohmann::json report = json("solve A.mtx b.txt -o x.mtx --threads 3 --ordering colamd");
  EXPECT_THAT(solution(), Pointwise(DoubleNear(1e-14), std::vector{1.0, 2.0}));
  EXPECT_EQ(report["rank"], 1);
  EXPECT_EQ(report["threads"], 3);
  EXPECT_EQ(report["ordering"], "colamd");
  EXPECT_NEAR(report["residual_norm"], 3, 1e-14);
  for (const char* key : {"r_entries", "flops", "peak_memory_bytes"}) EXPECT_GT(report.at(key), 0) << key;
  for (const char* key : {"analyse", "factorize", "solve"})
    EXPECT_TRUE(report["seconds"].at(key).is_number()) << key;

  json("solve A.mtx b.txt -o x.mtx --solution basic");
  EXPECT_THAT(solution(), Pointwise(DoubleNear(1e-14), std::vector{5.0, 0.0}));
  EXPECT_EQ(json("solve A.mtx b.txt --tolerance 2")["rank"], 0);
}

TEST_F(Command, GeneratedProblemsAreSolvedForAKnownSolution) {
  for (const auto& [kind, cols] :
       {std::pair{"grid2d 12", 144}, {"grid3d 3 4 5", 60}, {"band 50 --block 3x2", 50}}) {
    EXPECT_EQ(json(std::string("generate ") + kind + " -o G.mtx.gz")["cols"], cols);
    EXPECT_THAT(run("solve G.mtx.gz -o x.mtx").out, HasSubstr("known solution"));
    EXPECT_THAT(solution(), Pointwise(DoubleNear(1e-12), std::vector<double>(cols, 1)));
    EXPECT_LT(json("solve G.mtx.gz --precision single")["solution_error"], 1e-4);
  }
}

TEST_F(Command, AComplexRightHandSideMakesTheProblemComplex) {
  write("c.mtx", "%%MatrixMarket matrix array complex general\n3 2\n0 5\n0 10\n0 0\n5 0\n10 0\n0 0\n");
  EXPECT_EQ(json("solve A.mtx c.mtx -o x.mtx")["type"], "complex double");
  const DenseMatrix<Complex> X = read_dense<Complex>(folder / "x.mtx");
  EXPECT_LT(std::abs(X(1, 0) - Complex(0, 2)) + std::abs(X(1, 1) - 2.0), 1e-14);
}

TEST_F(Command, WorksInAPipeWithNoHomeFolder) {
  ASSERT_EQ(shell("cat A.mtx | HOME=/nonexistent TMPDIR=/nonexistent \"$TESSERA\" solve /dev/stdin b.txt -o "
                  "/dev/stdout | cat >x.mtx")
                .status,
            0);
  EXPECT_THAT(solution(), Pointwise(DoubleNear(1e-14), std::vector{1.0, 2.0}));
}

TEST_F(Command, BadInputGetsOneLineAndStatusTwo) {
  write("nan.mtx", coordinate + "2 2 2\n1 1 1\n2 2 nan\n");
  write("cut.mtx", coordinate + "2 2 2\n1 1 1\n");
  write("range.mtx", coordinate + "2 2 1\n3 1 1\n");
  write("vast.mtx", coordinate + "2000000000 2000000000 1\n1 1 1\n");
  write("short.txt", "1\n2\n");
  expect_refusal("solve nan.mtx", "nan.mtx:4:");
  expect_refusal("solve cut.mtx", "cut.mtx:");
  expect_refusal("solve range.mtx", "range.mtx:3:");
  expect_refusal("solve vast.mtx", "and the limit is");
  expect_refusal("solve A.mtx short.txt", "short.txt: the right-hand side has 2 rows, but A.mtx has 3");
  expect_refusal("solve missing.mtx", "missing.mtx");
  expect_refusal("solve missing.mtx -o nowhere/x.mtx", "nowhere");
  expect_refusal("solve A.mtx -o ./A.mtx", "would overwrite an input");
  expect_refusal("solve A.mtx --threads 0", "threads");
  expect_refusal("solve A.mtx --tolerance nan", "tolerance");
  expect_refusal("solve A.mtx --ordering best", "--ordering");
  expect_refusal("generate grid3d 4 4 -o G.mtx", "1 side or 3");
  expect_refusal("frobnicate", "frobnicate");
  expect_refusal("", "a command");
}

TEST_F(Command, AFailedWriteLeavesTheOldFile) {
  json("generate grid2d 100 -o G.mtx");
  write("x.mtx", "precious");
  const Outcome outcome = shell("ulimit -f 32; \"$TESSERA\" solve G.mtx -o x.mtx");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("x.mtx"));
  EXPECT_EQ(content_of(folder / "x.mtx"), "precious");
}

TEST_F(Command, ProgressShowsOnATerminal) {
  const Outcome outcome = shell("script -qec '\"$TESSERA\" solve A.mtx' /dev/null </dev/null");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("\033[Kfactorize 100%"));
}

TEST_F(Command, InfoDescribesTheMachine) {
  const nlohmann::json info = json("info");
  EXPECT_GE(info["threads"], 1);
  EXPECT_THAT(info["starpu"], testing::StartsWith("1.4"));
  EXPECT_EQ(run("--version").out, "tessera " + info["version"].get<std::string>() + "\n");
}

}  // namespace
}  // namespace tessera::test
