#include <tessera/sparse_qr.hpp>

#include "qr_harness.hpp"

int main(int argc, char** argv) {
  return bench::guarded([&] {
    const bench::Problem problem = bench::load_problem(argc, argv);
    const bench::MemoryMeter memory;
    tessera::Runtime runtime({.gpus = 0});
    bench::measure(problem, memory, [&] {
      auto [x, summary] = tessera::least_squares(runtime, problem.A, problem.b, {.solution = tessera::Solution::basic});
      if (std::getenv("K_SHOW")) std::fprintf(stderr, "%s a %.1f f %.1f s %.1f fronts %ld tiled %ld R %.3g plan %.0fMB Gf/s %.1f\n", tessera::name_of(summary.ordering).data(), summary.seconds.analyse * 1e3, summary.seconds.factorize * 1e3, summary.seconds.solve * 1e3, summary.fronts, summary.tiled_fronts, (double)summary.r_entries, summary.planned_bytes / 1e6, summary.flops / summary.seconds.factorize / 1e9); //LAP
      return bench::Answer{std::move(x), summary.rank, summary.flops};
    });
  });
}
