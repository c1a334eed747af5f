#pragma once

#include <tessera/trial.hpp>

namespace tessera::catalogue {

inline std::vector<Option> vector_options(std::vector<std::string> names, std::vector<std::string> modes) {
  names.insert(names.begin(), {"mode", "n", "offset"});
  return options(
      names, {{"mode", Option::Kind::mode, "view", std::move(modes), {}},
              {"n", Option::Kind::size, "1000000", {"0", "1", "2", "7", "16", "17", "33", "70", "301"}, {}},
              {"alpha", Option::Kind::number, "2", {"0", "1", "-1", "0.7-0.4i", "-1.3+0.6i"}, {}},
              {"trans-x", Option::Kind::mode, "adjoint", {"adjoint", "transpose"}, {}},
              {"range",
               Option::Kind::mode,
               "usual",
               {"usual", "huge", "tiny"},
               "Whether the squares of the entries overflow or underflow"}});
}

inline void run_axpy(Trial& trial) {
  const Index n = trial.size("n");
  const Operand& x = trial.operand({.name = "x", .rows = n, .unread = trial.number("alpha").is_zero()});
  const Operand& y = trial.operand({.name = "y", .rows = n, .output = true});
  const Coefficient alpha = trial.coefficient("alpha");

  trial.run_blas(n, [&]<class T>(const Blas<T>& blas) {
    trial.tiled() ? blas.submit_axpy(alpha.tiled<T>(), x.tiled<T>(), y.tiled<T>())
                  : blas.axpy(alpha.host<T>(), x.view<T>(), y.view<T>());
  });

  trial.expect(y, 2, [&](Index i, Index /*column*/) { return scaled(alpha, [&] { return x(i); }) + y(i); });
}

inline Routine axpy() {
  return {"axpy", "y = alpha x + y",
          vector_options({"inc-x", "inc-y", "alpha"}, {"view", "tiled", "runtime"}), run_axpy};
}

inline void run_scal(Trial& trial) {
  const Operand& x = trial.operand({.name = "x", .rows = trial.size("n"), .output = true});
  const Coefficient alpha = trial.coefficient("alpha");

  trial.run_blas(0.5 * x.rows(), [&]<class T>(const Blas<T>& blas) {
    trial.tiled() ? blas.submit_scal(alpha.tiled<T>(), x.tiled<T>())
                  : blas.scal(alpha.host<T>(), x.view<T>());
  });

  trial.expect(x, 1, [&](Index i, Index /*column*/) { return alpha * x(i); });
}

inline Routine scal() {
  return {"scal", "x = alpha x", vector_options({"inc-x", "alpha"}, {"view", "tiled", "runtime"}), run_scal};
}

inline void run_dot(Trial& trial) {
  const Index n = trial.size("n");
  const Operation on_x = trial.operation("trans-x");
  const Operand& x = trial.operand({.name = "x", .rows = n});
  const Operand& y = trial.operand({.name = "y", .rows = n});
  const Operand& result = trial.operand({.name = "result", .rows = 1, .output = true, .unread = true});

  trial.run_blas(n, [&]<class T>(const Blas<T>& blas) {
    if (trial.tiled()) return blas.submit_dot(x.tiled<T>(), y.tiled<T>(), result.tiled<T>(), on_x);
    result.view<T>()(0, 0) = blas.dot(x.view<T>(), y.view<T>(), on_x);
  });

  trial.expect(result, n, [&](Index /*row*/, Index /*column*/) {
    return sum(n, [&](Index i) { return x(on_x, 0, i) * y(i); });
  });
}

inline Routine dot() {
  return {"dot", "op(x) y", vector_options({"trans-x", "inc-x", "inc-y"}, {"view", "tiled"}), run_dot};
}

inline void run_nrm2(Trial& trial) {
  const Index n = trial.size("n");
  Operand& x = trial.operand({.name = "x", .rows = n});
  const Operand& result =
      trial.operand({.name = "result", .rows = 1, .output = true, .unread = true, .real = true});
  const double huge = trial.type().single ? 1e30 : 1e290;
  const double factor = trial.text("range") == "huge" ? huge : trial.text("range") == "tiny" ? 1 / huge : 1;
  x.change([factor](Index /*i*/, Index /*j*/, Exact old) { return old * factor; });

  trial.run_blas(trial.type().complex ? 0.5 * n : n, [&]<class T>(const Blas<T>& blas) {
    if (trial.tiled()) return blas.submit_nrm2(x.tiled<T>(), result.tiled<Real<T>>());
    result.view<Real<T>>()(0, 0) = blas.nrm2(x.view<T>());
  });

  trial.expect(result, n, [&](Index /*row*/, Index /*column*/) {
    return Exact(std::sqrt(sum(n, [&](Index i) { return x(i).conjugated() * x(i); }).re));
  });
}

inline Routine nrm2() {
  return {"nrm2", "The Euclidean norm of x", vector_options({"range", "inc-x"}, {"view", "tiled"}), run_nrm2};
}

}  // namespace tessera::catalogue
