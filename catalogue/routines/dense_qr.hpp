#pragma once

#include <tessera/trial.hpp>

namespace tessera::catalogue {

inline std::vector<Option> dense_qr_options(std::vector<std::string> names) {
  names.insert(names.begin(), {"mode", "m", "n", "order-a", "pad", "offset", "block"});
  return options(names,
                 {{"mode", Option::Kind::mode, "view", {"view", "tiled"}, {}},
                  {"m", Option::Kind::size, "=n", {"0", "1", "3", "16", "21", "33", "48", "77", "130"}, {}},
                  {"k", Option::Kind::size, "1", {"0", "1", "1", "3", "18"}, {}},
                  {"block",
                   Option::Kind::tile,
                   "auto",
                   {"auto", "1", "1", "40"},
                   "The rows of a leaf of dense QR or of a block of a correlation; a sparse format"}});
}

inline double householder_multiply_adds(Index m, Index n) {
  const double shorter = std::min(m, n), longer = std::max(m, n);
  return shorter * shorter * (longer - shorter / 3);
}

/// Householder's errors are small beside the norm of a column, and not beside each entry.
inline std::vector<long double> column_norms(Index rows, Index cols, const Trial::Entry& A) {
  std::vector<long double> norms(cols);
  for (Index j = 0; j < cols; ++j)
    norms[j] = std::sqrt(sum(rows, [&](Index i) { return A(i, j).conjugated() * A(i, j); }).re);
  return norms;
}

inline void run_qr(Trial& trial) {
  const Index m = trial.size("m"), n = trial.size("n"), r = std::min(m, n);
  Operand& A = trial.operand({.name = "A", .rows = m, .cols = n});
  // The squares of these columns leave the range.
  const double huge = trial.type().single ? 1e25 : 1e200;
  if (n > 2)
    A.change([huge](Index /*i*/, Index j, Exact old) {
      return j == 1 ? old * huge : j == 2 ? old * (1 / huge) : old;
    });

  const Operand* results[3] = {};
  trial.with_type([&]<class T>(T /*zero*/) {
    const DenseQrOptions cut{trial.tile(), trial.tile("block")};
    std::optional<DenseQR<T>> qr;
    trial.run(householder_multiply_adds(m, n), [&] {
      trial.tiled() ? qr.emplace(trial.runtime(), A.tiled<const T>(), cut)
                    : qr.emplace(trial.runtime(), A.view<const T>(), cut);
    });

    Operand& R = trial.operand({.name = "R", .rows = r, .cols = n, .output = true, .unread = true});
    Operand& Q = trial.operand({.name = "Q", .rows = m, .cols = r, .output = true});
    Operand& reduced = trial.operand({.name = "Q' A", .rows = m, .cols = n, .output = true});
    reduced.change([&A](Index i, Index j, Exact /*old*/) { return A(i, j); });
    Q.change([](Index i, Index j, Exact /*old*/) { return i == j ? 1 : 0; });
    if (trial.tiled()) {
      qr->submit_r(R.tiled<T>());
      qr->submit_multiply_q(Q.tiled<T>());
      qr->submit_multiply_q(reduced.tiled<T>(), Operation::adjoint);
      trial.runtime().wait();
    } else {
      R.assign(qr->r());
      qr->multiply_q(Q.view<T>());
      qr->multiply_q(reduced.view<T>(), Operation::adjoint);
    }
    results[0] = &R, results[1] = &Q, results[2] = &reduced;
  });

  const Operand &R = *results[0], &Q = *results[1], &reduced = *results[2];
  const std::vector<long double> norms = column_norms(m, n, std::cref(A));
  const auto relative = [&](Index j, Exact value) { return (value * (1 / norms[j])).among(1); };
  trial.expect(R, 0, [&](Index i, Index j) { return i <= j ? R.after(i, j) : Exact(); });
  trial.expect(
      "Q R", m, n, m + n,
      [&](Index i, Index j) {
        return relative(j, sum(r, [&](Index l) { return Q.after(i, l) * R.after(l, j); }));
      },
      [&](Index i, Index j) { return relative(j, A(i, j)); });
  trial.expect(
      "Q' Q", r, r, m + n,
      [&](Index i, Index j) {
        return sum(m, [&](Index l) { return Q.after(l, i).conjugated() * Q.after(l, j); }).among(1);
      },
      [&](Index i, Index j) { return Exact(i == j ? 1 : 0); });
  trial.expect(
      "Q' A", m, n, m + n, [&](Index i, Index j) { return relative(j, reduced.after(i, j)); },
      [&](Index i, Index j) { return relative(j, i < r ? R.after(i, j) : Exact()); });
}

inline Routine qr() {
  return {"qr", "A = Q R, where A is m x n", dense_qr_options({}), run_qr};
}

inline void run_lstsq(Trial& trial) {
  const Index m = trial.size("m"), n = trial.size("n"), k = trial.size("k");
  const bool wide = m < n;
  Trial::require(!(wide && trial.tiled() && trial.type().complex), "runtime data has no conjugated view");
  Operand& A = trial.operand({.name = "A", .rows = m, .cols = n});
  Operand& B = trial.operand({.name = "B", .rows = m, .cols = k});
  Operand& X = trial.operand({.name = "X", .rows = n, .cols = k, .output = true, .unread = true});
  A.change([m, n](Index i, Index j, Exact old) { return i == j ? old + 4 * std::sqrt(m + n) : old; });

  // A solution that is a combination of the rows of A has the least norm.
  std::vector<Exact> least(wide ? n * k : 0);
  for (Index j = 0; j < k && wide; ++j) {
    for (Index i = 0; i < n; ++i)
      least[i + j * n] = sum(m, [&](Index l) { return A(Operation::adjoint, i, l) * B(l, j); });
  }
  if (wide)
    B.change([&](Index i, Index j, Exact /*old*/) {
      return sum(n, [&](Index l) { return A(i, l) * least[l + j * n]; });
    });

  trial.with_type([&]<class T>(T /*zero*/) {
    const DenseQrOptions cut{trial.tile(), trial.tile("block")};
    trial.run(householder_multiply_adds(m, n) + 2.0 * m * n * k, [&] {
      if (!trial.tiled())
        return X.assign(least_squares(trial.runtime(), A.view<const T>(), B.view<const T>(), cut).x);
      const DenseQR<T> qr(trial.runtime(), wide ? A.tiled<const T>().transposed() : A.tiled<const T>(), cut);
      qr.submit_solve(B.tiled<T>(), X.tiled<T>(), wide ? Operation::adjoint : Operation::none);
    });
  });

  if (wide) {
    const std::vector<long double> norms =
        column_norms(n, k, [&](Index i, Index j) { return least[i + j * n]; });
    return trial.expect(X, m + n, [&](Index i, Index j) { return least[i + j * n].among(norms[j]); });
  }
  // The residual is orthogonal to the columns of A.
  std::vector<Exact> residual(m * k);
  for (Index j = 0; j < k; ++j) {
    for (Index i = 0; i < m; ++i)
      residual[i + j * m] = B(i, j) - sum(n, [&](Index l) { return A(i, l) * X.after(l, j); });
  }
  const std::vector<long double> a_norms = column_norms(m, n, std::cref(A)),
                                 b_norms = column_norms(m, k, std::cref(B));
  trial.expect(
      "A' (B - A X)", n, k, m + n,
      [&](Index i, Index j) {
        return sum(m, [&](Index l) { return A(Operation::adjoint, i, l) * residual[l + j * m]; })
            .among(a_norms[i] * b_norms[j]);
      },
      [](Index /*row*/, Index /*column*/) { return Exact(); });
}

inline Routine lstsq() {
  return {"lstsq", "Minimises |A X - B|, where A is m x n and B has k columns",
          dense_qr_options({"k", "order-b"}), run_lstsq};
}

}  // namespace tessera::catalogue
