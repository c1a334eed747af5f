#pragma once

// What the two programs behind `tools/bench qr` share, so that they are measured alike. Each is run as
// PROGRAM A.mtx [B.mtx], and prints one line: seconds, peak bytes, backward error, rank, flops.

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <string>

#include <tessera/generate.hpp>
#include <tessera/io.hpp>

namespace bench {

struct Problem {
  tessera::SparseMatrix<double> A;
  tessera::DenseMatrix<double> b;
};

struct Answer {
  tessera::DenseMatrix<double> x;
  tessera::Index rank = 0;
  double flops = 0;
};

inline Problem load_problem(int argc, char** argv) {
  if (argc < 2 || argc > 3) throw tessera::InputError("usage: PROGRAM A.mtx [B.mtx]");
  Problem problem{tessera::read_sparse<double>(argv[1]), {}};
  problem.b =
      argc == 3 ? tessera::read_dense<double>(argv[2]) : tessera::random_dense<double>(problem.A.rows(), 1);
  return problem;
}

/// The most resident memory that the process has had since this was made, beyond what it had then.
class MemoryMeter {
 public:
  MemoryMeter() {
    malloc_trim(0);
    std::ofstream("/proc/self/clear_refs") << "5";  // Resets the high-water mark.
    before_ = high_water_mark();
  }
  double peak_bytes() const { return high_water_mark() - before_; }

 private:
  static double high_water_mark() {
    std::ifstream status("/proc/self/status");
    double kibibytes = 0;
    for (std::string word; status >> word;) {
      if (word == "VmHWM:") status >> kibibytes;
    }
    return kibibytes * 1024;
  }

  double before_ = 0;
};

/// Memory is that of the first solve. Time is the best of at least two and up to ten, within three seconds.
template <class Solve>
void measure(const Problem& problem, const MemoryMeter& memory, Solve solve) {
  double best = INFINITY;
  double total = 0;
  double peak = 0;
  Answer answer;
  for (int run = 0; run < 2 || (run < 10 && total < 3); ++run) {
    const auto start = std::chrono::steady_clock::now();
    answer = solve();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (run == 0) peak = memory.peak_bytes();
    best = std::min(best, seconds);
    total += seconds;
  }
  const double error = tessera::measure_accuracy<double>(problem.A, answer.x, problem.b).backward_error;
  std::printf("%.6g %.0f %.3g %lld %.4g\n", best, peak, error, static_cast<long long>(answer.rank),
              answer.flops);
}

template <class Run>
int guarded(Run run) {
  try {
    run();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace bench
