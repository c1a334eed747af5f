#include <cblas.h>

#include <future>
#include <random>
#include <thread>

#include <tessera/recording.hpp>

#include "graph/list_schedule.hpp"
#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using RecordedGraph = RuntimeTest;

const Codelet count_up("count_up", [](InOut<int> x) { ++x[0]; });
const Codelet add_term("add_term", [](In<int> term, InOut<int> sum) { sum[0] += term[0]; });

void keep_busy(std::chrono::nanoseconds length) {
  const auto end = std::chrono::steady_clock::now() + length;
  while (std::chrono::steady_clock::now() < end) {
  }
}

/// Tasks of every kind and of many lengths, in which each rounding depends on the order.
void submit_random_tasks(Runtime& runtime, Vector<double>& cells, unsigned seed) {
  static const Codelet mix("mix", [](int nanoseconds, In<double> a, In<double> b, InOut<double> c) {
    keep_busy(std::chrono::nanoseconds(nanoseconds));
    c[0] = std::sin(a[0] + 3 * b[0]) + c[0] / 3;
  });
  static const Codelet overwrite("overwrite", [](In<double> a, Out<double> c) { c[0] = std::cos(a[0]); });
  static const Codelet contribute("contribute", [](In<double> a, Reduce<double> sum) { sum[0] += a[0] / 7; });
  static const Codelet through_scratch("through_scratch",
                                       [](List<In<double>> in, Scratch<double> held, InOut<double> c) {
                                         for (Index k = 0; k < in.size(); ++k) held[k] = in[k][0];
                                         keep_busy(std::chrono::microseconds(2));
                                         for (const double value : held) c[0] = c[0] / 2 + value / 5;
                                       });
  std::mt19937 random(seed);
  const auto cell = [&] { return cells.tile(static_cast<Index>(random() % cells.tiles())); };
  for (auto tasks = 1 + random() % 150; tasks > 0; --tasks) {
    const TaskOptions options{.priority = static_cast<int>(random() % 3), .brief = random() % 4 == 0};
    const std::array some = {cell(), cell(), cell()};  // Often the same tile twice.
    const int length = random() % 4 == 0 ? static_cast<int>(random() % 20'000) : 0;
    if (const auto kind = random() % 8; kind < 4) {
      runtime.submit(options, mix, length, some[0], some[1], some[2]);
    } else if (kind == 4 && some[0].data_handles()[0] != some[1].data_handles()[0]) {
      runtime.submit(options, overwrite, some[0], some[1]);
    } else if (kind == 5) {
      runtime.submit(options, contribute, some[0], some[1]);
    } else if (kind == 6) {
      runtime.submit(options, through_scratch, some, some.size(), some[0]);
    } else {
      Vector<double> temporary(runtime, 1);
      temporary.values()[0] = length;
      runtime.submit(options, mix, 0, some[0], some[1], temporary);
      runtime.submit(options, mix, 0, temporary, some[1], some[2]);
      temporary.release();
    }
  }
}

TEST_F(RecordedGraph, RandomGraphsGiveTheBitsOfSubmittingTheirTasks) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    const Index size = 2 + seed;
    std::vector<double> submitted(size), launched(size);
    for (Index k = 0; k < size; ++k) submitted[k] = launched[k] = std::sqrt(k);
    {
      Vector<double> x(runtime, submitted, 1), y(runtime, launched, 1);
      const std::array graphs = {runtime.record([&] { submit_random_tasks(runtime, y, seed); }),
                                 runtime.record([&] { submit_random_tasks(runtime, y, seed + 100); })};
      std::mt19937 random(seed);
      for (unsigned step = 0; step < 12; ++step) {
        const auto which = random() % 3, times = random() % 4;
        for (unsigned k = 0; k < times; ++k) submit_random_tasks(runtime, x, seed + 100 * which);
        for (unsigned k = 0; k < times && which == 2; ++k) submit_random_tasks(runtime, y, seed + 200);
        if (which < 2) graphs[which].launch(static_cast<Index>(times));
        if (random() % 3 == 0) runtime.wait(y.tile(0));
        if (random() % 4 == 0) runtime.wait();
      }
    }
    EXPECT_EQ(launched, submitted) << "seed " << seed;
  }
}

TEST_F(RecordedGraph, NothingRunsUntilALaunchWhichSeesTheValuesOfItsTime) {
  Vector<int> term(runtime, 1), sum(runtime, 1);
  const Graph graph = runtime.record([&] { runtime.submit({.brief = true}, add_term, term, sum); });
  runtime.wait();
  EXPECT_EQ(graph.size(), 1);
  for (int k = 1; k <= 10; ++k) {
    term.values()[0] = k;
    if (k % 2 == 0) {
      graph.run();
    } else {
      graph.launch();
      runtime.wait();
    }
    EXPECT_EQ(sum.values()[0], k * (k + 1) / 2);
  }
  Graph().launch();
  runtime.record([] {}).launch(5);
  EXPECT_THAT(refusal([&] { graph.launch(-1); }), HasSubstr("-1 times"));
}

TEST_F(RecordedGraph, LaunchUntilStopsAtTheFlagOrAtTheLimit) {
  const Codelet test(
      "test", [](In<int> count, In<int> goal, Out<float> done) { done[0] = count[0] >= goal[0] ? 0.5F : 0; });
  Vector<int> count(runtime, 1), goal(runtime, 1);
  Vector<float> done(runtime, 1);
  const Graph graph = runtime.record([&] {
    runtime.submit(count_up, count);
    runtime.submit(test, count, goal, done);
  });
  const auto count_after = [&](int wanted, Index limit) {
    goal.values()[0] = wanted;
    graph.launch_until(done, limit);
    runtime.submit(count_up, count);  // It follows the last round.
    runtime.wait();
    return std::exchange(count.values()[0], 0) - 1;
  };
  EXPECT_EQ(count_after(300, 7), 7);
  EXPECT_EQ(count_after(300, std::numeric_limits<Index>::max()), 300);
  EXPECT_EQ(count_after(300, 1000), 0);
  EXPECT_THAT(refusal([&] { graph.launch_until(Vector<int>(runtime, 2, 1), 1); }), HasSubstr("one tile"));
  EXPECT_THAT(refusal([&] { graph.launch_until(Vector<int>(runtime, 0), 1); }), HasSubstr("with an entry"));
}

TEST_F(RecordedGraph, AFailureCancelsWhatDependsOnItAndReachesTheWait) {
  const Codelet fail_at("fail_at", [](int bad, InOut<int> x) {
    if (++x[0] == bad) throw std::domain_error("on purpose");
  });
  Vector<int> x(runtime, 1), after(runtime, 1), beside(runtime, 1), never(runtime, 1);
  const Graph graph = runtime.record([&] {
    runtime.submit({.label = std::string("step")}, fail_at, 5, x);
    runtime.submit(add_term, x, after);
    runtime.submit(count_up, beside);
  });
  graph.launch(8);
  runtime.wait(beside);
  EXPECT_EQ(beside.values()[0], 8);
  EXPECT_EQ(refusal<std::domain_error>([&] { runtime.wait(); }), "task 'fail_at' (step): on purpose");
  EXPECT_EQ(x.values()[0], 5);
  EXPECT_EQ(after.values()[0], 1 + 2 + 3 + 4);
  graph.run();
  EXPECT_EQ(after.values()[0], 16);

  // An invalid flag ends the launch.
  const Graph failing = runtime.record(
      [&] { runtime.submit(Codelet("fail", [](InOut<int> /*flag*/) { throw Error("again"); }), never); });
  failing.launch_until(never, std::numeric_limits<Index>::max());
  EXPECT_THROW(runtime.wait(never), Error);
  EXPECT_THROW(failing.run(), Error);
  runtime.wait();
}

TEST_F(RecordedGraph, ALaunchBelongsToItsScopeAndEndsWhenThatIsStopped) {
  std::stop_source source, of_task;
  const Codelet stop_at("stop_at", [&](InOut<int> x) {
    if (++x[0] == 50) source.request_stop();
  });
  Vector<int> x(runtime, 1), skipped(runtime, 1);
  const Graph graph = runtime.record([&] {
    runtime.submit(stop_at, x);
    runtime.submit({.stop = of_task.get_token()}, count_up, skipped);
  });
  graph.launch(10);
  runtime.wait();
  of_task.request_stop();
  {
    const Scope scope(runtime, {.stop = source.get_token()});
    graph.launch(std::numeric_limits<Index>::max());
    EXPECT_THROW(scope.wait(), Cancelled);
  }
  EXPECT_EQ(x.values()[0], 50);
  graph.run();
  EXPECT_EQ(x.values()[0], 51);
  EXPECT_EQ(skipped.values()[0], 10);
}

TEST_F(RecordedGraph, MisuseIsRefused) {
  Vector<int> x(runtime, 1);
  const auto in_record = [&](const std::function<void()>& call) {
    return refusal<Error>([&] { static_cast<void>(runtime.record(call)); });
  };
  EXPECT_THAT(in_record([&] { runtime.wait(); }), HasSubstr("inside record"));
  EXPECT_THAT(in_record([&] { runtime.wait(x); }), HasSubstr("inside record"));
  EXPECT_THAT(in_record([&] { const Scope scope(runtime); }), HasSubstr("inside record"));
  EXPECT_THAT(in_record([&] { static_cast<void>(runtime.record([] {})); }), HasSubstr("inside record"));
  EXPECT_THAT(in_record([&] {
                std::vector<int> mine(1);
                Vector<int> gone(runtime, mine);
                runtime.submit(count_up, gone);
              }),
              HasSubstr("'count_up' of this graph uses a tile whose owner"));

  Graph graph = runtime.record([&] { runtime.submit(count_up, x); });
  runtime.submit(Codelet("wait", [&] { graph.run(); }));
  EXPECT_THAT(refusal<Error>([&] { runtime.wait(); }), HasSubstr("cannot wait"));
  graph.launch(3);
  x.release();
  EXPECT_THAT(refusal([&] { graph.launch(); }),
              HasSubstr("'count_up' of this graph uses a tile whose owner"));
  EXPECT_THROW(graph.run(), InputError);
}

TEST(RecordedGraphAlone, ItMayOutliveItsRuntime) {
  Graph graph;
  {
    Runtime runtime(runtime_options());
    graph = runtime.record([&] { runtime.submit(Codelet("nothing", [](Scratch<int> /*room*/) {}), 10); });
    graph.launch(100);
  }
  EXPECT_THAT(refusal([&] { graph.launch(); }), HasSubstr("gone"));
  EXPECT_THAT(refusal([&] { graph.run(); }), HasSubstr("gone"));
}

TEST_F(RecordedGraph, LaunchesOutliveItAndItsTemporariesGoWithIt) {
  Vector<int> sum(runtime, 1);
  const std::size_t before = runtime.memory_left();
  {
    const Graph graph = runtime.record([&] {
      Vector<int> temporary(runtime, 100'000);
      runtime.submit(count_up, temporary);
      runtime.submit(add_term, temporary, sum);
    });
    EXPECT_LE(runtime.memory_left(), before - 400'000);
    graph.launch(200);
  }
  runtime.wait();
  EXPECT_EQ(sum.values()[0], 200);
  EXPECT_EQ(runtime.memory_left(), before);
}

TEST_F(RecordedGraph, GraphsNestAndTasksAndThreadsMayLaunch) {
  Vector<int> x(runtime, 1), y(runtime, 1);
  const Graph inner = runtime.record([&] { runtime.submit(count_up, x); });
  const Codelet launch_inner("launch_inner", [&](InOut<int> /*y*/) { inner.launch(2); });
  const Graph outer = runtime.record([&] {
    inner.launch(3);
    runtime.submit(launch_inner, y);
  });
  EXPECT_EQ(outer.size(), 4);
  {
    std::array<std::jthread, 3> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 100; ++round) {
          outer.run();
          inner.launch();
          runtime.wait(x, Fetch::no);
        }
      });
    }
  }
  runtime.wait();
  EXPECT_EQ(x.values()[0], 3 * 100 * (3 + 2 + 1));
}

TEST_F(RecordedGraph, ItRunsUnwaitedAndOnAllItsWorkersEvenAfterALongSerialTask) {
  if (runtime.machine().threads < 2) GTEST_SKIP() << "it takes two workers";
  std::optional<Meeting> meeting;
  const Codelet alone("alone",
                      [](InOut<int> /*x*/) { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
  const Codelet meet("meet", [&](In<int> /*x*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    meeting->attend();
  });
  Vector<int> x(runtime, 1);
  const Graph graph = runtime.record([&] {
    runtime.submit(alone, x);
    for (int k = 0; k < 2; ++k) runtime.submit(meet, x);
  });
  for (int round = 0; round < 5; ++round) {
    meeting.emplace(3);
    graph.launch();
    meeting->attend();
    runtime.wait();
    ASSERT_TRUE(meeting->took_place());
  }
}

TEST_F(RecordedGraph, ALongLaunchLetsOtherTasksRunAndOtherWaitsEnd) {
  if (!runtime.machine().replays_graphs()) GTEST_SKIP() << "launch_until would not return";
  std::atomic<bool> has_run = false;
  const Codelet poll("poll", [&](Out<int> done) {
    keep_busy(std::chrono::microseconds(10));
    done[0] = has_run ? 1 : 0;
  });
  Vector<int> done(runtime, 16, 1), other(runtime, 1);
  const Graph endless = runtime.record([&] {
    for (Index k = 0; k < done.tiles(); ++k) runtime.submit(poll, done.tile(k));
  });
  endless.launch_until(done.tile(0), std::numeric_limits<Index>::max());
  const Graph beside = runtime.record([&] { runtime.submit(count_up, other); });
  for (int round = 0; round < 20; ++round) {
    runtime.submit(count_up, other);
    beside.launch();
    runtime.wait(other);
  }
  has_run = true;
  runtime.wait();
  EXPECT_EQ(other.values()[0], 40);
}

TEST_F(RecordedGraph, ItsReadyTasksRunByPriority) {
  if (runtime.machine().threads > 1 || !runtime.machine().replays_graphs())
    GTEST_SKIP() << "it takes one worker, which sees the whole graph at once";
  std::vector<int> order;
  const Codelet note("note", [&](int priority) { order.push_back(priority); });
  const Graph graph = runtime.record([&] {
    for (const int priority : {1, -2, 3, 0}) runtime.submit(Priority{priority}, note, priority);
  });
  graph.launch(2);
  runtime.wait();
  EXPECT_THAT(order, testing::ElementsAre(3, 1, 0, -2, 3, 1, 0, -2));
}

TEST_F(RecordedGraph, OpenBlasHasOneThreadDuringALaunchAndItsOwnNumberAfterTheWait) {
  const int callers = openblas_get_num_threads();
  openblas_set_num_threads(2);
  Vector<int> seen(runtime, 8, 1);
  const Codelet look("look", [](Out<int> threads) {
    keep_busy(std::chrono::microseconds(5));
    threads[0] = openblas_get_num_threads();
  });
  const Graph graph = runtime.record([&] {
    for (Index k = 0; k < seen.tiles(); ++k) runtime.submit(look, seen.tile(k));
  });
  for (int round = 0; round < 200; ++round) {
    graph.launch();
    runtime.wait();
    ASSERT_THAT(copy_of<int>(seen.values()), testing::Each(1));
    ASSERT_EQ(openblas_get_num_threads(), 2);
  }
  openblas_set_num_threads(callers);
}

TEST_F(RecordedGraph, ARecordingSeesEveryTaskOfALaunch) {
  Vector<int> x(runtime, 1), y(runtime, 1);
  const Graph graph = runtime.record([&] {
    runtime.submit(count_up, x);
    runtime.submit(add_term, x, y);
  });
  graph.launch(4);
  Recording recording(runtime);
  graph.launch(2);
  const std::vector<TaskRecord> tasks = recording.take();
  ASSERT_EQ(tasks.size(), 4);
  EXPECT_EQ(tasks[2].codelet, "count_up");
  EXPECT_THAT(tasks[3].predecessors, testing::ElementsAre(1, 2));
  EXPECT_EQ(y.values()[0], 21);
}

TEST_F(RecordedGraph, GraphvizHasItsTasksAndEdgesAndKeepsLabelsAsText) {
  Vector<int> x(runtime, 2, 1);
  const Graph graph = runtime.record([&] {
    runtime.submit({.label = "\"]; a\\N\n&lt;"}, count_up, x.tile(0));
    runtime.submit(count_up, x.tile(1));
    runtime.submit({.label = {"row {}", 7}}, add_term, x.tile(0), x.tile(1));
  });
  EXPECT_EQ(graph.graphviz(), R"(digraph tasks {
  node [shape=box];
  t0 [label="count_up\n\"]; a\\N &amp;lt;"];
  t1 [label="count_up"];
  t2 [label="add_term\nrow 7"];
  t0 -> t2;
  t1 -> t2;
}
)");
}

TEST(ListSchedule, ItFusesShortTasksAndUsesOnlyTheThreadsThatPay) {
  const auto schedule = [](std::size_t tasks, double seconds, bool is_chain) {
    std::vector<detail::GraphNode> nodes(tasks);
    for (Index32 t = 1; t < std::ssize(nodes) && is_chain; ++t) {
      nodes[t].predecessors = {nodes[t].kin = t - 1};
      nodes[t - 1].successors = {t};
    }
    return detail::schedule_lists(nodes, std::vector(tasks, seconds), 4);
  };
  EXPECT_THAT(schedule(8, 1e-3, false).lists,
              testing::AllOf(testing::SizeIs(4), testing::Each(testing::SizeIs(2))));
  EXPECT_THAT(schedule(8, 1e-3, true).lists, testing::ElementsAre(testing::SizeIs(8)));
  EXPECT_THAT(schedule(8, 1e-8, false).lists, testing::ElementsAre(testing::SizeIs(1)));
  const detail::ListSchedule many = schedule(10'000, 1e-8, false);
  EXPECT_EQ(many.lists.size(), 4);
  EXPECT_LT(many.chunks.size(), 200);
}

}  // namespace
}  // namespace tessera::test
