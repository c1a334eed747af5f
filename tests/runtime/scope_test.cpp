// Who hears of a failure, and what a scope holds.

#include <future>
#include <thread>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using Ownership = RuntimeTest;
using Scopes = RuntimeTest;

const Codelet set("set", [](int value, Out<int> x) { x[0] = value; });
const Codelet assign("copy", [](In<int> from, Out<int> to) { to[0] = from[0]; });
const Codelet refuse("fail", [](Out<int> /*x*/) { throw std::domain_error("on purpose"); });

void on_another_thread(const std::function<void()>& job) {
  std::thread(job).join();
}

TEST_F(Ownership, AnotherThreadsWaitForEverythingLeavesAFailureToItsOwner) {
  Vector<int> x(runtime, 1), y(runtime, 1);
  runtime.submit(refuse, x);
  runtime.submit(assign, x, y);
  on_another_thread([&] { EXPECT_NO_THROW(runtime.wait()); });
  EXPECT_THROW(runtime.wait(y), std::domain_error);
}

TEST_F(Ownership, AnotherThreadThatUsesSpoiledDataHearsOfItToo) {
  Vector<int> x(runtime, 1), y(runtime, 1);
  runtime.submit(refuse, x);
  on_another_thread([&] {
    EXPECT_THROW(runtime.wait(x), std::domain_error);
    runtime.submit(assign, x, y);
    EXPECT_THROW(runtime.wait(), std::domain_error);
  });
  EXPECT_THROW(runtime.wait(), std::domain_error);
}

TEST_F(Ownership, TheFailureOfAThreadThatHasEndedGoesToWhoeverWaits) {
  Vector<int> x(runtime, 1);
  on_another_thread([&] { runtime.submit(refuse, x); });
  EXPECT_THROW(runtime.wait(), std::domain_error);
  EXPECT_NO_THROW(runtime.wait());
}

TEST_F(Ownership, AnErrorNamesItsCodeletAndLabelAndKeepsItsType) {
  struct Singular : std::runtime_error {
    Singular() : std::runtime_error("no pivot") {}
    int column = 7;
  };
  Vector<int> x(runtime, 1);
  runtime.submit({.label = {"panel {}", 3}}, Codelet("lu", [](Out<int> /*x*/) { throw Singular(); }), x);
  try {
    runtime.wait();
    FAIL() << "nothing was thrown";
  } catch (const Singular& error) {
    EXPECT_STREQ(error.what(), "task 'lu' (panel 3): no pivot");
    EXPECT_EQ(error.column, 7);
  }
}

TEST(Unreported, AFailureThatNobodyWaitedForIsPrintedWhenTheRuntimeEnds) {
  const auto printed = [](bool waits) {
    testing::internal::CaptureStderr();
    {
      Runtime runtime(runtime_options());
      Vector<int> x(runtime, 1);
      runtime.submit(refuse, x);
      if (waits) {
        EXPECT_THROW(runtime.wait(x), std::domain_error);
      }
    }
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(printed(false), "tessera: no wait reported this failure: task 'fail': on purpose\n");
  EXPECT_EQ(printed(true), "");
}

TEST(Unreported, TheSharedRuntimePrintsItAtExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    {
      Vector<int> x(Runtime::shared(), 1);
      Runtime::shared().submit(refuse, x);
    }
    std::exit(0);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0),
              "no wait reported this failure: task 'fail': on purpose");
}

TEST_F(Scopes, WaitOnlyForTheirOwnTasksAndFailures) {
  Vector<int> outside(runtime, 1), held(runtime, 1), inside(runtime, 1);
  runtime.submit(refuse, outside);
  std::promise<void> gate;
  // A policy that goes by costs would queue tasks behind one that it expects to be short.
  if (runtime.machine().threads > 1 && !runtime.machine().policy.starts_with("dm")) {
    // It must be running, or the scope's task could queue behind it.
    std::promise<void> started;
    runtime.submit(Codelet("hold",
                           [&started, open = gate.get_future().share()](Out<int> /*x*/) {
                             started.set_value();
                             open.wait();
                           }),
                   held);
    started.get_future().wait();
  }
  {
    const Scope scope(runtime);
    runtime.submit(set, 5, inside);
    scope.wait();
    EXPECT_EQ(inside.values()[0], 5);
    runtime.submit(refuse, inside);
    EXPECT_THROW(scope.wait(), std::domain_error);
    EXPECT_NO_THROW(scope.wait());
  }
  gate.set_value();
  EXPECT_THROW(runtime.wait(outside), std::domain_error);
  EXPECT_NO_THROW(runtime.wait());
}

TEST_F(Scopes, OwnWhatTheirTasksSubmitAndPassOnWhatNobodyHeard) {
  Vector<int> x(runtime, 1);
  const Codelet spawn("spawn", [&] { runtime.submit(refuse, x); });
  const Scope outer(runtime);
  {
    const Scope inner(runtime);
    runtime.submit(spawn);
  }
  on_another_thread([&] { EXPECT_NO_THROW(runtime.wait()); });
  EXPECT_THROW(outer.wait(), std::domain_error);
}

TEST_F(Scopes, AStopCancelsTheirTasksAndNoOthers) {
  std::stop_source source;
  Vector<int> count(runtime, 1);
  const Codelet step("step", [&](InOut<int> value) {
    if (++value[0] == 3) source.request_stop();
  });
  {
    const Scope scope(runtime, {.stop = source.get_token()});
    for (int k = 0; k < 10; ++k) runtime.submit(step, count);
    EXPECT_THROW(scope.wait(), Cancelled);
  }
  runtime.submit(step, count);
  runtime.wait();
  EXPECT_EQ(count.values()[0], 4);
}

TEST(Reservations, NoOtherThreadCanTakeThem) {
  RuntimeOptions options = runtime_options();
  options.memory_limit = 1'000'000;
  Runtime runtime(options);
  {
    const Scope scope(runtime, {.reserved_bytes = 700'000});
    on_another_thread([&] {
      EXPECT_THROW(Vector<char>(runtime, 400'000), MemoryError);
      EXPECT_THROW(Scope(runtime, {.reserved_bytes = 400'000}), MemoryError);
    });
    for (int round = 0; round < 3; ++round) EXPECT_NO_THROW(Vector<char>(runtime, 900'000));
    on_another_thread([&] { EXPECT_EQ(runtime.memory_left(), 300'000); });
  }
  EXPECT_EQ(runtime.memory_left(), 1'000'000);
}

}  // namespace
}  // namespace tessera::test
