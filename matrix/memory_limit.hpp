#pragma once

#include <unistd.h>

#include <algorithm>

#include <tessera/sparse.hpp>

// Sizes in bytes are doubles here, so that products of untrusted numbers cannot wrap.

namespace tessera::detail {

/// The caller's limit, or the machine's memory if that is less.
inline double usable_bytes(std::size_t limit) {
  const double physical =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  return physical > 0 ? std::min(static_cast<double>(limit), physical) : static_cast<double>(limit);
}

/// Reserves room that will all be filled.
template <class Item>
void reserve_in_huge_pages(std::vector<Item>& items, std::size_t count) {
  std::vector<Item> larger;
  larger.reserve(count);
  prefer_huge_pages(larger.data(), count * sizeof(Item));
  larger.assign(items.begin(), items.end());
  items = std::move(larger);
}

template <Scalar T>
double sparse_bytes(double cols, double entries) {
  return (cols + 1) * sizeof(Index) + entries * (sizeof(Index32) + sizeof(T));
}

/// Triplets and the matrix that is built from them.
template <Scalar T>
double assembly_bytes(double cols, double entries) {
  return sparse_bytes<T>(cols, entries) + entries * sizeof(Triplet<T>);
}

}  // namespace tessera::detail
