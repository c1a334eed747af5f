#pragma once

#include <cmath>
#include <cstring>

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
  friend TESSERA_SHARED Complex operator/(Complex a, R b) { return {a.re / b, a.im / b}; }
  friend TESSERA_SHARED Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

template <class T>
struct NumberFor {
  using Type = T;
};
template <class R>
struct NumberFor<std::complex<R>> {
  using Type = Complex<R>;
};

/// What kernels compute with in place of T.
template <class T>
using Number = typename NumberFor<T>::Type;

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

template <class N>
using RealOf = decltype(real_part(N{}));

template <std::floating_point R>
TESSERA_SHARED R largest_part(R x) {
  return std::fabs(x);
}
template <class R>
TESSERA_SHARED R largest_part(Complex<R> x) {
  return std::fmax(std::fabs(x.re), std::fabs(x.im));
}

/// The greatest one at or below |x|; zero for a subnormal number, and infinity for a NaN.
template <std::floating_point R>
TESSERA_SHARED R power_of_two_below(R x) {
  using Bits = std::conditional_t<sizeof(R) == sizeof(float), std::uint32_t, std::uint64_t>;
  constexpr auto exponent = static_cast<Bits>(sizeof(R) == sizeof(float) ? 0x7f800000 : 0x7ffULL << 52);
  Bits bits;
  std::memcpy(&bits, &x, sizeof(R));
  bits &= exponent;
  std::memcpy(&x, &bits, sizeof(R));
  return x;
}
template <class R>
TESSERA_SHARED R power_of_two_below(Complex<R> x) {
  const R re = power_of_two_below(x.re), im = power_of_two_below(x.im);
  return re > im ? re : im;
}

template <std::floating_point R>
TESSERA_SHARED R magnitude_of(R x) {
  return std::fabs(x);
}
template <class R>
TESSERA_SHARED R magnitude_of(Complex<R> x) {
  return std::hypot(x.re, x.im);
}

template <std::floating_point R>
TESSERA_SHARED R quotient(R a, R b) {
  return a / b;
}
template <class R>
TESSERA_SHARED Complex<R> quotient(Complex<R> a, Complex<R> b) {
  const R magnitude = magnitude_of(b);
  return a * (adjoint_of(b) / magnitude) / magnitude;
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
