#pragma once

#include <tessera/trial.hpp>

// BLAS libraries disagree on rotations, so those that are made are checked by their defining properties.

namespace tessera::catalogue {

inline std::vector<Option> rotation_options(std::vector<std::string> names, std::vector<std::string> modes,
                                            bool real_only) {
  names.insert(names.begin(), {"mode", "n", "offset"});
  std::vector<Option> own = {
      {"mode", Option::Kind::mode, "view", std::move(modes), {}},
      {"n", Option::Kind::size, "100000", {"0", "1", "7", "16", "33", "70"}, {}},
      {"flag", Option::Kind::mode, "-1", {"-2", "-1", "0", "1"}, "The form of the modified rotation"}};
  if (real_only) own.push_back({"type", Option::Kind::mode, "double", {"float", "double"}, {}});
  return options(names, own);
}

/// Spreads a vector's entries over 2^±exponent, and makes about one in eight zero.
inline void spread(Operand& x, int exponent) {
  x.change([exponent](Index /*i*/, Index /*j*/, Exact old) {
    const auto digits = static_cast<int>(std::abs(old.re) * 1e6);
    const int power = digits % 3 == 0 ? 0 : digits % (2 * exponent + 1) - exponent;
    return digits / 1000 % 8 == 0 ? Exact() : old * std::ldexp(1.0, power);
  });
}

inline void run_rotg(Trial& trial) {
  const Index n = trial.size("n");
  Operand& a = trial.operand({.name = "a", .rows = n, .output = true});
  Operand& b = trial.operand({.name = "b", .rows = n, .output = true});
  const Operand& c = trial.operand({.name = "c", .rows = n, .output = true, .unread = true, .real = true});
  const Operand& s = trial.operand({.name = "s", .rows = n, .output = true, .unread = true});
  for (Operand* x : {&a, &b}) spread(*x, trial.type().single ? 110 : 1000);

  trial.run_blas(4.0 * n, [&]<class T>(const Blas<T>& blas) {
    for (Index i = 0; i < n; ++i) {
      if (trial.tiled()) {
        blas.submit_rotg(a.tiled<T>().entry(i), b.tiled<T>().entry(i), c.tiled<Real<T>>().entry(i),
                         s.tiled<T>().entry(i));
      } else {
        blas.rotg(a.view<T>()(i, 0), b.view<T>()(i, 0), c.view<Real<T>>()(i, 0), s.view<T>()(i, 0));
      }
    }
  });

  // Each row holds [c s; -conj(s) c] (a, b) and c² + |s|², which should be (r, 0) and 1.
  const auto rotated = [&](Index i, Index column) {
    const Exact cosine = c.after(i), sine = s.after(i);
    if (column == 2) return cosine * cosine + sine * sine.conjugated();
    const Exact value = column == 0 ? cosine * a(i) + sine * b(i) : cosine * b(i) - sine.conjugated() * a(i);
    return value.among(a(i).magnitude + b(i).magnitude);
  };
  trial.expect("the rotated pair", n, 3, 2, rotated,
               [&](Index i, Index column) { return column == 0 ? a.after(i) : Exact(column - 1); });
}

inline Routine rotg() {
  return {"rotg", "Makes n plane rotations", rotation_options({}, {"view", "tiled"}, false), run_rotg};
}

inline void run_rot(Trial& trial) {
  const Index n = trial.size("n");
  const Operand& x = trial.operand({.name = "x", .rows = n, .output = true});
  const Operand& y = trial.operand({.name = "y", .rows = n, .output = true});
  const Coefficient c = trial.coefficient("c", 0.6, true),
                    s = trial.coefficient("s", std::complex(0.64, -0.48));

  trial.run_blas(3.0 * n, [&]<class T>(const Blas<T>& blas) {
    trial.tiled() ? blas.submit_rot(x.tiled<T>(), y.tiled<T>(), c.tiled<Real<T>>(), s.tiled<T>())
                  : blas.rot(x.view<T>(), y.view<T>(), c.host<Real<T>>(), s.host<T>());
  });

  trial.expect(x, 2, [&](Index i, Index /*column*/) { return c * x(i) + s * y(i); });
  trial.expect(y, 2, [&](Index i, Index /*column*/) { return c * y(i) - s.conjugated() * x(i); });
}

inline Routine rot() {
  return {"rot", "Applies a plane rotation to x and y",
          rotation_options({"inc-x", "inc-y"}, {"view", "tiled", "runtime", "mixed"}, false), run_rot};
}

/// H(i, j), from BLAS's five parameters. Those that the flag implies are not read.
inline Exact modified_rotation(const std::function<Exact(Index)>& parameter, Index i, Index j) {
  const long double flag = parameter(0).re;
  if (flag == -2 || (flag == 0 && i == j)) return i == j ? 1 : 0;
  return flag == 1 && i != j ? Exact(j - i) : parameter(1 + i + 2 * j);
}

inline void run_rotmg(Trial& trial) {
  const Index n = trial.size("n");
  Trial::require(!trial.tiled() || (trial.size("offset") == 0 && trial.tile().value_or(5) >= 5),
                 "the five parameters have to lie in one tile");
  Operand& d1 = trial.operand({.name = "d1", .rows = n, .output = true});
  Operand& d2 = trial.operand({.name = "d2", .rows = n, .output = true});
  Operand& x1 = trial.operand({.name = "x1", .rows = n, .output = true});
  Operand& y1 = trial.operand({.name = "y1", .rows = n});
  const Operand& P =
      trial.operand({.name = "parameters", .rows = 5, .cols = n, .output = true, .unread = true});
  // Weights start up to two or four rescalings away from their range.
  for (Operand* d : {&d1, &d2}) {
    spread(*d, trial.type().single ? 50 : 110);
    d->change([](Index /*i*/, Index /*j*/, Exact old) { return old.modulus(); });
  }
  for (Operand* x : {&x1, &y1}) spread(*x, 4);

  trial.with_real_type([&]<class T>(T /*zero*/) {
    const Blas<T> blas(trial.runtime());
    trial.run(8.0 * n, [&] {
      for (Index i = 0; i < n; ++i) {
        if (trial.tiled()) {
          const ValueRef<T> y =
              trial.text("mode") == "runtime" ? ValueRef<T>(y1.tiled<T>().entry(i)) : y1(i).re;
          blas.submit_rotmg(d1.tiled<T>().entry(i), d2.tiled<T>().entry(i), x1.tiled<T>().entry(i), y,
                            P.tiled<T>().column(i));
        } else {
          std::ranges::copy(
              blas.rotmg(d1.view<T>()(i, 0), d2.view<T>()(i, 0), x1.view<T>()(i, 0), y1.view<T>()(i, 0)),
              &P.view<T>()(0, i));
        }
      }
    });
  });

  const auto H = [&](Index k, Index i, Index j) {
    return modified_rotation([&](Index p) { return P.after(p, k); }, i, j);
  };
  const auto weight = [&](Index k, Index i) { return i == 0 ? d1.after(k) : d2.after(k); };
  // The second entry counts only as much as its weight does.
  trial.expect(
      "H (x1, y1)", 2, n, 4,
      [&](Index i, Index k) {
        return (H(k, i, 0) * x1(k) + H(k, i, 1) * y1(k)) * (i == 0 ? 1 : weight(k, 1));
      },
      [&](Index i, Index k) { return i == 0 ? x1.after(k) : Exact(); });
  trial.expect(
      "H' D H, by columns,", 4, n, 4,
      [&](Index place, Index k) {
        return sum(2, [&](Index l) { return H(k, l, place % 2) * weight(k, l) * H(k, l, place / 2); });
      },
      [&](Index place, Index k) { return place == 0   ? d1(k)
                                         : place == 3 ? d2(k)
                                                      : Exact(); });
  for (Index k = 0; k < 2 * n; ++k) {
    const long double d = weight(k / 2, k % 2).re;
    trial.expect(P.after(0, k / 2).re == -2 || d == 0 || (d > 0x1p-24 && d < 0x1p24),
                 "a weight was left out of range");
  }
}

inline Routine rotmg() {
  return {"rotmg", "Makes n modified plane rotations",
          rotation_options({}, {"view", "tiled", "runtime"}, true), run_rotmg};
}

inline void run_rotm(Trial& trial) {
  const Index n = trial.size("n"), flag = trial.size("flag");
  Trial::require(!trial.tiled() || trial.size("offset") + 5 <= trial.tile().value_or(untiled),
                 "the five parameters have to lie in one tile");
  const Operand& x = trial.operand({.name = "x", .rows = n, .output = true});
  const Operand& y = trial.operand({.name = "y", .rows = n, .output = true});
  Operand& P = trial.operand({.name = "parameters", .rows = 5});
  P.change([flag](Index p, Index /*column*/, Exact old) {
    return p == 0 ? flag : flag == -2 || flag == (p == 1 || p == 4 ? 0 : 1) ? NAN : old;
  });

  trial.with_real_type([&]<class T>(T /*zero*/) {
    const Blas<T> blas(trial.runtime(), {trial.tile()});
    std::array<T, 5> parameters{};
    for (Index p = 0; p < 5; ++p) parameters[p] = static_cast<T>(P(p).re);
    trial.run(3.0 * n, [&] {
      trial.tiled() ? blas.submit_rotm(x.tiled<T>(), y.tiled<T>(), P.tiled<T>())
                    : blas.rotm(x.view<T>(), y.view<T>(), parameters);
    });
  });

  const auto H = [&](Index i, Index j) { return modified_rotation([&](Index p) { return P(p); }, i, j); };
  trial.expect(x, 2, [&](Index i, Index /*column*/) { return H(0, 0) * x(i) + H(0, 1) * y(i); });
  trial.expect(y, 2, [&](Index i, Index /*column*/) { return H(1, 0) * x(i) + H(1, 1) * y(i); });
}

inline Routine rotm() {
  return {"rotm", "Applies a modified plane rotation to x and y",
          rotation_options({"flag", "inc-x", "inc-y"}, {"view", "tiled"}, true), run_rotm};
}

}  // namespace tessera::catalogue
