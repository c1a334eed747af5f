// Conjugate gradients as one recorded graph. Products, dot products and updates chain through runtime
// vectors. The scalars and the test for convergence stay in the runtime too, so the program launches once and
// waits once. Compiled by nvcc, two of its own codelets get CUDA bodies. On a GPU only the residual's norm
// then comes back.

#include <cmath>
#include <cstdio>

#include <tessera/tessera.hpp>

#ifdef __CUDACC__
#include "conjugate_gradient_kernels.cuh"
#endif

using tessera::In;
using tessera::Index;
using tessera::InOut;
using tessera::Out;
using Vector = tessera::Vector<double>;

int main(int argc, char** argv) try {
  // Both leave an exact solution alone, where the ratio would be 0 / 0.
  tessera::Codelet step(
      "step", [](In<double> rr, In<double> pq, In<double> p, In<double> q, InOut<double> x, InOut<double> r) {
        const double alpha = rr[0] > 0 ? rr[0] / pq[0] : 0;
        for (Index i = 0; i < x.size(); ++i) {
          x[i] += alpha * p[i];
          r[i] -= alpha * q[i];
        }
      });
  tessera::Codelet turn("turn", [](In<double> rr, In<double> old_rr, In<double> r, InOut<double> p) {
    const double beta = rr[0] > 0 ? rr[0] / old_rr[0] : 0;
    for (Index i = 0; i < p.size(); ++i) p[i] = r[i] + beta * p[i];
  });
  const tessera::Codelet test("test", [](double goal, In<double> rr, InOut<int> rounds, Out<int> done) {
    ++rounds[0];
    done[0] = rr[0] > goal * goal ? 0 : 1;
  });

#ifdef __CUDACC__
  // A CUDA body queues its work on the worker's stream, and does not wait for it.
  constexpr int threads = 256;
  step.on_cuda([](tessera::CudaContext& gpu, In<double> rr, In<double> pq, In<double> p, In<double> q,
                  InOut<double> x, InOut<double> r) {
    step_on_gpu<<<x.size() / threads + 1, threads, 0, gpu.stream>>>(x.size(), rr.data(), pq.data(), p.data(),
                                                                    q.data(), x.data(), r.data());
  });
  turn.on_cuda(
      [](tessera::CudaContext& gpu, In<double> rr, In<double> old_rr, In<double> r, InOut<double> p) {
        turn_on_gpu<<<p.size() / threads + 1, threads, 0, gpu.stream>>>(p.size(), rr.data(), old_rr.data(),
                                                                        r.data(), p.data());
      });
#endif

  // A symmetric positive definite matrix from a file, or a stencil with three unknowns at each node.
  tessera::Runtime runtime;
  // The vectors will stay on a GPU too, which the planner cannot know.
  const auto device = runtime.machine().gpus > 0 ? tessera::Device::cuda : tessera::Device::cpu;
  const tessera::SparseOperator A(runtime,
                                  argc > 1
                                      ? tessera::read_sparse<double>(argv[1])
                                      : tessera::stencil_matrix<double>(std::array<Index, 3>{24, 24, 24}, 3),
                                  {.device = device});
  const tessera::Partition& bands = A.partition();
  Vector x(runtime, bands), r(runtime, bands), p(runtime, bands), q(runtime, bands);
  Vector rr(runtime, 1), old_rr(runtime, 1), pq(runtime, 1);
  tessera::Vector<int> rounds(runtime, 1), done(runtime, 1);
  const tessera::TaskOptions options{.device = device};
  const tessera::Blas<double> blas(runtime, {.device = device});

  // r = p = b = A solution
  const auto solution = tessera::random_dense<double>(A.rows(), 1);
  A.multiply(solution, r.values());
  std::ranges::copy(r.values(), p.values().begin());
  const double b_norm = tessera::norm<double>(r.values());
  blas.submit_dot(r, r, rr);

  // An even number, since each iteration swaps two names.
  constexpr int iterations_in_round = 10;
  const tessera::Graph round = runtime.record([&] {
    for (int iteration = 0; iteration < iterations_in_round; ++iteration) {
      A.submit_multiply(p, q);
      blas.submit_dot(p, q, pq);
      for (Index k = 0; k < bands.tiles(); ++k)
        runtime.submit(options, step, rr, pq, p.tile(k), q.tile(k), x.tile(k), r.tile(k));
      std::swap(rr, old_rr);
      blas.submit_dot(r, r, rr);
      for (Index k = 0; k < bands.tiles(); ++k)
        runtime.submit(options, turn, rr, old_rr, r.tile(k), p.tile(k));
    }
    runtime.submit(test, 1e-12 * b_norm, rr, rounds, done);
  });
  round.launch_until(done, 1000);
  runtime.wait();

  for (Index i = 0; i < A.rows(); ++i) x.values()[i] -= solution(i, 0);
  const double error = tessera::norm<double>(x.values()) / tessera::norm(solution.values());
  std::printf("%d iterations in format %s, relative error %.1e\n", iterations_in_round * rounds.values()[0],
              name_of(A.summary().format).c_str(), error);
  return error < 1e-6 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
