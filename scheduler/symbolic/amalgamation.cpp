#include "amalgamation.hpp"

#include <algorithm>
#include <utility>

namespace tessera::symbolic {
namespace {

// What the work around the arithmetic costs, in the flops that would take as long.
constexpr double cost_of_front = 6000;
constexpr double cost_of_passed_row = 700;
constexpr double cost_of_passed_entry = 20;
constexpr double cost_of_zero_in_r = 100;

/// A front in the making.
struct Shape {
  Index32 pivots = 0;
  Index32 cols = 0;
  Index32 rows = 0;
  /// The most rows that arrive as one triangle. Each reflector meets only one of those, and all the others.
  Index32 longest_triangle = 0;

  Index32 nonpivotal_cols() const { return cols - pivots; }
  Index32 contribution_rows() const { return std::clamp(rows - pivots, 0, nonpivotal_cols()); }
  double reflector_length() const { return std::max(1, rows - longest_triangle); }
};

double squared(double x) {
  return x * x;
}

bool merging_pays(const Shape& child, const Shape& parent) {
  const double contribution = child.contribution_rows();
  const double saved =
      cost_of_front + contribution * (cost_of_passed_row +
                                      cost_of_passed_entry * (child.nonpivotal_cols() - contribution / 2));
  // The child's rows would be swept across all the merged front's columns.
  const double added =
      2 * child.reflector_length() * (squared(child.pivots + parent.cols) - squared(child.cols)) +
      cost_of_zero_in_r * child.pivots * (parent.cols - child.nonpivotal_cols());
  return added <= saved;
}

/// For each group of rows, the supernode of its leftmost column.
Array<Index32> find_starts(const Host& host, const ColumnTree& tree, const CompressedPattern& pattern) {
  Array<Index32> supernode_of(pattern.nodes());
  for (Index32 s = 0, next = 0; s < std::ssize(tree.supernodes); ++s) {
    for (const Index32 end = next + tree.supernodes[s].nodes; next < end; ++next)
      supernode_of[tree.order[next]] = s;
  }
  const double nanoseconds = 1.5 * static_cast<double>(pattern.rows.items.size());
  return tabulate(host, "find where the rows start", pattern.rows.size(), nanoseconds, [&](Index g) {
    Index32 least = max_dimension;
    for (const Index32 node : pattern.rows[g]) least = std::min(least, supernode_of[node]);
    return least;
  });
}

/// For each supernode, the highest one of its front, whose entry in `shapes` then describes the front.
Array<Index32> merge_supernodes(const ColumnTree& tree, Array<Shape>& shapes) {
  const auto size = static_cast<Index32>(shapes.size());
  Array<Index32> tops(size), first_child(size, none), next_sibling(size);
  // With their non-pivotal columns. The widest are tried first.
  std::vector<std::pair<Index32, Index32>> children;
  for (Index32 s = 0; s < size; ++s) {
    children.clear();
    for (Index32 child = first_child[s]; child != none; child = next_sibling[child])
      children.emplace_back(shapes[child].nonpivotal_cols(), child);
    if (children.size() > 1) std::sort(children.begin(), children.end(), std::greater());

    Shape& shape = shapes[s];
    for (const auto& [width, index] : children) {
      if (const Shape& child = shapes[index]; merging_pays(child, shape)) {
        tops[index] = s;
        shape = {shape.pivots + child.pivots, shape.cols + child.pivots, shape.rows + child.rows,
                 std::max(shape.longest_triangle, child.longest_triangle)};
      } else {
        shape.rows += child.contribution_rows();
        shape.longest_triangle = std::max(shape.longest_triangle, child.contribution_rows());
      }
    }
    tops[s] = s;
    if (const Index32 parent = tree.supernodes[s].parent; parent != none)
      next_sibling[s] = std::exchange(first_child[parent], s);
  }
  for (Index32 s = size - 1; s >= 0; --s) tops[s] = tops[tops[s]];
  return tops;
}

}  // namespace

Outline amalgamate(const Host& host, const ColumnTree& tree, const CompressedPattern& pattern,
                   const Singletons& singletons) {
  const auto size = static_cast<Index32>(tree.supernodes.size());
  Outline outline;
  const Array<Index32> starts = find_starts(host, tree, pattern);
  Array<Shape> shapes(size);
  for (Index32 s = 0; s < size; ++s) shapes[s] = {tree.supernodes[s].pivots, tree.supernodes[s].cols};
  for (Index32 g = 0; g < pattern.rows.size(); ++g) shapes[starts[g]].rows += pattern.groups[g].copies;
  const Array<Index32> tops = merge_supernodes(tree, shapes);

  std::vector<Index32> top_supernodes;
  Array<Index32> front_of(size);
  for (Index32 s = 0; s < size; ++s) {
    if (tops[s] != s) continue;
    front_of[s] = static_cast<Index32>(top_supernodes.size());
    top_supernodes.push_back(s);
  }
  const auto count = static_cast<Index32>(top_supernodes.size());
  std::vector<Index32> parents(count);
  std::vector<double> subtree_sizes(count);
  for (Index32 k = 0; k < count; ++k) {
    const Index32 above = tree.supernodes[top_supernodes[k]].parent;
    parents[k] = above == none ? none : front_of[tops[above]];
    subtree_sizes[k] += squared(shapes[top_supernodes[k]].cols);
    if (above != none) subtree_sizes[parents[k]] += subtree_sizes[k];
  }

  // The largest subtree goes first, so that few contribution blocks wait while it is factorized.
  const std::vector<Index32> visits = postorder(parents, subtree_sizes);
  for (Index32 f = 0; f < count; ++f) front_of[top_supernodes[visits[f]]] = f;

  Fronts& result = outline.fronts;
  result.singletons = static_cast<Index32>(singletons.columns.size());
  result.fronts.reserve(count);
  std::vector<Index32> first_pivots(count);
  Index32 columns = result.singletons;
  for (Index32 f = 0; f < count; ++f) {
    const Index32 k = visits[f];
    const Shape& shape = shapes[top_supernodes[k]];
    result.fronts.push_back({.parent = parents[k] == none ? none : front_of[top_supernodes[parents[k]]],
                             .first_pivot = columns,
                             .pivots = shape.pivots,
                             .cols = shape.cols});
    first_pivots[f] = std::exchange(columns, columns + shape.pivots);
  }
  for (Index32 s = 0; s < size; ++s) front_of[s] = front_of[tops[s]];
  const auto order_columns = [&] {
    Array<Index32> order(columns);
    std::ranges::copy(singletons.columns, order.begin());
    std::vector<Index32> next = first_pivots;
    for (Index32 s = 0, place = 0; s < size; ++s) {
      for (const Index32 end = place + tree.supernodes[s].nodes; place < end; ++place) {
        for (const Index32 column : pattern.members[tree.order[place]]) order[next[front_of[s]]++] = column;
      }
    }
    return order;
  };
  const auto find_owners = [&] {
    Array<Index32> owners(starts.size());
    std::ranges::transform(starts, owners.begin(), [&](Index32 s) { return front_of[s]; });
    return owners;
  };
  std::tie(result.column_order, outline.owners) = side_by_side(
      host, "number the fronts", 6.0 * columns + 2.0 * pattern.rows.size(), order_columns, find_owners);
  return outline;
}

}  // namespace tessera::symbolic
