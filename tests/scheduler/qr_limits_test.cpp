#include <array>
#include <thread>

#include <tessera/tessera.hpp>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

TEST(SparseQrMemory, TheLimitIsRefusedBeforehandOrKept) {
  const auto A = grid_problem<double>(std::array<Index, 3>{16, 16, 16});
  const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
  for (const std::optional<Index> tile : {std::optional<Index>(64), std::optional<Index>()}) {
    bool has_started = false;
    const auto solve_within = [&](std::size_t limit) {
      Runtime runtime({.threads = 4, .gpus = 0, .memory_limit = limit});
      has_started = false;
      return least_squares(runtime, A, b,
                           {.tile_size = tile, .progress = [&](std::string_view phase, double /*fraction*/) {
                              has_started = phase != "analyse";
                            }});
    };
    const QrSummary plan = solve_within(available_memory()).summary;
    EXPECT_LT(plan.least_bytes, plan.planned_bytes);
    EXPECT_LT(measure_accuracy<double>(A, solve_within(plan.least_bytes).x, b).backward_error, 1e-15);
    EXPECT_THAT(refusal<MemoryError>([&] { solve_within(plan.least_bytes - 1); }),
                HasSubstr("the factorization needs"));
    EXPECT_FALSE(has_started);
  }
}

using SparseQrStop = RuntimeTest;

TEST_F(SparseQrStop, AStopFromAnotherThreadAtAnyPointLeavesNothingBehind) {
  const auto A = grid_problem<double>(std::array<Index, 2>{24, 24});
  const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
  const std::size_t free_before = runtime.memory_left();
  int stops = 0;
  for (int at = 0, reports = 1; at < reports; at += 1 + at / 2) {
    std::stop_source source;
    reports = 0;
    const auto progress = [&](std::string_view /*phase*/, double /*fraction*/) {
      if (reports++ == at) std::thread([&] { source.request_stop(); }).join();
    };
    try {
      least_squares(runtime, A, b, {.tile_size = 8, .progress = progress, .stop = source.get_token()});
      EXPECT_LE(reports, at);
    } catch (const Cancelled&) {
      EXPECT_EQ(reports, at + 1);
      reports = std::numeric_limits<int>::max();
      ++stops;
    }
    runtime.wait();
    EXPECT_EQ(runtime.memory_left(), free_before);
  }
  EXPECT_GT(stops, 5);
}

TEST_F(SparseQrStop, FactorsSurviveACancelledSolveAndComeBackAfterACancelledFactorization) {
  const auto A = grid_problem<double>(std::array<Index, 2>{20, 20});
  const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
  SparseQR qr(runtime, A);
  std::stop_source source;
  source.request_stop();
  for (const bool refactorizes : {false, true}) {
    qr.set_stop(source.get_token());
    EXPECT_THROW(qr.solve(b), Cancelled);
    EXPECT_THROW(qr.covariance_blocks(1), Cancelled);
    if (refactorizes) {
      EXPECT_THROW(qr.refactorize(A), Cancelled);
    }
    qr.set_stop({});
    if (refactorizes) qr.refactorize(A);
    EXPECT_LT(measure_accuracy<double>(A, qr.solve(b), b).backward_error, 1e-15);
  }
}

TEST_F(SparseQrStop, ADenseFactorizationIsCancelledToo) {
  const DenseMatrix<double> A = random_dense<double>(60, 40);
  std::stop_source source;
  EXPECT_FALSE(DenseQR(runtime, A, {.stop = source.get_token()}).dependent_column());
  source.request_stop();
  EXPECT_THROW(DenseQR(runtime, A, {.stop = source.get_token()}), Cancelled);
}

TEST_F(SparseQrStop, TasksThatHaveNotStartedAreSkipped) {
  std::stop_source source;
  Vector<int> count(runtime, 1);
  const Codelet step("step", [&](InOut<int> value) {
    if (++value[0] == 3) source.request_stop();
  });
  for (int k = 0; k < 10; ++k)
    runtime.submit({.device = Device::cpu, .stop = source.get_token()}, step, count);
  runtime.wait(count);
  EXPECT_EQ(count.values()[0], 3);
}

}  // namespace
}  // namespace tessera::test
