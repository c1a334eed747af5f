#pragma once

// The thin interface to a BLAS library. Everything else about a tile operation is written once, above it.

#include <memory>

#include <tessera/codelet.hpp>

namespace tessera::blas {

enum class Routine : std::uint8_t { gemm, gemv, symv, syrk, syr2k, trmm, trsm, axpy, dot, nrm2 };

/// Operation, and a conjugate that is not transposed. OpenBLAS has that, and cuBLAS does not.
enum class Form : std::uint8_t { plain, transpose, adjoint, conjugate };

/// A column-major matrix with its leading dimension, or a vector from its lowest address with its increment.
template <class T>
struct Array {
  T* data = nullptr;
  int step = 1;
  Form form = Form::plain;
};

/// The arguments of one call, as BLAS names them. Its inputs are a and b, in order, and its output is c.
/// dot conjugates a unless that is plain. nrm2 writes a real number at c.
template <class T>
struct Call {
  Routine routine = Routine::gemm;
  Side side = Side::left;
  Triangle triangle = Triangle::lower;
  Diagonal diagonal = Diagonal::stored;
  int m = 0;
  int n = 0;
  int k = 0;
  Array<const T> a{};
  Array<const T> b{};
  Array<T> c{};
  const T* alpha = nullptr;
  const T* beta = nullptr;
  /// cuBLAS's pointer mode: whether alpha and beta, or the result of dot or nrm2, are in device memory.
  bool scalars_on_device = false;
};

/// The one of four things that goes with a scalar type, in the order of BLAS's prefixes: s, d, c, z.
template <class T, class S, class D, class C, class Z>
constexpr auto for_type(S s, D d, C c, Z z) {
  return std::get<(is_complex<T> ? 2 : 0) + (sizeof(Real<T>) == sizeof(double) ? 1 : 0)>(
      std::tuple(s, d, c, z));
}

template <class T>
void call_openblas(const Call<T>& call);

struct Cublas {
  /// Leaves the handle in the host pointer mode, which users' bodies expect. Throws Error if cuBLAS refuses.
  template <class T>
  static void call(CudaContext& gpu, const Call<T>& call);
  /// This one is cuSOLVER's.
  template <class T>
  static void geqrf(CudaContext& gpu, int rows, int cols, T* matrix, T* tau);
  static std::shared_ptr<void> allocate(CudaContext& gpu, std::size_t bytes) { return gpu.allocate(bytes); }
  static CudaContext fork(const CudaContext& gpu) { return gpu.fork(); }
  static void wait(const CudaContext& gpu, const CudaContext& other) { gpu.wait_for(other); }
};

}  // namespace tessera::blas
