#include <cblas.h>
#include <hwloc.h>
#include <sched.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "machine/limits.hpp"
#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

namespace fs = std::filesystem;
using testing::Each;
using testing::ElementsAre;

const Codelet increment("increment", [](InOut<int> x) { ++x[0]; });

/// The threads of this process that are running or ready to, other than the caller.
int runnable_threads() {
  int count = 0;
  for (const fs::directory_entry& thread : fs::directory_iterator("/proc/self/task")) {
    count += content_of(thread.path() / "stat").find(") R ") != std::string::npos ? 1 : 0;
  }
  return count - 1;
}

/// A spinning thread is runnable at every look.
bool all_threads_fall_asleep() {
  for (int look = 0, quiet = 0; look < 2000; ++look) {
    quiet = runnable_threads() == 0 ? quiet + 1 : 0;
    if (quiet == 20) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

TEST(Workers, SleepWhenIdleWhetherOrNotTheCallerWaits) {
  Runtime runtime(runtime_options());
  EXPECT_TRUE(all_threads_fall_asleep());
  Vector<int> x(runtime, 1);
  runtime.submit(increment, x);
  EXPECT_TRUE(all_threads_fall_asleep());
  runtime.submit(increment, x);
  runtime.wait();
  EXPECT_TRUE(all_threads_fall_asleep());
  EXPECT_EQ(x.values()[0], 2);
  const Graph graph = runtime.record([&] {
    for (int k = 0; k < 100; ++k) runtime.submit(Codelet("nothing", [] {}));
  });
  for (int round = 0; round < 100; ++round) graph.run();
  EXPECT_TRUE(all_threads_fall_asleep());
  graph.launch(100);
  EXPECT_TRUE(all_threads_fall_asleep());
}

TEST(Workers, EveryPolicyRunsAChainAndShutsDown) {
  for (const char* policy : {"lws", "ws", "prio", "eager", "dmda", "dmdas"}) {
    for (const int threads : {1, 4}) {
      Runtime runtime({.threads = threads, .policy = policy});
      Vector<int> x(runtime, 1);
      for (int i = 0; i < 50; ++i) runtime.submit(Priority{(i - 25) * 80'000'000}, increment, x);
      runtime.wait();
      EXPECT_EQ(x.values()[0], 50) << policy;
    }
  }
}

/// The policies that place by cost may queue a task behind another on purpose.
TEST(Workers, NoneSleepsWhileATaskIsReady) {
  for (const char* policy : {"direct", "lws", "ws", "prio", "eager"}) {
    for (const int threads : {3, 6}) {
      Runtime runtime({.threads = threads, .gpus = 0, .policy = policy});
      Vector<int> x(runtime, 1);
      for (int round = 0; round < 40; ++round) {
        Meeting meeting(threads);
        const Codelet meet("meet", [&](In<int> /*x*/) { meeting.attend(); });
        // The tasks are released by a worker, or by the caller.
        if (round % 2 == 0) runtime.submit(increment, x);
        for (int k = 0; k < threads; ++k) runtime.submit(meet, x);
        runtime.wait();
        ASSERT_TRUE(meeting.took_place()) << policy << " on " << threads << " workers, round " << round;
      }
    }
  }
}

TEST(Workers, BadOptionsAreRefused) {
  EXPECT_THAT(refusal([] { Runtime({.threads = 0}); }), HasSubstr("threads must be from 1"));
  EXPECT_THAT(refusal([] { Runtime({.threads = 100'000}); }), HasSubstr("not 100000"));
  EXPECT_THAT(refusal([] { Runtime({.gpus = 99}); }), HasSubstr("99 GPUs"));
  EXPECT_THAT(refusal([] { Runtime({.policy = "help"}); }), HasSubstr("unknown scheduling policy 'help'"));
}

TEST(Workers, HigherPrioritiesRunFirst) {
  Runtime runtime({.threads = 1, .gpus = 0});
  std::promise<void> started, gate;
  std::vector<int> order;
  runtime.submit(Codelet("hold", [&, open = gate.get_future().share()] {
    started.set_value();
    open.wait();
  }));
  started.get_future().wait();
  const Codelet record("record", [&](int value) { order.push_back(value); });
  for (const int value : {1, -4, 7, 0, 3}) runtime.submit(Priority{value}, record, value);
  gate.set_value();
  runtime.wait();
  EXPECT_THAT(order, ElementsAre(7, 3, 1, 0, -4));
}

TEST(Workers, BlasRunsOnOneThreadInTasksAndTheSettingComesBack) {
  constexpr Index n = 512;
  openblas_set_num_threads(3);
  Runtime runtime({.threads = 4});
  std::atomic<int> threaded = 0;
  const Codelet square("square", [&](In<float> a, Out<float> c) {
    threaded += openblas_get_num_threads() != 1 ? 1 : 0;
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a.data(), a.stride(), a.data(),
                a.stride(), 0, c.data(), c.stride());
  });
  const std::vector<float> ones(n * n, 1);
  const TiledMatrix<const float> A(runtime, {ones.data(), n, n}, n, n);
  DenseMatrix<float> products(n, 32 * n);
  TiledMatrix<float> C(runtime, products, n, n);
  for (Index j = 0; j < 32; ++j) runtime.submit(square, A, C.tile(0, j));
  runtime.wait();
  EXPECT_EQ(std::count(products.values().begin(), products.values().end(), n), 32 * n * n);
  EXPECT_EQ(threaded, 0);
  EXPECT_EQ(openblas_get_num_threads(), 3);
}

TEST(Guest, IsSilentAndLeavesSignalsAndTheEnvironmentAlone) {
  setenv("STARPU_SCHED", "no such policy", 1);
  setenv("STARPU_NCPU", "1", 1);
  testing::internal::CaptureStderr();
  {
    const Runtime runtime({.threads = 8});
    struct sigaction action {};
    sigaction(SIGINT, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    EXPECT_STREQ(std::getenv("STARPU_SCHED"), "no such policy");
    EXPECT_EQ(std::getenv("STARPU_PERF_MODEL_DIR"), nullptr);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  unsetenv("STARPU_SCHED");
  unsetenv("STARPU_NCPU");
}

TEST(Guest, LogsThroughTheApplicationsLogger) {
  std::ostringstream text;
  spdlog::register_logger(
      std::make_shared<spdlog::logger>("tessera", std::make_shared<spdlog::sinks::ostream_sink_mt>(text)));
  Runtime({.threads = 3}).submit(Codelet("fails", [] { throw Error("nobody waited"); }));
  spdlog::drop("tessera");
  EXPECT_THAT(text.str(), HasSubstr("started 3 CPU workers"));
  EXPECT_THAT(text.str(), HasSubstr("nobody waited"));
}

TEST(Guest, WorkersStayInsideTheAffinityMask) {
  if (std::getenv("HWLOC_SYNTHETIC") != nullptr) GTEST_SKIP() << "an invented topology has no mask";
  std::jthread([] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
    for (const std::optional<int> threads : {std::optional<int>(), std::optional(3)}) {
      Runtime runtime({.threads = threads, .gpus = 0});
      EXPECT_EQ(runtime.machine().threads, threads.value_or(1));
      const Codelet check("check", [&] {
        cpu_set_t own;
        sched_getaffinity(0, sizeof(own), &own);
        EXPECT_TRUE(CPU_EQUAL(&own, &mask));
      });
      for (int i = 0; i < 100; ++i) runtime.submit(check);
      runtime.wait();
    }
  });
}

TEST(Memory, SubmissionNeverRunsFarAheadOfTheTasks) {
  Runtime runtime(runtime_options());
  std::atomic<int> finished = 0;
  const Codelet slow("slow", [&](InOut<int> x) {
    for (int i = 0; i < 3000; ++i) finished.fetch_add(0);
    finished = ++x[0];
  });
  Vector<int> x(runtime, 1);
  int most_queued = 0;
  for (int step = 1; step <= 20'000; ++step) {
    runtime.submit(slow, x);
    most_queued = std::max(most_queued, step - finished);
  }
  runtime.wait();
  EXPECT_EQ(x.values()[0], 20'000);
  EXPECT_LE(most_queued, 2049 + 256 * (runtime.machine().threads + runtime.machine().gpus));
}

TEST(Memory, TenThousandReleasedTemporariesFitInTheSpaceOfTwenty) {
  RuntimeOptions options = runtime_options();
  options.memory_limit = 20 * 80'000;
  Runtime runtime(options);
  const Codelet next("next",
                     [](In<int> from, Out<int> to) { std::fill_n(to.data(), to.size(), from[0] + 1); });
  Vector<int> current(runtime, 20'000);
  for (int step = 0; step < 10'000; ++step) {
    Vector<int> following(runtime, 20'000, untiled, Fill::none);
    runtime.submit(next, current, following);
    current.release();
    current = std::move(following);
  }
  runtime.wait(current);
  EXPECT_THAT(copy_of<int>(current.values()), Each(10'000));
  EXPECT_THAT(refusal<MemoryError>([&] { Vector<int>(runtime, 400'000); }), HasSubstr("the limit is 1.6 MB"));
}

TEST(Memory, DataOutlivesItsRuntimeButCannotJoinAnother) {
  Vector<int> x;
  {
    Runtime runtime(runtime_options());
    x = Vector<int>(runtime, 1);
    runtime.submit(increment, x);
  }
  EXPECT_EQ(x.values()[0], 1);
  Runtime second(runtime_options());
  EXPECT_THROW(second.submit(increment, x), InputError);
}

class Limits : public FolderTest {
 protected:
  void write(const fs::path& path, const std::string& content) const {
    fs::create_directories((folder / path).parent_path());
    std::ofstream(folder / path) << content;
  }

  /// Eight cores of two hardware threads.
  static detail::Allowance allowance(const char* mask, const detail::ContainerLimits& limits) {
    hwloc_topology_t topology = nullptr;
    hwloc_topology_init(&topology);
    hwloc_topology_set_synthetic(topology, "package:1 core:8 pu:2");
    hwloc_topology_load(topology);
    hwloc_bitmap_t affinity = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(affinity, mask);
    detail::Allowance result = detail::find_allowance(topology, affinity, limits);
    hwloc_bitmap_free(affinity);
    hwloc_topology_destroy(topology);
    return result;
  }
};

TEST_F(Limits, AMaskWithGapsGivesOneWorkerForEachCoreInIt) {
  const detail::Allowance found = allowance("3,10,11", {});
  EXPECT_EQ(found.cores, 2);
  EXPECT_THAT(found.processors, ElementsAre(3, 10));
}

TEST_F(Limits, TheTightestGroupOfVersionTwoCounts) {
  write("proc/self/cgroup", "0::/jobs/mine\n");
  write("sys/fs/cgroup/jobs/cpu.max", "200000 100000\n");
  write("sys/fs/cgroup/jobs/memory.max", "max\n");
  write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/jobs/mine/memory.max", "500000000\n");
  const detail::Allowance found = allowance("0-15", detail::read_container_limits(folder));
  EXPECT_EQ(found.cores, 2);
  EXPECT_EQ(found.memory, 500'000'000);
}

TEST_F(Limits, VersionOneIsReadWhereAContainerSeesOnlyItsOwnGroup) {
  write("proc/self/cgroup", "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "25000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  const detail::Allowance found = allowance("0-15", detail::read_container_limits(folder));
  EXPECT_EQ(found.cores, 1);
  EXPECT_EQ(found.memory, allowance("0-15", {}).memory);

  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(allowance("0-15", detail::read_container_limits(folder)).cores, 8);
}

TEST_F(Limits, VersionOneMayListItsControllersInAnotherOrderThanItsFolder) {
  write("proc/self/cgroup", "4:cpuset:/\n3:cpuacct,cpu:/job\n");
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "300000\n");
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(allowance("0-15", detail::read_container_limits(folder)).cores, 3);
}

}  // namespace
}  // namespace tessera::test
