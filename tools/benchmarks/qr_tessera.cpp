#include <tessera/sparse_qr.hpp>

#include "qr_harness.hpp"

int main(int argc, char** argv) {
  return bench::guarded([&] {
    const bench::Problem problem = bench::load_problem(argc, argv);
    const bench::MemoryMeter memory;
    tessera::Runtime runtime({.gpus = 0});
    bench::measure(problem, memory, [&] {
      auto [x, summary] =
          tessera::least_squares(runtime, problem.A, problem.b, {.solution = tessera::Solution::basic});
      return bench::Answer{std::move(x), summary.rank, summary.flops};
    });
  });
}
