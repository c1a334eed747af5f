#include <cublas_v2.h>
#include <cusolverDn.h>

#include <array>
#include <bit>
#include <string>

#include "blas/call.hpp"

#define TESSERA_CUBLAS(name) for_type<T>(cublasS##name, cublasD##name, cublasC##name, cublasZ##name)
#define TESSERA_CUSOLVER(name) \
  for_type<T>(cusolverDnS##name, cusolverDnD##name, cusolverDnC##name, cusolverDnZ##name)

namespace tessera::blas {
namespace {

cublasOperation_t flag(Form form) {
  return std::array{CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C}.at(static_cast<int>(form));
}
cublasFillMode_t flag(Triangle triangle) {
  return triangle == Triangle::lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
}
cublasSideMode_t flag(Side side) {
  return side == Side::left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
}
cublasDiagType_t flag(Diagonal diagonal) {
  return diagonal == Diagonal::unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
}

template <class T>
using Theirs = decltype(for_type<T>(float(), double(), cuComplex(), cuDoubleComplex()));

template <class T>
cublasStatus_t dispatch(cublasHandle_t handle, const Call<T>& call) {
  using N = Theirs<T>;
  const auto* const a = reinterpret_cast<const N*>(call.a.data);
  const auto* const b = reinterpret_cast<const N*>(call.b.data);
  auto* const c = reinterpret_cast<N*>(call.c.data);
  const int lda = call.a.step, ldb = call.b.step, ldc = call.c.step;
  // cuBLAS's complex types are aligned more strictly than std::complex, so host scalars are copied.
  std::array<N, 2> copies{};
  const auto scalar = [&](const T* value, N& copy) -> const N* {
    if (value == nullptr || call.scalars_on_device) return reinterpret_cast<const N*>(value);
    return &(copy = std::bit_cast<N>(*value));
  };
  const N* const alpha = scalar(call.alpha, copies[0]);
  const N* const beta = scalar(call.beta, copies[1]);

  switch (call.routine) {
    case Routine::gemm:
      return TESSERA_CUBLAS(gemm)(handle, flag(call.a.form), flag(call.b.form), call.m, call.n, call.k, alpha,
                                  a, lda, b, ldb, beta, c, ldc);
    case Routine::gemv:
      return TESSERA_CUBLAS(gemv)(handle, flag(call.a.form), call.m, call.n, alpha, a, lda, b, ldb, beta, c,
                                  ldc);
    case Routine::symv:
      return TESSERA_CUBLAS(symv)(handle, flag(call.triangle), call.n, alpha, a, lda, b, ldb, beta, c, ldc);
    case Routine::syrk:
      return TESSERA_CUBLAS(syrk)(handle, flag(call.triangle), flag(call.a.form), call.n, call.k, alpha, a,
                                  lda, beta, c, ldc);
    case Routine::syr2k:
      return TESSERA_CUBLAS(syr2k)(handle, flag(call.triangle), flag(call.a.form), call.n, call.k, alpha, a,
                                   lda, b, ldb, beta, c, ldc);
    case Routine::trmm:
      // cuBLAS's trmm has an output of its own, which may be its input.
      return TESSERA_CUBLAS(trmm)(handle, flag(call.side), flag(call.triangle), flag(call.a.form),
                                  flag(call.diagonal), call.m, call.n, alpha, a, lda, c, ldc, c, ldc);
    case Routine::trsm:
      return TESSERA_CUBLAS(trsm)(handle, flag(call.side), flag(call.triangle), flag(call.a.form),
                                  flag(call.diagonal), call.m, call.n, alpha, a, lda, c, ldc);
    case Routine::axpy:  // That is a kernel of our own.
      break;
    case Routine::dot:
      return (call.a.form == Form::plain ? for_type<T>(cublasSdot, cublasDdot, cublasCdotu, cublasZdotu)
                                         : for_type<T>(cublasSdot, cublasDdot, cublasCdotc, cublasZdotc))(
          handle, call.n, a, lda, b, ldb, c);
    case Routine::nrm2:
      return for_type<T>(cublasSnrm2, cublasDnrm2, cublasScnrm2, cublasDznrm2)(handle, call.n, a, lda,
                                                                               reinterpret_cast<Real<T>*>(c));
  }
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

}  // namespace

template <class T>
void Cublas::call(CudaContext& gpu, const Call<T>& call) {
  cublasSetPointerMode(gpu.cublas,
                       call.scalars_on_device ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST);
  const cublasStatus_t status = dispatch(gpu.cublas, call);
  cublasSetPointerMode(gpu.cublas, CUBLAS_POINTER_MODE_HOST);
  if (status != CUBLAS_STATUS_SUCCESS) gpu.fail(std::string("cuBLAS: ") + cublasGetStatusString(status));
}

template <class T>
void Cublas::geqrf(CudaContext& gpu, int rows, int cols, T* matrix, T* tau) {
  using N = Theirs<T>;
  const auto check = [&](cusolverStatus_t status) {
    if (status != CUSOLVER_STATUS_SUCCESS) gpu.fail("cuSOLVER's geqrf gave status " + std::to_string(status));
  };
  auto* const A = reinterpret_cast<N*>(matrix);
  int space = 0;
  check(TESSERA_CUSOLVER(geqrf_bufferSize)(gpu.cusolver, rows, cols, A, rows, &space));
  const std::shared_ptr<std::byte> work = gpu.allocate_workspace(sizeof(N) * space);
  // It tells only of bad arguments, as the status does, so it is not fetched.
  const std::shared_ptr<std::byte> info = gpu.allocate(sizeof(int));
  check(TESSERA_CUSOLVER(geqrf)(gpu.cusolver, rows, cols, A, rows, reinterpret_cast<N*>(tau),
                                reinterpret_cast<N*>(work.get()), space, reinterpret_cast<int*>(info.get())));
}

#define TESSERA_INSTANTIATE(T)                              \
  template void Cublas::call(CudaContext&, const Call<T>&); \
  template void Cublas::geqrf(CudaContext&, int, int, std::add_pointer_t<T>, std::add_pointer_t<T>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::blas
