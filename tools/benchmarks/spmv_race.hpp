#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <thread>

#include "spmv_contender.hpp"

namespace bench {

inline double seconds_of(const Product& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Contenders take turns, so that a slow spell of the machine falls on all of them. Several may share a name.
class Race {
 public:
  void enter(std::string name, Product run) { contenders_.emplace_back(std::move(name), std::move(run)); }

  /// For each name, the least over its contenders and turns of a turn's median time.
  std::map<std::string, double> run(int turns = 25) const {
    constexpr double turn_seconds = 0.01;
    std::map<std::string, double> best;
    for (int turn = 0; turn < turns; ++turn) {
      for (const auto& [name, product] : contenders_) {
        // The last contender's threads stop spinning.
        std::this_thread::sleep_for(std::chrono::milliseconds(4));
        std::vector<double> times;
        for (double total = 0; total < turn_seconds || (times.size() < 3 && total < 10 * turn_seconds);) {
          total += times.emplace_back(seconds_of(product));
        }
        std::ranges::sort(times);
        double& least = best.emplace(name, INFINITY).first->second;
        least = std::min(least, times[(times.size() - 1) / 2]);
      }
    }
    return best;
  }

 private:
  std::vector<std::pair<std::string, Product>> contenders_;
};

}  // namespace bench
