// What a task costs through Tessera, through the same StarPU called directly, and as an OpenMP task.

#include <omp.h>
#include <starpu.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

#include <tessera/runtime.hpp>

namespace {

using tessera::In;
using tessera::Out;

constexpr int empty_tasks = 100'000;
constexpr int rounds = 7;

template <class Run>
double seconds_of(Run run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// A ring of cells, each of which needs its own and its neighbours' values from the step before.
struct Stencil {
  int cells = 0;
  int steps = 0;
  /// The length of a chain of dependent operations, which sets how long a task takes.
  int iterations = 0;

  int tasks() const { return cells * steps; }
  /// Two generations of cells, each on its own cache line.
  std::vector<double> values() const { return std::vector<double>(2 * cells * 8, 1.0); }

  /// Calls task(left, middle, right, result) with the numbers of the cells, in order.
  template <class Task>
  void for_each_task(Task task) const {
    for (int step = 0; step < steps; ++step) {
      const int from = step % 2 * cells;
      for (int i = 0; i < cells; ++i) {
        task(from + (i + cells - 1) % cells, from + i, from + (i + 1) % cells, cells - from + i);
      }
    }
  }
};

[[gnu::noinline]] double update(int iterations, double left, double middle, double right) {
  double value = (left + middle + right) / 3;
  for (int i = 0; i < iterations; ++i) value = value * 0.999 + 0.001;
  return value;
}

/// A way of running tasks. It lives for one round, because a process has one StarPU at a time.
struct Contender {
  virtual ~Contender() = default;
  virtual double time_empty_tasks() = 0;
  virtual double time_stencil(const Stencil& stencil) = 0;
};

struct WithTessera final : Contender {
  explicit WithTessera(int threads) : runtime({.threads = threads, .gpus = 0}) {}

  double time_empty_tasks() override {
    const tessera::Codelet nothing("nothing", [] {});
    return seconds_of([&] {
      for (int i = 0; i < empty_tasks; ++i) runtime.submit(nothing);
      runtime.wait();
    });
  }

  double time_stencil(const Stencil& stencil) override {
    const tessera::Codelet step(
        "step", [](int iterations, In<double> left, In<double> middle, In<double> right, Out<double> result) {
          result[0] = update(iterations, left[0], middle[0], right[0]);
        });
    std::vector<double> values = stencil.values();
    tessera::Vector<double> cells(runtime, values, 8);
    return seconds_of([&] {
      stencil.for_each_task([&](int left, int middle, int right, int result) {
        runtime.submit(step, stencil.iterations, cells.tile(left), cells.tile(middle), cells.tile(right),
                       cells.tile(result));
      });
      runtime.wait();
    });
  }

  tessera::Runtime runtime;
};

/// The cheapest way in: tasks filled in by hand, with no argument packing.
struct WithStarPU final : Contender {
  explicit WithStarPU(int threads) {
    setenv("STARPU_SILENT", "1", 1);
    starpu_conf conf{};
    starpu_conf_init(&conf);
    starpu_conf_noworker(&conf);
    conf.ncpus = threads;
    conf.sched_policy_name = "lws";
    if (starpu_init(&conf) != 0) throw tessera::Error("StarPU did not start");
  }
  ~WithStarPU() override { starpu_shutdown(); }

  static void submit(starpu_task* task) {
    if (starpu_task_submit(task) != 0) throw tessera::Error("StarPU refused a task");
  }

  double time_empty_tasks() override {
    starpu_codelet nothing;
    starpu_codelet_init(&nothing);
    nothing.cpu_funcs[0] = [](void** /*buffers*/, void* /*argument*/) {};
    return seconds_of([&] {
      for (int i = 0; i < empty_tasks; ++i) {
        starpu_task* const task = starpu_task_create();
        task->cl = &nothing;
        submit(task);
      }
      starpu_task_wait_for_all();
    });
  }

  double time_stencil(const Stencil& stencil) override {
    starpu_codelet step;
    starpu_codelet_init(&step);
    step.nbuffers = 4;
    std::fill_n(step.modes, 3, STARPU_R);
    step.modes[3] = STARPU_W;
    step.cpu_funcs[0] = [](void** buffers, void* iterations) {
      const auto cell = [&](int i) -> double& {
        return *reinterpret_cast<double*>(STARPU_VECTOR_GET_PTR(buffers[i]));
      };
      cell(3) = update(*static_cast<int*>(iterations), cell(0), cell(1), cell(2));
    };
    std::vector<double> values = stencil.values();
    std::vector<starpu_data_handle_t> cells(values.size() / 8);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      starpu_vector_data_register(&cells[i], STARPU_MAIN_RAM,
                                  reinterpret_cast<std::uintptr_t>(&values[8 * i]), 8, sizeof(double));
    }
    int iterations = stencil.iterations;
    const double seconds = seconds_of([&] {
      stencil.for_each_task([&](auto... used) {
        starpu_task* const task = starpu_task_create();
        task->cl = &step;
        task->cl_arg = &iterations;
        int slot = 0;
        ((task->handles[slot++] = cells[used]), ...);
        submit(task);
      });
      starpu_task_wait_for_all();
    });
    for (starpu_data_handle_t cell : cells) starpu_data_unregister(cell);
    return seconds;
  }
};

struct WithOpenMP final : Contender {
  explicit WithOpenMP(int count) : threads(count) {}
  // Its threads would otherwise spin into the next contender's time.
  ~WithOpenMP() override { omp_pause_resource_all(omp_pause_soft); }

  template <class Submit>
  double time_region(Submit submit) const {
    return seconds_of([&] {
#pragma omp parallel num_threads(threads)
#pragma omp single
      submit();
    });
  }

  double time_empty_tasks() override {
    return time_region([] {
      for (int i = 0; i < empty_tasks; ++i) {
#pragma omp task
        asm volatile("");
      }
    });
  }

  static void submit_step(int iterations, const double* left, const double* middle, const double* right,
                          double* result) {
#pragma omp task depend(in : left[0], middle[0], right[0]) depend(out : result[0])
    *result = update(iterations, *left, *middle, *right);
  }

  double time_stencil(const Stencil& stencil) override {
    std::vector<double> values = stencil.values();
    return time_region([&] {
      stencil.for_each_task([&](auto... used) { submit_step(stencil.iterations, &values[8 * used]...); });
    });
  }

  int threads;
};

struct Results {
  const char* name;
  std::function<std::unique_ptr<Contender>(int)> start;
  std::vector<double> empty{};
  /// For each task size, the time of each round.
  std::vector<std::vector<double>> stencil{};
};

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

/// The task time at which efficiency reaches 80% for good, between the two sizes around it.
double smallest_efficient(const std::vector<double>& task_seconds, const std::vector<double>& efficiency) {
  std::size_t k = efficiency.size();
  while (k > 0 && efficiency[k - 1] >= 0.8) --k;
  if (k == efficiency.size()) return NAN;
  if (k == 0) return task_seconds[0];
  return std::lerp(task_seconds[k - 1], task_seconds[k],
                   (0.8 - efficiency[k - 1]) / (efficiency[k] - efficiency[k - 1]));
}

void run() {
  const int threads = tessera::Runtime({.gpus = 0}).machine().threads;
  std::vector<Stencil> stencils;
  std::vector<double> task_seconds;
  for (int iterations = 125; iterations <= 64'000; iterations *= 2) {
    const Stencil stencil{8 * threads, std::clamp(2'000'000 / iterations, 60, 1000), iterations};
    std::vector<double> values = stencil.values();
    std::vector<double> serial(3);
    for (double& seconds : serial) {
      seconds = seconds_of([&] {
        stencil.for_each_task([&](int l, int m, int r, int result) {
          values[8 * result] = update(iterations, values[8 * l], values[8 * m], values[8 * r]);
        });
      });
    }
    stencils.push_back(stencil);
    task_seconds.push_back(median(serial) / stencil.tasks());
  }

  std::array contenders = {
      Results{"Tessera", [](int count) { return std::make_unique<WithTessera>(count); }},
      Results{"bare StarPU", [](int count) { return std::make_unique<WithStarPU>(count); }},
      Results{"OpenMP tasks", [](int count) { return std::make_unique<WithOpenMP>(count); }}};
  for (int round = 0; round < rounds; ++round) {
    for (Results& results : contenders) {
      const std::unique_ptr<Contender> contender = results.start(threads);
      results.stencil.resize(stencils.size());
      for (int repeat = 0; repeat < 3; ++repeat)
        results.empty.push_back(contender->time_empty_tasks() / empty_tasks);
      for (std::size_t k = 0; k < stencils.size(); ++k)
        results.stencil[k].push_back(contender->time_stencil(stencils[k]));
    }
  }

  std::printf("%d workers; medians of %d rounds taken in turn\n\n", threads, rounds);
  std::printf(
      "| Runtime | Empty task, µs | Ratio to bare StarPU | Smallest task at 80%% efficiency, µs "
      "|\n|---|---|---|---|\n");
  for (const Results& results : contenders) {
    std::vector<double> efficiency;
    efficiency.reserve(stencils.size());
    for (std::size_t k = 0; k < stencils.size(); ++k) {
      efficiency.push_back(task_seconds[k] * stencils[k].tasks() / threads / median(results.stencil[k]));
    }
    std::printf("| %s | %.2f | %.2f | %.1f |\n", results.name, 1e6 * median(results.empty),
                median(results.empty) / median(contenders[1].empty),
                1e6 * smallest_efficient(task_seconds, efficiency));
  }
}

}  // namespace

int main() {
  try {
    run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
