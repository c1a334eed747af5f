#pragma once

#include <tessera/trial.hpp>

namespace tessera::catalogue {

inline void run_symv(Trial& trial) {
  const Index n = trial.size("n");
  const Triangle triangle = trial.triangle();
  const bool no_product = trial.number("alpha").is_zero();
  const Operand& A =
      trial.operand({.name = "A", .rows = n, .cols = n, .unread = no_product, .triangle = triangle});
  const Operand& x = trial.operand({.name = "x", .rows = n, .unread = no_product});
  const Coefficient alpha = trial.coefficient("alpha"), beta = trial.coefficient("beta");
  const Operand& y = trial.operand({.name = "y", .rows = n, .output = true, .unread = beta.is_zero()});

  trial.run_blas(1.0 * n * n, [&]<class T>(const Blas<T>& blas) {
    if (trial.tiled()) {
      blas.submit_symv(triangle, alpha.tiled<T>(), A.tiled<T>(), x.tiled<T>(), beta.tiled<T>(), y.tiled<T>());
    } else {
      blas.symv(triangle, alpha.host<T>(), A.view<T>(), x.view<T>(), beta.host<T>(), y.view<T>());
    }
  });

  trial.expect(y, n, [&](Index i, Index /*column*/) {
    return scaled(alpha, [&] { return sum(n, [&](Index j) { return A.symmetric(i, j) * x(j); }); }) +
           scaled(beta, [&] { return y(i); });
  });
}

inline Routine symv() {
  return {"symv", "y = alpha A x + beta y, where A is symmetric",
          options({"mode", "n", "triangle", "order-a", "inc-x", "inc-y", "alpha", "beta", "pad", "offset"}),
          run_symv};
}

inline void run_update(Trial& trial, bool has_b) {
  const Index n = trial.size("n"), k = trial.size("k");
  const Triangle triangle = trial.triangle();
  const Operation op = trial.operation();
  Trial::require(op != Operation::adjoint || !trial.type().complex,
                 "a complex symmetric update has no adjoint");
  const bool no_product = trial.number("alpha").is_zero();
  const Operand& A = trial.operand({.name = "A", .rows = n, .cols = k, .unread = no_product}, op);
  const Operand& B = has_b ? trial.operand({.name = "B", .rows = n, .cols = k, .unread = no_product}, op) : A;
  const Coefficient alpha = trial.coefficient("alpha"), beta = trial.coefficient("beta");
  const Operand& C = trial.operand(
      {.name = "C", .rows = n, .cols = n, .output = true, .unread = beta.is_zero(), .triangle = triangle});

  trial.run_blas((has_b ? 1.0 : 0.5) * n * (n + 1) * k, [&]<class T>(const Blas<T>& blas) {
    if (trial.tiled() && has_b) {
      blas.submit_syr2k(triangle, op, alpha.tiled<T>(), A.tiled<T>(), B.tiled<T>(), beta.tiled<T>(),
                        C.tiled<T>());
    } else if (trial.tiled()) {
      blas.submit_syrk(triangle, op, alpha.tiled<T>(), A.tiled<T>(), beta.tiled<T>(), C.tiled<T>());
    } else if (has_b) {
      blas.syr2k(triangle, op, alpha.host<T>(), A.view<T>(), B.view<T>(), beta.host<T>(), C.view<T>());
    } else {
      blas.syrk(triangle, op, alpha.host<T>(), A.view<T>(), beta.host<T>(), C.view<T>());
    }
  });

  const auto product = [&](Index i, Index j) {
    return sum(k, [&](Index l) { return A(op, i, l) * B(op, j, l); });
  };
  trial.expect(C, k, [&](Index i, Index j) {
    return scaled(alpha, [&] { return has_b ? product(i, j) + product(j, i) : product(i, j); }) +
           scaled(beta, [&] { return C(i, j); });
  });
}

inline Routine syrk() {
  return {"syrk", "C = alpha op(A) op(A)' + beta C, where op(A) is n x k",
          options({"mode", "n", "k", "triangle", "trans-a", "order-a", "order-c", "alpha", "beta", "pad",
                   "offset"}),
          [](Trial& trial) { run_update(trial, false); }};
}

inline Routine syr2k() {
  return {"syr2k", "C = alpha (op(A) op(B)' + op(B) op(A)') + beta C, where op(A) is n x k",
          options({"mode", "n", "k", "triangle", "trans-a", "order-a", "order-b", "order-c", "alpha", "beta",
                   "pad", "offset"}),
          [](Trial& trial) { run_update(trial, true); }};
}

}  // namespace tessera::catalogue
