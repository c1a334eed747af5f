#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>

#include <tessera/export.hpp>

namespace tessera {

/// Sizes, counts and offsets.
using Index = std::int64_t;
/// A row or column number as sparse structures store it.
using Index32 = std::int32_t;

/// The most rows or columns that a sparse matrix may have. Its entries are counted in 64 bits.
inline constexpr Index max_dimension = std::numeric_limits<Index32>::max() - 1;

/// As a limit in bytes, it leaves only the machine's physical memory as a bound.
inline constexpr std::size_t no_memory_limit = std::numeric_limits<std::size_t>::max();

template <class T>
inline constexpr bool is_complex = false;
template <class T>
inline constexpr bool is_complex<std::complex<T>> = true;

template <class T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::complex<float>> ||
    std::same_as<T, std::complex<double>>;

/// float for float and std::complex<float>, double for the other two.
template <class T>
using Real = decltype(std::real(T{}));

/// Unlike std::conj, it leaves a real number real.
template <Scalar T>
constexpr T conjugate(T value) {
  if constexpr (is_complex<T>) {
    return std::conj(value);
  } else {
    return value;
  }
}

template <Scalar T>
bool is_finite(T value) {
  return std::isfinite(std::real(value)) && std::isfinite(std::imag(value));
}

/// What is applied in place of a matrix: itself, its transpose, or its conjugate transpose.
enum class Operation : std::uint8_t { none, transpose, adjoint };

enum class Triangle : std::uint8_t { lower, upper };
/// With `unit`, the diagonal counts as ones whatever is stored there.
enum class Diagonal : std::uint8_t { stored, unit };
/// The side from which a matrix multiplies.
enum class Side : std::uint8_t { left, right };

enum class Device : std::uint8_t { cpu, cuda };

constexpr std::string_view name_of(Device device) {
  return device == Device::cpu ? "cpu" : "cuda";
}

constexpr Triangle opposite(Triangle triangle) {
  return triangle == Triangle::lower ? Triangle::upper : Triangle::lower;
}

/// The number of pieces of size `piece` that cover `total`.
constexpr Index divide_up(Index total, Index piece) {
  return total / piece + (total % piece != 0 ? 1 : 0);
}

constexpr Index round_up(Index value, Index multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace tessera

/// Expands to MACRO(T) for each scalar type. Source files instantiate their templates with it.
#define TESSERA_FOR_EACH_SCALAR(MACRO) \
  MACRO(float) MACRO(double) MACRO(std::complex<float>) MACRO(std::complex<double>)
