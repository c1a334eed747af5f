// A codelet of one's own, from its body to its check: y ← alpha x ∘ y, entry by entry.

#include <cstdio>

#include <tessera/trial.hpp>

using namespace tessera;

namespace {

// The body, and its work.
const auto hadamard =
    Codelet("hadamard", [](Value<double> alpha, Part<In<double>> x, Part<InOut<double>> y) {
      for (Index i = 0; i < y.rows(); ++i) y(i, 0) *= *alpha * x(i, 0);
    }).with_work([](Value<double> /*alpha*/, Part<In<double>> x, Part<InOut<double>> /*y*/) {
      return Work::of<double>(x.rows());
    });

// The graph: a task for each piece that lies in one tile of both vectors.
void submit_hadamard(Runtime& runtime, const ValueRef<double>& alpha, TiledView<const double> x,
                     TiledView<double> y) {
  const Partition pieces = x.row_partition().refined_by(y.row_partition());
  for (Index i = 0; i < pieces.tiles() && pieces.size() > 0; ++i) {
    runtime.submit(hadamard, alpha, x.row_range(pieces.start(i), pieces.extent(i)),
                   y.row_range(pieces.start(i), pieces.extent(i)));
  }
}

// One call on guarded operands, and its naive reference.
void try_hadamard(catalogue::Trial& trial) {
  const auto& x = trial.operand({.name = "x", .rows = trial.size("n")});
  const auto& y = trial.operand({.name = "y", .rows = trial.size("n"), .output = true});
  const auto alpha = trial.coefficient("alpha");
  trial.run(x.rows(), [&] {
    submit_hadamard(trial.runtime(), alpha.tiled<double>(), x.tiled<double>(), y.tiled<double>());
  });
  trial.expect(y, 2, [&](Index i, Index /*column*/) { return alpha * x(i) * y(i); });
}

}  // namespace

int main() try {
  const catalogue::Routine routine{"hadamard", "y = alpha x .* y",
                                   catalogue::options({"mode", "n", "alpha", "inc-x", "inc-y", "offset"}),
                                   try_hadamard};
  Runtime runtime;
  int calls = 0, failures = 0;
  for (const auto& call : sweep(routine, {{"type", {"double"}}, {"mode", {"tiled", "runtime"}}})) {
    ++calls;
    const catalogue::Outcome outcome = check(runtime, routine, call, Device::cpu);
    if (outcome.failure.empty()) continue;
    ++failures;
    std::printf("%s: %s\n", command_line(routine, call).c_str(), outcome.failure.c_str());
  }
  std::printf("%d of %d calls failed\n", failures, calls);
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
