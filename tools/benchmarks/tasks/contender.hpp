#pragma once

// What the runtimes in `tools/bench tasks` have in common.

#include <cmath>
#include <memory>
#include <vector>

#include "race.hpp"

namespace bench {

/// Tasks that each set one cell from three. Every cell has a cache line to itself.
struct Pattern {
  static constexpr int line = 8;
  struct Task {
    int left, middle, right, result;
  };

  int cells = 0;
  std::vector<Task> tasks{};
  /// The length of a chain of dependent operations, which sets how long a task takes.
  int iterations = 0;

  std::vector<double> first_values() const;
};

double update(int iterations, double left, double middle, double right);

/// Independent tasks that each change one cell, and then a wait. With a sum, the caller needs that of the
/// cells.
struct Loop {
  static constexpr int tasks = 8;

  int iterations = 0;
  int rounds = 0;
  bool has_sum = false;
};

/// The result is compared with that of serial code.
struct Timed {
  double seconds = NAN;
  double result = 0;
};

/// A way of running tasks. It lives for one round, because a process has one StarPU at a time. Those that
/// keep a graph make it, and run it `warm_ups` times, before they are timed.
struct Contender {
  static constexpr int empty_tasks = 100'000, warm_ups = 3;

  virtual ~Contender() = default;
  virtual double time_empty_tasks() = 0;
  /// The result is the sum of the cells.
  virtual Timed time_pattern(const Pattern& pattern) = 0;
  /// The result is the last sum, or else the first cell.
  virtual Timed time_loop(const Loop& loop) = 0;
};

/// Runs a pattern from its first values, the last time with the clock.
Timed time_from_start(const Pattern& pattern, std::vector<double>& values, int runs,
                      const std::function<void()>& run);

std::unique_ptr<Contender> start_recorded(int threads);
std::unique_ptr<Contender> start_submitted(int threads);
std::unique_ptr<Contender> start_starpu(int threads);
std::unique_ptr<Contender> start_openmp(int threads);
std::unique_ptr<Contender> start_taskflow(int threads);

}  // namespace bench
