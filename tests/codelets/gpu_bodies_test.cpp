// Runs the catalogue with the CUDA bodies of the codelets that are written once: their kernels on host
// threads, and their BLAS calls through a stand-in that holds them to cuBLAS's rules. This file's codelets
// take the place of the library's when the program is linked.

#include <gtest/gtest.h>

#include <tessera/catalogue.hpp>

#include "codelets/workers.hpp"
#include "support/host_launcher.hpp"

namespace tessera::test {

struct StrictBlas {
  inline static std::atomic<Index> calls = 0;
  inline static std::atomic<Index> calls_with_device_scalars = 0;

  template <class T>
  static void call(CudaContext& /*gpu*/, const blas::Call<T>& call) {
    using blas::Form, blas::Routine;
    ++calls;
    calls_with_device_scalars += call.scalars_on_device && call.alpha != nullptr ? 1 : 0;
    EXPECT_NE(call.a.form, Form::conjugate);
    EXPECT_NE(call.b.form, Form::conjugate);
    // Host values are the body's own parameters, so they lie on this thread's stack.
    for (const T* scalar : {call.alpha, call.beta}) {
      const auto distance = reinterpret_cast<std::uintptr_t>(scalar) -
                            reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
      EXPECT_TRUE(scalar == nullptr || (distance < (1 << 16)) != call.scalars_on_device);
    }
    const auto stored_rows = [&](Form form, int rows, int cols) {
      return std::max(1, form == Form::plain ? rows : cols);
    };
    switch (call.routine) {
      case Routine::gemm:
        EXPECT_GE(call.a.step, stored_rows(call.a.form, call.m, call.k));
        EXPECT_GE(call.b.step, stored_rows(call.b.form, call.k, call.n));
        EXPECT_GE(call.c.step, call.m);
        break;
      case Routine::syr2k:
        EXPECT_EQ(call.a.form, call.b.form);
        EXPECT_GE(call.b.step, stored_rows(call.b.form, call.n, call.k));
        [[fallthrough]];
      case Routine::syrk:
        EXPECT_NE(call.a.form, Form::adjoint);
        EXPECT_GE(call.a.step, stored_rows(call.a.form, call.n, call.k));
        EXPECT_GE(call.c.step, call.n);
        break;
      case Routine::trmm:
      case Routine::trsm:
        EXPECT_GE(call.a.step, call.side == Side::left ? call.m : call.n);
        EXPECT_GE(call.c.step, call.m);
        break;
      case Routine::gemv:
      case Routine::symv:
        EXPECT_GE(call.a.step, call.routine == Routine::gemv ? call.m : call.n);
        [[fallthrough]];
      default:
        EXPECT_TRUE(call.a.step != 0 && call.b.step != 0 && call.c.step != 0);
        EXPECT_TRUE(call.routine != Routine::nrm2 || call.a.step > 0);
        EXPECT_TRUE(call.alpha != nullptr || call.scalars_on_device);
    }
    blas::call_openblas(call);
  }

  static std::shared_ptr<void> allocate(CudaContext& /*gpu*/, std::size_t bytes) {
    return {std::malloc(bytes), std::free};
  }
};

inline CudaContext no_device;

}  // namespace tessera::test

#undef TESSERA_WITH_CUDA
#define TESSERA_HOST_WORKER                         \
  GpuWorker<test::HostLauncher, test::StrictBlas> { \
    test::no_device                                 \
  }
// NOLINTBEGIN(bugprone-suspicious-include)
#include "codelets/blas/codelets.cpp"
#include "codelets/qr/codelets.cpp"
#include "codelets/statistics/codelets.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace tessera::test {
namespace {

TEST(GpuBodies, MatchTheReferencesAndKeepTheRulesOfCublas) {
  Runtime runtime({.threads = 1, .gpus = 0});
  for (const catalogue::Routine& routine : catalogue::routines()) {
    if (routine.name.starts_with("sp")) continue;
    // Every launch starts threads, so this takes a part of each sweep, with few tiles.
    const std::vector<catalogue::Arguments> all = sweep(routine, {{"tile", {"16"}}});
    for (std::size_t k = 0; k < all.size(); k += 7)
      EXPECT_EQ(check(runtime, routine, all[k], Device::cpu).failure, "") << command_line(routine, all[k]);
  }
  EXPECT_GT(StrictBlas::calls_with_device_scalars, 100);
  EXPECT_GT(StrictBlas::calls, StrictBlas::calls_with_device_scalars + 100);
}

}  // namespace
}  // namespace tessera::test
