// What sparse QR moves, where it runs, and what it gives the libraries.

#include <set>

#include <tessera/recording.hpp>

#include "gpu/support.hpp"

namespace tessera::test {
namespace {

const QrOptions on_device{.device = Device::cuda};

SparseMatrix<double> cube_of(Index side) {
  return grid_problem<double>(std::array{side, side, side});
}

/// Poses in the plane, in laps. Each is measured from the one before, and from the same place a lap earlier.
SparseMatrix<double> pose_graph(Index laps, Index each) {
  const DenseMatrix<double> random = random_dense<double>(3, 2 * laps * each);
  std::vector<Triplet<double>> entries = {{0, 0, 1}, {1, 1, 1}, {2, 2, 1}};
  Index row = 3;
  for (const Index step : {Index{1}, each}) {
    for (Index to = step; to < laps * each; ++to, row += 3) {
      const double c = std::cos(random(0, row / 3)), s = std::sin(random(0, row / 3));
      const double by_to[3][3] = {{c, s, 0}, {-s, c, 0}, {0, 0, 1}};
      for (Index k = 0; k < 9; ++k) {
        const Index i = k / 3, j = k % 3;
        entries.push_back({row + i, 3 * to + j, by_to[i][j]});
        entries.push_back(
            {row + i, 3 * (to - step) + j, i < 2 && j == 2 ? random(i + 1, row / 3) : -by_to[i][j]});
      }
    }
  }
  return {row, 3 * laps * each, entries};
}

/// The norm of the difference, over that of the second.
double distance(const DenseMatrix<double>& found, const DenseMatrix<double>& wanted) {
  std::vector<double> difference(wanted.values().size());
  std::ranges::transform(found.values(), wanted.values(), difference.begin(), std::minus());
  return norm<double>(difference) / norm(wanted.values());
}

/// A problem, with its solution on the CPUs.
struct Solved {
  Solved(Runtime& runtime, SparseMatrix<double> matrix, Index columns = 1)
      : A(std::move(matrix)),
        B(random_dense<double>(A.rows(), columns)),
        X(least_squares(runtime, A, B, {.device = Device::cpu}).x) {}

  /// Solves it in one call, and checks the result.
  QrSummary solve(Runtime& runtime, const QrOptions& options) {
    const Traffic before = runtime.traffic();
    const auto [found, summary] = least_squares(runtime, A, B, options);
    sent = static_cast<double>(runtime.traffic().bytes_to_gpus - before.bytes_to_gpus);
    returned = static_cast<double>(runtime.traffic().bytes_from_gpus - before.bytes_from_gpus);
    EXPECT_LT(distance(found, X), 1e-9);
    return summary;
  }

  SparseMatrix<double> A;
  DenseMatrix<double> B;
  DenseMatrix<double> X;
  double sent = 0;
  double returned = 0;
};

class GpuSparseQr : public GpuTest {
 protected:
  /// Laws under which CPUs are slow at QR, so that even a small problem repays a GPU.
  void make_cpus_slow(Runtime& runtime) const {
    Profile profile(folder / "profile.json", runtime.machine().hardware);
    Profile::Costs costs;
    for (const char* name : {"factorize_subtree", "factorize_panel", "apply_reflectors", "pack_rows"}) {
      for (const char* type : {"double", "float"})
        costs[{.codelet = std::string("qr.") + name, .type = type}] = {
            {.fixed = 1e-3, .per_flop = 1e-8, .per_byte = 1e-8}};
    }
    profile.store_costs(costs);
    runtime.set_profile(profile);
  }
};

TEST_F(GpuSparseQr, LessThanRGoesThereAndOnlyXAndThePivotsComeBack) {
  Runtime runtime(on(1));
  std::vector<double> shares;
  for (SparseMatrix<double> A : {cube_of(10), cube_of(15), cube_of(22), pose_graph(40, 60)}) {
    Solved problem(runtime, std::move(A));
    const QrSummary summary = problem.solve(runtime, on_device);
    EXPECT_EQ(summary.subtree_tasks + summary.tiled_fronts, 0);
    shares.push_back(problem.sent / (8.0 * static_cast<double>(summary.r_entries)));
    // The check of the rank gets one number from each batch.
    EXPECT_EQ(problem.returned, 8 * (2 * (problem.A.cols() - summary.singletons) + summary.batches));
  }
  EXPECT_THAT(shares, testing::Each(testing::Le(1)));
  EXPECT_LT(shares[1], shares[0]);
  EXPECT_LT(shares[2], shares[1]);
}

TEST_F(GpuSparseQr, KeptFactorsStayThereForSolvesAndProductsWithQ) {
  Runtime runtime(on(1));
  for (const bool keep_q : {true, false}) {
    const Solved problem(runtime, cube_of(12), 3);
    QrOptions options = on_device;
    options.keep_q = keep_q;
    const std::size_t before = runtime.traffic().bytes_from_gpus;
    SparseQR factors(runtime, problem.A, options);
    const Trace trace = trace_of([&] { EXPECT_LT(distance(factors.solve(problem.B), problem.X), 1e-9); });
    EXPECT_GE(count_tasks(trace, "qr.traverse_batch", "cuda"), 2 * factors.summary().batches);
    EXPECT_EQ(count_tasks(trace, "qr.traverse_fronts", "cpu"), 0);
    runtime.wait();
    EXPECT_LT(runtime.traffic().bytes_from_gpus - before, 8 * factors.summary().r_entries / 2);
  }
  // A wide matrix is solved through Q itself.
  Solved wide(runtime, adjoint(cube_of(12).view()), 2);
  EXPECT_TRUE(wide.solve(runtime, on_device).transposed);
  EXPECT_LT(wide.returned, 8.0 * 3 * (wide.A.rows() + wide.A.cols()));
}

TEST_F(GpuSparseQr, OnlyTheFrontWithADeadPivotComesHome) {
  Runtime runtime(on(1));
  // Without its last row, the constants are the grid's null space.
  const SparseMatrix<double> anchored = cube_of(14);
  std::vector<Triplet<double>> entries;
  for (Index j = 0; j < anchored.cols(); ++j) {
    for (Index e = anchored.view().column_starts[j]; e < anchored.view().column_starts[j + 1]; ++e) {
      if (const Index i = anchored.view().row_indices[e]; i + 1 < anchored.rows())
        entries.push_back({i, j, anchored.values()[e]});
    }
  }
  const SparseMatrix<double> A(anchored.rows() - 1, anchored.cols(), entries);
  QrOptions options = on_device;
  options.solution = Solution::basic;
  const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
  QrSummary summary;
  const Trace trace = trace_of([&] {
    const auto solution = least_squares(runtime, A, b, options);
    EXPECT_LT(measure_accuracy<double>(A, solution.x, b).backward_error, 1e-13);
    summary = solution.summary;
  });
  EXPECT_EQ(summary.rank, A.cols() - 1);
  EXPECT_EQ(summary.factorizations, 1);
  EXPECT_EQ(count_tasks(trace, "qr.repair_batch", "cpu"), 1);
  EXPECT_LT(bytes_moved(trace, "gpu"), 8.0 * summary.r_entries / 2);
}

TEST_F(GpuSparseQr, TheCostLawsDecideUnlessADeviceIsNamed) {
  Runtime runtime(on(1));
  Solved problem(runtime, cube_of(14));
  problem.solve(runtime, {});
  EXPECT_EQ(problem.sent, 0);
  make_cpus_slow(runtime);
  const Trace trace = trace_of([&] { problem.solve(runtime, {}); });
  EXPECT_GT(count_tasks(trace, "qr.factorize_batch", "cuda"), 0);
  EXPECT_GT(count_tasks(trace, "qr.factorize_front", "cuda"), 0);
  problem.solve(runtime, {.device = Device::cpu});
  EXPECT_EQ(problem.sent, 0);

  // Single precision comes near its thresholds so often that it would be factorized twice.
  const SparseMatrix<float> single = grid_problem<float>(std::array<Index, 3>{14, 14, 14});
  const DenseMatrix<float> b = random_dense<float>(single.rows(), 1);
  EXPECT_EQ(plan_least_squares(runtime, single.view(), 1).batches, 0);
  EXPECT_LT(measure_accuracy<float>(single, least_squares(runtime, single, b, on_device).x, b).backward_error,
            1e-5);
  EXPECT_GT(plan_least_squares(runtime, single.view(), 1, on_device).batches, 0);
}

TEST_F(GpuSparseQr, FrontsThatDoNotFitGoInTiles) {
  constexpr std::size_t memory = 8 << 20;
  Runtime runtime(on(visible_gpus(), memory));
  const Solved problem(runtime, cube_of(18));
  const Trace trace = trace_of([&] {
    SparseQR factors(runtime, problem.A, on_device);
    EXPECT_GT(factors.summary().planned_bytes, 2 * memory);
    EXPECT_LT(distance(factors.solve(problem.B), problem.X), 1e-9);
  });
  for (const char* codelet :
       {"qr.factorize_batch", "qr.factorize_panel", "qr.assemble_rows", "qr.pack_rows"}) {
    EXPECT_GT(count_tasks(trace, codelet, "cuda"), 0) << codelet;
    EXPECT_EQ(count_tasks(trace, codelet, "cpu"), 0) << codelet;
  }
}

using SimulatedSparseQr = SimulatedGpuTest;

TEST_F(SimulatedSparseQr, EachPanelIsOneGeqrfAndFewFlopsAreWasted) {
  Runtime runtime(on(1));
  for (SparseMatrix<double> A : {cube_of(22), pose_graph(90, 90)}) {
    Solved problem(runtime, std::move(A));
    controls->counts = {};
    std::vector<TaskRecord> tasks;
    const Trace trace = trace_of([&] {
      Recording recording(runtime);
      problem.solve(runtime, on_device);
      tasks = recording.take();
    });
    // The flops of the large fronts alone, since batches call no library.
    double useful = 0, columns = 0;
    std::map<Index32, std::set<Index32>> lanes_under;
    for (const Trace::Task& task : trace.tasks) {
      const std::string_view codelet = trace.codelets[task.codelet];
      if (codelet != "qr.factorize_front" && codelet != "qr.factorize_batch") continue;
      const Trace::Node& node = trace.nodes[task.node];
      lanes_under[node.parent].insert(task.lane);
      if (codelet != "qr.factorize_front") continue;
      useful += node.flops;
      columns += static_cast<double>(std::min(node.rows, node.cols));
    }
    double panels = 0;
    for (const TaskRecord& task : tasks)
      panels += task.codelet == "qr.factorize_front" ? task.work.counts[0] : 0;
    EXPECT_GT(controls->counts.library_flops, useful);
    EXPECT_LT(controls->counts.library_flops, 1.6 * useful);
    EXPECT_EQ(controls->counts.geqrfs, panels);
    EXPECT_LT(controls->counts.geqrfs, columns / 15);
    EXPECT_TRUE(
        std::ranges::any_of(lanes_under, [](const auto& siblings) { return siblings.second.size() > 1; }));
    EXPECT_GT(controls->counts.busy_streams, 1);
  }
}

TEST_F(SimulatedSparseQr, LookAheadIsRightInEveryOrderAndWrongWithoutItsWaits) {
  Runtime runtime(on(1));
  const DenseMatrix<double> dense = random_dense<double>(150, 100);
  std::vector<Triplet<double>> entries;
  entries.reserve(dense.values().size());
  for (Index k = 0; k < 150 * 100; ++k) entries.push_back({k % 150, k / 150, dense(k % 150, k / 150)});
  const Solved problem(runtime, {150, 100, entries});
  const auto is_right = [&](simulator::Order order) {
    controls->order = order;
    const auto [X, summary] =
        least_squares(runtime, problem.A, problem.B, {.batches = false, .device = Device::cuda});
    // The check of the rank may see the damage, and have the CPUs do it again.
    return summary.factorizations == 1 && distance(X, problem.X) < 1e-9;
  };
  EXPECT_TRUE(std::ranges::all_of(orders, is_right));
  EXPECT_GT(controls->counts.geqrfs, 2 * std::ssize(orders));

  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const auto lost : {simulator::LostWaits::of_side_streams, simulator::LostWaits::for_side_streams}) {
    // It may also use memory that has been freed, which leaves the device unusable.
    const auto run = [&] {
      controls->lost_waits = lost;
      bool is_wrong = true;
      try {
        is_wrong = !std::ranges::all_of(orders, is_right);
      } catch (const Error& error) {
        std::cerr << error.what();
      }
      std::filesystem::remove_all(folder);
      std::_Exit(is_wrong ? 7 : 0);
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(7), "");
  }
}

}  // namespace
}  // namespace tessera::test
