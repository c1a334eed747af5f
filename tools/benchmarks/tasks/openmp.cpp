#include <omp.h>

#include "contender.hpp"

namespace bench {
namespace {

class WithOpenMP final : public Contender {
 public:
  explicit WithOpenMP(int threads) : threads_(threads) {
    in_region([] {});
  }
  // Its threads would otherwise spin into the next contender's time.
  ~WithOpenMP() override { omp_pause_resource_all(omp_pause_soft); }

  double time_empty_tasks() override {
    return seconds_of([&] {
      in_region([] {
        for (int i = 0; i < empty_tasks; ++i) {
#pragma omp task
          asm volatile("");
        }
      });
    });
  }

  Timed time_pattern(const Pattern& pattern) override {
    std::vector<double> values = pattern.first_values();
    const auto cell = [&](int k) { return &values[Pattern::line * k]; };
    return time_from_start(pattern, values, 1, [&] {
      in_region([&] {
        for (const auto [left, middle, right, result] : pattern.tasks)
          submit_step(pattern.iterations, cell(left), cell(middle), cell(right), cell(result));
      });
    });
  }

  Timed time_loop(const Loop& loop) override {
    std::vector<double> values(Loop::tasks * Pattern::line);
    double sum = 0;
    const double seconds = seconds_of([&] {
      in_region([&] {
        for (int round = 0; round < loop.rounds; ++round) {
          if (loop.has_sum) {
            sum = change_and_add(loop.iterations, values.data());
          } else {
            change(loop.iterations, values.data());
          }
        }
      });
    });
    return {seconds, loop.has_sum ? sum : values[0]};
  }

 private:
  void in_region(const std::function<void()>& submit) const {
#pragma omp parallel num_threads(threads_)
#pragma omp single
    submit();
  }

  static void submit_step(int iterations, const double* left, const double* middle, const double* right,
                          double* result) {
#pragma omp task depend(in : left[0], middle[0], right[0]) depend(out : result[0])
    *result = update(iterations, *left, *middle, *right);
  }

  static void change(int iterations, double* values) {
    for (double* cell = values; cell < values + Loop::tasks * Pattern::line; cell += Pattern::line) {
#pragma omp task
      *cell = update(iterations, *cell, *cell, 0);
    }
#pragma omp taskwait
  }

  static double change_and_add(int iterations, double* values) {
    double sum = 0;
#pragma omp taskgroup task_reduction(+ : sum)
    for (double* cell = values; cell < values + Loop::tasks * Pattern::line; cell += Pattern::line) {
#pragma omp task in_reduction(+ : sum)
      sum += * cell = update(iterations, *cell, *cell, 0);
    }
    return sum;
  }

  int threads_;
};

}  // namespace

std::unique_ptr<Contender> start_openmp(int threads) {
  return std::make_unique<WithOpenMP>(threads);
}

}  // namespace bench
