// Heat on a ring, in strips. A step of a strip waits only for the halo cells of its two neighbours.

#include <cmath>
#include <cstdio>
#include <numbers>
#include <utility>

#include <tessera/tessera.hpp>

using tessera::In;
using tessera::Index;
using tessera::InOut;
using tessera::Out;
using tessera::Vector;

int main() try {
  constexpr Index strips = 8;
  constexpr Index cells = strips * 500;
  constexpr int steps = 10'000;
  constexpr double rate = 0.25;

  // A strip's halo is its first and its last cell.
  const tessera::Codelet copy_halo("copy_halo", [](In<double> u, Out<double> halo) {
    halo[0] = u[0];
    halo[1] = u[u.size() - 1];
  });
  const tessera::Codelet diffuse("diffuse", [](double c, In<double> left, InOut<double> u, In<double> right) {
    double before = left[1];
    for (Index i = 0; i < u.size(); ++i) {
      const double after = i + 1 < u.size() ? u[i + 1] : right[0];
      before = std::exchange(u[i], u[i] + c * (before - 2 * u[i] + after));
    }
  });
  const tessera::Codelet add_squares("add_squares", [](In<double> u, tessera::Reduce<double> sum) {
    for (const double value : u.column(0)) sum[0] += value * value;
  });

  tessera::Runtime runtime;
  Vector<double> u(runtime, cells, cells / strips);
  Vector<double> halos(runtime, 2 * strips, 2);
  Vector<double> energy(runtime, 1);
  const double angle = 2 * std::numbers::pi * 10 / cells;
  for (Index i = 0; i < cells; ++i) u.values()[i] = std::sin(angle * static_cast<double>(i));

  const tessera::Graph step = runtime.record([&] {
    for (Index s = 0; s < strips; ++s) runtime.submit(copy_halo, u.tile(s), halos.tile(s));
    for (Index s = 0; s < strips; ++s) {
      runtime.submit(diffuse, rate, halos.tile((s + strips - 1) % strips), u.tile(s),
                     halos.tile((s + 1) % strips));
    }
  });
  step.launch(steps);
  for (Index s = 0; s < strips; ++s) runtime.submit(add_squares, u.tile(s), energy);
  runtime.wait(energy);

  // Each step scales a sine wave by the same known factor.
  const double expected = 0.5 * cells * std::pow(1 - 2 * rate * (1 - std::cos(angle)), 2 * steps);
  std::printf("energy %.9g, expected %.9g\n", energy.values()[0], expected);
  return std::abs(energy.values()[0] / expected - 1) < 1e-9 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
