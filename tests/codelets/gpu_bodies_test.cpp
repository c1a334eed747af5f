// Runs the catalogue with the CUDA bodies of the codelets that are written once, and their kernels on host
// threads, so that the sanitizers see them. This file's codelets take the place of the library's when the
// program is linked.

#include <gtest/gtest.h>

#include <tessera/catalogue.hpp>

#include "support/host_blas.hpp"

namespace tessera::test {

std::atomic<Index> bodies_run = 0;

HostGpu host_gpu() {
  static CudaContext no_device;
  ++bodies_run;
  return {no_device};
}

}  // namespace tessera::test

#undef TESSERA_WITH_CUDA
#define TESSERA_HOST_WORKER test::host_gpu()
// NOLINTBEGIN(bugprone-suspicious-include)
#include "blas/codelets.cpp"
#include "qr/codelets.cpp"
#include "statistics/codelets.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace tessera::test {
namespace {

void check_every(std::size_t step, const catalogue::Routine& routine, const catalogue::Constraints& given) {
  Runtime runtime({.threads = 1, .gpus = 0});
  const std::vector<catalogue::Arguments> all = sweep(routine, given);
  bodies_run = 0;
  for (std::size_t k = 0; k < all.size(); k += step)
    EXPECT_EQ(check(runtime, routine, all[k], Device::cpu).failure, "") << command_line(routine, all[k]);
  EXPECT_GT(bodies_run, 0) << routine.name;
}

TEST(GpuBodies, MatchTheReferences) {
  // Every launch starts threads, so this takes a part of each sweep, with few tiles.
  for (const catalogue::Routine& routine : catalogue::routines()) {
    if (!routine.name.starts_with("sp")) check_every(7, routine, {{"tile", {"16"}}});
  }
}

TEST(GpuBodies, BatchesOfSmallFrontsMatchTheReference) {
  check_every(3, catalogue::find_routine("spqr"), {{"batches", {"yes"}}, {"tile", {"auto"}}, {"n", {"150"}}});
}

TEST(GpuBodies, LargeFrontsMatchTheReference) {
  check_every(3, catalogue::find_routine("spqr"),
              {{"batches", {"panels"}}, {"tile", {"auto"}}, {"n", {"50"}}});
}

}  // namespace
}  // namespace tessera::test
