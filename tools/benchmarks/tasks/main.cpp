// What a task costs in a recorded graph and submitted by itself, against bare StarPU, OpenMP and Taskflow.

#include <fmt/core.h>

#include <bit>
#include <numeric>

#include <tessera/runtime.hpp>

#include "contender.hpp"

namespace bench {

[[gnu::noinline]] double update(int iterations, double left, double middle, double right) {
  double value = (left + middle + right) / 3;
  for (int i = 0; i < iterations; ++i) value = value * (1 - 1e-8) + 1e-7;
  return value;
}

std::vector<double> Pattern::first_values() const {
  std::vector<double> values(static_cast<std::size_t>(cells) * line);
  for (int k = 0; k < cells; ++k) values[k * line] = std::sin(k);
  return values;
}

Timed time_from_start(const Pattern& pattern, std::vector<double>& values, int runs,
                      const std::function<void()>& run) {
  double seconds = 0;
  for (int k = 0; k < runs; ++k) {
    std::ranges::copy(pattern.first_values(), values.begin());
    seconds = seconds_of(run);
  }
  return {seconds, std::accumulate(values.begin(), values.end(), 0.0)};
}

namespace {

constexpr int rounds = 7;

/// Each adds one step to a pattern of 2 `width` cells.
using Step = void (*)(std::vector<Pattern::Task>& tasks, int width, int step);

/// A ring, whose cells need their neighbours.
void stencil(std::vector<Pattern::Task>& tasks, int width, int step) {
  const int from = step % 2 * width;
  for (int i = 0; i < width; ++i)
    tasks.push_back({from + (i + width - 1) % width, from + i, from + (i + 1) % width, width - from + i});
}

/// Up a binary tree, and down again.
void tree(std::vector<Pattern::Task>& tasks, int width, int /*step*/) {
  for (int node = width - 1; node >= 1; --node) tasks.push_back({2 * node, 2 * node + 1, 0, node});
  for (int node = 2; node < 2 * width; ++node) tasks.push_back({node / 2, 0, 0, node});
}

/// Butterflies, whose distance doubles with each step.
void fft(std::vector<Pattern::Task>& tasks, int width, int step) {
  const int from = step % 2 * width, distance = 1 << step % std::countr_zero<unsigned>(width);
  for (int i = 0; i < width; ++i)
    tasks.push_back({from + i, from + i, from + (i ^ distance), width - from + i});
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

Timed run_serially(const Pattern& pattern) {
  std::vector<double> values = pattern.first_values();
  const auto cell = [&](int k) -> double& { return values[Pattern::line * k]; };
  return time_from_start(pattern, values, 1, [&] {
    for (const auto [left, middle, right, result] : pattern.tasks)
      cell(result) = update(pattern.iterations, cell(left), cell(middle), cell(right));
  });
}

Timed run_serially(const Loop& loop) {
  std::array<double, Loop::tasks> cells{};
  const double seconds = seconds_of([&] {
    for (int round = 0; round < loop.rounds; ++round) {
      for (double& cell : cells) cell = update(loop.iterations, cell, cell, 0);
    }
  });
  return {seconds, loop.has_sum ? std::accumulate(cells.begin(), cells.end(), 0.0) : cells[0]};
}

/// A job, with the time and the result of serial code.
template <class Job>
struct Case {
  explicit Case(Job given) : job(std::move(given)), serial(run_serially(job)) {
    serial.seconds = median({serial.seconds, run_serially(job).seconds, run_serially(job).seconds});
  }

  void add(const std::string& name, Timed timed) {
    if (!(std::abs(timed.result - serial.result) <= 1e-12 * std::abs(serial.result)))
      throw tessera::Error(name + " gave a wrong result");
    seconds[name].push_back(timed.seconds);
  }

  Job job;
  Timed serial;
  std::map<std::string, std::vector<double>> seconds;
};

/// One pattern with ever longer tasks.
std::vector<Case<Pattern>> sweep_of(Step step, int threads) {
  const auto width = static_cast<int>(std::bit_ceil<unsigned>(8 * threads));
  std::vector<Case<Pattern>> sweep;
  for (int iterations = 32; iterations <= 32'768; iterations *= 2) {
    Pattern pattern{2 * width, {}, iterations};
    for (int k = 0; std::ssize(pattern.tasks) < width * std::clamp(300'000 / iterations, 20, 500); ++k)
      step(pattern.tasks, width, k);
    sweep.emplace_back(std::move(pattern));
  }
  return sweep;
}

/// The task time at which efficiency reaches 80% for good, between the two sizes around it.
std::string smallest_efficient(const std::vector<Case<Pattern>>& sweep, const std::string& name,
                               int threads) {
  const auto efficiency = [&](std::size_t k) {
    return sweep[k].serial.seconds / threads / median(sweep[k].seconds.at(name));
  };
  const auto microseconds = [&](std::size_t k) {
    return 1e6 * sweep[k].serial.seconds / static_cast<double>(sweep[k].job.tasks.size());
  };
  std::size_t k = sweep.size();
  while (k > 0 && efficiency(k - 1) >= 0.8) --k;
  if (k == sweep.size()) return fmt::format("over {:.0f}", microseconds(k - 1));
  if (k == 0) return fmt::format("under {:.2f}", microseconds(0));
  return fmt::format("{:.2f}", std::lerp(microseconds(k - 1), microseconds(k),
                                         (0.8 - efficiency(k - 1)) / (efficiency(k) - efficiency(k - 1))));
}

void run() {
  const int threads = tessera::Runtime({.gpus = 0}).machine().threads;
  std::array sweeps = {sweep_of(stencil, threads), sweep_of(tree, threads), sweep_of(fft, threads)};
  constexpr int trial = 4000, loop_rounds = 1000;
  const double trial_seconds = Case(Loop{trial, 100}).serial.seconds / 100 / Loop::tasks;
  const auto iterations = static_cast<int>(trial * 10e-6 / trial_seconds);
  std::array loops = {Case(Loop{iterations, loop_rounds}), Case(Loop{iterations, loop_rounds, true})};

  const std::vector<std::pair<std::string, std::unique_ptr<Contender> (*)(int)>> contenders = {
      {"Tessera, recorded", start_recorded},
      {"Tessera, submitted", start_submitted},
      {"bare StarPU", start_starpu},
#ifdef BENCH_WITH_TASKFLOW
      {"Taskflow", start_taskflow},
#endif
      {"OpenMP tasks", start_openmp}};
  std::map<std::string, std::vector<double>> empty;
  for (int round = 0; round < rounds; ++round) {
    for (const auto& [name, start] : contenders) {
      const std::unique_ptr<Contender> contender = start(threads);
      empty[name].push_back(contender->time_empty_tasks() / Contender::empty_tasks);
      for (std::vector<Case<Pattern>>& sweep : sweeps) {
        for (Case<Pattern>& each : sweep) each.add(name, contender->time_pattern(each.job));
      }
    }
  }

  // The time that a cache line takes between two virtual cores changes from second to second.
  for (int round = 0; round < 5 * rounds; ++round) {
    for (const auto& [name, start] : contenders) {
      const std::unique_ptr<Contender> contender = start(threads);
      for (Case<Loop>& each : loops) each.add(name, contender->time_loop(each.job));
    }
  }

  fmt::print(
      "{} workers; medians of {} rounds taken in turn; times in µs; the loop takes serial code {:.1f}\n\n",
      threads, rounds, 1e6 * loops[0].serial.seconds / loop_rounds);
  fmt::print(
      "| Runtime | Empty task | Smallest at 80%: stencil | tree | FFT | Loop | Over OpenMP | With a sum | "
      "Over "
      "OpenMP |\n|---|---|---|---|---|---|---|---|---|\n");
  for (const auto& [name, start] : contenders) {
    fmt::print("| {} | {:.3f} |", name, 1e6 * median(empty[name]));
    for (const auto& sweep : sweeps) fmt::print(" {} |", smallest_efficient(sweep, name, threads));
    for (const Case<Loop>& each : loops) {
      const double seconds = median(each.seconds.at(name));
      fmt::print(" {:.1f} | {:.2f} |", 1e6 * seconds / loop_rounds,
                 seconds / median(each.seconds.at(contenders.back().first)));
    }
    fmt::print("\n");
  }
}

}  // namespace
}  // namespace bench

int main() try { bench::run(); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
