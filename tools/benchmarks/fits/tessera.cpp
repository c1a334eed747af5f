#include <tessera/nonlinear.hpp>

#include "pose_graph.hpp"

int main(int /*count*/, char** arguments) try {
  using tessera::Index;
  const bench::PoseGraph graph(arguments[1]);
  const Index rows = 3 * std::ssize(graph.edges) + 3;
  tessera::NonlinearModel model;
  model.residuals = [&](std::span<const double> x) {
    std::vector<double> r(rows);
    for (Index i = 0; i < 3; ++i) r[i] = graph.weights[i] * x[i];
    for (Index row = 0; const bench::Edge& edge : graph.edges)
      graph.evaluate(edge, &x[3 * edge.from], &x[3 * edge.to], &r[row += 3], nullptr, nullptr);
    return r;
  };
  std::vector<tessera::Triplet<double>> entries;
  model.jacobian = [&](std::span<const double> x) {
    entries.clear();
    for (Index i = 0; i < 3; ++i) entries.push_back({i, i, graph.weights[i]});
    for (Index row = 3; const bench::Edge& edge : graph.edges) {
      std::array<double, 9> r{}, by_from{}, by_to{};
      graph.evaluate(edge, &x[3 * edge.from], &x[3 * edge.to], r.data(), by_from.data(), by_to.data());
      for (Index k = 0; k < 9; ++k) {
        entries.push_back({row + k / 3, 3 * edge.from + k % 3, by_from[k]});
        entries.push_back({row + k / 3, 3 * edge.to + k % 3, by_to[k]});
      }
      row += 3;
    }
    return tessera::SparseMatrix<double>(rows, std::ssize(x), entries);
  };

  tessera::Runtime runtime;
  tessera::NonlinearLeastSquares fit;
  const double seconds =
      bench::least_seconds([&] { fit = nonlinear_least_squares(runtime, model, graph.start); });
  double variances = 0;
  const double covariance_seconds = bench::least_seconds([&] {
    variances = 0;
    for (const auto& block : fit.factorize(runtime).covariance_blocks(3))
      variances += block(0, 0) + block(1, 1) + block(2, 2);
  });
  std::printf("%g %.15g %g %g\n", seconds, fit.summary.cost, covariance_seconds, variances);
  return fit.summary.converged() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
