// --trace, --dry-run, --policy and --reproducible, and the calibration of codelets.

#include "support/command.hpp"

namespace tessera::test {
namespace {

TEST_F(Command, EveryCommandLeavesATraceEvenIfItFails) {
  write("table.csv", "a,b\n1,2\n2,5\n4,1\n");
  const std::vector<std::pair<std::string, std::string>> commands = {
      {"solve A.mtx", "qr.factorize_subtree"},
      {"multiply A.mtx", "sparse.multiply"},
      {"correlate table.csv", "statistics.measure"},
      {"check axpy --n 5", "blas.axpy"},
      {"bench dot --n 5", "blas.dot"},
      {"explain gemm --n 5", "blas.gemm"},
      {"calibrate --only blas.rotg/", "blas.rotg"},
      {"generate grid2d 3 -o grid.mtx", "finished"},
      {"info", "start the runtime"},
      {"solve missing.mtx", "\"failed\""}};
  for (const auto& [command, content] : commands) {
    EXPECT_EQ(run(command + " --trace t.json").status, content == "\"failed\"" ? 2 : 0) << command;
    const std::string text = content_of(folder / "t.json");
    EXPECT_NE(text.find(content), std::string::npos) << command;
    EXPECT_TRUE(nlohmann::json::accept(text)) << command;
  }
}

TEST_F(Command, ATraceKeepsToItsRegionAndOffOtherFiles) {
  json("generate grid2d 20 -o grid.mtx");
  json("solve grid.mtx --trace t.json");
  for (const char* name : {"read", "order by AMD", "factorize", "solve", "tree_node"})
    EXPECT_THAT(content_of(folder / "t.json"), HasSubstr(std::string("\"name\":\"") + name + "\""));
  json("solve grid.mtx --trace t.json --trace-region solve");
  EXPECT_THAT(content_of(folder / "t.json"),
              testing::AllOf(HasSubstr("qr.traverse_fronts"), Not(HasSubstr("qr.factorize"))));
  json("solve grid.mtx --trace t.json --trace-limit 1kB");
  EXPECT_THAT(content_of(folder / "t.json"), HasSubstr("\"limit\""));

  expect_refusal("solve A.mtx --trace ./A.mtx", "the same file");
  expect_refusal("solve A.mtx --trace x.mtx -o x.mtx", "the same file");
  expect_refusal("trace t.json --trace t.json", "the same file");
  expect_refusal("solve A.mtx --trace b.txt", "is not a trace");
  expect_refusal("solve A.mtx --trace-region solve", "requires --trace");
  const Outcome full = shell("ulimit -f 4; \"$TESSERA\" solve grid.mtx --trace t.json");
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.err, HasSubstr("t.json: cannot write the trace"));
}

TEST_F(Command, TheWorkOfEveryJobHasPhasesAndItsTasksHaveNodes) {
  write("table.csv", "a,b\n1,2\n2,5\n4,1\n");
  for (const auto& [command, phase] :
       {std::pair("multiply A.mtx", "multiply"), {"correlate table.csv", "read and sum"}}) {
    json(std::string(command) + " --trace t.json");
    EXPECT_TRUE(json("trace t.json")["phases"].contains(phase)) << command;
    EXPECT_THAT(run("trace t.json").out, Not(HasSubstr("tessera::Phase")));
  }
  json("generate grid2d 20 -o grid.mtx");
  json("solve grid.mtx --std-errors e.mtx --trace t.json");
  std::set<std::string> names;
  const nlohmann::json trace = nlohmann::json::parse(content_of(folder / "t.json"));
  for (const nlohmann::json& event : trace["traceEvents"]) {
    if (event.value("cat", "") != "task") continue;
    EXPECT_TRUE(event["args"].contains("node")) << event;
    names.insert(event["name"]);
  }
  EXPECT_THAT(names, testing::Contains("qr.traverse_fronts"));
}

TEST_F(Command, ATraceTellsAFailureWithItsCauseFromCtrlC) {
  run("solve missing.mtx --trace t.json");
  EXPECT_THAT(run("trace t.json").out,
              testing::AllOf(HasSubstr("The run failed: 'missing.mtx"), Not(HasSubstr("0 workers"))));
  json("generate grid3d 40 -o cube.mtx");
  // A shell's background job would ignore the signal.
  shell(
      "(until grep -qs factorize stopped.json; do sleep 0.01; done; kill -INT $(cat pid)) & "
      "sh -c 'echo $$ >pid; exec \"$TESSERA\" solve cube.mtx --ordering amd --trace stopped.json'");
  const nlohmann::json summary = json("trace stopped.json");
  EXPECT_EQ(summary["ending"], "cancelled");
  EXPECT_THAT(summary["findings"].dump(), testing::AllOf(HasSubstr("Ctrl-C"), Not(HasSubstr("fail"))));
}

TEST_F(Command, ADryRunPredictsAndWritesNothing) {
  json("generate grid3d 10 -o cube.mtx");
  const nlohmann::json plan = json("solve cube.mtx --dry-run -o x.mtx --policy dmdas --reproducible");
  EXPECT_FALSE(fs::exists(folder / "x.mtx"));
  EXPECT_FALSE(plan.contains("rank"));
  EXPECT_FALSE(plan["calibrated"]);
  EXPECT_EQ(plan["policy"], "dmdas");
  EXPECT_GT(plan["predicted_peak_memory_bytes"], 8 * plan["r_entries"].get<double>());
  EXPECT_GT(plan["predicted_seconds"].at("analyse"), 0);
  EXPECT_EQ(plan["predicted_seconds"], json("solve cube.mtx --reproducible")["predicted_seconds"]);
  EXPECT_THAT(run("solve cube.mtx --dry-run").out, HasSubstr("'tessera calibrate' measures"));
  expect_refusal("solve A.mtx --policy magic", "unknown scheduling policy 'magic'");
}

using WholeCalibration = Command;

TEST_F(WholeCalibration, GivesEveryCodeletALawAndChoosesThePolicy) {
  const Outcome first = run("calibrate --only /cpu --report page.html");
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_EQ(json("calibrate --only /cpu")["measured"], 0);
  EXPECT_TRUE(json("solve A.mtx --dry-run")["calibrated"]);
  EXPECT_THAT(content_of(folder / "page.html"), HasSubstr("qr.apply_reflectors"));

  const nlohmann::json race = json("calibrate --only policies");
  EXPECT_EQ(race["policy_seconds"].size(), 7);
  EXPECT_EQ(json("info")["policy"], race["policy"]);
  EXPECT_FALSE(json("calibrate --only policies").contains("policy"));
}

}  // namespace
}  // namespace tessera::test
