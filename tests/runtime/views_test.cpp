#include <tessera/recording.hpp>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using Views = RuntimeTest;
using Recordings = RuntimeTest;

const Codelet fill("fill", [](Value<double> value, Part<Out<double>> part) {
  for (Index j = 0; j < part.cols(); ++j) {
    for (Index i = 0; i < part.rows(); ++i) part(i, j) = *value + 10.0 * i + j;
  }
});

std::vector<Index> bounds_of(const Partition& partition) {
  std::vector<Index> bounds;
  for (Index i = 0; i <= partition.tiles(); ++i) bounds.push_back(partition.start(i));
  return bounds;
}

TEST_F(Views, KnowWhereTheyPassFromTileToTile) {
  TiledMatrix<double> A(runtime, 10, 7, 4, 3);
  const TiledView view = TiledView(A).block(1, 2, 9, 5);
  EXPECT_THAT(bounds_of(view.row_partition()), ElementsAre(0, 3, 7, 9));
  EXPECT_THAT(bounds_of(view.transposed().row_partition()), ElementsAre(0, 1, 4, 5));
  EXPECT_THAT(bounds_of(view.column(0).every(2).row_partition()), ElementsAre(0, 2, 4, 5));
  EXPECT_THAT(bounds_of(view.column(0).every(-3).row_partition()), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(bounds_of(Partition(10, 4).refined_by(Partition(10, 5))), ElementsAre(0, 4, 5, 8, 10));
}

TEST_F(Views, WritingAPartKeepsTheRestOfItsTile) {
  std::vector<double> values(9, -1);
  TiledMatrix<double> A(runtime, {values.data(), 3, 3}, 3, 3);
  runtime.submit(fill, 100, TiledView(A).block(1, 1, 2, 2).transposed());
  runtime.submit(fill, 200, TiledView(A).column(0).every(-2));
  runtime.wait(A);
  EXPECT_THAT(values, ElementsAre(210, -1, 200, -1, 100, 101, -1, 110, 111));
}

TEST_F(Views, AValueInRuntimeDataIsReadWhenTheTaskRuns) {
  Vector<double> numbers(runtime, 3), result(runtime, 1);
  runtime.submit(fill, 5, numbers);
  runtime.submit(fill, TiledView(numbers).entry(2), result);
  runtime.submit(fill, 0, numbers);
  runtime.wait(result);
  EXPECT_EQ(result.values()[0], 25);
}

TEST_F(Views, MisuseIsRefused) {
  Vector<double> x(runtime, 8, 4);
  const TiledView view(x);
  EXPECT_THAT(refusal([&] { runtime.submit(fill, 1, view.row_range(3, 2)); }), HasSubstr("spans several"));
  EXPECT_THAT(refusal([&] { runtime.submit(fill, 1, view.row_range(8, 0)); }), HasSubstr("is empty"));
  EXPECT_THAT(refusal([&] { runtime.submit(fill, x, view.entry(0)); }), HasSubstr("exactly one entry"));
  EXPECT_THAT(refusal([&] { view.row_range(7, 2); }), HasSubstr("no block of 2 that starts at 7"));
  EXPECT_THAT(refusal([&] { view.every(0); }), HasSubstr("cannot be zero"));
}

TEST_F(Recordings, GiveEachTasksDataWorkAndPredecessors) {
  Codelet read("read", [](In<double> /*x*/) {});
  read.with_work([](In<double> x) { return Work::of<double>(3.0 * x.rows()); });
  Vector<double> x(runtime, 10, 6);
  Recording recording(runtime);
  runtime.submit(fill, 1, TiledView(x).row_range(7, 2));
  runtime.submit(read, x.tile(1));
  runtime.submit(read, x.tile(1));
  runtime.submit(read, x.tile(0));
  runtime.submit(fill, 1, TiledView(x).row_range(6, 4));
  const std::vector<TaskRecord> tasks = recording.take();

  ASSERT_EQ(tasks.size(), 5);
  const DataUse& part = tasks[0].data.at(0);
  EXPECT_EQ(std::tuple(part.first_row, part.rows, part.tail, part.read), std::tuple(7, 2, true, true));
  EXPECT_FALSE(tasks[4].data.at(0).read);
  EXPECT_FALSE(tasks[3].data.at(0).tail);
  EXPECT_EQ(std::tuple(tasks[1].codelet, tasks[1].work.flops, tasks[1].work.bytes),
            std::tuple("read", 24, 32));
  EXPECT_THAT(tasks[2].predecessors, ElementsAre(0));
  EXPECT_THAT(tasks[3].predecessors, ElementsAre());
  EXPECT_THAT(tasks[4].predecessors, ElementsAre(0, 1, 2));
  EXPECT_THAT(recording.take(), ElementsAre());
  EXPECT_THAT(refusal<Error>([&] { Recording second(runtime); }), HasSubstr("one recording at a time"));
}

TEST_F(Recordings, GuardsShowAWritePastScratchSpaceOrBeforeData) {
  const Codelet write("write", [](Index place, Scratch<double> scratch) { scratch.data()[place] = 1; });
  Recording recording(runtime, {.guards = true});
  for (const Index place : {0, 4, 5}) runtime.submit(write, place, 5);
  runtime.wait();
  EXPECT_EQ(recording.damaged_guards(), 1);
  Vector<double>(runtime, 3).values().data()[-1] = 1;
  EXPECT_EQ(recording.damaged_guards(), 2);
}

}  // namespace
}  // namespace tessera::test
