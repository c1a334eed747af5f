#include <tessera/runtime.hpp>

#include "contender.hpp"

namespace bench {
namespace {

using namespace tessera;

enum class Way { recorded, submitted };

class WithTessera final : public Contender {
 public:
  WithTessera(int threads, Way way) : runtime_({.threads = threads, .gpus = 0}), way_(way) {}

  double time_empty_tasks() override {
    const Codelet nothing("nothing", [] {});
    const auto run = prepare([&] {
      for (int i = 0; i < empty_tasks; ++i) runtime_.submit(nothing);
    });
    for (int k = 0; k < warm_ups && way_ == Way::recorded; ++k) run();
    return seconds_of(run);
  }

  Timed time_pattern(const Pattern& pattern) override {
    const Codelet step(
        "step", [](int iterations, In<double> left, In<double> middle, In<double> right, Out<double> result) {
          result[0] = update(iterations, left[0], middle[0], right[0]);
        });
    std::vector<double> values = pattern.first_values();
    Vector<double> cells(runtime_, values, Pattern::line);
    return time_from_start(pattern, values, way_ == Way::recorded ? warm_ups + 1 : 1, prepare([&] {
                             for (const auto [left, middle, right, result] : pattern.tasks) {
                               runtime_.submit(step, pattern.iterations, cells.tile(left), cells.tile(middle),
                                               cells.tile(right), cells.tile(result));
                             }
                           }));
  }

  Timed time_loop(const Loop& loop) override {
    const Codelet change("change", [](int iterations, InOut<double> cell) {
      cell[0] = update(iterations, cell[0], cell[0], 0);
    });
    const Codelet change_and_add("change_and_add",
                                 [](int iterations, InOut<double> cell, Reduce<double> sum) {
                                   sum[0] = cell[0] = update(iterations, cell[0], cell[0], 0);
                                 });
    Vector<double> cells(runtime_, Loop::tasks * Pattern::line, Pattern::line), sum(runtime_, 1);
    const auto run = prepare([&] {
      for (int k = 0; k < Loop::tasks; ++k) {
        if (loop.has_sum) {
          runtime_.submit(change_and_add, loop.iterations, cells.tile(k), sum);
        } else {
          runtime_.submit(change, loop.iterations, cells.tile(k));
        }
      }
    });
    const double seconds = seconds_of([&] {
      for (int round = 0; round < loop.rounds; ++round) {
        sum.values()[0] = 0;
        run();
      }
    });
    return {seconds, loop.has_sum ? sum.values()[0] : cells.values()[0]};
  }

 private:
  /// What runs the tasks once, and waits.
  std::function<void()> prepare(const std::function<void()>& submit) {
    const auto graph = way_ == Way::recorded ? std::make_shared<Graph>(runtime_.record(submit)) : nullptr;
    return [this, graph, submit] {
      if (graph != nullptr) {
        graph->launch();
      } else {
        submit();
      }
      runtime_.wait();
    };
  }

  Runtime runtime_;
  Way way_;
};

}  // namespace

std::unique_ptr<Contender> start_recorded(int threads) {
  return std::make_unique<WithTessera>(threads, Way::recorded);
}

std::unique_ptr<Contender> start_submitted(int threads) {
  return std::make_unique<WithTessera>(threads, Way::submitted);
}

}  // namespace bench
