#include "lists.hpp"

#include <sys/mman.h>

#include <new>
#include <utility>

#include <tessera/dense.hpp>

namespace tessera::symbolic {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;

/// A last huge page is taken only if half of it is needed.
std::size_t mapped_bytes(std::size_t bytes) {
  return std::max(bytes, (bytes + huge_page / 2) / huge_page * huge_page);
}

bool is_mapped(std::size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  return false;
#endif
  return bytes >= huge_page / 2;
}

}  // namespace

void* allocate_array(std::size_t bytes) {
  if (!is_mapped(bytes)) return operator new(bytes);
  // Since 6.7, Linux aligns a mapping to huge pages if its length is a multiple of them.
  void* const start =
      mmap(nullptr, round_up(bytes, huge_page), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  detail::prefer_huge_pages(start, mapped_bytes(bytes));
  return start;
}

void free_array(void* start, std::size_t bytes) {
  if (!is_mapped(bytes)) return operator delete(start);
  munmap(start, round_up(bytes, huge_page));
}

std::vector<Index32> postorder(std::span<const Index32> parents, std::span<const double> weights) {
  const auto count = static_cast<Index32>(parents.size());
  // The roots are children of one more node.
  std::vector<Index32> first_child(count + 1, -1);
  std::vector<Index32> next_sibling(count);
  std::vector<Index32> heaviest(weights.empty() ? 0 : count + 1, -1);
  const auto parent_of = [&](Index32 node) { return parents[node] < 0 ? count : parents[node]; };
  const auto prepend = [&](Index32 node) {
    next_sibling[node] = std::exchange(first_child[parent_of(node)], node);
  };

  for (Index32 node = 0; node < static_cast<Index32>(weights.size()); ++node) {
    Index32& best = heaviest[parent_of(node)];
    if (best < 0 || weights[node] > weights[best]) best = node;
  }
  for (Index32 node = count - 1; node >= 0; --node) {
    if (weights.empty() || heaviest[parent_of(node)] != node) prepend(node);
  }
  for (const Index32 node : heaviest) {
    if (node >= 0) prepend(node);
  }

  std::vector<Index32> order;
  order.reserve(count);
  for (Index32 node = first_child[count]; node >= 0 && node != count;) {
    while (first_child[node] >= 0) node = std::exchange(first_child[node], -1);
    order.push_back(node);
    node = next_sibling[node] >= 0 ? next_sibling[node] : parent_of(node);
  }
  return order;
}

}  // namespace tessera::symbolic
