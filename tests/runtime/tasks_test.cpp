#include <atomic>
#include <future>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using Tasks = RuntimeTest;
using Exceptions = RuntimeTest;
using Misuse = RuntimeTest;

const Codelet add("add", [](double amount, InOut<double> x) {
  for (double& value : x.column(0)) value += amount;
});
const Codelet copy("copy",
                   [](In<double> from, Out<double> to) { std::copy_n(from.data(), from.size(), to.data()); });
const Codelet fail("fail", [](InOut<double> /*x*/) { throw std::domain_error("on purpose"); });

template <class Parameter, class Argument>
constexpr bool accepts = detail::Parameter<Parameter>::template accepts<Argument>;
template <class Signature>
concept MayRunOnCuda = requires(Codelet<Signature> codelet) {
  codelet.on_cuda(nullptr);
};

// Which arguments compile. wrong_programs.cpp has the messages for those that do not.
static_assert(accepts<double, int> && accepts<In<double>, const Vector<double>&>);
static_assert(accepts<InOut<double>, const Tile<double>&>);
static_assert(accepts<List<In<double>>, std::vector<Tile<const double>>>);
static_assert(!accepts<InOut<double>, const Vector<double>&>);
static_assert(!accepts<Out<double>, Tile<const double>>);
static_assert(!accepts<InOut<double>, Vector<const double>&>);
static_assert(!accepts<Reduce<double>, const Vector<double>&>);
static_assert(!accepts<List<Out<double>>, std::vector<Tile<const double>>>);
static_assert(!accepts<InOut<Object<int>>, const Object<int>&>);
static_assert(!accepts<In<double>, Vector<float>&>);
static_assert(!accepts<In<double>, std::vector<double>&>);
static_assert(!accepts<double, Vector<double>&>);
static_assert(!accepts<int, double>);
static_assert(!std::is_assignable_v<decltype(std::declval<In<double>>()[0]), double>);
static_assert(MayRunOnCuda<void(In<double>)> && !MayRunOnCuda<void(In<Object<int>>)>);

TEST_F(Tasks, RandomGraphMatchesRunningItInOrder) {
  const auto mix = [](std::uint64_t a, std::uint64_t b, std::uint64_t c) {
    return a * 31 + b * 17 + c * 7 + 1;
  };
  using Word = std::uint64_t;
  const Codelet update("update",
                       [mix](In<Word> a, In<Word> b, InOut<Word> c) { c[0] = mix(a[0], b[0], c[0]); });
  std::vector<Word> expected(12, 1);
  std::vector<Word> actual = expected;
  Vector<Word> cells(runtime, actual, 1);
  std::mt19937 random(1);
  for (int task = 0; task < 5000; ++task) {
    const Index a = random() % 12, b = random() % 12, c = random() % 12;  // Often the same tile twice.
    runtime.submit(Priority{static_cast<int>(random())}, update, cells.tile(a), cells.tile(b), cells.tile(c));
    expected[c] = mix(expected[a], expected[b], expected[c]);
  }
  runtime.wait();
  EXPECT_EQ(actual, expected);
}

/// This is why every graph is also tested on separate memory nodes.
TEST_F(Tasks, AWrongAccessModeShowsWhereverATaskGetsACopy) {
  if (runtime.machine().threads != 2 || runtime.machine().gpus > 0)
    GTEST_SKIP() << "it takes two CPU workers";
  const auto doubles_rightly = [&]<class Access>(Access /*declared*/) {
    Meeting one_on_each_worker(2);
    const Codelet doubling("doubling", [&](Access x) {
      one_on_each_worker.attend();
      *const_cast<int*>(x.data()) = static_cast<int>(2U * x[0]);
    });
    // No earlier copy can have left the same number behind.
    static int next = 12345;
    const int start = ++next;
    std::vector<int> values = {start, start};
    Vector<int> x(runtime, values, 1);
    for (const Index k : {0, 1}) runtime.submit(doubling, x.tile(k));
    runtime.wait();
    EXPECT_TRUE(one_on_each_worker.took_place());
    return values == std::vector{2 * start, 2 * start};
  };
  const bool shared_memory = runtime.machine().memory_nodes == 1;
  EXPECT_TRUE(doubles_rightly(InOut<int>()));
  EXPECT_EQ(doubles_rightly(In<int>()), shared_memory);
  EXPECT_EQ(doubles_rightly(Out<int>()), shared_memory);
}

TEST_F(Tasks, TilesOfABlockCoverItAndNothingElse) {
  const Codelet stamp("stamp", [](int value, InOut<int> tile) {
    for (Index j = 0; j < tile.cols(); ++j) {
      for (int& entry : tile.column(j)) entry += value;
    }
  });
  DenseMatrix<int> whole(9, 8);
  {
    TiledMatrix<int> tiles(runtime, whole.view().block(1, 2, 7, 5), 3, 2);
    for (int i = 0; i < tiles.row_tiles(); ++i) {
      for (int j = 0; j < tiles.col_tiles(); ++j) runtime.submit(stamp, 1 + i + 10 * j, tiles.tile(i, j));
    }
  }  // Destroying it waits.
  for (int i = 0; i < 9; ++i) {
    for (int j = 0; j < 8; ++j) {
      const bool inside = i >= 1 && i < 8 && j >= 2 && j < 7;
      EXPECT_EQ(whole(i, j), inside ? 1 + (i - 1) / 3 + 10 * ((j - 2) / 2) : 0);
    }
  }
}

TEST_F(Tasks, OneIndexCoversItsOwnTileColumnByColumn) {
  const Codelet number("number", [](InOut<int> x) {
    for (Index i = 0; i < x.size(); ++i) x[i] = static_cast<int>(i) + 1;
  });
  DenseMatrix<int> whole(4, 2);
  TiledMatrix<int> tiles(runtime, whole, 2, 2);
  runtime.submit(number, tiles.tile(0, 0));
  runtime.wait();
  EXPECT_THAT(copy_of<int>(whole.values()), ElementsAre(1, 2, 0, 0, 3, 4, 0, 0));
}

TEST_F(Tasks, TilesMayHaveAnySizes) {
  std::vector<double> values(6);
  Vector<double> x(runtime, values, Partition::at({0, 1, 4, 6}));
  for (Index k = 0; k < x.tiles(); ++k) runtime.submit(add, k + 1, x.tile(k));
  runtime.wait(x);
  EXPECT_THAT(values, ElementsAre(1, 2, 2, 2, 3, 3));
  EXPECT_EQ(x.partition().tile_of(3), 1);
  EXPECT_EQ(Partition::at({0, 4, 6}), Partition(6, 4));
  EXPECT_NE(x.partition(), Partition(6, 2));
  EXPECT_THAT(refusal([] { Partition::at({0, 2, 2}); }), HasSubstr("ascend"));
  EXPECT_THAT(refusal([&] { Vector<double>(runtime, values, Partition(5)); }), HasSubstr("do not fit"));
}

TEST_F(Tasks, BriefTaskRunsOnTheCallerOnlyIfItsDataAreReady) {
  std::thread::id where;
  std::promise<void> gate;
  const Codelet hold("hold", [opened = gate.get_future().share()](InOut<double> x) {
    opened.wait();
    x[0] += 1;
  });
  const Codelet twice("twice", [&](InOut<double> x, Scratch<double> space) {
    where = std::this_thread::get_id();
    x[0] += space[0] = x[0];
  });
  Vector<double> x(runtime, 1);
  runtime.submit(hold, x);
  runtime.submit({.brief = true}, twice, x, 1);
  gate.set_value();
  runtime.wait(x);
  EXPECT_NE(where, std::this_thread::get_id());
  runtime.submit({.brief = true}, twice, x, 1);
  EXPECT_EQ(where, std::this_thread::get_id());
  runtime.submit(add, 1, x);
  runtime.wait(x);
  EXPECT_EQ(x.values()[0], 5);

  // Its exception still goes to the wait, and cancels what follows.
  runtime.submit({.brief = true}, fail, x);
  runtime.submit({.brief = true}, twice, x, 1);
  EXPECT_THROW(runtime.wait(x), std::domain_error);
  EXPECT_EQ(x.values()[0], 5);
  runtime.submit({.brief = true}, Codelet("nest", [&] { runtime.submit(add, 1, x); }));
  EXPECT_THAT(refusal<Error>([&] { runtime.wait(); }), HasSubstr("cannot submit"));
}

TEST_F(Tasks, TasksSeeWhatTheCallerWritesAfterAWait) {
  Vector<double> x(runtime, 1);
  Vector<double> copies(runtime, 16, 1);
  for (int round = 0; round < 20; ++round) {
    x.values()[0] = round;
    for (Index i = 0; i < copies.tiles(); ++i) runtime.submit(copy, x, copies.tile(i));
    runtime.wait();
    EXPECT_THAT(copy_of<double>(copies.values()), Each(round));
  }
}

TEST_F(Tasks, ListsTakeManyTilesAndScratchIsPrivate) {
  const Codelet reverse("reverse", [](List<InOut<int>> tiles, Scratch<int> held, Scratch<char> other) {
    for (Index i = 0; i < tiles.size(); ++i) held[i] = tiles[i][0];
    std::fill(other.begin(), other.end(), 'x');
    for (Index i = 0; i < tiles.size(); ++i) tiles[i][0] = held[held.size() - 1 - i];
  });
  std::vector<int> values(600);
  std::iota(values.begin(), values.end(), 0);
  Vector<int> x(runtime, values, 1);
  for (Index first = 0; first < 600; first += 30) {
    std::vector<Tile<int>> part;
    for (Index i = first; i < first + 30; ++i) part.push_back(x.tile(i));
    runtime.submit(reverse, part, 30, 5);
  }
  runtime.submit(reverse, x, 600, 0);
  runtime.submit(reverse, std::vector<Tile<int>>(), 0, 0);
  runtime.wait(x);
  for (int i = 0; i < 600; ++i) EXPECT_EQ(values[i], 570 - i / 30 * 30 + i % 30);
}

TEST_F(Tasks, ReductionsCombineInTheOrderOfSubmission) {
  struct Largest {
    double operator()(double a, double b) const { return std::max(a, b); }
  };
  const Codelet contribute("contribute",
                           [](double value, Reduce<double> sum, Reduce<double, Largest> largest) {
                             sum[1] += value;
                             largest[0] = value;
                           });
  Vector<double> sum(runtime, 2);
  Vector<double> largest(runtime, 1);
  double expected = sum.values()[1] = 0.5;
  for (int i = 0; i < 300; ++i) {
    const double value = std::pow(-1.3, i % 101);
    runtime.submit(contribute, value, sum, largest);
    expected += value;
  }
  runtime.wait();
  EXPECT_THAT(copy_of<double>(sum.values()), ElementsAre(0, expected));
  EXPECT_EQ(largest.values()[0], std::pow(-1.3, 100));
}

struct Max {
  double operator()(double a, double b) const { return std::max(a, b); }
};
struct AtLeastTen {
  static constexpr int identity = 10;
  int operator()(int a, int b) const { return std::max({a, b, 10}); }
};

TEST_F(Tasks, AContributionStartsAsTheIdentityOfItsOperation) {
  const Codelet contribute(
      "contribute", [](double value, Reduce<double, Max> largest, Reduce<double, std::multiplies<>> product,
                       Reduce<int, AtLeastTen> own) {
        largest[0] = std::max(largest[0], value);
        product[0] *= value;
        EXPECT_EQ(own[0], 10);
      });
  std::vector<double> largest_values = {-9, -9}, product_values = {1, 5};
  Vector<double> largest(runtime, largest_values, untiled), product(runtime, product_values, untiled);
  Vector<int> own(runtime, 1);
  for (const double value : {-3, -2}) runtime.submit(contribute, value, largest, product, own);
  runtime.wait();
  EXPECT_THAT(largest_values, ElementsAre(-2, -9));
  EXPECT_THAT(product_values, ElementsAre(6, 5));

  struct Mean {
    double operator()(double a, double b) const { return (a + b) / 2; }
  };
  EXPECT_THAT(refusal([&] { runtime.submit(Codelet("mean", [](Reduce<double, Mean> /*x*/) {}), largest); }),
              HasSubstr("no known identity"));
}

TEST_F(Tasks, ObjectsAreOrderedLikeTiles) {
  const Codelet append("append", [](char c, InOut<Object<std::string>> text) { text->push_back(c); });
  const Codelet measure(
      "measure", [](In<Object<std::string>> text, Out<Index> length) { length[0] = std::ssize(*text); });
  Object<std::string> text(runtime, ">");
  Vector<Index> length(runtime, 1);
  for (const char c : {'a', 'b', 'c'}) runtime.submit(append, c, text);
  runtime.submit(measure, text, length);
  runtime.submit(append, 'd', text);
  runtime.wait();
  EXPECT_EQ(*text, ">abcd");
  EXPECT_EQ(length.values()[0], 4);
}

TEST_F(Tasks, WaitingOnOneDatumLeavesOtherTasksRunning) {
  std::promise<void> gate;
  const Codelet blocked("blocked", [open = gate.get_future().share()](In<double> x, Out<double> y) {
    open.wait();
    y[0] = x[0];
  });
  Vector<double> first(runtime, 1), between(runtime, 1), last(runtime, 1);
  runtime.submit(add, 3, first);
  runtime.submit(copy, first, between);
  runtime.submit(blocked, between, last);
  runtime.wait(first);  // A wait for everything would never return.
  EXPECT_EQ(first.values()[0], 3);
  gate.set_value();
  runtime.wait(last);
  EXPECT_EQ(last.values()[0], 3);
}

TEST_F(Tasks, SeveralThreadsAndTasksMaySubmit) {
  Vector<double> x(runtime, 1), y(runtime, 1);
  const Codelet both("both", [](InOut<double> a, InOut<double> b) { ++a[0], ++b[0]; });
  const Codelet spawn("spawn", [&] { runtime.submit(both, y, x); });
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&] {
      for (int i = 0; i < 1000; ++i) i % 2 == 0 ? runtime.submit(both, x, y) : runtime.submit(spawn);
    });
  }
  threads.clear();
  runtime.wait();
  EXPECT_EQ(x.values()[0], 4000);
  EXPECT_EQ(y.values()[0], 4000);
}

TEST_F(Tasks, EmptyDataAndACodeletThatIsGoneStillRun) {
  Vector<double> empty(runtime, 0);
  Vector<double> x(runtime, 1);
  runtime.submit(Codelet("count",
                         [offset = std::make_shared<double>(5)](InOut<double> a, Out<double> b) {
                           b[0] = *offset + static_cast<double>(a.size());
                         }),
                 empty, x);
  runtime.wait(x);
  EXPECT_EQ(x.values()[0], 5);
}

TEST_F(Tasks, ACudaBodyIsUsedOnlyWithAGpu) {
  std::atomic<int> on_cpu = 0, on_gpu = 0;
  Codelet where("where", [&](In<double> /*x*/) { ++on_cpu; });
  where.on_cuda([&](CudaContext& gpu, In<double> /*x*/) { on_gpu += gpu.cublas != nullptr ? 1 : 0; });
  Vector<double> x(runtime, 1);
  for (int i = 0; i < 20'000; ++i) runtime.submit(where, x);
  runtime.wait();
  EXPECT_EQ(on_cpu + on_gpu, 20'000);
  EXPECT_EQ(on_gpu > 0, runtime.machine().gpus > 0);
}

TEST_F(Exceptions, CancelWhatDependsAndNothingElse) {
  std::atomic<int> ran = 0;
  const Codelet count("count", [&](In<double> /*x*/) { ++ran; });
  Vector<double> x(runtime, 1), y(runtime, 1), other(runtime, 1);
  runtime.submit(fail, x);
  runtime.submit(copy, x, y);
  runtime.submit(count, y);
  runtime.submit(add, 2, other);
  EXPECT_EQ(refusal<std::domain_error>([&] { runtime.wait(); }), "task 'fail': on purpose");
  EXPECT_EQ(ran, 0);
  EXPECT_EQ(other.values()[0], 2);

  runtime.submit(count, y);
  runtime.submit(add, 1, x);
  runtime.wait();
  EXPECT_EQ(ran, 1);
  EXPECT_EQ(x.values()[0], 1);
}

TEST_F(Exceptions, ReachTheWaitsOnSpoiledDataOnly) {
  Vector<double> x(runtime, 1), y(runtime, 1), sound(runtime, 1);
  runtime.submit(fail, x);
  runtime.submit(copy, x, y);
  runtime.submit(add, 1, sound);
  EXPECT_NO_THROW(runtime.wait(sound));
  EXPECT_THROW(runtime.wait(x), std::domain_error);
  EXPECT_NO_THROW(runtime.wait(x));
  EXPECT_THROW(runtime.wait(y), std::domain_error);
  EXPECT_NO_THROW(runtime.wait());
}

TEST_F(Exceptions, NeverCancelATaskSilently) {
  Vector<double> x(runtime, 1), y(runtime, 1);
  runtime.submit(fail, x);
  runtime.submit(copy, x, y);
  EXPECT_THROW(runtime.wait(x), std::domain_error);
  runtime.submit(add, 1, y);
  EXPECT_THROW(runtime.wait(), std::domain_error);
}

TEST_F(Exceptions, OverwritingMendsADatumButTheFailureIsStillReported) {
  Vector<double> x(runtime, 1), source(runtime, 1);
  source.values()[0] = 7;
  runtime.submit(fail, x);
  runtime.submit(copy, source, x);
  runtime.wait(x);
  EXPECT_EQ(x.values()[0], 7);
  EXPECT_THROW(runtime.wait(), std::domain_error);
}

TEST_F(Exceptions, SpoilAReduction) {
  Vector<double> sum(runtime, 1);
  runtime.submit(Codelet("odd", [](Reduce<double> /*part*/) { throw 42; }), sum);
  EXPECT_THROW(runtime.wait(sum), int);
}

TEST_F(Misuse, GetsAnErrorAndLeavesTheRuntimeUsable) {
  std::vector<double> memory(10);
  Vector<double> x(runtime, memory, 5);
  const Tile<double> stale = Vector<double>(runtime, 1).tile(0);
  const Codelet scratch("scratch", [](Scratch<double> /*space*/) {});

  EXPECT_THAT(refusal([&] { runtime.submit(add, 1, x); }),
              HasSubstr("'add' takes one tile where it was given 2"));
  EXPECT_THAT(refusal([&] { runtime.submit(add, 1, stale); }), HasSubstr("is gone"));
  EXPECT_THAT(refusal([&] { runtime.submit(add, 1, Tile<double>()); }), HasSubstr("is gone"));
  EXPECT_THAT(refusal([&] { runtime.wait(stale); }), HasSubstr("is gone"));
  EXPECT_THAT(refusal([&] { x.tile(2); }), HasSubstr("no tile (2, 0)"));
  EXPECT_THROW(runtime.submit(scratch, -1), InputError);
  EXPECT_THROW(runtime.submit(scratch, Index{1} << 60), MemoryError);
  EXPECT_THROW(Vector<double>(runtime, -1), InputError);
  EXPECT_THROW(Vector<double>(runtime, 4, 0), InputError);
  EXPECT_THROW(Vector<double>(runtime, Index{1} << 45), MemoryError);
  EXPECT_THROW(Vector<char>(runtime, Index{1} << 31, 1), MemoryError);
  EXPECT_THROW(TiledMatrix<double>(runtime, {nullptr, 2, 2}, 1, 1), InputError);
  EXPECT_THAT(refusal<Error>([] { const Runtime second; }), HasSubstr("already has a runtime"));

  runtime.submit(Codelet("waits", [&] { runtime.wait(); }));
  EXPECT_EQ(refusal<Error>([&] { runtime.wait(); }), "task 'waits': a task cannot wait");
  runtime.submit(Priority{std::numeric_limits<int>::min()}, add, 1, x.tile(1));
  runtime.wait();
  EXPECT_EQ(std::accumulate(memory.begin(), memory.end(), 0.0), 5);
}

TEST_F(Misuse, ANumberThatItsParameterCannotHoldIsRefused) {
  const Codelet takes("takes", [](int /*count*/, unsigned /*size*/, float /*factor*/) {});
  EXPECT_THAT(refusal([&] { runtime.submit(takes, 5'000'000'000, 1, 1); }),
              HasSubstr("'takes' was given 5000000000"));
  EXPECT_THROW(runtime.submit(takes, 1, -1, 1), InputError);
  EXPECT_THROW(runtime.submit(takes, 1, 1, 1e300), InputError);
  EXPECT_NO_THROW(runtime.submit(takes, Index{-2'147'483'648}, Index{4'294'967'295}, HUGE_VAL));
}

TEST_F(Misuse, OverlappingRegistrationsAreRefusedExactly) {
  DenseMatrix<double> whole(6, 6);
  std::mt19937 random(2);
  const auto random_block = [&] {
    const Index i = random() % 6, j = random() % 6;
    return whole.view().block(i, j, 1 + random() % (6 - i), 1 + random() % (6 - j));
  };
  for (int trial = 0; trial < 300; ++trial) {
    const MatrixView<double> a = random_block(), b = random_block();
    std::set<const double*> entries;
    for (const MatrixView<double>& view : {a, b}) {
      for (Index k = 0; k < view.size(); ++k) entries.insert(&view(k % view.rows(), k / view.rows()));
    }
    const TiledMatrix<const double> first(runtime, a, untiled, untiled);
    EXPECT_NO_THROW(TiledMatrix<const double>(runtime, b, untiled, untiled));
    const std::string outcome = refusal([&] { TiledMatrix<double>(runtime, b, untiled, untiled); });
    EXPECT_THAT(outcome,
                HasSubstr(std::ssize(entries) < a.size() + b.size() ? "overlaps" : "nothing was thrown"));
  }
}

TEST_F(Tasks, AWaitThatDoesNotFetchStillWaitsAndLosesNoValue) {
  std::atomic<int> finished = 0;
  Vector<double> x(runtime, 64, 1);
  const Codelet count("count", [&](InOut<double> value) {
    value[0] += 1;
    ++finished;
  });
  for (int round = 1; round <= 2; ++round) {
    for (Index i = 0; i < x.tiles(); ++i) runtime.submit(count, x.tile(i));
    runtime.wait(x, Fetch::no);
    EXPECT_EQ(finished, round * x.tiles());
  }
  runtime.wait(x);
  EXPECT_THAT(x.values(), Each(2));
}

TEST_F(Tasks, AnObjectThatFollowsTasksGrowsOnAnyMemoryNode) {
  struct Log : detail::FollowsTasks {
    std::vector<int> entries;
  };
  const Codelet note("note", [](int entry, List<InOut<Object<Log>>> logs) {
    for (Index k = 0; k < logs.size(); ++k) logs[k]->entries.push_back(entry);
  });
  std::array logs = {Object<Log>(runtime), Object<Log>(runtime)};
  std::vector<int> expected(200);
  std::iota(expected.begin(), expected.end(), 0);
  for (const int entry : expected) {
    for (Object<Log>& log : logs) runtime.submit(note, entry, log);
  }
  for (const Object<Log>& log : logs) {
    runtime.wait(log);
    EXPECT_EQ(log->entries, expected);
  }
}

}  // namespace
}  // namespace tessera::test
