// What the library's graphs move, and where they run. `tessera check` holds their results to the references.

#include "gpu/support.hpp"

namespace tessera::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

class GpuGraphs : public GpuTest {
 protected:
  /// Laws under which CPUs are slow at QR, so that even a small problem repays a GPU.
  void make_cpus_slow(Runtime& runtime) const {
    Profile profile(folder / "profile.json", runtime.machine().hardware);
    Profile::Costs costs;
    for (const char* name : {"factorize_subtree", "factorize_panel", "apply_reflectors", "pack_rows"})
      costs[{std::string("qr.") + name}] = {{.fixed = 1e-3, .per_flop = 1e-8, .per_byte = 1e-8}};
    profile.store_costs(costs);
    runtime.set_profile(profile);
  }

  static std::vector<double> on_cpus(const SparseMatrix<double>& A, std::span<const double> b) {
    Runtime runtime(on(0));
    return least_squares(runtime, A, b).x;
  }

  SparseMatrix<double> cube = grid_problem<double>(std::array<Index, 3>{18, 18, 18});
  DenseMatrix<double> b = random_dense<double>(cube.rows(), 1);
};

TEST_F(GpuGraphs, SparseQrKeepsContributionBlocksOnTheDevice) {
  const std::vector<double> expected = on_cpus(cube, b.values());
  Runtime runtime(on(1));
  make_cpus_slow(runtime);
  QrSummary summary;
  const Trace trace = trace_of([&] {
    const auto solution = least_squares(runtime, cube, b.values(), {.ordering = Ordering::metis});
    EXPECT_THAT(solution.x, Pointwise(DoubleNear(1e-8), expected));
    summary = solution.summary;
  });
  EXPECT_GT(summary.batches, 1);
  EXPECT_EQ(count_tasks(trace, "qr.factorize_batch", "cuda"), summary.batches);
  for (const char* codelet : {"qr.factorize_panel", "qr.assemble_rows", "qr.pack_rows"}) {
    EXPECT_GT(count_tasks(trace, codelet, "cuda"), 0) << codelet;
    EXPECT_EQ(count_tasks(trace, codelet, "cpu"), 0) << codelet;
  }
  // R comes back with the right-hand side, and nothing else does.
  EXPECT_LE(bytes_moved(trace, "gpu"), 8.0 * (summary.r_entries + cube.cols()));

  SparseQR factors(runtime, cube);
  EXPECT_GT(factors.summary().batches, 0);
  EXPECT_THAT(factors.solve(b.values()), Pointwise(DoubleNear(1e-8), expected));
}

TEST_F(GpuGraphs, SparseQrThatWouldNotGainLeavesTheDeviceAlone) {
  const std::vector<double> expected = on_cpus(cube, b.values());
  Runtime runtime(on(1));
  const Trace trace = trace_of([&] { EXPECT_EQ(least_squares(runtime, cube, b.values()).x, expected); });
  EXPECT_EQ(bytes_moved(trace, "host to"), 0);
}

TEST_F(GpuGraphs, ProblemsLargerThanTheDevicesMemoryFinish) {
  const std::vector<double> expected = on_cpus(cube, b.values());
  constexpr std::size_t memory = 8 << 20;
  Runtime runtime(on(visible_gpus(), memory));
  make_cpus_slow(runtime);
  const Trace qr = trace_of([&] {
    SparseQR factors(runtime, cube);
    EXPECT_GT(factors.summary().planned_bytes, 2 * memory);
    EXPECT_THAT(factors.solve(b.values()), Pointwise(DoubleNear(1e-8), expected));
  });
  EXPECT_GT(count_tasks(qr, "qr.apply_reflectors", "cuda"), 0);

  constexpr Index n = 1000;
  const DenseMatrix<double> A = random_dense<double>(n, n);
  DenseMatrix<double> C(n, n), wanted(n, n);
  Blas<double>(runtime, {.device = Device::cpu}).gemm(Operation::none, Operation::none, 1, A, A, 0, wanted);
  const Trace gemm = trace_of([&] {
    Blas<double>(runtime, {.device = Device::cuda}).gemm(Operation::none, Operation::none, 1, A, A, 0, C);
  });
  EXPECT_EQ(count_tasks(gemm, "blas.gemm", "cpu"), 0);
  EXPECT_TRUE(std::ranges::equal(C.values(), wanted.values(),
                                 [](double x, double y) { return std::abs(x - y) < 1e-10; }));

  const SparseMatrix<double> stencil = stencil_matrix<double>(std::array<Index, 3>{20, 20, 20}, 3);
  const SparseOperator<double> large(runtime, stencil, {.device = Device::cuda});
  EXPECT_GT(large.summary().bands_on_gpus, 0);
  EXPECT_TRUE(large.summary().bands_on_gpus < large.summary().bands || visible_gpus() > 2);
  EXPECT_THAT(large.row_sums(),
              Pointwise(DoubleNear(1e-10),
                        SparseOperator<double>(runtime, stencil, {.device = Device::cpu}).row_sums()));
}

TEST_F(GpuGraphs, ASparseMatrixIsUploadedOnceWhenThatPays) {
  Runtime runtime(on(1));
  const SparseMatrix<double> stencil = stencil_matrix<double>(std::array<Index, 3>{16, 16, 16}, 3);
  EXPECT_EQ(SparseOperator<double>(runtime, stencil, {.expected_products = 1}).summary().bands_on_gpus, 0);
  const std::vector<double> expected =
      SparseOperator<double>(runtime, stencil, {.device = Device::cpu}).row_sums();

  constexpr int products = 5;
  double bytes = 0;
  const Trace trace = trace_of([&] {
    const SparseOperator<double> A(runtime, stencil);
    bytes = static_cast<double>(A.summary().bytes);
    for (int k = 0; k < products; ++k) {
      EXPECT_THAT(A.row_sums(), Pointwise(DoubleNear(1e-10), expected));
      runtime.wait();
    }
  });
  EXPECT_EQ(count_tasks(trace, "sparse.multiply", "cuda"), products);
  EXPECT_EQ(bytes_moved(trace, "host to"), bytes + 8.0 * products * stencil.cols());
}

TEST_F(GpuGraphs, TheConjugateGradientExampleMovesOnlyScalarsWhileItIterates) {
  const std::filesystem::path example =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "example_conjugate_gradient";
  setenv("EXAMPLE", example.c_str(), 1);
  setenv("TRACE", (folder / "trace.json").c_str(), 1);
  ASSERT_EQ(
      std::system(R"(CUDA_VISIBLE_DEVICES=0 TESSERA_SIMULATED_GPUS=1 TESSERA_TRACE="$TRACE" "$EXAMPLE")"), 0);
  const Trace trace = read_trace(folder / "trace.json");

  std::vector<double> ends;
  for (const Trace::Task& task : trace.tasks) {
    if (trace.codelets[task.codelet] == "turn") ends.push_back(task.end());
  }
  ASSERT_GE(ends.size(), 20);
  EXPECT_EQ(count_tasks(trace, "turn", "cuda"), std::ssize(ends));
  const auto [first, last] = std::ranges::minmax(ends);
  double bytes = 0;
  for (const Trace::Transfer& transfer : trace.transfers)
    bytes += transfer.start > first && transfer.start < last ? transfer.bytes : 0;
  EXPECT_LE(bytes, 8 * ends.size());
}

}  // namespace
}  // namespace tessera::test
