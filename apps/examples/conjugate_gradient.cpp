// Conjugate gradients as one task graph. Products, dot products and updates chain through runtime vectors,
// and even the scalars stay in the runtime, so the program waits only to look at the residual.

#include <cmath>
#include <cstdio>

#include <tessera/tessera.hpp>

using tessera::In;
using tessera::Index;
using tessera::InOut;
using Vector = tessera::Vector<double>;

int main(int argc, char** argv) try {
  // Both leave an exact solution alone, where the ratio would be 0 / 0.
  const tessera::Codelet step(
      "step", [](In<double> rr, In<double> pq, In<double> p, In<double> q, InOut<double> x, InOut<double> r) {
        const double alpha = rr[0] > 0 ? rr[0] / pq[0] : 0;
        for (Index i = 0; i < x.size(); ++i) {
          x[i] += alpha * p[i];
          r[i] -= alpha * q[i];
        }
      });
  const tessera::Codelet turn("turn", [](In<double> rr, In<double> old_rr, In<double> r, InOut<double> p) {
    const double beta = rr[0] > 0 ? rr[0] / old_rr[0] : 0;
    for (Index i = 0; i < p.size(); ++i) p[i] = r[i] + beta * p[i];
  });

  // A symmetric positive definite matrix from a file, or a stencil with three unknowns at each node.
  tessera::Runtime runtime;
  const tessera::SparseOperator A(
      runtime, argc > 1 ? tessera::read_sparse<double>(argv[1])
                        : tessera::stencil_matrix<double>(std::array<Index, 3>{24, 24, 24}, 3));
  const tessera::Partition& bands = A.partition();
  Vector x(runtime, bands), r(runtime, bands), p(runtime, bands), q(runtime, bands);
  Vector rr(runtime, 1), old_rr(runtime, 1), pq(runtime, 1);
  // A matrix of one band is too small to share, and so are its vectors.
  const tessera::TaskOptions options{.brief = bands.tiles() == 1};
  const tessera::Blas<double> blas(runtime);

  // r = p = b = A solution
  const auto solution = tessera::random_dense<double>(A.rows(), 1);
  A.multiply(solution, r.values());
  std::ranges::copy(r.values(), p.values().begin());
  const double b_norm = tessera::norm<double>(r.values());
  blas.submit_dot(r, r, rr);

  int iterations = 0;
  for (double residual = 1; residual > 1e-12 && iterations < 10'000;) {
    for (int run = 0; run < 20; ++run, ++iterations) {
      A.submit_multiply(p, q);
      blas.submit_dot(p, q, pq);
      for (Index k = 0; k < bands.tiles(); ++k)
        runtime.submit(options, step, rr, pq, p.tile(k), q.tile(k), x.tile(k), r.tile(k));
      std::swap(rr, old_rr);
      blas.submit_dot(r, r, rr);
      for (Index k = 0; k < bands.tiles(); ++k)
        runtime.submit(options, turn, rr, old_rr, r.tile(k), p.tile(k));
    }
    runtime.wait(rr);
    residual = std::sqrt(rr.values()[0]) / b_norm;
  }
  runtime.wait(x);

  for (Index i = 0; i < A.rows(); ++i) x.values()[i] -= solution(i, 0);
  const double error = tessera::norm<double>(x.values()) / tessera::norm(solution.values());
  std::printf("%d iterations in format %s, relative error %.1e\n", iterations,
              name_of(A.summary().format).c_str(), error);
  return error < 1e-6 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
