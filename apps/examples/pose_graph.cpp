// pose_graph [FILE.g2o] optimises a pose graph in the plane or in space, and reports how certain its poses
// are. With no file it takes a robot that drives laps of a circle, and recognises places from its last lap.

#include <cmath>
#include <complex>
#include <cstdio>
#include <fstream>
#include <map>
#include <numbers>
#include <numeric>
#include <random>
#include <sstream>

#include <tessera/tessera.hpp>

namespace {

using tessera::Index;
using Point = std::span<const double>;
using Numbers = std::vector<double>;

/// x, y and the heading.
struct Plane {
  static constexpr Index size = 3, freedoms = 3;
  static constexpr const char *vertex = "VERTEX_SE2", *edge = "EDGE_SE2";
  using Pose = std::array<double, size>;

  /// Pose b as seen from pose a.
  static Pose between(const double* a, const double* b) {
    const std::complex<double> place = std::complex(b[0] - a[0], b[1] - a[1]) * std::polar(1.0, -a[2]);
    return {place.real(), place.imag(), std::remainder(b[2] - a[2], 2 * std::numbers::pi)};
  }
  static Pose moved(const double* a, const double* step) {
    return {a[0] + step[0], a[1] + step[1], a[2] + step[2]};
  }
};

/// x, y, z and a quaternion with its real part last.
struct Space {
  static constexpr Index size = 7, freedoms = 6;
  static constexpr const char *vertex = "VERTEX_SE3:QUAT", *edge = "EDGE_SE3:QUAT";
  using Pose = std::array<double, size>;
  using Quaternion = std::array<double, 4>;

  static Quaternion times(Quaternion p, Quaternion q) {
    return {p[3] * q[0] + p[0] * q[3] + p[1] * q[2] - p[2] * q[1],
            p[3] * q[1] + p[1] * q[3] + p[2] * q[0] - p[0] * q[2],
            p[3] * q[2] + p[2] * q[3] + p[0] * q[1] - p[1] * q[0],
            p[3] * q[3] - p[0] * q[0] - p[1] * q[1] - p[2] * q[2]};
  }
  static Quaternion unit(Quaternion q) {
    const double length = std::copysign(tessera::norm<double>(q), q[3]);
    return {q[0] / length, q[1] / length, q[2] / length, q[3] / length};
  }
  static Pose between(const double* a, const double* b) {
    const Quaternion q = unit({a[3], a[4], a[5], a[6]}), back = {-q[0], -q[1], -q[2], q[3]};
    const Quaternion place = times(times(back, {b[0] - a[0], b[1] - a[1], b[2] - a[2], 0}), q);
    const Quaternion turn = unit(times(back, {b[3], b[4], b[5], b[6]}));
    return {place[0], place[1], place[2], turn[0], turn[1], turn[2], turn[3]};
  }
  static Pose moved(const double* a, const double* step) {
    const Quaternion turn = unit(times({a[3], a[4], a[5], a[6]}, {step[3], step[4], step[5], 1}));
    return {a[0] + step[0], a[1] + step[1], a[2] + step[2], turn[0], turn[1], turn[2], turn[3]};
  }
};

template <class Kind>
struct Graph {
  static constexpr Index size = Kind::size, n = Kind::freedoms;
  struct Edge {
    Index from = 0, to = 0;
    typename Kind::Pose seen{};
    /// The upper Cholesky factor of the information matrix.
    std::array<std::array<double, n>, n> root{};
  };

  Graph(std::istream& text, const std::string& name) {
    std::map<Index, Index> places;
    Index number = 0;
    for (std::string line, tag; ++number, std::getline(text, line);) {
      const auto require = [&](bool holds, const std::string& cause) {
        if (!holds)
          throw tessera::InputError((name + ":").append(std::to_string(number)).append(": " + cause));
      };
      std::istringstream fields(line.starts_with("\xEF\xBB\xBF") ? line.substr(3) : line);
      if (!(fields >> tag) || tag.starts_with('#') || tag == "FIX") continue;
      require(tag == Kind::vertex || tag == Kind::edge,
              tag + " is not " + Kind::vertex + " or " + Kind::edge);
      if (Index id = 0; tag == Kind::vertex) {
        require(fields >> id && places.emplace(id, std::ssize(places)).second,
                "the pose has no number of its own");
        for (Index k = 0; k < size; ++k) fields >> poses.emplace_back();
      } else {
        Edge& edge = edges.emplace_back();
        for (Index* end : {&edge.from, &edge.to}) {
          require(fields >> id && places.contains(id), "the edge names a pose that has not been listed");
          *end = places[id];
        }
        for (double& value : edge.seen) fields >> value;
        for (Index i = 0; i < n; ++i) {
          for (Index j = i; j < n && fields >> edge.root[i][j]; ++j) {
            for (Index k = 0; k < i; ++k) edge.root[i][j] -= edge.root[k][i] * edge.root[k][j];
            require(j > i || edge.root[i][i] > 0, "the information matrix is not positive definite");
            edge.root[i][j] /= j > i ? edge.root[i][i] : std::sqrt(edge.root[i][i]);
          }
        }
      }
      require(fields && !(fields >> tag), "the line does not have the numbers of a pose or an edge");
    }
    if (edges.empty()) throw tessera::InputError(name + ": there are no edges");
  }

  Numbers poses;
  std::vector<Edge> edges;
};

/// Returns the sum of squares over what the noise explains. The first pose is held, so a step leaves it out.
template <class Kind>
double optimise(std::istream& text, const std::string& name) {
  constexpr Index size = Kind::size, n = Kind::freedoms;
  const Graph<Kind> graph(text, name);
  const Index poses = std::ssize(graph.poses) / size, rows = n * std::ssize(graph.edges),
              cols = n * (poses - 1);

  tessera::NonlinearModel model{.step_size = cols};
  model.residuals = [&](Point x) {
    Numbers residuals;
    for (const auto& [from, to, seen, root] : graph.edges) {
      const auto error = Kind::between(seen.data(), Kind::between(&x[size * from], &x[size * to]).data());
      for (const auto& row : root)
        residuals.push_back(std::inner_product(row.begin(), row.end(), error.begin(), 0.0));
    }
    return residuals;
  };
  model.update = [&](Point x, Point step) {
    Numbers moved(x.begin(), x.end());
    for (Index k = 1; k < poses; ++k)
      std::ranges::copy(Kind::moved(&x[size * k], &step[n * (k - 1)]), &moved[size * k]);
    return moved;
  };
  // The pattern is enough for the Jacobian to be found by differences.
  std::vector<tessera::Triplet<double>> entries;
  for (Index row = 0; row < rows; ++row) {
    for (const Index pose : {graph.edges[row / n].from, graph.edges[row / n].to}) {
      for (Index j = 0; j < n && pose > 0; ++j) entries.push_back({row, n * (pose - 1) + j});
    }
  }
  const tessera::SparseMatrix<double> pattern(rows, cols, entries);
  model.pattern = pattern.view();

  tessera::Runtime runtime;
  const auto fit = nonlinear_least_squares(runtime, model, graph.poses);
  std::printf("the cost went from %.6g to %.6g in %td steps (%s)\n", fit.summary.initial_cost,
              fit.summary.cost, fit.summary.iterations,
              std::string(name_of(fit.summary.termination)).c_str());
  const auto covariances = fit.factorize(runtime).covariance_blocks(n);
  for (Index k = poses - 1; k > 0; k -= poses / 6 + 1) {
    std::printf("pose %5td has x = %7.2f ± %.2f, y = %7.2f ± %.2f\n", k, fit.x[size * k],
                std::sqrt(covariances[k - 1](0, 0)), fit.x[size * k + 1],
                std::sqrt(covariances[k - 1](1, 1)));
  }
  if (!fit.summary.converged()) throw tessera::Error("the fit has not converged");
  return 2 * fit.summary.cost / static_cast<double>(rows - cols);
}

void write_laps(std::ostream& text) {
  constexpr int each_lap = 100, poses = 5 * each_lap;
  std::mt19937 random(1);
  const auto noise = [&](double size) { return std::normal_distribution(0.0, size)(random); };
  const auto pose = [](int k) {
    const double angle = 2 * std::numbers::pi * k / each_lap;
    return Plane::Pose{10 * std::sin(angle), 10 - 10 * std::cos(angle), angle};
  };
  for (int k = 0; k < poses; ++k) {
    const auto [x, y, heading] = pose(k);
    text << "VERTEX_SE2 " << k << ' ' << x + noise(0.5) << ' ' << y + noise(0.5) << ' ' << heading << '\n';
    for (const int from : {k - 1, k - each_lap}) {
      if (from < 0) continue;
      const auto [ahead, left, turn] = Plane::between(pose(from).data(), pose(k).data());
      text << "EDGE_SE2 " << from << ' ' << k << ' ' << ahead + noise(0.02) << ' ' << left + noise(0.02)
           << ' ' << turn + noise(0.005) << " 2500 0 0 2500 0 40000\n";
    }
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const std::string name = count > 1 ? arguments[1] : "laps";
  std::stringstream text;
  if (count == 1) {
    write_laps(text);
  } else if (!(text << std::ifstream(name).rdbuf())) {
    throw tessera::InputError(name + ": it is empty, or cannot be read");
  }
  const bool is_in_space = text.view().find(Space::vertex) != std::string_view::npos;
  const double ratio = is_in_space ? optimise<Space>(text, name) : optimise<Plane>(text, name);
  std::printf("that is %.2f of what the noise explains\n", ratio);
  return count > 1 || std::abs(ratio - 1) < 0.2 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
