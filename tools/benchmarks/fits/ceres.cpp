#include <ceres/covariance.h>
#include <ceres/normal_prior.h>
#include <ceres/problem.h>
#include <ceres/sized_cost_function.h>
#include <ceres/solver.h>

#include <thread>

#include "pose_graph.hpp"

namespace {

class Measurement final : public ceres::SizedCostFunction<3, 3, 3> {
 public:
  Measurement(const bench::PoseGraph& graph, const bench::Edge& edge) : graph_(graph), edge_(edge) {}

  bool Evaluate(const double* const* poses, double* residuals, double** jacobians) const override {
    graph_.evaluate(edge_, poses[0], poses[1], residuals, jacobians != nullptr ? jacobians[0] : nullptr,
                    jacobians != nullptr ? jacobians[1] : nullptr);
    return true;
  }

 private:
  const bench::PoseGraph& graph_;
  const bench::Edge& edge_;
};

}  // namespace

int main(int /*count*/, char** arguments) try {
  const bench::PoseGraph graph(arguments[1]);
  const auto threads = static_cast<int>(std::thread::hardware_concurrency());
  std::vector<double> x = graph.start;
  ceres::Problem problem;
  problem.AddResidualBlock(
      new ceres::NormalPrior(Eigen::Vector3d(graph.weights.data()).asDiagonal(), Eigen::Vector3d::Zero()),
      nullptr, x.data());
  for (const bench::Edge& edge : graph.edges)
    problem.AddResidualBlock(new Measurement(graph, edge), nullptr, &x[3 * edge.from], &x[3 * edge.to]);

  // It gets the better of its default first radius and one that starts with Gauss-Newton steps, as Tessera
  // does.
  ceres::Solver::Summary summary;
  double seconds = INFINITY, cost = 0;
  for (const double radius : {1e4, 1e12}) {
    ceres::Solver::Options options;
    options.linear_solver_type = ceres::SPARSE_NORMAL_CHOLESKY;
    options.initial_trust_region_radius = radius;
    options.function_tolerance = 1e-8;
    options.max_num_iterations = 200;
    options.num_threads = threads;
    options.logging_type = ceres::SILENT;
    const double least = bench::least_seconds([&] {
      std::ranges::copy(graph.start, x.begin());
      ceres::Solve(options, &problem, &summary);
    });
    if (least < seconds) std::tie(seconds, cost) = std::pair(least, summary.final_cost);
  }

  std::vector<std::pair<const double*, const double*>> blocks;
  for (std::size_t j = 0; j < x.size(); j += 3) blocks.emplace_back(&x[j], &x[j]);
  double variances = 0;
  const double covariance_seconds = bench::least_seconds([&] {
    ceres::Covariance::Options options;
    options.num_threads = threads;
    ceres::Covariance covariance(options);
    variances = covariance.Compute(blocks, &problem) ? 0 : NAN;
    for (std::array<double, 9> block{}; const auto& [pose, same] : blocks) {
      covariance.GetCovarianceBlock(pose, same, block.data());
      variances += block[0] + block[4] + block[8];
    }
  });
  std::printf("%g %.15g %g %g\n", seconds, cost, covariance_seconds, variances);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
