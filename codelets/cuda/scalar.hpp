#pragma once

#include <cmath>

#include <tessera/types.hpp>

#ifdef __CUDACC__
#define TESSERA_SHARED __host__ __device__ inline
#define TESSERA_DEVICE __device__
#else
#define TESSERA_SHARED inline
#define TESSERA_DEVICE
#endif

namespace tessera::cuda {

/// std::complex for device code, with the same layout.
template <class R>
struct Complex {
  R re;
  R im;

  friend TESSERA_SHARED bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  friend TESSERA_SHARED Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend TESSERA_SHARED Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend TESSERA_SHARED Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
  friend TESSERA_SHARED Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

/// What kernels compute with in place of T.
template <class T>
using Number = std::conditional_t<is_complex<T>, Complex<Real<T>>, T>;

template <class N, class R>
TESSERA_SHARED N from_real(R x) {
  if constexpr (std::is_floating_point_v<N>) {
    return x;
  } else {
    return {x, 0};
  }
}

template <std::floating_point R>
TESSERA_SHARED R adjoint_of(R x) {
  return x;
}
template <class R>
TESSERA_SHARED Complex<R> adjoint_of(Complex<R> x) {
  return {x.re, -x.im};
}

template <std::floating_point R>
TESSERA_SHARED R real_part(R x) {
  return x;
}
template <class R>
TESSERA_SHARED R real_part(Complex<R> x) {
  return x.re;
}

template <std::floating_point R>
TESSERA_SHARED R magnitude_of(R x) {
  return std::fabs(x);
}
template <class R>
TESSERA_SHARED R magnitude_of(Complex<R> x) {
  return std::hypot(x.re, x.im);
}

template <class Block, std::floating_point R>
TESSERA_DEVICE void add_atomically(Block& block, R& target, R value) {
  block.add(target, value);
}
template <class Block, class R>
TESSERA_DEVICE void add_atomically(Block& block, Complex<R>& target, Complex<R> value) {
  block.add(target.re, value.re);
  block.add(target.im, value.im);
}

}  // namespace tessera::cuda
