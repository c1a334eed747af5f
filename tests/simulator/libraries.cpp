// The part of cuBLAS and cuSOLVER that Tessera calls. Each call is held to their documented rules, and then
// done by OpenBLAS when its stream gets that far.

#include <complex>
#define lapack_complex_float std::complex<float>    // NOLINT(readability-identifier-naming)
#define lapack_complex_double std::complex<double>  // NOLINT(readability-identifier-naming)

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <lapacke.h>

#include <array>

#include "blas/call.hpp"
#include "machine.hpp"
#include "support/careless_geqrf.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct cublasContext {
  int device = 0;
  cudaStream_t stream = nullptr;
  cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST;
};

struct cusolverDnContext {
  int device = 0;
  cudaStream_t stream = nullptr;
};
// NOLINTEND(readability-identifier-naming)

namespace tessera::simulator {
namespace {

using blas::Form, blas::Routine;

/// What a call reads or writes of one argument.
struct Extent {
  const void* start = nullptr;
  std::size_t bytes = 0;
};

/// A call, as its arguments are checked and gathered.
template <class T>
class Call {
 public:
  Call(cublasHandle_t handle, Routine routine, int m, int n, int k)
      : handle_(*handle),
        call_{.routine = routine, .m = m, .n = n, .k = k},
        valid_(m >= 0 && n >= 0 && k >= 0) {}

  Call& require(bool condition) {
    valid_ = valid_ && condition;
    return *this;
  }

  /// An input that is rows × cols once the operation is applied.
  Call& input(const void* data, int step, int rows, int cols, cublasOperation_t operation = CUBLAS_OP_N) {
    require(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C);
    if (operation != CUBLAS_OP_N) std::swap(rows, cols);
    matrix(data, step, rows, cols);
    next_input() = {static_cast<const T*>(data), step,
                    operation == CUBLAS_OP_N   ? Form::plain
                    : operation == CUBLAS_OP_T ? Form::transpose
                                               : Form::adjoint};
    return *this;
  }
  Call& output(void* data, int step, int rows, int cols) {
    call_.c = {static_cast<T*>(data), step};
    return matrix(data, step, rows, cols);
  }
  Call& input_vector(const void* data, int step, int size, Form form = Form::plain) {
    next_input() = {static_cast<const T*>(data), step, form};
    return vector(data, step, size);
  }
  Call& output_vector(void* data, int step, int size) {
    call_.c = {static_cast<T*>(data), step};
    return vector(data, step, size);
  }
  /// Of dot or nrm2.
  Call& result(void* data, std::size_t bytes) {
    if (handle_.mode == CUBLAS_POINTER_MODE_HOST)
      violation("a result on the host makes cuBLAS wait for the device");
    call_.c = {static_cast<T*>(data)};
    extents_.push_back({data, bytes});
    return *this;
  }
  Call& shape(cublasFillMode_t fill, cublasSideMode_t side = CUBLAS_SIDE_LEFT,
              cublasDiagType_t diagonal = CUBLAS_DIAG_NON_UNIT) {
    call_.triangle = fill == CUBLAS_FILL_MODE_LOWER ? Triangle::lower : Triangle::upper;
    call_.side = side == CUBLAS_SIDE_LEFT ? Side::left : Side::right;
    call_.diagonal = diagonal == CUBLAS_DIAG_UNIT ? Diagonal::unit : Diagonal::stored;
    return *this;
  }

  /// Scalars on the host are read now, and those on the device when the call runs.
  cublasStatus_t queue(const void* alpha = nullptr, const void* beta = nullptr) {
    const Machine machine;
    if (handle_.device != Machine::current)
      violation("a cuBLAS handle was used on another device than its own");
    if (!valid_) return CUBLAS_STATUS_INVALID_VALUE;
    const bool on_host = handle_.mode == CUBLAS_POINTER_MODE_HOST;
    const std::array scalars = {static_cast<const T*>(alpha), static_cast<const T*>(beta)};
    std::array<T, 2> values{};
    for (std::size_t k = 0; k < 2 && scalars[k] != nullptr; ++k) {
      if (on_host && machine.owner_of(scalars[k]) >= 0)
        violation("a scalar on the device, in the host pointer mode");
      on_host ? void(values[k] = *scalars[k]) : extents_.push_back({scalars[k], sizeof(T)});
    }
    for (const Extent& extent : extents_) {
      if (reinterpret_cast<std::uintptr_t>(extent.start) %
              std::min(sizeof(T), std::max<std::size_t>(extent.bytes, 1)) !=
          0)
        violation("an argument of cuBLAS is not aligned to its type");
    }
    const cudaError_t status = machine.launch(
        handle_.stream,
        [=, call = call_, extents = extents_, &gpu = machine.gpu()]() mutable {
          for (const Extent& extent : extents) {
            if (!gpu.touch(extent.start, extent.bytes, "cuBLAS")) return;
          }
          call.alpha = on_host && alpha != nullptr ? values.data() : scalars[0];
          call.beta = on_host && beta != nullptr ? &values[1] : scalars[1];
          // An alpha of 0 on the device does not keep cuBLAS from reading the factors.
          const T tiny = std::numeric_limits<Real<T>>::min();
          if (!on_host && alpha != nullptr && *call.alpha == T{0}) call.alpha = &tiny;
          blas::call_openblas(call);
        },
        flops());
    return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
  }

 private:
  /// Of the routines on matrices.
  double flops() const {
    const double m = call_.m, n = call_.n, k = call_.k, each = is_complex<T> ? 4 : 1;
    const bool is_triangular = call_.routine == Routine::trsm || call_.routine == Routine::trmm;
    if (is_triangular) return each * m * n * (call_.side == Side::left ? m : n);
    return each * n * k * (call_.routine == Routine::syrk ? n : 2 * (call_.routine == Routine::gemm ? m : n));
  }

  blas::Array<const T>& next_input() { return inputs_++ == 0 ? call_.a : call_.b; }

  Call& matrix(const void* data, int step, int rows, int cols) {
    if (rows > 0 && cols > 0) extents_.push_back({data, sizeof(T) * (Index{step} * (cols - 1) + rows)});
    return require(step >= std::max(1, rows));
  }
  Call& vector(const void* data, int step, int size) { return matrix(data, std::abs(step), 1, size); }

  const cublasContext& handle_;
  blas::Call<T> call_;
  bool valid_;
  int inputs_ = 0;
  std::vector<Extent> extents_;
};

template <class T>
cublasStatus_t with_triangle(cublasHandle_t handle, Routine routine, cublasSideMode_t side,
                             cublasFillMode_t fill, cublasOperation_t operation, cublasDiagType_t diagonal,
                             int m, int n, const void* alpha, const void* A, int lda, void* B, int ldb) {
  const int order = side == CUBLAS_SIDE_LEFT ? m : n;
  return Call<T>(handle, routine, m, n, 0)
      .shape(fill, side, diagonal)
      .input(A, lda, order, order, operation)
      .output(B, ldb, m, n)
      .queue(alpha);
}

/// Any size will do, as long as it is asked for and given.
int geqrf_space(int m, int n) {
  return m + 3 * n + 7;
}

template <class T>
cusolverStatus_t geqrf(cusolverDnHandle_t handle, int m, int n, void* A, int lda, void* tau, void* work,
                       int space, int* info) {
  const Machine machine;
  if (handle->device != Machine::current)
    violation("a cuSOLVER handle was used on another device than its own");
  if (m < 0 || n < 0 || lda < std::max(1, m)) return CUSOLVER_STATUS_INVALID_VALUE;
  if (space < geqrf_space(m, n)) violation("geqrf has less workspace than geqrf_bufferSize asks for");
  if (handle->stream != nullptr && handle->stream->capture != nullptr) violation("geqrf was captured");
  ++controls().counts.geqrfs;
  const double least = std::min(m, n), flops = 2 * least * least * (std::max(m, n) - least / 3);
  const cudaError_t status = machine.launch(
      handle->stream,
      [=, &gpu = machine.gpu()] {
        for (const Extent extent : {Extent{A, sizeof(T) * (Index{lda} * (n - 1) + m)},
                                    {tau, sizeof(T) * std::min(m, n)},
                                    {work, sizeof(T) * space},
                                    {info, sizeof(int)}}) {
          if (!gpu.touch(extent.start, extent.bytes, "cuSOLVER")) return;
        }
        *info = blas::for_type<T>(LAPACKE_sgeqrf_work, LAPACKE_dgeqrf_work, LAPACKE_cgeqrf_work,
                                  LAPACKE_zgeqrf_work)(LAPACK_COL_MAJOR, m, n, static_cast<T*>(A), lda,
                                                       static_cast<T*>(tau), static_cast<T*>(work), space);
        test::spoil_after_underflow(m, n, static_cast<T*>(A), lda, static_cast<T*>(tau));
      },
      flops * (is_complex<T> ? 4 : 1));
  return status == cudaSuccess ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
}

}  // namespace
}  // namespace tessera::simulator

using namespace tessera;
using namespace tessera::simulator;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

#define TESSERA_DOT(name, N, T, form)                                                                        \
  cublasStatus_t name(cublasHandle_t handle, int n, const N* x, int incx, const N* y, int incy, N* result) { \
    return Call<T>(handle, Routine::dot, 0, n, 0)                                                            \
        .input_vector(x, incx, n, form)                                                                      \
        .input_vector(y, incy, n)                                                                            \
        .result(result, sizeof(T))                                                                           \
        .queue();                                                                                            \
  }

/// P is the prefix, N is cuBLAS's type, and T is ours.
#define TESSERA_ROUTINES(P, N, T, nrm2_name)                                                                 \
  cublasStatus_t cublas##P##gemm_v2(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,   \
                                    int m, int n, int k, const N* alpha, const N* A, int lda, const N* B,    \
                                    int ldb, const N* beta, N* C, int ldc) {                                 \
    return Call<T>(handle, Routine::gemm, m, n, k)                                                           \
        .input(A, lda, m, k, on_a)                                                                           \
        .input(B, ldb, k, n, on_b)                                                                           \
        .output(C, ldc, m, n)                                                                                \
        .queue(alpha, beta);                                                                                 \
  }                                                                                                          \
  cublasStatus_t cublas##P##gemv_v2(cublasHandle_t handle, cublasOperation_t on_a, int m, int n,             \
                                    const N* alpha, const N* A, int lda, const N* x, int incx,               \
                                    const N* beta, N* y, int incy) {                                         \
    const int rows = on_a == CUBLAS_OP_N ? m : n, cols = m + n - rows;                                       \
    return Call<T>(handle, Routine::gemv, m, n, 0)                                                           \
        .input(A, lda, rows, cols, on_a)                                                                     \
        .input_vector(x, incx, cols)                                                                         \
        .output_vector(y, incy, rows)                                                                        \
        .queue(alpha, beta);                                                                                 \
  }                                                                                                          \
  cublasStatus_t cublas##P##symv_v2(cublasHandle_t handle, cublasFillMode_t fill, int n, const N* alpha,     \
                                    const N* A, int lda, const N* x, int incx, const N* beta, N* y,          \
                                    int incy) {                                                              \
    return Call<T>(handle, Routine::symv, 0, n, 0)                                                           \
        .shape(fill)                                                                                         \
        .input(A, lda, n, n)                                                                                 \
        .input_vector(x, incx, n)                                                                            \
        .output_vector(y, incy, n)                                                                           \
        .queue(alpha, beta);                                                                                 \
  }                                                                                                          \
  cublasStatus_t cublas##P##syrk_v2(cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t on_a,    \
                                    int n, int k, const N* alpha, const N* A, int lda, const N* beta, N* C,  \
                                    int ldc) {                                                               \
    return Call<T>(handle, Routine::syrk, 0, n, k)                                                           \
        .require(!is_complex<T> || on_a != CUBLAS_OP_C)                                                      \
        .shape(fill)                                                                                         \
        .input(A, lda, n, k, on_a)                                                                           \
        .output(C, ldc, n, n)                                                                                \
        .queue(alpha, beta);                                                                                 \
  }                                                                                                          \
  cublasStatus_t cublas##P##syr2k_v2(cublasHandle_t handle, cublasFillMode_t fill,                           \
                                     cublasOperation_t on_both, int n, int k, const N* alpha, const N* A,    \
                                     int lda, const N* B, int ldb, const N* beta, N* C, int ldc) {           \
    return Call<T>(handle, Routine::syr2k, 0, n, k)                                                          \
        .require(!is_complex<T> || on_both != CUBLAS_OP_C)                                                   \
        .shape(fill)                                                                                         \
        .input(A, lda, n, k, on_both)                                                                        \
        .input(B, ldb, n, k, on_both)                                                                        \
        .output(C, ldc, n, n)                                                                                \
        .queue(alpha, beta);                                                                                 \
  }                                                                                                          \
  cublasStatus_t cublas##P##trmm_v2(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,     \
                                    cublasOperation_t on_a, cublasDiagType_t diagonal, int m, int n,         \
                                    const N* alpha, const N* A, int lda, const N* B, int ldb, N* C,          \
                                    int ldc) {                                                               \
    if (B != C || ldb != ldc) violation("only the trmm that works in place is simulated");                   \
    return with_triangle<T>(handle, Routine::trmm, side, fill, on_a, diagonal, m, n, alpha, A, lda, C, ldc); \
  }                                                                                                          \
  cublasStatus_t cublas##P##trsm_v2(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,     \
                                    cublasOperation_t on_a, cublasDiagType_t diagonal, int m, int n,         \
                                    const N* alpha, const N* A, int lda, N* B, int ldb) {                    \
    return with_triangle<T>(handle, Routine::trsm, side, fill, on_a, diagonal, m, n, alpha, A, lda, B, ldb); \
  }                                                                                                          \
  cublasStatus_t cublas##P##axpy_v2(cublasHandle_t handle, int n, const N* alpha, const N* x, int incx,      \
                                    N* y, int incy) {                                                        \
    return Call<T>(handle, Routine::axpy, 0, n, 0)                                                           \
        .input_vector(x, incx, n)                                                                            \
        .output_vector(y, incy, n)                                                                           \
        .queue(alpha);                                                                                       \
  }                                                                                                          \
  cublasStatus_t nrm2_name(cublasHandle_t handle, int n, const N* x, int incx, Real<T>* result) {            \
    if (incx <= 0) violation("cuBLAS's nrm2 is zero unless the increment is positive");                      \
    return Call<T>(handle, Routine::nrm2, 0, n, 0)                                                           \
        .input_vector(x, incx, n)                                                                            \
        .result(result, sizeof(Real<T>))                                                                     \
        .queue();                                                                                            \
  }                                                                                                          \
  cusolverStatus_t cusolverDn##P##geqrf_bufferSize(cusolverDnHandle_t /*handle*/, int m, int n, N* /*A*/,    \
                                                   int lda, int* space) {                                    \
    *space = geqrf_space(m, n);                                                                              \
    return lda >= std::max(1, m) ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INVALID_VALUE;                  \
  }                                                                                                          \
  cusolverStatus_t cusolverDn##P##geqrf(cusolverDnHandle_t handle, int m, int n, N* A, int lda, N* tau,      \
                                        N* work, int space, int* info) {                                     \
    return geqrf<T>(handle, m, n, A, lda, tau, work, space, info);                                           \
  }

extern "C" {

TESSERA_ROUTINES(S, float, float, cublasSnrm2_v2)
TESSERA_ROUTINES(D, double, double, cublasDnrm2_v2)
TESSERA_ROUTINES(C, cuComplex, std::complex<float>, cublasScnrm2_v2)
TESSERA_ROUTINES(Z, cuDoubleComplex, std::complex<double>, cublasDznrm2_v2)
TESSERA_DOT(cublasSdot_v2, float, float, Form::plain)
TESSERA_DOT(cublasDdot_v2, double, double, Form::plain)
TESSERA_DOT(cublasCdotu_v2, cuComplex, std::complex<float>, Form::plain)
TESSERA_DOT(cublasCdotc_v2, cuComplex, std::complex<float>, Form::conjugate)
TESSERA_DOT(cublasZdotu_v2, cuDoubleComplex, std::complex<double>, Form::plain)
TESSERA_DOT(cublasZdotc_v2, cuDoubleComplex, std::complex<double>, Form::conjugate)

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  const Machine machine;
  ++controls().counts.library_handles;
  *handle = new cublasContext{Machine::current};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  if (handle->mode != CUBLAS_POINTER_MODE_HOST)
    violation("a cuBLAS handle was left in the device pointer mode");
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t mode) {
  handle->mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  const Machine machine;
  ++controls().counts.library_handles;
  *handle = new cusolverDnContext{Machine::current};
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  delete handle;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
