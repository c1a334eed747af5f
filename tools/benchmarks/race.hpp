#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace bench {

inline double seconds_of(const std::function<void()>& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Contenders take turns, so that a slow spell of the machine falls on all of them. Several may share a name.
class Race {
 public:
  /// The pause lets the last contender's threads stop spinning.
  explicit Race(int threads, std::chrono::milliseconds pause = std::chrono::milliseconds(4))
      : pause_(threads > 1 ? pause : 0 * pause) {}

  void enter(std::string name, std::function<void()> run) {
    enter_timed(std::move(name), [run = std::move(run)] { return seconds_of(run); });
  }
  /// For one that has to prepare each run, and gives the seconds itself.
  void enter_timed(std::string name, std::function<double()> run) {
    contenders_.emplace_back(std::move(name), std::move(run));
  }

  /// A contender's time is the geometric mean, over the turns, of a turn's median. The least time would go to
  /// whoever met a quiet moment. A name gets its best contender's.
  std::map<std::string, double> run(int turns) const {
    constexpr double turn_seconds = 0.003;
    std::vector<double> logs(contenders_.size());
    for (int turn = 0; turn < turns; ++turn) {
      for (std::size_t k = 0; k < contenders_.size(); ++k) {
        std::this_thread::sleep_for(pause_);
        std::vector<double> times;
        for (double total = 0; total < turn_seconds || (times.size() < 3 && total < 10 * turn_seconds);) {
          total += times.emplace_back(contenders_[k].second());
        }
        std::ranges::sort(times);
        logs[k] += std::log(times[(times.size() - 1) / 2]);
      }
    }
    std::map<std::string, double> best;
    for (std::size_t k = 0; k < contenders_.size(); ++k) {
      double& least = best.emplace(contenders_[k].first, INFINITY).first->second;
      least = std::min(least, std::exp(logs[k] / turns));
    }
    return best;
  }

 private:
  std::chrono::milliseconds pause_;
  std::vector<std::pair<std::string, std::function<double()>>> contenders_;
};

}  // namespace bench
