// Whole jobs, as mpirun starts them.

#include <tessera/generate.hpp>
#include <tessera/table.hpp>

#include "support/command.hpp"

namespace tessera::test {
namespace {

using testing::Not;

class Job : public Command {
 protected:
  /// A job that hangs has the status 124.
  Outcome launch(int ranks, const std::string& arguments, const std::string& program = "tessera") const {
    return shell(
        fmt::format("timeout 120 mpirun --allow-run-as-root --oversubscribe --bind-to none -n {} "
                    "\"${{TESSERA%/*}}/{}\" {}",
                    ranks, program, arguments));
  }

  static void expect_one_message(const Outcome& outcome, int status, const std::string& message) {
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(outcome.err.find("tessera: "), outcome.err.rfind("tessera: ")) << outcome.err;
  }

  void expect_same_numbers(const std::vector<double>& found, const std::vector<double>& wanted) const {
    EXPECT_FALSE(wanted.empty());
    EXPECT_THAT(found, testing::Pointwise(testing::DoubleNear(1e-12), wanted));
  }
};

TEST_F(Job, AKilledRankEndsIt) {
  const Outcome outcome = launch(4, "killed", "faulty_job");
  EXPECT_EQ(outcome.status, 128 + SIGKILL) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("rank 3"));
}

TEST_F(Job, AnErrorOnOneRankEndsAllWithOneMessage) {
  expect_one_message(launch(4, "task", "faulty_job"), 1, "rank 3: task 'pass': the number is too large");
  expect_one_message(launch(4, "thrown", "faulty_job"), 3, "rank 3: the disk is full");
  expect_one_message(launch(2, "skipped", "faulty_job"), 1, "have not made the same calls");
}

TEST_F(Job, BadInputIsReportedOnce) {
  write("bad.mtx", coordinate + "4 4 2\n1 1 1\n4 4 x\n");
  expect_one_message(launch(4, "multiply bad.mtx"), 2, "bad.mtx:4");
  expect_one_message(launch(4, "solve bad.mtx"), 2, "bad.mtx:4");
  expect_one_message(launch(2, "multiply A.mtx -o missing/y.mtx"), 2, "missing/y.mtx");
  expect_one_message(launch(2, "bench gemm --no-such-option"), 2, "--no-such-option");
  // Only the rank that has this row can know.
  write("sum.mtx", coordinate + "4 4 2\n4 4 1e308\n4 4 1e308\n");
  expect_one_message(launch(2, "multiply sum.mtx"), 2, "rank 1: sum.mtx:4");
}

TEST_F(Job, MultiplyGivesWhatOneProcessDoes) {
  write_matrix(folder / "band.mtx", blocked_band<double>({301, 200, 3, 2, 30}));
  write("lower.mtx", "%%MatrixMarket matrix coordinate real symmetric\n5 5 4\n1 1 1\n5 1 2\n4 2 3\n5 4 4\n");
  for (const std::string input : {"band.mtx", "band.mtx --transpose", "lower.mtx", "A.mtx"}) {
    const nlohmann::json alone = json("multiply -o x.mtx " + input);
    const std::vector<double> wanted = solution();
    for (const int ranks : {2, 4}) {
      fs::remove(folder / "x.mtx");
      const Outcome outcome = launch(ranks, "multiply --json -o x.mtx " + input);
      ASSERT_EQ(outcome.status, 0) << outcome.err;
      const auto report = nlohmann::json::parse(outcome.out);
      EXPECT_EQ(report["ranks"], ranks);
      EXPECT_EQ(report["entries"], alone["entries"]);
      expect_same_numbers(solution(), wanted);
    }
  }
}

TEST_F(Job, CorrelateGivesWhatOneProcessDoes) {
  const DenseMatrix<double> X = random_dense<double>(500, 3);
  std::string table = "a,b,c\n";
  for (Index i = 0; i < X.rows(); ++i)
    table += fmt::format("{},{},{}\n", X(i, 0), X(i, 1), i % 7 == 0 ? "" : std::to_string(X(i, 2)));
  write("table.csv", table);
  const auto covariances = [&](int ranks) {
    const Outcome outcome = launch(ranks, "correlate table.csv --block 40 --covariance c.csv --json");
    EXPECT_EQ(nlohmann::json::parse(outcome.out)["ranks"], ranks) << outcome.err;
    TableFile file(folder / "c.csv");
    const auto rows = file.next_rows();
    std::vector<double> values(9);
    for (Index k = 0; k < 9; ++k) values[k] = rows(k % 3, rows.cols() - 1 - k / 3);
    fs::remove(folder / "c.csv");
    return values;
  };
  const std::vector<double> wanted = covariances(1);
  for (const int ranks : {2, 4}) expect_same_numbers(covariances(ranks), wanted);
}

TEST_F(Job, BenchChecksOperandsThatAreInShares) {
  for (const std::string call :
       {"gemm --n 300 --tile 64 --order-b row", "trsm --n 200 --tile 64", "qr --m 900 --n 40 --tile 16",
        "lstsq --n 100 --tile 32", "corr --m 500 --n 40 --tile 16", "spmv --n 600000",
        "spmv --n 3000 --matrix band --trans-a transpose --tile 700"}) {
    const Outcome outcome = launch(4, "bench --iterations 2 " + call);
    EXPECT_EQ(outcome.status, 0) << call << outcome.err;
    EXPECT_EQ(std::ranges::count(outcome.out, '\n'), 2) << outcome.out;
  }
}

TEST_F(Job, OtherCommandsRunOnOneRankAndSaySo) {
  expect_one_message(launch(2, "generate grid2d 3 -o grid.mtx"), 0, "'generate' runs on rank 0 alone");
  EXPECT_THAT(launch(2, "info").out, HasSubstr("2 (built with MPI)"));
  EXPECT_EQ(launch(2, "", "example_least_squares").status, 0);
}

TEST_F(Job, PlansGoByTheMeasuredNetwork) {
  const Outcome measured = launch(3, "calibrate --network --profile laws.json --json");
  ASSERT_EQ(measured.status, 0) << measured.err;
  const auto report = nlohmann::json::parse(measured.out);
  auto profile = nlohmann::json::parse(std::ifstream(folder / "laws.json"));
  ASSERT_EQ(profile["costs"].size(), 1);
  auto& cost = profile["costs"][0];
  EXPECT_EQ(cost["codelet"], "runtime.message");
  EXPECT_GT(report["seconds_per_byte"], 0);
  EXPECT_EQ(cost["law"][2], report["seconds_per_byte"]);

  ASSERT_EQ(launch(1, "generate grid3d 36 -o grid.mtx").status, 0);
  for (const auto& [seconds_per_byte, ranks] : {std::pair(1e-11, 2), {1e-6, 1}}) {
    cost["law"] = {1e-6, 0, seconds_per_byte};
    write("laws.json", profile.dump());
    const Outcome planned = launch(2, "solve grid.mtx --dry-run --threads 1 --profile laws.json --json");
    EXPECT_EQ(nlohmann::json::parse(planned.out)["r_entries_by_rank"].size(), ranks) << planned.err;
  }
  expect_one_message(launch(1, "calibrate --network --profile laws.json"), 2, "at least two ranks");
}

TEST_F(Job, SolveAnswersAProblemThatIsTooSmallToShare) {
  const Outcome outcome = launch(2, "solve A.mtx b.txt -o x.mtx");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  expect_same_numbers(solution(), {1, 2});
}

TEST_F(Job, FourRanksSolveWhatOneProcessRefusesUnderTheSameLimit) {
  ASSERT_EQ(run("generate grid3d 30 -o grid.mtx").status, 0);
  const nlohmann::json alone = json("solve grid.mtx -o x.mtx");
  const std::vector<double> wanted = solution();
  const auto limit = alone["least_bytes"].get<std::size_t>() * 2 / 3;
  const std::string call = fmt::format("solve grid.mtx -o x.mtx --json --memory-limit {}", limit);
  expect_refusal(call, "the factorization needs");
  fs::remove(folder / "x.mtx");
  const Outcome outcome = launch(4, call + " --trace run.json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  expect_same_numbers(solution(), wanted);
  const auto report = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(report["peak_memory_bytes_by_rank"].size(), 4);
  EXPECT_EQ(report["r_entries_by_rank"],
            json(fmt::format("solve grid.mtx --dry-run --ranks 4 --threads {}",
                             report["threads"].get<int>()))["r_entries_by_rank"]);
  EXPECT_THAT(report["r_entries_by_rank"].get<std::vector<Index>>(),
              testing::Each(testing::Lt(alone["r_entries"].get<Index>() * 2 / 5)));
  EXPECT_EQ(run("trace run.json -o run.html").status, 0);
  expect_one_message(launch(2, fmt::format("solve grid.mtx --memory-limit {}", limit / 2)), 2, "needs");
}

TEST_F(Job, ARankThatIsKilledInASolveLeavesTheOldOutput) {
  ASSERT_EQ(run("generate grid3d 10 -o grid.mtx").status, 0);
  write("x.mtx", "old");
  // Opening the pipe waits until the ranks have met and the first reads.
  const Outcome outcome = shell(R"(mkfifo pipe.mtx
    timeout 120 mpirun --allow-run-as-root --oversubscribe -n 3 sh -c \
      'echo $$ >pid.$OMPI_COMM_WORLD_RANK; exec "$TESSERA" solve pipe.mtx --ranks 3 -o x.mtx' &
    { kill -KILL $(cat pid.2); cat grid.mtx; } >pipe.mtx
    wait $!)");
  EXPECT_EQ(outcome.status, 128 + SIGKILL) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("rank 2"));
  EXPECT_EQ(content_of(folder / "x.mtx"), "old");
}

TEST_F(Job, ASingleProcessNeverLoadsMpi) {
  EXPECT_THAT(shell("LD_DEBUG=files \"$TESSERA\" info").err,
              testing::AllOf(HasSubstr("libstarpu"), Not(HasSubstr("libmpi"))));
}

TEST_F(Job, TheTracesOfAllRanksMakeOnePage) {
  ASSERT_EQ(launch(4, "bench gemm --n 256 --tile 64 --iterations 1 --cold 0 --trace run.json").status, 0);
  const std::string summary = run("trace run.json -o run.html").out;
  EXPECT_THAT(summary, testing::AllOf(HasSubstr("in 64 tasks"), HasSubstr("in 32 transfers")));
  const std::string page = content_of(folder / "run.html");
  for (const char* part : {"rank 3 cpu", "rank 0 to 1"}) EXPECT_THAT(page, HasSubstr(part));
  fs::remove(folder / "run.rank2.json");
  expect_refusal("trace run.json", "run.rank2.json");
}

}  // namespace
}  // namespace tessera::test
