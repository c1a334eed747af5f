#pragma once

#include <tessera/trial.hpp>

namespace tessera::catalogue {

inline void run_gemm(Trial& trial) {
  const Index m = trial.size("m"), n = trial.size("n"), k = trial.size("k");
  const Operation on_a = trial.operation("trans-a"), on_b = trial.operation("trans-b");
  const bool no_product = trial.number("alpha").is_zero();
  const Operand& A = trial.operand({.name = "A", .rows = m, .cols = k, .unread = no_product}, on_a);
  const Operand& B = trial.operand({.name = "B", .rows = k, .cols = n, .unread = no_product}, on_b);
  const Coefficient alpha = trial.coefficient("alpha"), beta = trial.coefficient("beta");
  const Operand& C =
      trial.operand({.name = "C", .rows = m, .cols = n, .output = true, .unread = beta.is_zero()});

  trial.run_blas(1.0 * m * n * k, [&]<class T>(const Blas<T>& blas) {
    if (trial.tiled()) {
      blas.submit_gemm(on_a, on_b, alpha.tiled<T>(), A.tiled<T>(), B.tiled<T>(), beta.tiled<T>(),
                       C.tiled<T>());
    } else {
      blas.gemm(on_a, on_b, alpha.host<T>(), A.view<T>(), B.view<T>(), beta.host<T>(), C.view<T>());
    }
  });

  trial.expect(C, k, [&](Index i, Index j) {
    return scaled(alpha, [&] { return sum(k, [&](Index l) { return A(on_a, i, l) * B(on_b, l, j); }); }) +
           scaled(beta, [&] { return C(i, j); });
  });
}

inline Routine gemm() {
  return {"gemm", "C = alpha op(A) op(B) + beta C, where C is m x n",
          options({"mode", "m", "n", "k", "trans-a", "trans-b", "order-a", "order-b", "order-c", "alpha",
                   "beta", "pad", "offset"}),
          run_gemm};
}

inline void run_gemv(Trial& trial) {
  const Index m = trial.size("m"), n = trial.size("n");
  const Operation on_a = trial.operation();
  const bool no_product = trial.number("alpha").is_zero();
  const Operand& A = trial.operand({.name = "A", .rows = m, .cols = n, .unread = no_product}, on_a);
  const Operand& x = trial.operand({.name = "x", .rows = n, .unread = no_product});
  const Coefficient alpha = trial.coefficient("alpha"), beta = trial.coefficient("beta");
  const Operand& y = trial.operand({.name = "y", .rows = m, .output = true, .unread = beta.is_zero()});

  trial.run_blas(1.0 * m * n, [&]<class T>(const Blas<T>& blas) {
    if (trial.tiled()) {
      blas.submit_gemv(on_a, alpha.tiled<T>(), A.tiled<T>(), x.tiled<T>(), beta.tiled<T>(), y.tiled<T>());
    } else {
      blas.gemv(on_a, alpha.host<T>(), A.view<T>(), x.view<T>(), beta.host<T>(), y.view<T>());
    }
  });

  trial.expect(y, n, [&](Index i, Index /*column*/) {
    return scaled(alpha, [&] { return sum(n, [&](Index j) { return A(on_a, i, j) * x(j); }); }) +
           scaled(beta, [&] { return y(i); });
  });
}

inline Routine gemv() {
  return {
      "gemv", "y = alpha op(A) x + beta y, where op(A) is m x n",
      options({"mode", "m", "n", "trans-a", "order-a", "inc-x", "inc-y", "alpha", "beta", "pad", "offset"}),
      run_gemv};
}

}  // namespace tessera::catalogue
