#pragma once

#include <tessera/trial.hpp>

namespace tessera::catalogue {

inline void run_with_triangle(Trial& trial, bool solves) {
  const Index m = trial.size("m"), n = trial.size("n");
  const Side side = trial.side();
  const Triangle triangle = trial.triangle();
  const Operation op = trial.operation();
  const Diagonal diagonal = trial.diagonal();
  const Index order = side == Side::left ? m : n;
  const Coefficient alpha = trial.coefficient("alpha");
  // A solve goes through its tiles before it knows an alpha that is runtime data.
  const bool unread = alpha.is_zero() && !(solves && alpha.entry != nullptr);
  Operand& A = trial.operand({.name = "A",
                              .rows = order,
                              .cols = order,
                              .unread = unread,
                              .triangle = triangle,
                              .diagonal = diagonal});
  const Operand& B =
      trial.operand({.name = "B", .rows = m, .cols = n, .output = true, .unread = alpha.is_zero()});
  // The inverse of a random triangle grows exponentially.
  if (solves)
    A.change(
        [order](Index i, Index j, Exact old) { return i == j ? old + 3 : old * (1 / std::sqrt(order)); });

  trial.run_blas(0.5 * m * n * (order + 1), [&]<class T>(const Blas<T>& blas) {
    if (trial.tiled()) {
      (blas.*(solves ? &Blas<T>::submit_trsm : &Blas<T>::submit_trmm))(
          side, triangle, op, diagonal, alpha.tiled<T>(), A.tiled<T>(), B.tiled<T>());
    } else {
      (blas.*(solves ? &Blas<T>::trsm : &Blas<T>::trmm))(side, triangle, op, diagonal, alpha.host<T>(),
                                                         A.view<T>(), B.view<T>());
    }
  });

  const auto product = [&](Index i, Index j, const auto& X) {
    return sum(order,
               [&](Index l) { return side == Side::left ? A(op, i, l) * X(l, j) : X(i, l) * A(op, l, j); });
  };
  if (!solves || alpha.is_zero()) {
    trial.expect(B, order, [&](Index i, Index j) { return scaled(alpha, [&] { return product(i, j, B); }); });
    return;
  }
  // A solution is right if multiplying by the triangle restores the right-hand side.
  const auto solution = [&](Index i, Index j) { return B.after(i, j); };
  trial.expect(
      "op(A) times the solution", m, n, order, [&](Index i, Index j) { return product(i, j, solution); },
      [&](Index i, Index j) { return alpha * B(i, j); });
}

inline std::vector<Option> triangle_options() {
  return options({"mode", "m", "n", "side", "triangle", "trans-a", "diagonal", "order-a", "order-b", "alpha",
                  "pad", "offset"},
                 {{"mode", Option::Kind::mode, "view", {"view", "tiled", "runtime"}, {}}});
}

inline Routine trmm() {
  return {"trmm", "B = alpha op(A) B or alpha B op(A), where A is triangular and B is m x n",
          triangle_options(), [](Trial& trial) { run_with_triangle(trial, false); }};
}

inline Routine trsm() {
  return {"trsm", "B = alpha op(A)^-1 B or alpha B op(A)^-1, where A is triangular and B is m x n",
          triangle_options(), [](Trial& trial) { run_with_triangle(trial, true); }};
}

}  // namespace tessera::catalogue
