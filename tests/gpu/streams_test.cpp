// Streams, temporaries, copies and contexts, as the simulator counts them.

#include <numeric>
#include <thread>

#include "gpu/codelets.hpp"
#include "gpu/support.hpp"

namespace tessera::test {
namespace {

using SimulatedStreams = SimulatedGpuTest;

TEST_F(SimulatedStreams, IndependentTasksRunSideBySideUnlessThereIsOneStream) {
  for (const int streams : {1, 4}) {
    RuntimeOptions options = on(1);
    options.gpu_streams = streams;
    Runtime runtime(options);
    controls->counts = {};
    std::vector<double> values(64, 1);
    Vector<double> x(runtime, values, 4);
    // They all become ready when the first ends.
    const Codelet gate("gate", [](List<InOut<double>> /*all*/) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    });
    runtime.submit(gate, x);
    for (Index k = 0; k < 8 * x.tiles(); ++k) runtime.submit({.gpu = 0}, doubling(), x.tile(k % x.tiles()));
    runtime.wait();
    EXPECT_THAT(values, testing::Each(256));
    EXPECT_EQ(controls->counts.busy_streams > 1, streams > 1);
  }
}

TEST_F(SimulatedStreams, AMissingWaitBetweenStreamsGivesAWrongResultInSomeOrder) {
  enum class Forgotten : std::uint8_t { nothing, before_reading, before_overwriting };
  const auto wrong_orders = [&](Forgotten forgotten) {
    // With x = (a, b): a ← 2a on the side, b ← b + a, and a ← 2a on the side again.
    const auto codelet = with_cuda_body("two streams", [=](CudaContext& gpu, InOut<double> x) {
      const CudaContext side = gpu.fork();
      add(side, 1, x.data(), x.data());
      if (forgotten != Forgotten::before_reading) gpu.wait_for(side);
      add(gpu, 1, x.data(), x.data() + 1);
      if (forgotten != Forgotten::before_overwriting) side.wait_for(gpu);
      add(side, 1, x.data(), x.data());
    });
    Runtime runtime(on(1));
    return std::ranges::count_if(orders, [&](simulator::Order order) {
      controls->order = order;
      std::vector<double> values = {1, 10};
      Vector<double> x(runtime, values);
      runtime.submit({.gpu = 0}, codelet, x);
      runtime.wait();
      return values != std::vector<double>{4, 12};
    });
  };
  EXPECT_EQ(wrong_orders(Forgotten::nothing), 0);
  EXPECT_GT(wrong_orders(Forgotten::before_reading), 0);
  EXPECT_GT(wrong_orders(Forgotten::before_overwriting), 0);
}

TEST_F(SimulatedStreams, TemporariesOfAllStreamsTogetherStayUnderAQuarterOfTheLimit) {
  constexpr std::size_t limit = 16 << 20, each = 3 << 20;
  const auto taking = [](std::size_t bytes) {
    return with_cuda_body("taking", [=](CudaContext& gpu, InOut<double> x) {
      const std::shared_ptr<std::byte> space = gpu.allocate(bytes);
      for (int k = 0; k < 3; ++k) add(gpu, x.size(), x.data(), x.data());
    });
  };
  Runtime runtime(on(1, limit));
  controls->order = simulator::Order::in_turn;
  Vector<double> x(runtime, 32, 1);
  for (const std::size_t bytes : {each / 4, each}) {
    controls->counts = {};
    for (Index k = 0; k < 4 * x.tiles(); ++k)
      runtime.submit({.gpu = 0}, taking(bytes), x.tile(k % x.tiles()));
    runtime.wait();
    EXPECT_LE(controls->counts.temporary_bytes, limit / 4);
    EXPECT_GT(controls->counts.temporary_bytes, each / 4);
  }
  runtime.submit({.gpu = 0}, taking(2 * each), x.tile(0));
  EXPECT_THAT(refusal<Error>([&] { runtime.wait(); }), HasSubstr("of temporaries"));
}

TEST_F(SimulatedStreams, LargeCopiesOfPageableMemoryGoThroughPinnedBuffers) {
  Runtime runtime(on(1));
  // Columns that are shorter and longer than a buffer, with gaps between them.
  for (const auto& [rows, cols] : {std::pair<Index, Index>{700, 1900}, {600'000, 2}, {1'300'001, 1}}) {
    for (const simulator::Order order : orders) {
      controls->order = order;
      DenseMatrix<double> whole(rows + 3, cols);
      std::iota(whole.values().begin(), whole.values().end(), 0.0);
      {
        TiledMatrix<double> A(runtime, whole.view().block(0, 0, rows, cols), untiled, untiled);
        runtime.submit({.gpu = 0}, doubling(), A);
      }
      Index wrong = 0;
      for (Index k = 0; const double value : whole.values()) {
        wrong += value == (k % whole.rows() < rows ? 2 : 1) * static_cast<double>(k) ? 0 : 1;
        ++k;
      }
      EXPECT_EQ(wrong, 0) << rows;
    }
  }
  EXPECT_EQ(controls->counts.pageable_bytes, 0);
  EXPECT_EQ(runtime.traffic().bytes_to_gpus, orders.size() * 8 * (700 * 1900 + 1'200'000 + 1'300'001));
  EXPECT_EQ(runtime.traffic().bytes_from_gpus, runtime.traffic().bytes_to_gpus);
}

TEST_F(SimulatedStreams, ResultsStartForHomeWhileOtherTasksStillRun) {
  Runtime runtime(on(1));
  Vector<double> x(runtime, 100), y(runtime, 1);
  const auto until = [](const auto& condition) {
    for (int tries = 0; tries < 20'000 && !condition(); ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return condition();
  };
  bool came_early = false;
  // The wait below has surely begun when this ends.
  const Codelet delay(
      "delay", [](InOut<double> /*x*/) { std::this_thread::sleep_for(std::chrono::milliseconds(300)); });
  const Codelet last("last", [&](InOut<double> /*y*/) {
    came_early = until([&] { return runtime.traffic().bytes_from_gpus > 0; });
  });
  runtime.submit({.priority = 1}, delay, x);
  runtime.submit({.gpu = 0}, doubling(), x);
  runtime.submit(last, y);
  runtime.wait();
  EXPECT_TRUE(came_early);
}

TEST_F(SimulatedStreams, TheSubmitterDoesNotWaitForTilesThatOnlyTheDeviceUses) {
  Runtime runtime(on(1));
  std::atomic<bool> has_submitted = false;
  bool ran_ahead = false;
  const Codelet gate("gate", [&](InOut<double> /*token*/) {
    for (int tries = 0; tries < 20'000 && !has_submitted; ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ran_ahead = has_submitted;
  });
  const auto write = Codelet("write", [](In<double> /*token*/, Out<double> /*tile*/) {
                     }).on_cuda([](CudaContext& /*gpu*/, In<double> /*token*/, Out<double> /*tile*/) {});
  Vector<double> token(runtime, 1);
  runtime.submit(gate, token);
  for (int k = 0; k < 10; ++k) {
    Vector<double> tile(runtime, Runtime::slack_bytes_per_worker / 4, untiled, Fill::none);
    runtime.submit({.device = Device::cuda}, write, token, tile);
    tile.release();
  }
  has_submitted = true;
  runtime.wait();
  EXPECT_TRUE(ran_ahead);
}

TEST_F(SimulatedStreams, ContextsAndHandlesAreMadeOnlyWhereATaskNeedsThem) {
  cudaSetDevice(0);
  for (const Device device : {Device::cpu, Device::cuda}) {
    controls->counts = {};
    {
      Runtime runtime({.threads = 1, .gpu_ids = {1}});
      std::vector<double> values(1 << 20, 1);
      Vector<double> x(runtime, values), own(runtime, 1 << 20);
      // The runtime's own memory is pinned on the way.
      for (int k = 0; k < 6; ++k) {
        runtime.submit({.device = device}, doubling(), k == 0 ? x : own);
        runtime.wait();
      }
      EXPECT_EQ(values[0], 2);
    }
    EXPECT_EQ(controls->counts.contexts, device == Device::cuda ? 2 : 0);
    EXPECT_EQ(controls->counts.library_handles > 0, device == Device::cuda);
  }
}

}  // namespace
}  // namespace tessera::test
