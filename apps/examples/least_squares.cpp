// Fits a line to four points, in one call and then with kept factors.

#include <cmath>
#include <cstdio>
#include <vector>

#include <tessera/tessera.hpp>

int main() try {
  tessera::Runtime runtime;
  // The columns are 1 and t, at t = 0, 1, 2, 3.
  const tessera::SparseMatrix<double> A(
      4, 2, {{0, 0, 1}, {1, 0, 1}, {2, 0, 1}, {3, 0, 1}, {1, 1, 1}, {2, 1, 2}, {3, 1, 3}});
  const std::vector<double> b = {1, 3, 4, 4};

  const auto [x, summary] = tessera::least_squares(runtime, A, b);
  std::printf("y = %g + %g t, with residual %g\n", x[0], x[1], summary.residual_norm);

  tessera::SparseQR qr(runtime, A);
  qr.refactorize(std::vector<double>{1, 1, 1, 1, 2, 4, 6});  // The same pattern, at t = 0, 2, 4, 6.
  const std::vector<double> y = qr.solve(b);
  std::printf("y = %g + %g t\n", y[0], y[1]);

  return std::hypot(x[0] - 1.5, x[1] - 1) < 1e-14 && std::hypot(y[0] - 1.5, y[1] - 0.5) < 1e-14 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
