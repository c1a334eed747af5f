#pragma once

#include <tessera/trial.hpp>

namespace tessera::catalogue {

/// Two columns over the rows where both have a value, by the textbook's two passes.
struct ColumnPair {
  ColumnPair(const Operand& A, Index i, Index j) {
    std::vector<long double> x, y;
    for (Index row = 0; row < A.rows(); ++row) {
      if (std::isnan(A(row, i).re) || std::isnan(A(row, j).re)) continue;
      x.push_back(A(row, i).re);
      y.push_back(A(row, j).re);
    }
    count = std::ssize(x);
    if (count == 0) return;
    // Differences from the first value are exact, however large the mean is.
    const long double x_mean = sum(count, [&](Index k) { return x[k] - x[0]; }).re / count;
    const long double y_mean = sum(count, [&](Index k) { return y[k] - y[0]; }).re / count;
    mean = x[0] + x_mean;
    for (Index k = 0; k < count; ++k) {
      const long double dx = x[k] - x[0] - x_mean, dy = y[k] - y[0] - y_mean;
      xx += dx * dx, xy += dx * dy, yy += dy * dy;
    }
  }

  long double deviation(long double squares, bool polybench) const {
    if (!polybench) return count > 1 ? std::sqrt(squares / (count - 1)) : NAN;
    return std::sqrt(squares / count) <= 0.1 ? 1 : std::sqrt(squares / count);
  }
  long double correlation(bool polybench) const {
    return polybench ? xy / count / deviation(xx, true) / deviation(yy, true) : xy / std::sqrt(xx * yy);
  }
  Exact covariance() const {
    return count > 1 ? Exact(xy / (count - 1)).among(std::sqrt(xx * yy) / (count - 1)) : NAN;
  }

  Index count = 0;
  long double mean = NAN, xx = 0, xy = 0, yy = 0;
};

inline void run_corr(Trial& trial) {
  const Index m = trial.size("m"), n = trial.size("n");
  const bool streams = trial.text("mode") == "stream", polybench = trial.text("rule") == "polybench";
  Trial::require(!streams || !trial.type().single, "a stream takes doubles");
  const long double missing = trial.number("missing").re;
  Operand& A = trial.operand({.name = "A", .rows = m, .cols = n});
  A.change([missing, mean = trial.number("mean")](Index /*i*/, Index j, Exact old) {
    // One column in eight is constant, and one varies less than PolyBench's limit.
    const double spread = j % 8 == 3 ? 0 : j % 8 == 5 ? 0.05 : 1;
    const bool is_missing = j % 3 != 0 && missing > 0 && std::fmod(std::abs(old.re) * 1000, 1) < missing;
    return is_missing ? Exact(NAN) : old * spread + mean + 0.1;
  });
  Operand& R = trial.operand({.name = "correlation", .rows = n, .cols = n, .output = true, .unread = true});
  Operand& C = trial.operand({.name = "covariance", .rows = n, .cols = n, .output = true, .unread = true});
  Operand& means = trial.operand({.name = "means", .rows = n, .output = true, .unread = true});
  Operand& deviations = trial.operand({.name = "deviations", .rows = n, .output = true, .unread = true});

  const CorrelationOptions how{true, missing > 0,
                               polybench ? DeviationRule::polybench : DeviationRule::sample, trial.tile(),
                               trial.tile("block")};
  trial.with_real_type([&]<class T>(T /*zero*/) {
    Correlation<T> result;
    trial.run(0.5 * m * n * (n + 1), [&] {
      if (trial.tiled()) {
        submit_correlate<T>(trial.runtime(), A.tiled<T>(),
                            {R.tiled<T>(), means.tiled<T>(), deviations.tiled<T>(), C.tiled<T>()}, how);
      } else if (!streams) {
        result = correlate(trial.runtime(), A.view<const T>(), how);
      } else if constexpr (std::same_as<T, double>) {
        CorrelationStream stream(trial.runtime(), n, how);
        stream.add(A.view<T>().row_range(0, m / 3));
        stream.add(A.view<T>().row_range(m / 3, m - m / 3));
        result = stream.result();
      }
    });
    if (trial.tiled()) return;
    R.assign(result.correlation);
    C.assign(result.covariance);
    means.assign(DenseMatrix<T>(n, 1, result.means));
    deviations.assign(DenseMatrix<T>(n, 1, result.deviations));
  });

  // Sums over a whole column may cancel a few times before a pair is measured afresh.
  const Index terms = 8 * m + 32;
  trial.expect(R, terms, [&](Index i, Index j) {
    const ColumnPair pair(A, i, j);
    return Exact(polybench && i == j && pair.count > 0 ? 1 : pair.correlation(polybench)).among(1);
  });
  trial.expect(C, terms, [&](Index i, Index j) { return ColumnPair(A, i, j).covariance(); });
  trial.expect(means, m, [&](Index j, Index /*column*/) { return Exact(ColumnPair(A, j, j).mean).among(1); });
  trial.expect(deviations, m, [&](Index j, Index /*column*/) {
    const ColumnPair column(A, j, j);
    return Exact(column.deviation(column.xx, polybench));
  });
  bool exact = true;
  for (Index j = 0; j < n; ++j) {
    for (Index i = j; i < n; ++i) {
      const long double r = R.after(i, j).re, mirror = R.after(j, i).re;
      exact =
          exact && (std::isnan(r) ? std::isnan(mirror) : r == mirror && (i == j ? r == 1 : std::abs(r) <= 1));
    }
  }
  trial.expect(exact, "the correlation is not exactly symmetric, within [-1, 1] and 1 on its diagonal");
}

inline Routine corr() {
  using Kind = Option::Kind;
  return {
      "corr", "The correlations, covariances, means and deviations of the n columns of A",
      options(
          {"mode", "m", "n", "order-a", "rule", "missing", "mean", "pad", "offset", "block"},
          {{"type", Kind::mode, "double", {"float", "double"}, {}},
           {"mode", Kind::mode, "view", {"view", "tiled", "stream"}, {}},
           {"m", Kind::size, "=n", {"0", "1", "2", "9", "33", "64", "65", "150"}, {}},
           {"n", Kind::size, "1000", {"0", "1", "2", "7", "8", "13", "17"}, {}},
           {"rule", Kind::mode, "sample", {"sample", "polybench"}, "How deviations are taken"},
           {"missing", Kind::number, "0", {"0", "0", "0.1", "0.8"}, "The share of values that are missing"},
           {"mean", Kind::number, "0", {"0", "-1000", "1e9"}, "What is added to every value"},
           {"block", Kind::tile, "auto", {"auto", "7", "32", "100"}, "The rows of a block"}}),
      run_corr};
}

}  // namespace tessera::catalogue
