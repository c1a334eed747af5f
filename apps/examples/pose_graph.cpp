// Optimises a pose graph in the plane by Levenberg-Marquardt, with one analysis for all iterations, and then
// reports how certain the poses are. A robot drives laps of a circle, and recognises places from its last
// lap.

#include <array>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <random>
#include <vector>

#include <tessera/tessera.hpp>

namespace {

using tessera::Index;
using Pose = std::array<double, 3>;  // x, y and the heading

constexpr Index poses_per_lap = 100, poses = 5 * poses_per_lap;
constexpr Pose noise = {0.02, 0.02, 0.005};
constexpr double full_turn = 2 * std::numbers::pi;

/// Pose `to` as seen from pose `from`.
struct Measurement {
  Index from = 0;
  Index to = 0;
  Pose seen{};
};

Pose true_pose(Index k) {
  const double angle = full_turn * static_cast<double>(k) / poses_per_lap;
  return {10 * std::sin(angle), 10 - 10 * std::cos(angle), angle};
}

Pose between(const Pose& from, const Pose& to) {
  const double c = std::cos(from[2]), s = std::sin(from[2]), dx = to[0] - from[0], dy = to[1] - from[1];
  return {c * dx + s * dy, c * dy - s * dx, to[2] - from[2]};
}

/// The odometry comes first.
std::vector<Measurement> measure() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every run is the same
  std::normal_distribution<double> normal;
  std::vector<Measurement> all;
  for (const Index step : {Index{1}, poses_per_lap}) {
    for (Index to = step; to < poses; ++to) {
      all.push_back({to - step, to, between(true_pose(to - step), true_pose(to))});
      for (int i = 0; i < 3; ++i) all.back().seen[i] += noise[i] * normal(random);
    }
  }
  return all;
}

std::vector<Pose> dead_reckoning(const std::vector<Measurement>& measurements) {
  std::vector<Pose> path(poses);
  for (Index k = 1; k < poses; ++k) {
    const auto [x, y, heading] = path[k - 1];
    const auto [ahead, left, turn] = measurements[k - 1].seen;
    const double c = std::cos(heading), s = std::sin(heading);
    path[k] = {x + c * ahead - s * left, y + s * ahead + c * left, heading + turn};
  }
  return path;
}

struct Linearization {
  tessera::SparseMatrix<double> jacobian;
  std::vector<double> residual;
  double cost = 0;
};

/// Zeros are stored, so the pattern is the same wherever the poses are. The first three rows hold pose 0.
Linearization linearize(const std::vector<Pose>& path, const std::vector<Measurement>& measurements) {
  std::vector<tessera::Triplet<double>> entries = {{0, 0, 1}, {1, 1, 1}, {2, 2, 1}};
  std::vector<double> residual = {-path[0][0], -path[0][1], -path[0][2]};
  for (const auto& [from, to, seen] : measurements) {
    const Pose expected = between(path[from], path[to]);
    const double c = std::cos(path[from][2]), s = std::sin(path[from][2]);
    const std::array<Pose, 3> by_from = {{{-c, -s, expected[1]}, {s, -c, -expected[0]}, {0, 0, -1}}};
    const std::array<Pose, 3> by_to = {{{c, s, 0}, {-s, c, 0}, {0, 0, 1}}};
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        entries.push_back({std::ssize(residual), 3 * from + j, by_from[i][j]});
        entries.push_back({std::ssize(residual), 3 * to + j, by_to[i][j]});
      }
      residual.push_back(i < 2 ? seen[i] - expected[i] : std::remainder(seen[i] - expected[i], full_turn));
    }
  }
  double cost = 0;
  for (std::size_t i = 0; i < residual.size(); ++i) cost += std::pow(residual[i] / noise[i % 3], 2);
  return {{std::ssize(residual), 3 * poses, entries}, residual, cost};
}

}  // namespace

int main() try {
  tessera::Runtime runtime;
  const std::vector<Measurement> measurements = measure();
  std::vector<Pose> path = dead_reckoning(measurements);
  Linearization here = linearize(path, measurements);

  std::vector<double> weights(here.residual.size());
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = std::pow(noise[i % 3], -2);
  double damping = 1;
  tessera::SparseQR qr(runtime, here.jacobian, {.objective = {.weights = weights, .damping = damping}});

  for (int iteration = 0; iteration < 50; ++iteration) {
    std::printf("cost %10.2f with damping %.1e\n", here.cost, damping);
    const std::vector<double> step = qr.solve(here.residual);
    std::vector<Pose> moved = path;
    for (Index j = 0; j < 3 * poses; ++j) moved[j / 3][j % 3] += step[j];
    Linearization there = linearize(moved, measurements);
    if (std::abs(there.cost - here.cost) < 1e-6 * here.cost) break;
    const bool is_better = there.cost < here.cost;
    if (is_better) {
      path = std::move(moved);
      here = std::move(there);
    }
    damping *= is_better ? 0.2 : 4;
    qr.refactorize(here.jacobian, {.damping = damping});
  }

  const std::vector<tessera::DenseMatrix<double>> covariances = qr.covariance_blocks(3);
  double worst = 0;
  for (Index k = 0; k < poses; ++k) {
    const auto deviation = [&](int i) { return std::sqrt(covariances[k](i, i)); };
    for (int i = 0; i < 3; ++i)
      worst = std::max(worst, std::abs(path[k][i] - true_pose(k)[i]) / deviation(i));
    if (k % 75 != 0) continue;
    std::printf("pose %3d is at (%6.2f ± %.2f, %6.2f ± %.2f)\n", static_cast<int>(k), path[k][0],
                deviation(0), path[k][1], deviation(1));
  }
  const double ratio = here.cost / static_cast<double>(std::ssize(weights) - 3 * poses);
  std::printf("the cost is %.2f of what the noise explains; the worst error is %.1f deviations\n", ratio,
              worst);
  return std::abs(ratio - 1) < 0.2 && worst > 0.5 && worst < 5 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
