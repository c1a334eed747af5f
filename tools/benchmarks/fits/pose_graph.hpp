#pragma once

// The model that both sides fit. Each prints the seconds of its fit, its cost, the seconds for every pose's
// covariance, and the sum of the variances.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <numbers>
#include <vector>

namespace bench {

/// Pose `to` as seen from pose `from`.
struct Edge {
  int from = 0;
  int to = 0;
  std::array<double, 3> seen{};
};

struct PoseGraph {
  explicit PoseGraph(const char* path) {
    std::ifstream file;
    file.exceptions(std::ios::failbit);
    file.open(path);
    const auto next = [&] {
      double number = 0;
      file >> number;
      return number;
    };
    start.resize(3 * static_cast<std::size_t>(next()));
    edges.resize(static_cast<std::size_t>(next()));
    for (double& weight : weights) weight = 1 / next();
    std::ranges::generate(start, next);
    for (Edge& edge : edges)
      edge = {static_cast<int>(next()), static_cast<int>(next()), {next(), next(), next()}};
  }

  /// The derivatives are 3 x 3, by rows, and may be null.
  void evaluate(const Edge& edge, const double* from, const double* to, double* residuals, double* by_from,
                double* by_to) const {
    const double c = std::cos(from[2]), s = std::sin(from[2]), dx = to[0] - from[0], dy = to[1] - from[1];
    const double ahead = c * dx + s * dy, left = c * dy - s * dx;
    const auto [u, v, w] = weights;
    residuals[0] = u * (ahead - edge.seen[0]);
    residuals[1] = v * (left - edge.seen[1]);
    residuals[2] = w * std::remainder(to[2] - from[2] - edge.seen[2], 2 * std::numbers::pi);
    if (by_from != nullptr)
      std::ranges::copy(std::array{-u * c, -u * s, u * left, v * s, -v * c, -v * ahead, 0.0, 0.0, -w},
                        by_from);
    if (by_to != nullptr)
      std::ranges::copy(std::array{u * c, u * s, 0.0, -v * s, v * c, 0.0, 0.0, 0.0, w}, by_to);
  }

  /// Of each measurement, and of the prior that holds the first pose at zero.
  std::array<double, 3> weights{};
  std::vector<double> start;
  std::vector<Edge> edges;
};

/// The least of up to five times. A job that takes five seconds runs once.
double least_seconds(const auto& job) {
  double least = INFINITY, total = 0;
  for (int turn = 0; turn < 5 && total < 5; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    job();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    least = std::min(least, seconds);
    total += seconds;
  }
  return least;
}

}  // namespace bench
