#pragma once

// These tests need a GPU, real or simulated, and are skipped without one.

#include <cuda_runtime_api.h>

#include <tessera/tessera.hpp>
#include <tessera/trace.hpp>

#include "simulator/controls.hpp"
#include "support/support.hpp"

namespace tessera::test {

inline int visible_gpus() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

class GpuTest : public FolderTest {
 protected:
  void SetUp() override {
    if (visible_gpus() == 0) GTEST_SKIP() << "there is no GPU";
  }

  static RuntimeOptions on(int gpus, std::optional<std::size_t> memory = {}) {
    return {.threads = 1, .gpus = gpus, .gpu_memory_limit = memory, .profile = ""};
  }

  Trace trace_of(const std::function<void()>& run) const {
    Tracing tracing(folder / "trace.json");
    run();
    tracing.finish();
    return read_trace(folder / "trace.json");
  }
};

/// For tests that count what a device is given, or choose the order of its streams.
class SimulatedGpuTest : public GpuTest {
 protected:
  void SetUp() override {
    if (controls == nullptr) GTEST_SKIP() << "there is no simulated GPU";
    *controls = {};
  }
  void TearDown() override {
    if (controls != nullptr) *controls = {};
  }

  simulator::Controls* controls = simulator::find_controls();
  static constexpr std::array orders = {simulator::Order::others_last, simulator::Order::others_first,
                                        simulator::Order::in_turn};
};

/// Of the transfers whose route starts with that text, as in "host to".
inline double bytes_moved(const Trace& trace, std::string_view route) {
  double bytes = 0;
  for (const Trace::Transfer& transfer : trace.transfers)
    bytes += trace.routes[transfer.route].starts_with(route) ? transfer.bytes : 0;
  return bytes;
}

inline Index count_tasks(const Trace& trace, std::string_view codelet, std::string_view kind) {
  return std::ranges::count_if(trace.tasks, [&](const Trace::Task& task) {
    return trace.codelets[task.codelet] == codelet && trace.lanes[task.lane].kind == kind;
  });
}

}  // namespace tessera::test
