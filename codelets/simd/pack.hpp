#pragma once

#include <utility>

#include <tessera/types.hpp>

// Each instruction set has its own copy of this, so the linker cannot mix them.
namespace tessera::simd::TESSERA_INSTRUCTION_SET {

/// N real or complex numbers in vector registers.
template <class T, int N>
struct Pack {
  static constexpr int parts = is_complex<T> ? 2 : 1;
  using Indices = std::make_integer_sequence<int, N * parts>;
  // NOLINTBEGIN(modernize-use-using): GCC drops the attribute from an alias of a dependent type
  typedef Real<T> Native __attribute__((vector_size(N * sizeof(T))));
  typedef Real<T> Unaligned __attribute__((vector_size(N * sizeof(T)), aligned(sizeof(Real<T>)), may_alias));
  // NOLINTEND(modernize-use-using)

  Native reals;

  static Pack zero() { return {Native{}}; }
  static Pack load(const T* source) { return {*reinterpret_cast<const Unaligned*>(source)}; }
  void store(T* target) const { *reinterpret_cast<Unaligned*>(target) = reals; }

  /// The first n numbers, and zeros after them. It reads no further.
  template <int n>
  static Pack load_first(const T* source) {
    if constexpr (n == N) {
      return load(source);
    } else if constexpr (n == 0) {
      return zero();
    } else if constexpr (n * parts == 1) {
      return {Native{*source}};
    } else if constexpr (n <= N / 2) {
      return join(Half::template load_first<n>(source), Half::zero(), Indices());
    } else {
      return join(Half::load(source), Half::template load_first<n - N / 2>(source + N / 2), Indices());
    }
  }

  /// Adds the first n lanes to memory, or overwrites it with them, and touches nothing after them.
  template <int n>
  void add_first_to(T* target, bool overwrite) const {
    if constexpr (n == N) {
      overwrite ? store(target) : (load(target) + *this).store(target);
    } else if constexpr (n * parts == 1) {
      *target = overwrite ? reals[0] : *target + reals[0];
    } else if constexpr (n > 0) {
      half<0>().template add_first_to<(n < N / 2 ? n : N / 2)>(target, overwrite);
      if constexpr (n > N / 2) half<1>().template add_first_to<n - N / 2>(target + N / 2, overwrite);
    }
  }

  /// Lane i from address(i).
  template <class Address>
  static Pack gather(Address address) {
    if constexpr (!is_complex<T>) {
      return gather(address, Indices());
    } else if constexpr (N == 1) {
      return load(address(0));
    } else {
      return join(Half::gather(address), Half::gather([&](int i) { return address(N / 2 + i); }), Indices());
    }
  }

  T sum() const {
    if constexpr (N * parts == 2) {
      return N == 1 ? (*this)[0] : T(reals[0] + reals[1]);
    } else {
      return (half<0>() + half<1>()).sum();
    }
  }

  /// Also true where infinities of both signs meet.
  bool has_nan() const {
    const T total = sum();
    return __builtin_isunordered(std::real(total), std::imag(total));
  }

  T operator[](int lane) const {
    if constexpr (is_complex<T>) {
      return {reals[2 * lane], reals[2 * lane + 1]};
    } else {
      return reals[lane];
    }
  }

  friend Pack operator+(Pack a, Pack b) { return {a.reals + b.reals}; }
  friend Pack operator-(Pack a, Pack b) { return {a.reals - b.reals}; }

  /// This plus (re + i im) x, where re and im are real numbers or vectors of them.
  template <class Factor>
  Pack plus_product(Factor re, Factor im, Pack x) const {
    if constexpr (is_complex<T>) {
      return {reals + re * x.reals + im * x.times_i(Indices())};
    } else {
      return {reals + re * x.reals};
    }
  }
  Pack plus(T factor, Pack x) const { return plus_product(std::real(factor), std::imag(factor), x); }
  // Signs go on whole products, where they fold into the multiply-add.
  Pack minus(T factor, Pack x) const {
    if constexpr (is_complex<T>) {
      return {reals - factor.real() * x.reals - factor.imag() * x.times_i(Indices())};
    } else {
      return {reals - factor * x.reals};
    }
  }
  Pack plus_conjugate(T factor, Pack x) const {
    if constexpr (is_complex<T>) {
      return {reals + factor.real() * x.reals - factor.imag() * x.times_i(Indices())};
    } else {
      return plus(factor, x);
    }
  }
  friend Pack operator*(T factor, Pack x) {
    if constexpr (is_complex<T>) {
      return zero().plus(factor, x);
    } else {
      return {factor * x.reals};
    }
  }

  /// This plus the lane-by-lane product of a and x.
  Pack plus(Pack a, Pack x) const {
    return plus_product(a.template spread<0>(Indices()), a.template spread<parts - 1>(Indices()), x);
  }
  Pack conjugated() const { return {reals * signs<1>(Indices())}; }

  /// One lane in every lane.
  template <int lane>
  Pack broadcast() const {
    return broadcast<lane>(Indices());
  }

  /// Zero outside the lanes [first, end).
  template <int first, int end>
  Pack keep() const {
    return keep<first, end>(Indices());
  }

  /// With one lane replaced.
  template <int lane>
  Pack with(T value) const {
    return with<lane>(value, Indices());
  }

 private:
  using Half = Pack<T, (N * parts > 2 ? N / 2 : N)>;

  template <int... i>
  static Pack join(const Half& low, const Half& high, std::integer_sequence<int, i...> /*indices*/) {
    return {__builtin_shufflevector(low.reals, high.reals, i...)};
  }
  template <int which>
  auto half() const {
    return [&]<int... i>(std::integer_sequence<int, i...> /*indices*/) {
      return Half{__builtin_shufflevector(reals, reals, (which * N * parts / 2 + i)...)};
    }
    (typename Half::Indices());
  }
  template <class Address, int... i>
  static Pack gather(Address address, std::integer_sequence<int, i...> /*indices*/) {
    return {Native{*address(i)...}};
  }

  /// -1 for the real (0) or the imaginary (1) parts of complex numbers, and 1 elsewhere.
  template <int part, int... i>
  static Native signs(std::integer_sequence<int, i...> /*indices*/) {
    return Native{(is_complex<T> && i % 2 == part ? Real<T>(-1) : Real<T>(1))...};
  }
  template <int... i>
  Native times_i(std::integer_sequence<int, i...> indices) const {
    return __builtin_shufflevector(reals, reals, (i ^ 1)...) * signs<0>(indices);
  }
  template <int part, int... i>
  Native spread(std::integer_sequence<int, i...> /*indices*/) const {
    return __builtin_shufflevector(reals, reals, (i - i % parts + part)...);
  }
  template <int lane, int... i>
  Pack broadcast(std::integer_sequence<int, i...> /*indices*/) const {
    return {__builtin_shufflevector(reals, reals, (lane * parts + i % parts)...)};
  }
  template <int first, int end, int... i>
  Pack keep(std::integer_sequence<int, i...> /*indices*/) const {
    return {__builtin_shufflevector(reals, Native{},
                                    (i / parts >= first && i / parts < end ? i : i + N * parts)...)};
  }
  template <int lane, int... i>
  Pack with(T value, std::integer_sequence<int, i...> /*indices*/) const {
    const Native repeated{(i % parts == 0 ? std::real(value) : std::imag(value))...};
    return {__builtin_shufflevector(reals, repeated, (i / parts == lane ? i + N * parts : i)...)};
  }
};

}  // namespace tessera::simd::TESSERA_INSTRUCTION_SET
