#include "spmv_iteration.hpp"

#include <tessera/tessera.hpp>

namespace bench {
namespace {

using namespace tessera;

struct RecordedIterations {
  RecordedIterations(Runtime& runtime, const SparseMatrix<double>& matrix)
      : A(runtime, matrix, {.expected_products = expected_products}), blas(runtime) {
    static const Codelet step(
        "step", [](In<double> product, In<double> curvature, In<double> direction, In<double> image,
                   InOut<double> solution, InOut<double> residual, Reduce<double> next) {
          double squares = 0;
          const double alpha = product[0] / curvature[0];
#pragma omp simd reduction(+ : squares)
          for (Index i = 0; i < solution.rows(); ++i) {
            solution(i, 0) += alpha * direction(i, 0);
            residual(i, 0) -= alpha * image(i, 0);
            squares += residual(i, 0) * residual(i, 0);
          }
          next[0] = squares;
        });
    static const Codelet turn(
        "turn", [](In<double> product, In<double> before, In<double> residual, InOut<double> direction) {
          const double beta = product[0] / before[0];
          for (Index i = 0; i < direction.rows(); ++i)
            direction(i, 0) = residual(i, 0) + beta * direction(i, 0);
        });
    static const Codelet hand_on(
        "hand_on", [](InOut<double> sum, Out<double> before) { before[0] = std::exchange(sum[0], 0); });
    for (Vector<double>* vector : {&x, &r, &p, &q}) *vector = Vector<double>(runtime, A.partition());
    for (Vector<double>* scalar : {&rr, &old_rr, &pq}) *scalar = Vector<double>(runtime, 1);
    iteration = runtime.record([&] {
      A.submit_multiply(p, q);
      blas.submit_dot(p, q, pq);
      runtime.submit(hand_on, rr, old_rr);
      for (Index k = 0; k < x.tiles(); ++k)
        runtime.submit(step, old_rr, pq, p.tile(k), q.tile(k), x.tile(k), r.tile(k), rr);
      for (Index k = 0; k < x.tiles(); ++k) runtime.submit(turn, rr, old_rr, r.tile(k), p.tile(k));
    });
  }

  SparseOperator<double> A;
  Blas<double> blas;
  Vector<double> x, r, p, q, rr, old_rr, pq;
  Graph iteration;
};

}  // namespace

Solver prepare_recorded_iterations(Runtime& runtime, const SparseMatrix<double>& A, std::span<const double> b,
                                   int iterations) {
  return [=, &runtime, own = std::make_shared<RecordedIterations>(runtime, A)] {
    std::ranges::fill(own->x.values(), 0);
    std::ranges::copy(b, own->r.values().begin());
    std::ranges::copy(b, own->p.values().begin());
    own->blas.submit_dot(own->r, own->r, own->rr);
    own->iteration.launch(iterations);
    runtime.wait();
    return own->x.values();
  };
}

}  // namespace bench
