#include <tessera/blas.hpp>
#include <tessera/correlation.hpp>

#include "matrices.hpp"
#include "values.hpp"

using namespace tessera;
using namespace tessera::c;

namespace {

/// Calls body with the BLAS for the type of that matrix.
tessera_status with_blas(tessera_runtime* runtime, const tessera_dense* matrix, const auto& body) {
  return guarded([&] {
    const std::shared_ptr<Runtime> running = runtime_of(runtime);
    with_scalar(required(matrix, "the first matrix").type, [&]<class T>(T) { body(Blas<T>(*running)); });
  });
}

}  // namespace

tessera_status tessera_gemm(tessera_runtime* runtime, tessera_operation on_a, tessera_operation on_b,
                            const void* alpha, const tessera_dense* A, const tessera_dense* B,
                            const void* beta, const tessera_dense* C) {
  return with_blas(runtime, A, [&]<class T>(const Blas<T>& blas) {
    blas.gemm(from_c(on_a), from_c(on_b), number_or<T>(alpha, 1), view_of<T>(A, "A"), view_of<T>(B, "B"),
              number_or<T>(beta, 0), view_of<T>(C, "C"));
  });
}

tessera_status tessera_trmm(tessera_runtime* runtime, tessera_side side, tessera_triangle triangle,
                            tessera_operation on_a, tessera_diagonal diagonal, const void* alpha,
                            const tessera_dense* A, const tessera_dense* B) {
  return with_blas(runtime, A, [&]<class T>(const Blas<T>& blas) {
    blas.trmm(from_c(side), from_c(triangle), from_c(on_a), from_c(diagonal), number_or<T>(alpha, 1),
              view_of<T>(A, "A"), view_of<T>(B, "B"));
  });
}

tessera_status tessera_trsm(tessera_runtime* runtime, tessera_side side, tessera_triangle triangle,
                            tessera_operation on_a, tessera_diagonal diagonal, const void* alpha,
                            const tessera_dense* A, const tessera_dense* B) {
  return with_blas(runtime, A, [&]<class T>(const Blas<T>& blas) {
    blas.trsm(from_c(side), from_c(triangle), from_c(on_a), from_c(diagonal), number_or<T>(alpha, 1),
              view_of<T>(A, "A"), view_of<T>(B, "B"));
  });
}

tessera_status tessera_syrk(tessera_runtime* runtime, tessera_triangle triangle, tessera_operation on_a,
                            const void* alpha, const tessera_dense* A, const void* beta,
                            const tessera_dense* C) {
  return with_blas(runtime, A, [&]<class T>(const Blas<T>& blas) {
    blas.syrk(from_c(triangle), from_c(on_a), number_or<T>(alpha, 1), view_of<T>(A, "A"),
              number_or<T>(beta, 0), view_of<T>(C, "C"));
  });
}

tessera_status tessera_syr2k(tessera_runtime* runtime, tessera_triangle triangle, tessera_operation on_both,
                             const void* alpha, const tessera_dense* A, const tessera_dense* B,
                             const void* beta, const tessera_dense* C) {
  return with_blas(runtime, A, [&]<class T>(const Blas<T>& blas) {
    blas.syr2k(from_c(triangle), from_c(on_both), number_or<T>(alpha, 1), view_of<T>(A, "A"),
               view_of<T>(B, "B"), number_or<T>(beta, 0), view_of<T>(C, "C"));
  });
}

tessera_status tessera_gemv(tessera_runtime* runtime, tessera_operation on_a, const void* alpha,
                            const tessera_dense* A, const tessera_dense* x, const void* beta,
                            const tessera_dense* y) {
  return with_blas(runtime, A, [&]<class T>(const Blas<T>& blas) {
    blas.gemv(from_c(on_a), number_or<T>(alpha, 1), view_of<T>(A, "A"), view_of<T>(x, "x"),
              number_or<T>(beta, 0), view_of<T>(y, "y"));
  });
}

tessera_status tessera_symv(tessera_runtime* runtime, tessera_triangle triangle, const void* alpha,
                            const tessera_dense* A, const tessera_dense* x, const void* beta,
                            const tessera_dense* y) {
  return with_blas(runtime, A, [&]<class T>(const Blas<T>& blas) {
    blas.symv(from_c(triangle), number_or<T>(alpha, 1), view_of<T>(A, "A"), view_of<T>(x, "x"),
              number_or<T>(beta, 0), view_of<T>(y, "y"));
  });
}

tessera_status tessera_axpy(tessera_runtime* runtime, const void* alpha, const tessera_dense* x,
                            const tessera_dense* y) {
  return with_blas(runtime, x, [&]<class T>(const Blas<T>& blas) {
    blas.axpy(number_or<T>(alpha, 1), view_of<T>(x, "x"), view_of<T>(y, "y"));
  });
}

tessera_status tessera_scal(tessera_runtime* runtime, const void* alpha, const tessera_dense* x) {
  return with_blas(runtime, x, [&]<class T>(const Blas<T>& blas) {
    blas.scal(number_or<T>(alpha, 1), view_of<T>(x, "x"));
  });
}

tessera_status tessera_dot(tessera_runtime* runtime, const tessera_dense* x, const tessera_dense* y,
                           void* result) {
  return with_blas(runtime, x, [&]<class T>(const Blas<T>& blas) {
    required(static_cast<T*>(result), "the result") = blas.dot(view_of<T>(x, "x"), view_of<T>(y, "y"));
  });
}

tessera_status tessera_nrm2(tessera_runtime* runtime, const tessera_dense* x, double* result) {
  return with_blas(runtime, x, [&]<class T>(const Blas<T>& blas) {
    required(result, "the result") = blas.nrm2(view_of<T>(x, "x"));
  });
}

tessera_status tessera_correlate(tessera_runtime* runtime, const tessera_dense* X,
                                 const tessera_values* options, tessera_dense* correlation,
                                 tessera_dense* covariance, tessera_values** summary) {
  return guarded([&] {
    if (summary != nullptr) cleared(summary);
    CorrelationOptions asked{.covariance = covariance != nullptr};
    OptionReader read(options);
    read("pairwise", asked.pairwise);
    read("rule", asked.rule, {"sample", "polybench"});
    read.finish();
    const auto run = [&]<class T>(T) {
      Correlation<T> found = correlate(*runtime_of(runtime), StridedView<const T>(view_of<T>(X, "X")), asked);
      give(std::move(found.correlation), correlation, "the correlation");
      if (covariance != nullptr) give(std::move(found.covariance), covariance, "the covariance");
      Values values;
      values.set("means", found.means);
      values.set("deviations", found.deviations);
      values.set("counts", found.counts);
      give(std::move(values), summary);
    };
    required(X, "X").type == TESSERA_FLOAT ? run(float{}) : run(double{});
  });
}
