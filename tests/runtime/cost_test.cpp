// Cost laws: their fit, their file, how they are learnt, and how they place tasks.

#include <array>
#include <atomic>

#include <tessera/learning.hpp>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::Key;

const CostLaw guess = CodeletInfo().cpu_estimate;
const CostLaw truth{3e-6, 1e-10, 2e-10, {5e-8}};

Work product_of(double m, double n, double k) {
  return {2 * m * n * k, 8 * (m * k + k * n + 2 * m * n), {m}};
}

std::vector<Timing> exact_timings() {
  std::vector<Timing> timings;
  for (const double m : {4, 30, 200}) {
    for (const double n : {2, 50}) {
      for (const double k : {1, 20, 100})
        timings.push_back({product_of(m, n, k), truth(product_of(m, n, k))});
    }
  }
  return timings;
}

TEST(CostFit, PredictsSizesFarBeyondThoseMeasured) {
  const CostLaw law = fit_cost_law(exact_timings(), guess);
  for (const Work& work : {product_of(5000, 5000, 5000), product_of(1e6, 1, 1), product_of(1, 1, 1)})
    EXPECT_NEAR(law(work) / truth(work), 1, 0.02);
}

TEST(CostFit, ASpikeAndANegativeTimeDoNotMoveIt) {
  const Work work = product_of(100, 100, 100);
  std::vector<Timing> timings(19, {work, 200e-6});
  timings.insert(timings.end(), {{work, 0.1}, {work, -1}, {work, 1e-9}, {work, NAN}});
  const CostLaw law = fit_cost_law(timings, guess);
  EXPECT_NEAR(law(work), 200e-6, 1e-6);
  // One size says nothing of the shape, which stays that of the guess.
  const Work larger = product_of(900, 900, 900);
  EXPECT_NEAR(law(larger) / law(work), guess(larger) / guess(work), 0.05 * guess(larger) / guess(work));
  EXPECT_THROW(fit_cost_law(std::vector<Timing>{{work, 0}}, guess), InputError);
}

TEST(CostFit, SpikesOnAFifthOfTheTasksDoNotBendIt) {
  std::vector<Timing> timings;
  for (int copy = 0; copy < 5; ++copy) {
    for (const Timing& timing : exact_timings())
      timings.push_back({timing.work, timing.seconds + (copy == 2 ? 0.05 : 0)});
  }
  const CostLaw law = fit_cost_law(timings, guess);
  for (const Timing& timing : exact_timings()) EXPECT_NEAR(law(timing.work) / timing.seconds, 1, 0.02);
}

TEST(CostFit, AFewUndisturbedTimingsOutweighManySlowOnes) {
  std::vector<Timing> timings = exact_timings();
  for (int copy = 0; copy < 4; ++copy) {
    for (const Timing& timing : exact_timings()) timings.push_back({timing.work, 2 * timing.seconds, 1e-3});
  }
  const Work work = product_of(100, 100, 100);
  EXPECT_NEAR(fit_cost_law(timings, guess)(work) / truth(work), 1, 0.02);
}

TEST(CostFit, NoTermIsNegativeEvenIfLargerTasksWereQuicker) {
  const CostLaw law = fit_cost_law(std::vector<Timing>{{{1e3}, 2e-3}, {{1e6}, 1.5e-3}, {{1e9}, 1e-3}}, guess);
  EXPECT_TRUE(law.is_physical());
  EXPECT_GT(law({1e15}), 0);
}

class Costs : public FolderTest {
 protected:
  RuntimeOptions two_kinds(const char* policy) const {
    return {.threads = 2, .gpus = 0, .policy = policy, .profile = path, .core_kinds = {0, 1}};
  }
  static std::vector<std::string> names_in(const Profile::Costs& costs) {
    std::vector<std::string> names;
    for (const auto& [key, cost] : costs) names.push_back(key.name() + " " + std::to_string(key.version));
    return names;
  }

  std::filesystem::path path = folder / "profile.json";
  Hardware hardware{"any", 1 << 20};
};

TEST_F(Costs, AreStoredByNameVersionTypeAndWorker) {
  const CodeletInfo codelet{"a/b \"c\"", 2};
  Profile(path, hardware)
      .store_costs({{{codelet.name, 2}, {truth, {{product_of(1, 2, 3), 0.25}}}},
                    {{codelet.name, 2, "double", "cuda"}, {{.fixed = 7}}}});
  Profile(path, hardware).store_race("2 cpu", {"prio", {{"prio", 1}, {"lws", 2}}});
  const Profile profile(path, hardware);
  const Work work = product_of(7, 8, 9);
  EXPECT_EQ(profile.cost(codelet)(work), truth(work));
  EXPECT_EQ(profile.cost(codelet, work, {Device::cuda})(work), 7);
  EXPECT_EQ(profile.cost(codelet, work, {Device::cpu, 1})(work), truth(work));
  EXPECT_EQ(profile.cost(codelet, Work::of<float>(0)).per_flop, truth.per_flop / 2);
  EXPECT_EQ(profile.cost({codelet.name, 3})(work), guess(work));
  const Timing kept = profile.costs().at({codelet.name, 2}).timings.at(0);
  EXPECT_EQ(kept.seconds, 0.25);
  EXPECT_EQ(truth(kept.work), truth(product_of(1, 2, 3)));
  EXPECT_EQ(profile.races().at("2 cpu").seconds.at("lws"), 2);
}

TEST_F(Costs, DamagedOnesLeaveTheEstimates) {
  const auto problem_with = [&](const std::string& more) {
    std::ofstream(path)
        << R"({"format":"tessera-profile","version":1,"hardware":{"cpu":"any","cache_bytes":1048576},"laws":{})"
        << more << "}";
    return Profile(path, hardware).problem();
  };
  const std::string start = R"(,"costs":[{"codelet":"a","version":1,"type":"double","worker":"cpu",)";
  EXPECT_EQ(problem_with(""), "");
  EXPECT_EQ(problem_with(start + R"("law":[1e-6],"timings":[]}])"), "");
  EXPECT_THAT(problem_with(start + R"("law":[1e-6,-1],"timings":[]}])"),
              HasSubstr("'a/double/cpu' has a term that is negative"));
  EXPECT_THAT(problem_with(start + R"("law":[1],"timings":[[1,-1]]}])"), HasSubstr("has a timing"));
  EXPECT_THAT(problem_with(start + R"("law":[1,1,1,1,1,1,1,1,1,1],"timings":[]}])"),
              HasSubstr("has 10 numbers"));
  EXPECT_THAT(problem_with(R"(,"policies":{"2 cpu":{"winner":"magic","seconds":{}}})"),
              HasSubstr("'magic' is not"));
  EXPECT_THROW(Profile(folder / "other.json", hardware).store_costs({{{"a"}, {{.fixed = NAN}}}}), InputError);
}

TEST_F(Costs, TheProfileDecidesWhereTasksRun) {
  std::array<std::array<std::atomic<int>, 2>, 2> runs{};
  const auto counting = [&](const char* name, int kind) {
    return Codelet(name, [&runs, kind] { ++runs[kind][Runtime::current_worker().value_or(-1)]; });
  };
  const std::array codelets = {counting("first", 0), counting("second", 1)};
  for (const char* policy : {"dmda", "dmdas"}) {
    Runtime runtime(two_kinds(policy));
    for (const int home_of_first : {0, 1}) {
      const double fast = 1e-3, slow = 10;
      Profile profile = *runtime.profile();
      profile.store_costs({{{"first", 1, "double", "cpu"}, {{home_of_first == 0 ? fast : slow}}},
                           {{"first", 1, "double", "cpu1"}, {{home_of_first == 0 ? slow : fast}}},
                           {{"second", 1, "double", "cpu"}, {{home_of_first == 0 ? slow : fast}}},
                           {{"second", 1, "double", "cpu1"}, {{home_of_first == 0 ? fast : slow}}}});
      runtime.set_profile(profile);
      for (int k = 0; k < 100; ++k) runtime.submit(codelets[k % 3 == 0 ? 0 : 1]);
      runtime.wait();
      EXPECT_EQ(runs[0][home_of_first].exchange(0), 34) << policy;
      EXPECT_EQ(runs[1][1 - home_of_first].exchange(0), 66) << policy;
    }
  }
}

TEST_F(Costs, ATasksSizeDecidesWhereItRuns) {
  Runtime runtime(two_kinds("dmdas"));
  Profile profile = *runtime.profile();
  profile.store_costs(
      {{{"sized", 1, "double", "cpu"}, {{0, 1e-6}}}, {{"sized", 1, "double", "cpu1"}, {{10, 1e-12}}}});
  runtime.set_profile(profile);
  Codelet sized(
      "sized", [](double /*flops*/, Out<int> worker) { worker[0] = Runtime::current_worker().value_or(-1); });
  sized.with_work([](double flops, Out<int> /*worker*/) { return Work{flops}; });
  Vector<int> workers(runtime, 2, 1);
  runtime.submit(sized, 1e2, workers.tile(0));
  runtime.submit(sized, 1e10, workers.tile(1));
  runtime.wait();
  EXPECT_THAT(workers.values(), ElementsAre(0, 1));
  EXPECT_THAT(refusal([&] { runtime.submit(sized, -1.0, workers.tile(0)); }),
              HasSubstr("'sized' states work that is negative"));
}

TEST_F(Costs, CalibrationRunsTheWorkloadOnEachKindOfWorker) {
  Runtime runtime(two_kinds("lws"));
  std::array<std::atomic<int>, 2> runs{};
  const Codelet own(CodeletInfo{"own", 3}, [&] { ++runs[Runtime::current_worker().value_or(-1)]; });
  const Profile::Costs costs = calibrate_codelets(runtime, [&] {
    for (int k = 0; k < 30; ++k) runtime.submit({.brief = true}, own);
  });
  EXPECT_EQ(runs[0], 30);
  EXPECT_EQ(runs[1], 30);
  EXPECT_THAT(names_in(costs), ElementsAre("own/double/cpu 3", "own/double/cpu1 3"));
  EXPECT_EQ(names_in(runtime.profile()->costs()), names_in(costs));
  EXPECT_EQ(names_in(Profile(path, runtime.machine().hardware).costs()), names_in(costs));
}

TEST_F(Costs, LearningAddsEachRunToTheEarlierOnes) {
  const auto run = [&](int version, Index size, bool learns) {
    Runtime runtime({.threads = 2, .gpus = 0, .profile = path, .learn_costs = learns, .core_kinds = {0, 0}});
    const Codelet own(CodeletInfo{"own", version}, [](Out<double> x) { x[0] = 1; });
    const Codelet failing("failing", [] { throw std::runtime_error("no time to learn from"); });
    Vector<double> x(runtime, size);
    for (int k = 0; k < 20; ++k) runtime.submit(own, x);
    runtime.submit(failing);
    EXPECT_THROW(runtime.wait(), std::runtime_error);
    return runtime.machine().hardware;
  };
  hardware = run(1, 100, false);
  EXPECT_FALSE(std::filesystem::exists(path));
  run(1, 100, true);
  run(1, 100'000, true);
  run(2, 100, true);
  const Profile profile(path, hardware);
  ASSERT_THAT(names_in(profile.costs()), ElementsAre("own/double/cpu 1", "own/double/cpu 2"));
  std::map<double, int> sizes;
  for (const Timing& timing : profile.costs().at({"own", 1}).timings) ++sizes[timing.work.bytes];
  EXPECT_THAT(sizes, ElementsAre(Key(800), Key(800'000)));

  std::ofstream(path) << "cut in ha";
  run(1, 100, true);
  EXPECT_EQ(content_of(path), "cut in ha");
}

TEST_F(Costs, TheDefaultPolicyIsTheWinnerForTheseWorkers) {
  const auto policy = [&](int threads, const char* asked) {
    return Runtime({.threads = threads,
                    .gpus = 0,
                    .policy = asked,
                    .profile = path,
                    .core_kinds = std::vector(threads, 0)})
        .machine()
        .policy;
  };
  EXPECT_EQ(policy(3, "auto"), "direct");
  Profile(path, Runtime().machine().hardware).store_race("3 cpu", {"prio"});
  EXPECT_EQ(policy(3, "auto"), "prio");
  EXPECT_EQ(policy(3, "eager"), "eager");
  EXPECT_EQ(policy(2, "auto"), "direct");
  EXPECT_THAT(refusal([] { Runtime({.threads = 2, .core_kinds = {0}}); }),
              HasSubstr("each of the 2 CPU workers"));
  EXPECT_THAT(refusal([] { Runtime({.gpus = 1, .reproducible = true}); }), HasSubstr("uses no GPU"));
}

using Overheads = RuntimeTest;

TEST_F(Overheads, HaveLawsAndSoDoTransfersBetweenMemories) {
  const Profile::Costs costs = measure_overheads(runtime);
  for (const Overhead overhead : {Overhead::task, Overhead::tile})
    EXPECT_GT(costs.at({info_of(overhead).name}).law({.counts = {1}}), 0);
  const Machine& machine = runtime.machine();
  for (const Overhead overhead : {Overhead::upload, Overhead::download}) {
    EXPECT_EQ(costs.contains({info_of(overhead).name}), machine.memory_nodes > machine.gpus + 1);
    EXPECT_EQ(costs.contains(CostKey::of(info_of(overhead), {}, {Device::cuda})), machine.gpus > 0);
  }
}

}  // namespace
}  // namespace tessera::test
