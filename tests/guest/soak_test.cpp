#include <malloc.h>

#include "guest/jobs.hpp"
#include "support/runtime.hpp"
#include "support/support.hpp"

namespace {

/// Once so many more arrays have been allocated, by any thread, the next one fails.
std::atomic<long> arrays_until_failure = -1;

}  // namespace

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void* operator new(std::size_t bytes) {
  constexpr std::size_t least_array_bytes = 1024;
  void* const memory =
      bytes >= least_array_bytes && arrays_until_failure-- == 0 ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept {
  std::free(memory);
}
void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}
#endif

namespace tessera::test {
namespace {

double resident_bytes() {
  malloc_trim(0);
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

/// A chain of tasks of which one may throw. Returns how many ran.
int run_chain(Runtime& runtime, int failing) {
  static const Codelet step("step", [](bool fails, InOut<int> count, Scratch<char> /*room*/) {
    if (fails) throw Error("as planned");
    ++count[0];
  });
  Vector<int> count(runtime, 1);
  for (int k = 0; k < 20; ++k) runtime.submit(step, k == failing, count, 1000 * k);
  EXPECT_EQ(refusal<Error>([&] { runtime.wait(count); }),
            failing < 20 ? "task 'step': as planned" : "nothing was thrown");
  return count.values()[0];
}

/// The runtime keeps a bounded number of StarPU's handles for later data. How many the jobs would leave there
/// depends on timing, so this leaves the most.
void fill_spare_handles(Runtime& runtime) {
  static const Codelet touch("touch", [](Out<int> entry) { entry[0] = 0; });
  constexpr Index tiles = 4096;
  Vector<int> entries(runtime, Partition(tiles, 1));
  for (Index k = 0; k < tiles; ++k) runtime.submit(touch, entries.tile(k));
  runtime.wait();
}

TEST(Soak, TenThousandJobsWithFailuresLeaveMemoryFlat) {
  RuntimeOptions options = runtime_options();
  options.memory_limit = 64'000'000;
  Runtime runtime(options);
  fill_spare_handles(runtime);
  std::mt19937 random(1);
  int refused_by_limit = 0, refused_by_system = 0;
  double resident = 0, in_heap = 0;
  for (Index job = 0; job < 10'000; ++job) {
    if (job == 2000) std::tie(resident, in_heap) = std::pair(resident_bytes(), mallinfo2().uordblks);
    const auto trouble = random() % 8;
    if (trouble == 0) {
      const auto failing = static_cast<int>(random() % 25);
      ASSERT_EQ(run_chain(runtime, failing), std::min(failing, 20));
      continue;
    }
    const auto taken = runtime.set_aside(trouble == 1 ? *options.memory_limit - random() % 200'000 : 0);
    if (trouble == 2 || trouble == 3)
      arrays_until_failure = static_cast<long>(random() % (2 << random() % 7));
    try {
      const double error = error_of_job(runtime, job);
      arrays_until_failure = -1;
      ASSERT_LT(error, 1e-9) << "job " << job;
    } catch (const MemoryError&) {
      ++refused_by_limit;
    } catch (const std::bad_alloc&) {
      ++refused_by_system;
    }
  }
  EXPECT_GT(refused_by_limit, 100);
  EXPECT_EQ(runtime.memory_left(), options.memory_limit);
#ifndef __SANITIZE_ADDRESS__
  EXPECT_GT(refused_by_system, 100);
  EXPECT_LT(mallinfo2().uordblks, in_heap + 100e3);
  EXPECT_LT(resident_bytes(), resident + 4e6);
#endif
  fmt::print(
      "{} jobs met the limit and {} a failed allocation; since job 2000 the heap grew by {} bytes, and the "
      "process by {}\n",
      refused_by_limit, refused_by_system, mallinfo2().uordblks - in_heap, resident_bytes() - resident);
}

TEST(Soak, AHundredThousandLaunchesLeaveMemoryFlat) {
  Runtime runtime(runtime_options());
  const Codelet add(
      "add", [](InOut<Index> x, Reduce<Index> sum, Scratch<Index> room) { sum[0] += room[0] = ++x[0]; });
  Vector<Index> x(runtime, 4, 1), sum(runtime, 1);
  const Graph graph = runtime.record([&] {
    for (Index k = 0; k < x.tiles(); ++k) runtime.submit(add, x.tile(k), sum, 100);
  });
  constexpr Index warm = 20'000, launches = warm + 100'000;
  double resident = 0, in_heap = 0;
  std::size_t left = 0;
  for (Index launch = 1; launch <= launches; ++launch) {
    graph.launch();
    if (launch % 10'000 < 5000) runtime.wait();
    if (launch == warm)
      std::tie(resident, in_heap, left) =
          std::tuple(resident_bytes(), mallinfo2().uordblks, runtime.memory_left());
  }
  EXPECT_EQ(sum.values()[0], 4 * launches * (launches + 1) / 2);
  EXPECT_EQ(runtime.memory_left(), left);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  EXPECT_LT(mallinfo2().uordblks, in_heap + 300e3);
  EXPECT_LT(resident_bytes(), resident + 2e6);
#endif
}

}  // namespace
}  // namespace tessera::test
