#include <set>

#include <taskflow/taskflow.hpp>

#include "contender.hpp"

namespace bench {
namespace {

class WithTaskflow final : public Contender {
 public:
  explicit WithTaskflow(int threads) : executor_(threads) {}

  double time_empty_tasks() override {
    tf::Taskflow flow;
    for (int i = 0; i < empty_tasks; ++i) flow.emplace([] {});
    executor_.run_n(flow, warm_ups).wait();
    return seconds_of([&] { executor_.run(flow).wait(); });
  }

  Timed time_pattern(const Pattern& pattern) override {
    std::vector<double> values = pattern.first_values();
    tf::Taskflow flow;
    std::vector<tf::Task> tasks;
    // For each cell, the last task that wrote it and those that have read it since.
    std::vector<std::set<std::size_t>> writer(pattern.cells), readers(pattern.cells);
    for (const Pattern::Task& each : pattern.tasks) {
      tf::Task task = flow.emplace([iterations = pattern.iterations, cells = values.data(), each] {
        cells[Pattern::line * each.result] =
            update(iterations, cells[Pattern::line * each.left], cells[Pattern::line * each.middle],
                   cells[Pattern::line * each.right]);
      });
      std::set<std::size_t> before =
          readers[each.result].empty() ? writer[each.result] : readers[each.result];
      for (const int input : {each.left, each.middle, each.right}) {
        before.insert(writer[input].begin(), writer[input].end());
        readers[input].insert(tasks.size());
      }
      for (const std::size_t earlier : before) task.succeed(tasks[earlier]);
      readers[each.result].clear();
      writer[each.result] = {tasks.size()};
      tasks.push_back(task);
    }
    return time_from_start(pattern, values, warm_ups + 1, [&] { executor_.run(flow).wait(); });
  }

  Timed time_loop(const Loop& loop) override {
    std::vector<double> values(Loop::tasks * Pattern::line);
    tf::Taskflow flow;
    for (int k = 0; k < Loop::tasks; ++k)
      flow.emplace(
          [&loop, &cell = values[k * Pattern::line]] { cell = update(loop.iterations, cell, cell, 0); });
    double sum = 0;
    const double seconds = seconds_of([&] {
      for (int round = 0; round < loop.rounds; ++round) {
        executor_.run(flow).wait();
        sum = 0;
        for (int k = 0; k < Loop::tasks && loop.has_sum; ++k) sum += values[k * Pattern::line];
      }
    });
    return {seconds, loop.has_sum ? sum : values[0]};
  }

 private:
  tf::Executor executor_;
};

}  // namespace

std::unique_ptr<Contender> start_taskflow(int threads) {
  return std::make_unique<WithTaskflow>(threads);
}

}  // namespace bench
