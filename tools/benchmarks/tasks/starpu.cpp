#include <starpu.h>

#include <cstdlib>
#include <stdexcept>

#include "contender.hpp"

namespace bench {
namespace {

/// The cheapest way in: tasks filled in by hand, with no argument packing.
class WithStarPU final : public Contender {
 public:
  explicit WithStarPU(int threads) {
    setenv("STARPU_SILENT", "1", 1);
    starpu_conf conf{};
    starpu_conf_init(&conf);
    starpu_conf_noworker(&conf);
    conf.ncpus = threads;
    conf.sched_policy_name = "lws";
    if (starpu_init(&conf) != 0) throw std::runtime_error("StarPU did not start");
  }
  ~WithStarPU() override { starpu_shutdown(); }

  double time_empty_tasks() override {
    starpu_codelet nothing = codelet([](void** /*buffers*/, void* /*argument*/) {}, {});
    return seconds_of([&] {
      for (int i = 0; i < empty_tasks; ++i) submit(nothing, nullptr, {});
      starpu_task_wait_for_all();
    });
  }

  Timed time_pattern(const Pattern& pattern) override {
    starpu_codelet step = codelet(
        [](void** buffers, void* iterations) {
          cell(buffers[3]) =
              update(*static_cast<int*>(iterations), cell(buffers[0]), cell(buffers[1]), cell(buffers[2]));
        },
        {STARPU_R, STARPU_R, STARPU_R, STARPU_W});
    std::vector<double> values = pattern.first_values();
    const Cells cells(values);
    int iterations = pattern.iterations;
    return time_from_start(pattern, values, 1, [&] {
      for (const auto [left, middle, right, result] : pattern.tasks)
        submit(step, &iterations, {cells[left], cells[middle], cells[right], cells[result]});
      starpu_task_wait_for_all();
    });
  }

  Timed time_loop(const Loop& loop) override {
    starpu_codelet change = codelet(
        [](void** buffers, void* iterations) {
          double& value = cell(buffers[0]);
          value = update(*static_cast<int*>(iterations), value, value, 0);
        },
        {STARPU_RW});
    std::vector<double> values(Loop::tasks * Pattern::line);
    const Cells cells(values);
    int iterations = loop.iterations;
    double sum = 0;
    const double seconds = seconds_of([&] {
      for (int round = 0; round < loop.rounds; ++round) {
        for (int k = 0; k < Loop::tasks; ++k) submit(change, &iterations, {cells[k]});
        starpu_task_wait_for_all();
        sum = 0;
        for (int k = 0; k < Loop::tasks && loop.has_sum; ++k) sum += values[k * Pattern::line];
      }
    });
    return {seconds, loop.has_sum ? sum : values[0]};
  }

 private:
  struct Cells : std::vector<starpu_data_handle_t> {
    explicit Cells(std::vector<double>& values) : vector(values.size() / Pattern::line) {
      for (std::size_t i = 0; i < size(); ++i) {
        starpu_vector_data_register(&at(i), STARPU_MAIN_RAM,
                                    reinterpret_cast<std::uintptr_t>(&values[Pattern::line * i]),
                                    Pattern::line, sizeof(double));
      }
    }
    ~Cells() { std::ranges::for_each(*this, starpu_data_unregister); }
  };

  static double& cell(void* buffer) { return *reinterpret_cast<double*>(STARPU_VECTOR_GET_PTR(buffer)); }

  static starpu_codelet codelet(starpu_cpu_func_t body,
                                std::initializer_list<starpu_data_access_mode> modes) {
    starpu_codelet made;
    starpu_codelet_init(&made);
    made.cpu_funcs[0] = body;
    made.nbuffers = static_cast<int>(modes.size());
    std::ranges::copy(modes, made.modes);
    return made;
  }

  static void submit(starpu_codelet& codelet, void* argument,
                     std::initializer_list<starpu_data_handle_t> data) {
    starpu_task* const task = starpu_task_create();
    task->cl = &codelet;
    task->cl_arg = argument;
    std::ranges::copy(data, task->handles);
    if (starpu_task_submit(task) != 0) throw std::runtime_error("StarPU refused a task");
  }
};

}  // namespace

std::unique_ptr<Contender> start_starpu(int threads) {
  return std::make_unique<WithStarPU>(threads);
}

}  // namespace bench
