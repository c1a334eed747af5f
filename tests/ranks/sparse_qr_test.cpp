// Sparse QR on factors that the ranks share. The QR property tests run among ranks too.

#include <tessera/recording.hpp>
#include <tessera/tessera.hpp>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

class SharedQr : public RuntimeTest {
 protected:
  using Sparse = SparseMatrix<double>;
  using Dense = DenseMatrix<double>;

  static Sparse cube(Index side) { return grid_problem<double>(std::array{side, side, side}); }

  /// With copies of some of its columns on the right.
  static Sparse deficient_cube(Index side) {
    const Sparse A = cube(side);
    std::vector<Triplet<double>> entries;
    for (Index j = 0; j < A.cols() + 20; ++j) {
      const Index source = j < A.cols() ? j : j * 37 % A.cols();
      for (Index e = 0; const Index i : A.view().column(source))
        entries.push_back({i, j, A.view().column_values(source)[e++]});
    }
    return {A.rows(), A.cols() + 20, entries};
  }

  QrOptions forced(QrOptions options = {}) const {
    options.ranks = runtime.ranks();
    options.tile_size = 12;
    return options;
  }

  const char* among_ranks(const char* message) const { return ranks > 1 ? message : "nothing"; }

  const int ranks = runtime.ranks();
};

TEST_F(SharedQr, EveryCallGivesWhatOneProcessDoes) {
  const Sparse A = deficient_cube(8);
  const Dense B = random_dense<double>(A.rows(), 50);
  std::vector<double> weights(A.rows(), 1);
  weights[5] = 9;
  const auto answers = [&] {
    SparseQR qr(runtime, A, forced({.objective = {.damping = 0}}));
    EXPECT_EQ(std::ssize(qr.summary().r_entries_by_rank), runtime.ranks());
    std::vector<double> all;
    const auto keep = [&](const auto& values) {
      for (const auto value : values) all.push_back(std::isnan(1.0 * value) ? -1 : 1.0 * value);
    };
    keep(qr.dependent_columns());
    EXPECT_EQ(all.size(), 20);
    keep(qr.solve(B).values());
    keep(least_squares(runtime, A, B.view().block(0, 0, A.rows(), 2), forced()).x.values());
    keep(qr.r().values());
    keep(qr.null_space().values());
    keep(qr.multiply_q(Operation::none, random_dense<double>(qr.rank(), 3)).values());
    keep(qr.leverages());
    for (const Dense& block : qr.covariance_blocks(3)) keep(block.values());
    qr.refactorize(random_dense<double>(A.entries(), 1).values(), {weights, 0.1});
    keep(qr.solve(B.view().column(0)));
    EXPECT_THAT(refusal([&] { qr.solve(Dense(3, 1)); }), HasSubstr("rows"));
    return all;
  };
  const std::vector<double> found = answers();
  const OnThisRank alone;
  EXPECT_THAT(found, testing::Pointwise(testing::DoubleNear(1e-11), answers()));
}

TEST_F(SharedQr, ARankHoldsAndSubmitsOnlyItsShare) {
  const Sparse A = cube(14);
  const auto measure = [&] {
    const std::size_t before = runtime.memory_left();
    Recording recording(runtime);
    const SparseQR qr(runtime, A, forced());
    const auto tasks = std::ranges::count_if(
        recording.take(), [](const TaskRecord& task) { return task.codelet != "qr.run_step"; });
    const std::vector<std::size_t>& entries = qr.summary().r_entries_by_rank;
    EXPECT_EQ(std::accumulate(entries.begin(), entries.end(), std::size_t{0}), qr.summary().r_entries);
    return std::array<double, 3>{1.0 * (before - runtime.memory_left()), 1.0 * tasks,
                                 1.0 * entries[runtime.rank()]};
  };
  const std::size_t before = runtime.memory_left();
  const std::array<double, 3> share = measure();
  EXPECT_EQ(runtime.memory_left(), before);
  const OnThisRank alone;
  const std::array<double, 3> whole = measure();
  for (int k = 0; k < 3; ++k) EXPECT_NEAR(share[k] * ranks / whole[k], 1, 0.3) << k;
}

TEST_F(SharedQr, TheRanksShareTheFactorsOfADenseNullSpace) {
  // A = [B, B C], so a solution has the least norm if it is [y; Cᵀ y].
  constexpr Index rows = 900, rank = 300, nullity = 190;
  const Blas<double> blas(runtime);
  const Dense C = random_dense<double>(rank, nullity, 1), b = random_dense<double>(rows, 50, 2);
  Dense whole = random_dense<double>(rows, rank + nullity, 3);
  blas.gemm(Operation::none, Operation::none, 1, whole.view().block(0, 0, rows, rank), C, 0,
            whole.view().block(0, rank, rows, nullity));
  std::vector<Triplet<double>> entries;
  for (Index j = 0; j < whole.cols(); ++j) {
    for (Index i = 0; i < rows; ++i) entries.push_back({i, j, whole(i, j)});
  }
  const Sparse A(rows, rank + nullity, entries);
  SparseQR qr(runtime, A, {.tile_size = 64, .ranks = ranks});
  const std::size_t before = runtime.memory_left();
  Dense x = qr.solve(b);
  const double share = sizeof(double) * A.cols() * nullity / static_cast<double>(ranks);
  EXPECT_GT(before - runtime.memory_left(), share / 2);
  EXPECT_LT(before - runtime.memory_left(), 3 * share);

  EXPECT_LT(measure_accuracy<double>(A, x, b).backward_error, 1e-14);
  const double size = norm<double>(x.values());
  const MatrixView<double> lower = x.view().block(rank, 0, nullity, x.cols());
  blas.gemm(Operation::transpose, Operation::none, -1, C, x.view().block(0, 0, rank, x.cols()), 1, lower);
  for (Index k = 0; k < x.cols(); ++k) EXPECT_LT(norm<double>(lower.column(k)), 1e-13 * size);
}

TEST_F(SharedQr, TheCostLawsKeepASmallProblemOnOneRank) {
  EXPECT_EQ(SparseQR(runtime, cube(6)).summary().r_entries_by_rank.size(), 1);
  EXPECT_LT(runtime.traffic().bytes, 1000);
  EXPECT_EQ(std::ssize(plan_least_squares(runtime, cube(40).view()).r_entries_by_rank), ranks);
  EXPECT_THAT(refusal([&] { SparseQR(runtime, cube(3), {.ranks = ranks + 1}); }), HasSubstr("start more"));
}

TEST_F(SharedQr, SomeOfTheRanksMayHaveAllTheFactors) {
  const Sparse A = cube(6);
  SparseQR qr(runtime, A, {.tile_size = 8, .ranks = (ranks + 1) / 2});
  const Dense b = random_dense<double>(A.rows(), 1);
  EXPECT_LT(measure_accuracy<double>(A, qr.solve(b), b).backward_error, 1e-14);
  const std::vector<double> leverages = qr.leverages();
  EXPECT_NEAR(std::accumulate(leverages.begin(), leverages.end(), 0.0), A.cols(), 1e-9);
}

TEST_F(SharedQr, TheProblemMayComeFromTheFirstRankOrByRows) {
  const Sparse A = cube(6);
  const std::vector<double> b = copy_of<double>(random_dense<double>(A.rows(), 1).values());
  std::vector<double> weights(A.rows());
  std::iota(weights.begin(), weights.end(), 1);
  const std::vector<double> wanted = least_squares(runtime, A, b, forced({.objective = {weights}})).x;
  const auto is_wanted = testing::Pointwise(testing::DoubleNear(1e-12), wanted);
  if (runtime.rank() == 0) {
    EXPECT_THAT(least_squares(runtime, A, b, forced({.objective = {weights}})).x, is_wanted);
  } else {
    EXPECT_THAT(least_squares(runtime, Sparse(), std::vector<double>()).x, is_wanted);
  }

  const Partition shares(A.rows(), divide_up(A.rows(), ranks));
  const Index first = shares.start(runtime.rank()), end = shares.start(runtime.rank() + 1);
  std::vector<Triplet<double>> entries;
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index e = 0; const Index i : A.view().column(j)) {
      if (const double value = A.view().column_values(j)[e++]; i >= first && i < end)
        entries.push_back({i, j, value});
    }
  }
  Sparse own(A.rows(), A.cols(), entries);
  const std::vector<double> own_b(b.begin() + first, b.begin() + end);
  const QrOptions by_rows =
      forced({.objective = {{weights.begin() + first, weights.begin() + end}}, .shares = shares});
  EXPECT_THAT(least_squares(runtime, own, own_b, by_rows).x, is_wanted);
  EXPECT_THAT(least_squares(runtime, A, b, by_rows).x, is_wanted);

  SparseQR qr(runtime, own, forced({.shares = shares}));
  for (double& value : own.values()) value *= 2;
  qr.refactorize(own.values(), by_rows.objective);
  std::vector<double> x = qr.solve(own_b);
  for (double& value : x) value *= 2;
  EXPECT_THAT(x, is_wanted);

  const bool is_last = runtime.rank() == ranks - 1;
  EXPECT_THAT(refusal([&] { qr.solve(std::span(own_b).first(own_b.size() - (is_last ? 1 : 0))); }),
              HasSubstr(ranks > 1 ? "the rank's share has" : "the matrix has"));
  if (is_last) own.values()[0] = NAN;
  EXPECT_THAT(refusal([&] { qr.refactorize(own.values()); }), HasSubstr("NaN"));
  EXPECT_THAT(refusal([&] { SparseQR(runtime, A, {.shares = Partition(A.rows(), 1)}); }),
              HasSubstr("shares of rows"));
}

TEST_F(SharedQr, ARankThatLacksMemoryIsNamedBeforeTheWork) {
  const Sparse A = cube(10);
  SparseQR qr(runtime, A, forced());
  const auto aside = runtime.set_aside(runtime.rank() == ranks - 1 ? runtime.memory_left() - 10'000 : 0);
  const std::string where = ranks > 1 ? " on rank " + std::to_string(ranks - 1) : "";
  const auto shortage = [](const std::function<void()>& call) -> std::string {
    try {
      call();
    } catch (const MemoryError& error) {
      return error.what();
    }
    return "nothing";
  };
  EXPECT_THAT(shortage([&] { SparseQR(runtime, A, forced()); }), HasSubstr(where + " needs"));
}

TEST_F(SharedQr, ACancelledCallEndsOnEveryRank) {
  const Sparse A = cube(8);
  std::stop_source stop;
  QrOptions options = forced({.stop = stop.get_token()});
  options.progress = [&](std::string_view phase, double fraction) {
    if (phase == "factorize" && fraction > 0.2) stop.request_stop();
  };
  EXPECT_THROW(SparseQR(runtime, A, options), Cancelled);
  EXPECT_EQ(SparseQR(runtime, A, forced()).rank(), A.cols());
}

TEST_F(SharedQr, OneRankAloneCannotUseSharedFactors) {
  const Sparse A = cube(5);
  const QrOptions options = forced();
  std::optional<SparseQR<double>> kept;
  const auto solve = [&] { kept->solve(std::vector<double>(A.rows(), 1)); };
  on_first_rank(runtime, [&] {
    EXPECT_EQ(std::ssize(kept.emplace(runtime, A, options).summary().r_entries_by_rank), ranks);
    solve();
  });
  const auto failure = [&]() -> std::string {
    try {
      solve();
    } catch (const Error& error) {
      return error.what();
    }
    return "nothing";
  };
  on_first_rank(runtime, [&] { EXPECT_THAT(failure(), HasSubstr(among_ranks("no longer have"))); });
  if (kept) {
    EXPECT_THAT(failure(), HasSubstr(among_ranks("shared among the ranks")));
  }
}

TEST_F(SharedQr, CallsThatDifferInAnythingAreRefused) {
  const int other = runtime.rank() > 0 ? 1 : 0;
  const SparseMatrix<double> A = grid_problem<double>(std::array<Index, 2>{4, 4});
  const Dense B = random_dense<double>(A.rows(), 1);
  const std::vector<double> weights(A.rows(), 1 + other);
  SparseQR factors(runtime, A, {.objective = {.damping = 0}});
  const std::vector<std::function<void()>> calls = {
      [&] { least_squares(runtime, A, random_dense<double>(A.rows(), 1, other)); },
      [&] { least_squares(runtime, A, B, {.objective = {.damping = 1.0 + other}}); },
      [&] { least_squares(runtime, A, B, {.objective = {.weights = weights}}); },
      [&] { SparseQR(runtime, A, {.tolerance = other == 0 ? 0.1 : 0.2}); },
      [&] {
        SparseQR(runtime, SparseMatrix<double>(3 + other, 1, {0, 1}, {0}, {1}));
      },
      [&] {
        SparseQR(runtime, SparseMatrix<double>(2, 2, {0, 1 + other, 2}, {0, 1}, {1, 1}));
      },
      [&] { factors.refactorize(A.values(), Objective{.damping = 1.0 + other}); },
      [&] { factors.covariance_blocks(1 + other); },
      [&] { other == 0 ? factors.r() : factors.null_space(); }};
  for (const std::function<void()>& call : calls)
    EXPECT_THAT(refusal(call), HasSubstr(among_ranks("different problems")));
}

}  // namespace
}  // namespace tessera::test
