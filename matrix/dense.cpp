#include <tessera/dense.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <memory>

#include <fmt/core.h>

namespace tessera {
namespace {

/// Four partial sums keep long inputs from waiting on one chain of additions.
template <class R>
double sum_of_squares(std::span<const R> parts) {
  std::array<double, 4> sums{};
  std::size_t i = 0;
  for (; i + 4 <= parts.size(); i += 4) {
    for (std::size_t lane = 0; lane < 4; ++lane) {
      const double part = parts[i + lane];
      sums[lane] += part * part;
    }
  }
  double sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (const double part : parts.subspan(i)) sum += part * part;
  return sum;
}

double scaled_norm(std::span<const double> parts) {
  double largest = 0;
  for (const double part : parts) largest = std::max(largest, std::abs(part));
  if (largest == 0 || std::isinf(largest)) return largest;
  double sum = 0;
  for (const double part : parts) sum += (part / largest) * (part / largest);
  return largest * std::sqrt(sum);
}

}  // namespace

void detail::prefer_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (std::align(huge_page, huge_page, start, bytes) != nullptr)
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
}

Index checked_size(Index rows, Index cols, std::size_t element_bytes) {
  if (rows < 0 || cols < 0) {
    throw InputError(fmt::format("a matrix cannot be {} x {}: sizes must not be negative", rows, cols));
  }
  const Index most = std::numeric_limits<std::ptrdiff_t>::max() / static_cast<Index>(element_bytes);
  if (cols != 0 && rows > most / cols) {
    throw InputError(fmt::format("a dense {} x {} matrix is too large to address", rows, cols));
  }
  return rows * cols;
}

void check_view(const void* data, Index rows, Index cols, Index stride, std::size_t element_bytes) {
  const Index size = checked_size(rows, cols, element_bytes);
  if (stride < rows) {
    throw InputError(fmt::format(
        "the stride of a {} x {} matrix is {}; it must be at least the number of rows", rows, cols, stride));
  }
  checked_size(stride, cols, element_bytes);
  if (size > 0 && data == nullptr) {
    throw InputError(fmt::format("the data pointer of a {} x {} matrix is null", rows, cols));
  }
}

template <Scalar T>
double norm(std::span<const T> values) {
  // The standard lays a complex number out as an array of its two parts.
  const std::span parts(reinterpret_cast<const Real<T>*>(values.data()),
                        values.size() * (is_complex<T> ? 2 : 1));
  const double sum = sum_of_squares(parts);
  // The square of a float is always in range as a double.
  if constexpr (std::same_as<Real<T>, double>) {
    // Above this, squares lost to underflow are below the rounding of the sum.
    constexpr double safe_minimum =
        std::numeric_limits<double>::min() / std::numeric_limits<double>::epsilon();
    if (sum < safe_minimum || sum > std::numeric_limits<double>::max()) return scaled_norm(parts);
  }
  return std::sqrt(sum);
}

#define TESSERA_INSTANTIATE(T) template double norm(std::span<const T>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera
