#include <numeric>

#include "gpu/codelets.hpp"
#include "gpu/support.hpp"

namespace tessera::test {
namespace {

using GpuRuntime = GpuTest;

/// The application's own memory on a device.
class DeviceArray {
 public:
  DeviceArray(int device, const std::vector<double>& values) : size_(values.size()) {
    cudaSetDevice(device);
    EXPECT_EQ(cudaMalloc(reinterpret_cast<void**>(&data_), span().size_bytes()), cudaSuccess);
    EXPECT_EQ(cudaMemcpy(data_, values.data(), span().size_bytes(), cudaMemcpyHostToDevice), cudaSuccess);
    cudaDeviceSynchronize();
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  std::span<double> span() const { return {data_, size_}; }
  std::vector<double> values() const {
    std::vector<double> copy(size_);
    EXPECT_EQ(cudaMemcpy(copy.data(), data_, span().size_bytes(), cudaMemcpyDeviceToHost), cudaSuccess);
    return copy;
  }

 private:
  double* data_ = nullptr;
  std::size_t size_;
};

TEST_F(GpuRuntime, LeavesTheApplicationsMemoryAndCurrentDeviceAlone) {
  const int last = visible_gpus() - 1;
  const DeviceArray mine(last, {1, 2, 3});
  for (const int gpus : {0, 1}) {
    Runtime runtime(on(gpus));
    Vector<double> x(runtime, 10);
    runtime.submit({.device = Device::cuda}, doubling(), x);
    runtime.wait();
  }
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, last);
  EXPECT_EQ(mine.values(), (std::vector<double>{1, 2, 3}));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(GpuRuntime, TakesTheDevicesThatAreNamedAndRunsAPinnedTaskOnItsOwn) {
  std::vector<int> ids(visible_gpus());
  std::iota(ids.rbegin(), ids.rend(), 0);
  Runtime runtime({.threads = 1, .gpu_ids = ids});
  std::vector<double> values(100, 1);
  Vector<double> x(runtime, values);
  for (int gpu = 0; gpu < 2 * std::ssize(ids); ++gpu) {
    runtime.submit({.brief = true, .gpu = gpu % std::ssize(ids)}, doubling(), x);
    runtime.wait(x);
    EXPECT_EQ(latest_device, ids[gpu % ids.size()]);
    EXPECT_EQ(values[99], 2 << gpu);
  }
}

TEST_F(GpuRuntime, RefusesDevicesAndPinsThatCannotBeHad) {
  const auto start = [](const RuntimeOptions& options) { return refusal([&] { Runtime{options}; }); };
  EXPECT_THAT(start({.gpus = visible_gpus() + 1}), HasSubstr("can be used"));
  EXPECT_THAT(start({.gpu_ids = {visible_gpus()}}), HasSubstr("there is no GPU"));
  EXPECT_THAT(start({.gpu_ids = {0, 0}}), HasSubstr("named twice"));
  EXPECT_THAT(start({.gpus = 0, .gpu_ids = {0}}), HasSubstr("1 were named"));
  EXPECT_THAT(start({.gpu_memory_limit = 1000}), HasSubstr("at least 4 MiB"));
  EXPECT_THAT(start({.gpu_streams = 5}), HasSubstr("from 1 to 4 streams"));

  Runtime runtime(on(1, 8 << 20));
  Vector<double> small(runtime, 1), large(runtime, 1 << 20);
  const Codelet plain("plain", [](InOut<double> /*x*/) {});
  EXPECT_THAT(refusal([&] { runtime.submit({.gpu = 1}, doubling(), small); }), HasSubstr("position 1"));
  EXPECT_THAT(refusal([&] { runtime.submit({.gpu = 0}, plain, small); }), HasSubstr("no CUDA body"));
  EXPECT_THAT(refusal<MemoryError>([&] { runtime.submit({.gpu = 0}, doubling(), large); }),
              HasSubstr("'double'"));
  // A mere preference gives way.
  large.values()[7] = 1;
  runtime.submit({.device = Device::cuda}, doubling(), large);
  runtime.wait();
  EXPECT_EQ(large.values()[7], 2);
}

TEST_F(GpuRuntime, AdoptedDeviceMemoryIsUsedInPlaceAndGetsItsValuesBack) {
  const DeviceArray mine(0, std::vector<double>(1000, 1));
  Runtime runtime(on(visible_gpus()));
  Vector<double> x(runtime, mine.span(), 600);
  const Trace trace = trace_of([&] {
    runtime.submit({.gpu = 0}, doubling(), x.tile(1));
    runtime.wait(x);
  });
  EXPECT_EQ(latest_tile, &mine.span()[600]);
  EXPECT_THAT(trace.transfers, testing::IsEmpty());

  runtime.submit({.gpu = visible_gpus() - 1}, doubling(), x.tile(1));
  for (const Index tile : {0, 1})
    runtime.submit({.brief = true, .device = Device::cpu}, doubling(), x.tile(tile));
  runtime.wait();
  EXPECT_EQ(std::pair(mine.values()[599], mine.values()[600]), std::pair(2.0, 8.0));
  EXPECT_THAT(refusal([&] { Vector<double>(runtime, mine.span()); }), HasSubstr("overlaps"));
}

TEST_F(GpuRuntime, MemoryOfADeviceThatItLacksIsRefused) {
  if (visible_gpus() < 2) GTEST_SKIP() << "there is only one GPU";
  const DeviceArray mine(1, {1});
  Runtime runtime(on(1));
  EXPECT_THAT(refusal([&] { Vector<double>(runtime, mine.span()); }), HasSubstr("on GPU 1"));
}

TEST_F(GpuRuntime, ItsOwnMemoryIsPinnedOnceCopiesHaveRepaidThat) {
  Runtime runtime(on(1));
  Vector<double> x(runtime, 1 << 20);
  const auto is_pinned_after = [&](int round_trips) {
    for (int k = 0; k < round_trips; ++k) {
      runtime.submit({.gpu = 0}, doubling(), x);
      runtime.wait();
    }
    cudaPointerAttributes attributes{};
    cudaPointerGetAttributes(&attributes, x.values().data());
    return attributes.type == cudaMemoryTypeHost;
  };
  EXPECT_FALSE(is_pinned_after(1));
  EXPECT_TRUE(is_pinned_after(4));
}

TEST_F(GpuRuntime, ARefusedCallIsAnErrorOfItsTaskAlone) {
  Runtime runtime(on(1));
  std::vector<double> values = {1, 1};
  Vector<double> x(runtime, values, 1);
  const auto refused =
      with_cuda_body("refused", [](CudaContext& /*gpu*/, InOut<double> /*x*/) { cudaSetDevice(-1); });
  const auto greedy = with_cuda_body(
      "greedy", [](CudaContext& gpu, InOut<double> /*x*/) { gpu.allocate(std::size_t{1} << 44); });
  for (const auto& codelet : {refused, greedy}) {
    runtime.submit({.gpu = 0}, codelet, x.tile(0));
    runtime.submit({.gpu = 0}, doubling(), x.tile(1));
    runtime.wait(x.tile(1));
    EXPECT_THAT(refusal<Error>([&] { runtime.wait(); }),
                HasSubstr("task '" + codelet.name() + "' failed on GPU 0"));
  }
  EXPECT_EQ(values[1], 4);
}

/// These leave the device unusable or end the process, so each runs in a new one.
class GpuFaults : public GpuTest {
 protected:
  GpuFaults() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  /// Amid other tasks and their transfers. Prints what two waits throw.
  [[noreturn]] void run_among_others(const std::function<void(CudaContext&, InOut<double>)>& body,
                                     int streams = 4) const {
    std::filesystem::remove_all(folder);
    {
      RuntimeOptions options = on(1);
      options.gpu_streams = streams;
      Runtime runtime(options);
      Vector<double> x(runtime, 40'000, 1000);
      for (Index k = 0; k < 3 * x.tiles(); ++k) {
        if (k == 50) runtime.submit({.gpu = 0}, with_cuda_body("wild", body), x.tile(0));
        runtime.submit({.device = k % 3 == 0 ? Device::cpu : Device::cuda}, doubling(),
                       x.tile(k % x.tiles()));
      }
      std::cerr << refusal<Error>([&] { runtime.wait(); }) << '\n';
      std::cerr << refusal<Error>([&] { runtime.wait(x.tile(9)); }) << '\n';
    }
    std::_Exit(0);
  }
};

TEST_F(GpuFaults, AnIllegalAddressNamesItsTaskAndTheRuntimeStillEnds) {
  const auto wild = [](CudaContext& gpu, InOut<double> x) {
    const double one = 1;
    cublasDaxpy(gpu.cublas, 1000, &one, x.data(), 1, reinterpret_cast<double*>(4096), 1);
  };
  EXPECT_EXIT(run_among_others(wild), testing::ExitedWithCode(0),
              "task ('double' or )?'wild' failed on GPU 0: an illegal memory access");
  EXPECT_EXIT(run_among_others(wild, 1), testing::ExitedWithCode(0),
              "task 'wild' failed on GPU 0: an illegal memory access.*\ntask 'wild' failed on GPU 0");
}

TEST_F(GpuFaults, TheSimulationCatchesBodiesThatBreakTheRules) {
  if (simulator::find_controls() == nullptr) GTEST_SKIP() << "a real GPU lets these pass";
  using Gpu = CudaContext&;
  using X = InOut<double>;
  EXPECT_DEATH(run_among_others([](Gpu gpu, X /*x*/) { cudaStreamSynchronize(gpu.stream); }), "waited");
  EXPECT_DEATH(run_among_others([](Gpu /*gpu*/, X x) { cudaMemsetAsync(x.data(), 0, 8); }), "default stream");
  EXPECT_DEATH(
      run_among_others([](Gpu gpu, X x) { cublasDaxpy(gpu.cublas, 1, x.data(), x.data(), 1, x.data(), 1); }),
      "host pointer mode");
  EXPECT_EXIT(run_among_others([](Gpu /*gpu*/, X x) { x[0] = 1; }), testing::KilledBySignal(SIGSEGV), "");

  Runtime runtime(on(1));
  Vector<double> x(runtime, 16);
  runtime.submit({.gpu = 0},
                 with_cuda_body("narrow",
                                [](Gpu gpu, X A) {
                                  const double one = 1;
                                  EXPECT_EQ(cublasDgemm(gpu.cublas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 3, &one,
                                                        A.data(), 2, A.data(), 3, &one, A.data(), 2),
                                            CUBLAS_STATUS_INVALID_VALUE);
                                }),
                 x);
}

}  // namespace
}  // namespace tessera::test
