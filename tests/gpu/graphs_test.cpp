// What the library's graphs move, and where they run. `tessera check` holds their results to the references.

#include "gpu/codelets.hpp"
#include "gpu/support.hpp"

namespace tessera::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

using GpuGraphs = GpuTest;

TEST_F(GpuGraphs, ProblemsLargerThanTheDevicesMemoryFinish) {
  Runtime runtime(on(visible_gpus(), 8 << 20));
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

TEST_F(GpuGraphs, ARecordedGraphGivesWhatItsTasksWouldWhenItsDataMoveOrItsTemporariesStartAgain) {
  Runtime runtime(on(1, 16 << 20));
  std::vector<double> values(1000, 1);
  Vector<double> x(runtime, values);
  const auto accumulate = Codelet("accumulate", [](In<double> /*x*/, InOut<double> /*y*/) {
                            FAIL();
                          }).on_cuda([](CudaContext& gpu, In<double> from, InOut<double> to) {
    const std::shared_ptr<std::byte> unused = gpu.allocate(100);
    add(gpu.fork(), from.size(), from.data(), to.data());
  });
  const Codelet less_one("less one", [](InOut<double> y) { y[0] -= 1; });
  // x ← 3x, and then one less in its first entry.
  const Graph graph = runtime.record([&] {
    Vector<double> sum(runtime, x.size());
    for (int k = 0; k < 2; ++k) runtime.submit({.gpu = 0}, accumulate, x, sum);
    runtime.submit({.device = Device::cuda}, accumulate, sum, x);
    runtime.submit(less_one, x);
  });
  for (int k = 0; k < 2; ++k) {
    graph.launch(3);
    runtime.wait();
    // These push its data off the device.
    Vector<double> others(runtime, 3 << 20, 1 << 17);
    for (Index i = 0; i < others.tiles(); ++i) runtime.submit({.gpu = 0}, doubling(), others.tile(i));
    runtime.wait();
  }
  EXPECT_EQ(std::pair(values[0], values[999]), std::pair(365.0, 729.0));
}

using SimulatedGraphs = SimulatedGpuTest;

TEST_F(SimulatedGraphs, AConjugateGradientIterationIsOneGraphLaunch) {
  Runtime runtime(on(1));
  const SparseOperator<double> A(runtime, stencil_matrix<double>(std::array<Index, 3>{8, 8, 8}, 3),
                                 {.device = Device::cuda});
  const Blas<double> blas(runtime, {.device = Device::cuda});
  Vector<double> x(runtime, A.partition()), r(runtime, A.partition()), p(runtime, A.partition()),
      q(runtime, A.partition());
  Vector<double> rr(runtime, 1), old_rr(runtime, 1), pq(runtime, 1), ratio(runtime, 1), negated(runtime, 1);
  const DenseMatrix<double> solution = random_dense<double>(A.rows(), 1);
  A.multiply(solution, r.values());
  std::ranges::copy(r.values(), p.values().begin());
  // quotient ← sign · a / b
  const auto divide =
      Codelet("divide", [](double /*sign*/, In<double>, In<double>, Out<double>) {
        FAIL();
      }).on_cuda([](CudaContext& gpu, double sign, In<double> a, In<double> b, Out<double> quotient) {
        cudaMemcpyAsync(quotient.data(), a.data(), sizeof(double), cudaMemcpyDeviceToDevice, gpu.stream);
        cublasDtrsm(gpu.cublas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT,
                    1, 1, &sign, b.data(), 1, quotient.data(), 1);
      });
  const TaskOptions there{.device = Device::cuda};
  const Graph iteration = runtime.record([&] {
    blas.submit_dot(r, r, old_rr);
    A.submit_multiply(p, q);
    blas.submit_dot(p, q, pq);
    runtime.submit(there, divide, 1.0, old_rr, pq, ratio);
    runtime.submit(there, divide, -1.0, old_rr, pq, negated);
    blas.submit_axpy(ratio, p, x);
    blas.submit_axpy(negated, q, r);
    blas.submit_dot(r, r, rr);
    runtime.submit(there, divide, 1.0, rr, old_rr, ratio);
    blas.submit_scal(ratio, p);
    blas.submit_axpy(1.0, r, p);
  });
  iteration.launch(2);
  runtime.wait(x, Fetch::no);
  const Traffic before = runtime.traffic();
  controls->counts = {};
  constexpr int iterations = 50;
  iteration.launch(iterations);
  runtime.wait(x, Fetch::no);
  EXPECT_EQ(controls->counts.graph_launches, iterations);
  EXPECT_EQ(controls->counts.launches, 0);
  EXPECT_EQ(runtime.traffic().bytes_to_gpus + runtime.traffic().bytes_from_gpus,
            before.bytes_to_gpus + before.bytes_from_gpus);
  runtime.wait(x);
  EXPECT_THAT(x.values(), Pointwise(DoubleNear(1e-6), solution.values()));
}

}  // namespace
}  // namespace tessera::test
