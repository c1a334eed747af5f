// Preloaded, this makes one of OpenBLAS's kernels wrong in the way that the variable FAULT names.

#include <cblas.h>
#include <dlfcn.h>

#include <cstdlib>
#include <string_view>

namespace {

bool has_fault(std::string_view name) {
  const char* const fault = std::getenv("FAULT");
  return fault != nullptr && fault == name;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void cblas_dgemm(CBLAS_ORDER order, CBLAS_TRANSPOSE on_a, CBLAS_TRANSPOSE on_b, blasint m, blasint n,
                 blasint k, double alpha, const double* a, blasint lda, const double* b, blasint ldb,
                 double beta, double* c, blasint ldc) {
  const double old = c[0];
  reinterpret_cast<decltype(&cblas_dgemm)>(dlsym(RTLD_NEXT, "cblas_dgemm"))(
      order, on_a, on_b, m, n, has_fault("tail") ? k / 4 * 4 : k, alpha, a, lda, b, ldb, beta, c, ldc);
  if (has_fault("digits")) c[0] = static_cast<float>(c[0]);
  if (has_fault("beta") && beta == 0) c[0] += 0 * old;
  if (has_fault("overrun")) c[m + (n - 1) * ldc] *= 2;
  if (has_fault("input")) const_cast<double*>(a)[0] = 0;
}

void cblas_dsyrk(CBLAS_ORDER order, CBLAS_UPLO triangle, CBLAS_TRANSPOSE on_a, blasint n, blasint k,
                 double alpha, const double* a, blasint lda, double beta, double* c, blasint ldc) {
  reinterpret_cast<decltype(&cblas_dsyrk)>(dlsym(RTLD_NEXT, "cblas_dsyrk"))(order, triangle, on_a, n, k,
                                                                            alpha, a, lda, beta, c, ldc);
  if (has_fault("triangle") && n > 1) c[triangle == CblasLower ? ldc : 1] *= beta;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
