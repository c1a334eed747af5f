#include "tall_fronts.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tessera::symbolic {
namespace {

/// Rows that reach a front together: a group of rows of A, or all that a child passes.
struct Source {
  /// In the tall front. Empty for the fronts that the split makes.
  std::span<const Index32> columns;
  Index32 rows = 0;
  Index32 child = none;
  Index32 group = none;
};

Index total_rows(std::span<const Source> sources) {
  Index rows = 0;
  for (const Source& source : sources) rows += source.rows;
  return rows;
}

/// Sources that start alike tend to have the same columns. This orders them by the ends of their first two
/// runs of columns, as a dictionary would.
std::uint64_t key_of(std::span<const Index32> columns, Index32 cols) {
  constexpr int bits = 16;
  const int shift = std::max(0, static_cast<int>(std::bit_width<std::uint32_t>(cols)) - bits);
  std::uint64_t key = 0;
  for (std::size_t next = 0, run = 0; run < 2; ++run) {
    const std::size_t first = next;
    while (next < columns.size() && (next == first || columns[next] == columns[next - 1] + 1)) ++next;
    key = key << bits | (next > first ? columns[first] >> shift : 0);
    key = key << bits | (next > first ? (cols - (next - first)) >> shift : 0);
  }
  return key;
}

class Splitter {
 public:
  Splitter(const Host& host, const CompressedPattern& pattern, Skeleton& skeleton, std::span<Index32> owners,
           Index spare_rows)
      : host_(host),
        pattern_(pattern),
        fronts_(skeleton.fronts),
        groups_(skeleton.groups),
        owners_(owners),
        spare_rows_(spare_rows) {}

  bool run() {
    const std::size_t count = fronts_.fronts.size();
    for (Index32 f = 0; f < static_cast<Index32>(count); ++f) {
      if (is_tall(fronts_.fronts[f].rows, fronts_.fronts[f].cols)) split(f);
    }
    if (fronts_.fronts.size() == count) return false;
    renumber();
    return true;
  }

 private:
  bool is_tall(Index rows, Index cols) const { return rows > 2 * cols + std::max(cols, spare_rows_); }

  void split(Index32 f) {
    const Front front = fronts_.fronts[f];
    std::vector<Source> sources;
    for (const Index32 index : fronts_.children_of(front)) {
      const Front& child = fronts_.fronts[index];
      if (child.contribution_rows() > 0)
        sources.push_back({fronts_.columns_in_parent(child), child.contribution_rows(), index, none});
    }
    const Lists own_columns = columns_of_groups(f);
    for (Index k = 0; const Index32 g : groups_[f])
      sources.push_back({own_columns[k++], pattern_.groups[g].copies, none, g});
    std::vector<std::pair<std::uint64_t, Index32>> keys(sources.size());
    for (Index32 k = 0; k < std::ssize(keys); ++k) keys[k] = {key_of(sources[k].columns, front.cols), k};
    std::sort(keys.begin(), keys.end());
    std::vector<Source> sorted(sources.size());
    std::ranges::transform(keys, sorted.begin(), [&](const auto& key) { return sources[key.second]; });
    seen_.assign(front.cols, 0);
    stamp_ = 0;
    attach(reduce_halves(sorted), f);
    constexpr double time_of_source = 120, time_of_entry = 20;
    host_.charge(time_of_source * std::ssize(sources) + time_of_entry * std::ssize(own_columns.items));
  }

  Lists columns_of_groups(Index32 f) {
    const Front& front = fronts_.fronts[f];
    local_.resize(fronts_.column_order.size());
    Index32 local = 0;
    for (const Index32 column : fronts_.pivots_of(front)) local_[column] = local++;
    for (const Index32 place : fronts_.nonpivotal_of(front)) local_[fronts_.column_order[place]] = local++;
    Lists lists;
    for (const Index32 g : groups_[f]) {
      for (const Index32 node : pattern_.rows[g]) {
        for (const Index32 column : pattern_.members[node]) lists.items.push_back(local_[column]);
      }
      std::sort(lists.items.begin() + lists.starts.back(), lists.items.end());
      lists.close_list();
    }
    return lists;
  }

  Index32 count_columns(std::span<const Source> sources) {
    ++stamp_;
    Index32 count = 0;
    for (const Source& source : sources) {
      for (const Index32 column : source.columns)
        count += std::exchange(seen_[column], stamp_) != stamp_ ? 1 : 0;
      if (count == std::ssize(seen_)) break;
    }
    return count;
  }

  std::vector<Source> reduce_halves(std::span<const Source> sources) {
    std::size_t middle = 1;
    for (Index left = total_rows(sources) / 2 - sources[0].rows; left > 0 && middle + 1 < sources.size();) {
      left -= sources[middle++].rows;
    }
    std::vector<Source> parts = reduce(sources.first(middle));
    const std::vector<Source> right = reduce(sources.subspan(middle));
    parts.insert(parts.end(), right.begin(), right.end());
    return parts;
  }

  /// What stands for these sources from now on: a new front, or they themselves if one would gain little.
  std::vector<Source> reduce(std::span<const Source> sources) {
    const Index32 cols = count_columns(sources);
    const bool tall = is_tall(total_rows(sources), cols);
    std::vector<Source> parts = tall ? reduce_halves(sources) : std::vector(sources.begin(), sources.end());
    // Triangles are merged three or four at a time, which saves copying them at every level.
    if (total_rows(parts) <= (tall ? 2 * Index{cols} : cols + cols / 4)) return parts;

    const auto reduction = static_cast<Index32>(fronts_.fronts.size());
    fronts_.fronts.push_back({.cols = cols});
    attach(parts, reduction);
    return {{{}, cols, reduction, none}};
  }

  void attach(const std::vector<Source>& sources, Index32 f) {
    for (const Source& source : sources) {
      (source.child != none ? fronts_.fronts[source.child].parent : owners_[source.group]) = f;
    }
  }

  /// Restores the postorder, and puts the pivots in that order too.
  void renumber() {
    const auto count = static_cast<Index32>(fronts_.fronts.size());
    std::vector<Index32> parents(count);
    for (Index32 f = 0; f < count; ++f) parents[f] = fronts_.fronts[f].parent;
    const std::vector<Index32> visits = postorder(parents);
    std::vector<Index32> place(count);
    for (Index32 f = 0; f < count; ++f) place[visits[f]] = f;

    for (Index32& owner : owners_) owner = place[owner];

    Array<Front> renumbered(count);
    const Array<Index32> old_columns = fronts_.column_order;
    for (Index32 f = 0, next_pivot = fronts_.singletons; f < count; ++f) {
      Front& front = renumbered[f] = fronts_.fronts[visits[f]];
      std::copy_n(old_columns.begin() + front.first_pivot, front.pivots,
                  fronts_.column_order.begin() + next_pivot);
      front.first_pivot = std::exchange(next_pivot, next_pivot + front.pivots);
      if (front.parent != none) front.parent = place[front.parent];
    }
    fronts_.fronts = std::move(renumbered);
  }

  const Host& host_;
  const CompressedPattern& pattern_;
  Fronts& fronts_;
  const Lists& groups_;
  std::span<Index32> owners_;
  Index spare_rows_;
  /// By column of A, which column of the tall front it is.
  Array<Index32> local_;
  std::vector<Index32> seen_;
  Index32 stamp_ = 0;
};

}  // namespace

bool split_tall_fronts(const Host& host, const CompressedPattern& pattern, Skeleton& skeleton,
                       Outline& outline, Index spare_rows) {
  if (!Splitter(host, pattern, skeleton, outline.owners, spare_rows).run()) return false;
  outline.fronts = std::move(skeleton.fronts);
  return true;
}

}  // namespace tessera::symbolic
