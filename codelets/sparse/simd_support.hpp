#pragma once

// What the vectorised product kernels share. It is compiled once for each instruction set.

#include <algorithm>
#include <bit>
#include <cstring>

#include "codelets/simd/pack.hpp"
#include "codelets/sparse/kernels.hpp"

namespace tessera::sparse::TESSERA_INSTRUCTION_SET {

using simd::TESSERA_INSTRUCTION_SET::Pack;

#ifdef __AVX2__
inline constexpr int register_bytes = TESSERA_VECTOR_BYTES;
#else
inline constexpr int register_bytes = 16;
#endif

/// n numbers in as few registers as hold them. The last register may have spare lanes.
template <class T, int n>
struct Strip {
  static constexpr int lanes = std::min<int>(std::bit_ceil(unsigned{n}), register_bytes / sizeof(T));
  static constexpr int count = (n + lanes - 1) / lanes;
  static constexpr int last = n - (count - 1) * lanes;
  using Part = Pack<T, lanes>;

  Part parts[count];

  template <class Make>
  static Strip from(Make make) {
    Strip strip;
    TESSERA_UNROLL_FULLY
    for (int p = 0; p < count; ++p) strip.parts[p] = make(p);
    return strip;
  }

  static Strip zero() {
    return from([](int /*p*/) { return Part::zero(); });
  }
  /// Spare lanes are zero.
  static Strip load(const T* source) {
    return from([=](int p) {
      return p + 1 < count ? Part::load(source + p * lanes) : Part::template load_first<last>(source + p * lanes);
    });
  }
  /// Spare lanes get whatever follows in memory.
  static Strip load_loosely(const T* source) {
    return from([=](int p) { return Part::load(source + p * lanes); });
  }
  void add_to(T* target) const {
    TESSERA_UNROLL_FULLY
    for (int p = 0; p + 1 < count; ++p) parts[p].template add_first_to<lanes>(target + p * lanes);
    parts[count - 1].template add_first_to<last>(target + (count - 1) * lanes);
  }

  T operator[](int i) const { return parts[i / lanes][i % lanes]; }
  friend Strip operator+(Strip a, Strip b) {
    return from([&](int p) { return a.parts[p] + b.parts[p]; });
  }
  friend Strip operator*(T factor, Strip x) {
    return from([&](int p) { return factor * x.parts[p]; });
  }
  Strip plus(T factor, Strip x) const {
    return from([&](int p) { return parts[p].plus(factor, x.parts[p]); });
  }
  /// This plus the lane-by-lane product of a and x.
  Strip plus(Strip a, Strip x) const {
    return from([&](int p) { return parts[p].plus(a.parts[p], x.parts[p]); });
  }
  /// `sum` plus the lane-by-lane products, folded into one register.
  Part fold_product(Strip x, Part sum) const {
    TESSERA_UNROLL_FULLY
    for (int p = 0; p < count; ++p) sum = sum.plus(parts[p], x.parts[p]);
    return sum;
  }
  Part fold() const {
    Part sum = parts[0];
    TESSERA_UNROLL_FULLY
    for (int p = 1; p < count; ++p) sum = sum + parts[p];
    return sum;
  }

  Strip conjugated_if(bool condition) const {
    if (!is_complex<T> || !condition) return *this;
    return from([&](int p) { return parts[p].conjugated(); });
  }
};

/// The tests below see a sum, so they can also object to large finite numbers. That only costs time.
template <class T>
bool has_nan(T sum) {
  return __builtin_isunordered(std::real(sum), std::imag(sum));
}
template <class T, int N>
bool has_nan(Pack<T, N> sum) {
  return sum.has_nan();
}
template <class Number>
bool all_finite(Number sum) {
  return !has_nan(sum - sum);  // NOLINT(misc-redundant-expression): it is NaN unless the sum is finite
}

/// a b without the library's recovery of infinities, which is a call.
template <class T>
T times(T a, T b) {
  if constexpr (is_complex<T>) {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  } else {
    return a * b;
  }
}

template <class T>
T conjugated_if(T value, bool condition) {
  return condition ? conjugate(value) : value;
}

/// Reads indices of 16 or 32 bits with no branch, so that one kernel serves both.
class IndexReader {
  static_assert(std::endian::native == std::endian::little);

 public:
  IndexReader(const std::byte* indices, bool narrow, Index first)
      : width_(narrow ? 2 : 4), mask_(narrow ? 0xffff : 0xffffffff), next_(indices + first * width_) {}

  Index next() {
    std::uint32_t word = 0;
    std::memcpy(&word, next_, sizeof(word));
    next_ += width_;
    return word & mask_;
  }

 private:
  Index width_;
  std::uint32_t mask_;
  const std::byte* next_;
};

/// Asks for the values that a later step will read. The processor's own prefetcher stops at each page.
template <std::size_t step_bytes>
void prefetch_after(const void* values) {
  constexpr std::size_t distance = 2048;
  if constexpr (step_bytes >= 32) {
    TESSERA_UNROLL_FULLY
    for (std::size_t line = 0; line < step_bytes; line += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(values) + distance + line));
    }
  }
}

/// The loop that every kernel shares. group(g, flow) does what it can of a group and returns the flow
/// that it leaves to the careful loop, if any.
inline constexpr Flow nothing_left{};

template <Flow flow, class T, class DoGroup>
void for_each_group(const Job<T>& job, Index first, Index end, DoGroup group) {
  const Group* const groups = job.piece.groups;
  for (Index g = first; g < end; ++g) {
    const Range steps{static_cast<Index>(groups[g].first_step), static_cast<Index>(groups[g + 1].first_step)};
    const Flow left = groups[g].kind == GroupKind::ragged ? flow : group(g, groups[g], steps);
    if (left != nothing_left) [[unlikely]]
      multiply_carefully(job, g, left);
  }
}

}  // namespace tessera::sparse::TESSERA_INSTRUCTION_SET
