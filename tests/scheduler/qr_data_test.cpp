// The factors are data of the runtime: what tasks declare, what a plan keeps, and threads that share them.

#include <set>
#include <thread>

#include <tessera/trace.hpp>

#include "support/qr_problem.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

/// A cube whose last columns repeat its first, so that fronts have spills.
SparseMatrix<double> deficient_cube(Index side, Index copies) {
  const SparseMatrix<double> cube = grid_problem<double>(std::array{side, side, side});
  std::vector<Triplet<double>> entries;
  for (Index j = 0; j < cube.cols() + copies; ++j) {
    const Index source = j < cube.cols() ? j : (j - cube.cols()) * 7;
    for (Index k = 0; k < std::ssize(cube.view().column(source)); ++k)
      entries.push_back({cube.view().column(source)[k], j, cube.view().column_values(source)[k]});
  }
  return {cube.rows(), cube.cols() + copies, entries};
}

class QrData : public RuntimeTest {
 protected:
  const SparseMatrix<double> A = deficient_cube(5, 6);
  const DenseMatrix<double> B = random_dense<double>(A.rows(), 3);
};

// On separate memory nodes R and Q are not brought back, so a task that reached them by a host pointer would
// read garbage.
TEST_F(QrData, EveryTaskDeclaresItsDataAndNoneSharesAHostObject) {
  const Reference dense = widen(A);
  for (const bool batches : {false, true}) {
    Recording recording(runtime);
    SparseQR qr(runtime, A, {.solution = Solution::basic, .tile_size = 8, .batches = batches});
    const Reference basis = without_columns(dense, qr.dependent_columns());
    const Reference inverse = pseudoinverse_solution(basis, identity(A.rows()), 1e-12);
    EXPECT_EQ(qr.rank(), A.cols() - 6);
    EXPECT_LT(distance(widen(qr.solve(B)), product(inverse, widen(B))), 1e-9);
    EXPECT_LT(distance(widen(qr.multiply_q(Operation::none, qr.multiply_q(Operation::adjoint, B))),
                       product(basis, product(inverse, widen(B)))),
              1e-9);
    const std::vector<DenseMatrix<double>> variances = qr.covariance_blocks(1);
    for (Index j = 0; j < A.cols(); ++j) {
      double expected = 0;
      for (Index i = 0; i < A.rows(); ++i) expected += std::norm(inverse(j, i));
      EXPECT_NEAR(variances[j](0, 0), expected, 1e-9) << j;
    }

    std::set<std::string> codelets;
    std::set<std::uint64_t> made_by_factorization;
    Index reads_of_factors = 0;
    for (const TaskRecord& task : recording.take()) {
      codelets.insert(task.codelet);
      for (const DataUse& use : task.data) {
        EXPECT_FALSE(use.is_host_object) << task.codelet;
        if (task.codelet == "qr.traverse_fronts" || task.codelet == "qr.substitute_block" ||
            task.codelet == "qr.invert_fronts" || task.codelet == "qr.traverse_batch") {
          reads_of_factors += made_by_factorization.count(use.array);
          EXPECT_FALSE(use.written && made_by_factorization.contains(use.array)) << task.codelet;
        } else if (use.written && task.codelet != "qr.collect_results" && task.codelet != "qr.select_rows" &&
                   task.codelet != "qr.apply_reflectors") {
          made_by_factorization.insert(use.array);
        }
      }
    }
    EXPECT_GT(reads_of_factors, 0);
    EXPECT_THAT(codelets, testing::IsSupersetOf({"qr.traverse_fronts", "qr.invert_fronts",
                                                 batches ? "qr.factorize_batch" : "qr.substitute_block"}));
  }

  Recording recording(runtime);
  Object<int> shared(runtime);
  runtime.submit(Codelet("count", [](InOut<Object<int>> count) { ++*count; }), shared);
  EXPECT_TRUE(recording.take().at(0).data.at(0).is_host_object);
}

TEST_F(QrData, ThreadsSolveWithOneFactorizationAtOnce) {
  constexpr int threads = 3, rounds = 5;
  for (const Solution solution : {Solution::basic, Solution::minimum_norm}) {
    std::atomic<bool> meets = false;
    std::atomic<int> inside = 0, met = 0;
    const auto progress = [&](std::string_view phase, double /*fraction*/) {
      if (!meets || phase != "solve") return;
      ++inside;
      for (int wait = 0; inside < threads && wait < 60'000; ++wait)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      if (inside >= threads) ++met;
    };
    SparseQR qr(runtime, A, {.solution = solution, .tile_size = 8, .progress = progress});
    const DenseMatrix<double> expected = qr.solve(B);
    const auto solve_often = [&] {
      for (int round = 0; round < rounds; ++round) {
        EXPECT_LT(distance(widen(qr.solve(B)), widen(expected)), 1e-12);
        EXPECT_EQ(qr.copy_of_summary().rank, A.cols() - 6);
      }
    };
    const auto side_by_side = [&](const auto& meanwhile) {
      std::vector<std::jthread> solvers(threads);
      for (std::jthread& solver : solvers) solver = std::jthread(solve_often);
      meanwhile();
    };
    meets = true;
    side_by_side([] {});
    EXPECT_EQ(met, threads * rounds);
    meets = false;
    side_by_side([&] {
      qr.refactorize(A);
      qr.covariance_blocks(2);
    });
  }
}

TEST_F(QrData, AProgressCallbackThatCallsItsFactorizationGetsAnError) {
  SparseQR<double>* own = nullptr;
  SparseQR qr(runtime, A, {.progress = [&](std::string_view /*phase*/, double /*fraction*/) {
                if (own != nullptr) own->refactorize(A);
              }});
  own = &qr;
  EXPECT_THAT([&] { qr.solve(B); }, testing::ThrowsMessage<Error>(HasSubstr("a progress callback cannot")));
}

TEST_F(QrData, AStoppedScopeEndsACallAndLeavesTheFactors) {
  SparseQR qr(runtime, A);
  std::stop_source source;
  source.request_stop();
  {
    const Scope scope(runtime, {.stop = source.get_token()});
    EXPECT_THROW(qr.solve(B), Cancelled);
  }
  EXPECT_LT(distance(widen(qr.solve(B)), pseudoinverse_solution(widen(A), widen(B), 1e-12)), 1e-9);
}

using QrKeptPlan = FolderTest;

TEST_F(QrKeptPlan, ARefactorizationPlansAgainOnlyUnderAnotherProfile) {
  Runtime runtime(runtime_options());
  const SparseMatrix<double> A = grid_problem<double>(std::array<Index, 2>{20, 20});
  SparseQR qr(runtime, A);
  const auto plans = [&] {
    Tracing tracing(folder / "trace.json");
    qr.refactorize(A);
    tracing.finish();
    return std::ranges::count(read_trace(folder / "trace.json").phase_names, "plan the tasks");
  };
  EXPECT_EQ(plans(), 0);
  runtime.set_profile({});
  EXPECT_EQ(plans(), 1);
  EXPECT_EQ(plans(), 0);
}

}  // namespace
}  // namespace tessera::test
