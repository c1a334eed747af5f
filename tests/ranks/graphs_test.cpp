// Every rank runs each of these.

#include <tessera/tessera.hpp>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

class OwnGraph : public RuntimeTest {
 protected:
  Partition cyclic(Index size, Index tile) const {
    const Partition cuts(size, tile);
    std::vector<int> owners(cuts.tiles());
    for (Index i = 0; i < cuts.tiles(); ++i) owners[i] = static_cast<int>(i % ranks);
    return cuts.owned_by(owners);
  }

  const int ranks = runtime.ranks();
};

TEST_F(OwnGraph, TheRuntimeHasTheRanksOfTheLauncher) {
  EXPECT_EQ(ranks, Launch::of_process().ranks);
  std::vector<int> all(ranks);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(runtime.gather(runtime.rank()), all);
  const OnThisRank alone;
  EXPECT_EQ(runtime.ranks(), 1);
}

TEST_F(OwnGraph, ATaskRunsWhereItsOutputIsOwnedUnlessItNamesARank) {
  const Codelet sign("sign", [](Out<int> out) { out[0] = Launch::of_process().rank; });
  Vector<int> signs(runtime, cyclic(6, 1));
  for (Index i = 0; i < 5; ++i) runtime.submit(sign, signs.tile(i));
  runtime.submit({.rank = 0}, sign, signs.tile(5));
  runtime.wait(signs);
  for (Index i = 0; i < 6; ++i) EXPECT_EQ(signs.values()[i], i < 5 ? i % ranks : 0);
}

TEST_F(OwnGraph, RandomTasksGiveWhatASequentialProgramDoes) {
  constexpr Index tiles = 13, length = 5;
  const auto mix = [](const auto& a, const auto& b, const auto& c, bool keeps) {
    for (Index i = 0; i < length; ++i) c[i] = (keeps ? 3 * c[i] : 1) + 5 * a[i] + 7 * b[length - 1 - i];
  };
  const Codelet update("update",
                       [mix](In<unsigned> a, In<unsigned> b, InOut<unsigned> c) { mix(a, b, c, true); });
  const Codelet replace("replace",
                        [mix](In<unsigned> a, In<unsigned> b, Out<unsigned> c) { mix(a, b, c, false); });
  std::vector<unsigned> values(tiles * length);
  std::iota(values.begin(), values.end(), 1);
  std::vector<unsigned> wanted = values;
  std::vector<int> owners(tiles);
  for (Index i = 0; i < tiles; ++i) owners[i] = i % 4 == 3 ? every_rank : static_cast<int>(i % ranks);
  Vector<unsigned> data(runtime, values, Partition(tiles * length, length).owned_by(owners));

  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): all ranks must draw alike
  for (int step = 1; step <= 3000; ++step) {
    const Index c = random() % tiles, a = (c + 1 + random() % 12) % tiles,
                b = (c + 1 + random() % 12) % tiles;
    const bool keeps = random() % 4 != 0;
    TaskOptions options;
    if (random() % 3 == 0) options.rank = random() % ranks;
    keeps ? runtime.submit(options, update, data.tile(a), data.tile(b), data.tile(c))
          : runtime.submit(options, replace, data.tile(a), data.tile(b), data.tile(c));
    mix(&wanted[a * length], &wanted[b * length], &wanted[c * length], keeps);
    if (step % 500 != 0) continue;
    runtime.wait(data);
    EXPECT_EQ(values, wanted);
    values[step % 61] = wanted[step % 61] = 0;
  }
}

TEST_F(OwnGraph, ALaunchGivesTheBitsOfSubmittingItsProductsAndReductions) {
  const SparseMatrix<double> given = stencil_matrix<double>(std::array<Index, 2>{12, 12}, 1);
  const SparseOperator A(runtime, given, {.shares = Partition(144, divide_up(144, ranks))});
  const Codelet add_up("add_up", [](In<double> x, Reduce<double> sum) { sum[0] += x[0]; });
  const Codelet count("count", [](InOut<int> rounds, Out<int> done) { done[0] = ++rounds[0] == 6 ? 1 : 0; });
  const auto result = [&](bool records) {
    Vector<double> x(runtime, A.col_partition()), y(runtime, A.partition()), sum(runtime, 1);
    Vector<int> rounds(runtime, cyclic(1, 1)), done(runtime, cyclic(1, 1));
    std::iota(x.values().begin(), x.values().end(), 1);
    const auto submit = [&] {
      A.submit_multiply(x, y);
      A.submit_multiply(0.01, y, 0.5, x, Operation::transpose);
      for (Index k = 0; k < x.tiles(); ++k) runtime.submit(add_up, x.tile(k), sum);
      runtime.submit(count, rounds, done);
    };
    if (records) runtime.record(submit).launch_until(done, 100);
    for (int round = 0; round < 6 && !records; ++round) submit();
    runtime.wait();
    return std::pair(copy_of<double>(x.values()), sum.values()[0]);
  };
  EXPECT_EQ(result(true), result(false));
}

TEST_F(OwnGraph, AReductionReachesEveryRank) {
  std::vector<double> values(100);
  std::iota(values.begin(), values.end(), 1);
  Vector<double> x(runtime, values, cyclic(100, 10)), total(runtime, 1);
  const Codelet add("add", [](In<double> part, Reduce<double> sum) {
    for (Index i = 0; i < part.size(); ++i) sum[0] += part[i];
  });
  for (Index i = 0; i < x.tiles(); ++i) runtime.submit(add, x.tile(i), total);
  runtime.wait(total);
  EXPECT_EQ(total.values()[0], 5050);
}

TEST_F(OwnGraph, ARankHoldsOnlyItsShareAndGetsEachOtherTileOnce) {
  const std::size_t before = runtime.memory_left();
  TiledMatrix<double> A(runtime, Partition(1024, 256), Partition(1024, 256), block_cyclic(runtime));
  EXPECT_NEAR(before - runtime.memory_left(), 8.0 * 1024 * 1024 / ranks, 1e5);
  EXPECT_EQ(A.holds(3, 0), A.owner(3, 0) == runtime.rank() || ranks == 1);
  if (ranks == 1) return;
  EXPECT_THAT(refusal([&] { A.view(); }), HasSubstr("only its own tiles"));

  const Codelet add("add", [](In<double> a, InOut<double> b) { b[0] += a[0] + 1; });
  for (int turn = 0; turn < 3; ++turn) runtime.submit(add, A.tile(0, 0), A.tile(3, 3));
  runtime.wait();
  EXPECT_EQ(runtime.traffic().bytes, runtime.rank() == 0 ? 8 * 256 * 256 : 0);
  if (A.holds(3, 3)) {
    EXPECT_EQ(A.view(3, 3)(0, 0), 3);
  }
  EXPECT_THAT(refusal([&] { TiledMatrix<double>(runtime, Partition(1), Partition(1), on_rank(ranks)); }),
              HasSubstr("there is no rank"));
}

TEST_F(OwnGraph, CopiesThatOutgrowTheirRoomAreDroppedAndWrittenBack) {
  constexpr Index tile = 1 << 18, tiles = 24;
  TiledMatrix<double> A(runtime, Partition(tiles * tile, tile), Partition(1), on_rank(0));
  const Codelet count("count", [](InOut<double> a) { a[tile - 1] += 1; });
  for (Index k = 0; k < 3 * tiles; ++k) runtime.submit({.rank = ranks - 1}, count, A.tile(k % tiles, 0));
  runtime.wait(A);
  for (Index i = 0; i < tiles && runtime.rank() == 0; ++i) EXPECT_EQ(A.view(i, 0)(tile - 1, 0), 3);
  EXPECT_EQ(runtime.gather(runtime.traffic()).back().messages, ranks == 1 ? 0 : 3 * tiles);
}

}  // namespace
}  // namespace tessera::test
