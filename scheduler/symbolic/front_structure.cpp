#include "front_structure.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tessera::symbolic {
namespace {

/// From the parents and the rows of A: each front's children, its number of rows, and its place in the
/// arrays.
void link_fronts(std::span<const Index32> own_rows, Fronts& fronts) {
  for (Index32 f = 0, next = fronts.singletons; Front & front : fronts.fronts) {
    front.rows = front.own_rows = own_rows[f++];
    front.first_own_row = std::exchange(next, next + front.own_rows);
    front.child_count = 0;
  }
  Front next;
  for (Front& front : fronts.fronts) {
    front.first_child = next.first_child += front.child_count;  // Counted down again below.
    front.first_nonpivotal =
        std::exchange(next.first_nonpivotal, next.first_nonpivotal + front.nonpivotal_cols());
    front.first_contribution_row =
        std::exchange(next.first_contribution_row, next.first_contribution_row + front.contribution_rows());
    front.first_stair = std::exchange(next.first_stair, next.first_stair + front.stair_steps());
    if (front.parent == none) continue;
    fronts.fronts[front.parent].rows += front.contribution_rows();
    ++fronts.fronts[front.parent].child_count;
  }
  fronts.children.resize(next.first_child);
  for (auto f = static_cast<Index32>(fronts.fronts.size()) - 1; f >= 0; --f) {
    if (const Index32 parent = fronts.fronts[f].parent; parent != none)
      fronts.children[--fronts.fronts[parent].first_child] = f;
  }
  const auto resize = [](Array<Index32>& array, Index size) { array = Array<Index32>(size); };
  resize(fronts.nonpivotal_columns, next.first_nonpivotal);
  resize(fronts.column_in_parent, next.first_nonpivotal);
  resize(fronts.row_in_parent, next.first_contribution_row);
  resize(fronts.stairs, next.first_stair);
}

/// A node's columns are neighbours in the column order.
struct Run {
  Index32 first;
  Index32 count;
};

/// What shaping writes, of some whole subtrees or of all fronts.
struct Written {
  Slice<Index32> nonpivotal, column_in_parent, row_in_parent, stairs, groups, group_in_front;
  Slice<double> flops;
};

/// Shapes fronts whose children have been shaped.
class Shaper {
 public:
  Shaper(const CompressedPattern& pattern, const Skeleton& skeleton, std::span<const Run> runs,
         Written written, Index end_front)
      : pattern_(pattern),
        fronts_(skeleton.fronts),
        group_starts_(skeleton.groups.starts),
        runs_(runs),
        out_(written),
        end_front_(end_front),
        local_(fronts_.column_order.size(), 0) {}

  void shape(Index f) {
    const Front& front = fronts_.fronts[f];
    const std::span<Index32> groups =
        out_.groups.part(group_starts_[f], group_starts_[f + 1] - group_starts_[f]);
    const std::span<Index32> nonpivotal =
        out_.nonpivotal.part(front.first_nonpivotal, front.nonpivotal_cols());
    prefetch_groups(f + 1);
    list_columns(front, groups, nonpivotal);
    for (Index32 local = front.pivots; const Index32 place : nonpivotal) local_[place] = local++;
    for (Index32 local = 0; local < front.pivots; ++local) local_[front.first_pivot + local] = local;
    out_.flops[f] = build_staircase(front, groups, group_starts_[f]);
    for (const Index32 place : nonpivotal) local_[place] = 0;
  }

 private:
  std::span<Index32> nonpivotal_of(const Front& front) const {
    return out_.nonpivotal.part(front.first_nonpivotal, front.nonpivotal_cols());
  }

  /// A front's groups are scattered over the pattern.
  void prefetch_groups(Index f) const {
    constexpr Index most = 32;
    if (f + 1 >= end_front_) return;
    for (Index k = group_starts_[f]; k < std::min(group_starts_[f + 1], group_starts_[f] + most); ++k)
      __builtin_prefetch(pattern_.rows[out_.groups[k]].data());
    for (Index k = group_starts_[f + 1]; k < std::min(group_starts_[f + 2], group_starts_[f + 1] + most);
         ++k) {
      __builtin_prefetch(&pattern_.rows.starts[out_.groups[k]]);
      __builtin_prefetch(&pattern_.groups[out_.groups[k]]);
    }
  }

  /// They are those of its children and of its own rows, beyond its pivots.
  void list_columns(const Front& front, std::span<const Index32> groups, std::span<Index32> nonpivotal) {
    const Index32 beyond = front.first_pivot + front.pivots;
    const auto tail_of = [&](Index32 child) {
      const std::span<const Index32> list = nonpivotal_of(fronts_.fronts[child]);
      return std::span(std::ranges::lower_bound(list, beyond), list.end());
    };
    std::span<const Index32> longest;
    for (const Index32 child : fronts_.children_of(front)) {
      if (const auto tail = tail_of(child); tail.size() > longest.size()) longest = tail;
    }
    for (const Index32 place : longest) local_[place] = 1;
    others_.clear();
    const auto add = [&](Index32 place) {
      if (std::exchange(local_[place], 1) == 0) others_.push_back(place);
    };
    for (const Index32 child : fronts_.children_of(front)) {
      if (longest.size() + others_.size() == nonpivotal.size()) break;
      for (const Index32 place : tail_of(child)) add(place);
    }
    starts_.clear();
    for (const Index32 g : groups) {
      Index32 leftmost = max_dimension;
      for (const Index32 node : pattern_.rows[g]) {
        const Run run = runs_[node];
        leftmost = std::min(leftmost, run.first);
        if (run.first < beyond || local_[run.first] != 0) continue;
        for (Index32 k = 0; k < run.count; ++k) add(run.first + k);
      }
      starts_.push_back(Index{leftmost} << 32 | g);
    }
    if (!std::ranges::is_sorted(others_)) std::sort(others_.begin(), others_.end());
    std::merge(longest.begin(), longest.end(), others_.begin(), others_.end(), nonpivotal.begin());
  }

  /// Returns the flops.
  double build_staircase(const Front& front, std::span<Index32> groups, Index first_group) {
    // A row of a contribution block first holds its leftmost column in the child, which a counting sort turns
    // into its position here.
    const auto rows_of = [&](const Front& child) {
      return out_.row_in_parent.part(child.first_contribution_row, child.contribution_rows());
    };
    ends_.assign(front.cols + 1, 0);
    for (const Index32 index : fronts_.children_of(front)) {
      const Front& child = fronts_.fronts[index];
      const std::span<Index32> map =
          out_.column_in_parent.part(child.first_nonpivotal, child.nonpivotal_cols());
      std::ranges::transform(nonpivotal_of(child), map.begin(), [&](Index32 place) { return local_[place]; });
      for (Index32& row : rows_of(child)) ++ends_[(row = map[row]) + 1];
    }
    if (!std::ranges::is_sorted(starts_)) std::sort(starts_.begin(), starts_.end());
    for (std::size_t k = 0; k < groups.size(); ++k) {
      groups[k] = static_cast<Index32>(starts_[k]);
      ends_[local_[starts_[k] >> 32] + 1] += pattern_.groups[groups[k]].copies;
    }
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
    for (const Index32 child : fronts_.children_of(front)) {
      for (Index32& row : rows_of(fronts_.fronts[child])) row = ends_[row]++;
    }
    for (std::size_t k = 0; k < groups.size(); ++k) {
      Index32& end = ends_[local_[starts_[k] >> 32]];
      out_.group_in_front[first_group + k] = std::exchange(end, end + pattern_.groups[groups[k]].copies);
    }

    const Index32 reflectors = front.triangle_rows();
    double flops = 0;
    for (Index32 j = 0; j < reflectors; ++j) {
      const Index length = ends_[j] - j;
      if (length > 1) flops += 4 * static_cast<double>(length * (front.cols - j));
      out_.stairs[front.first_stair + j / stair_step] = ends_[j];
    }
    // Row i of the triangle starts at its diagonal, or further right if no reflector has reached it.
    for (Index32 i = front.pivots, leftmost = i; i < reflectors; ++i) {
      leftmost = std::max(leftmost, i);
      while (ends_[leftmost] <= i) ++leftmost;
      rows_of(front)[i - front.pivots] = leftmost - front.pivots;
    }
    return flops;
  }

  const CompressedPattern& pattern_;
  const Fronts& fronts_;
  std::span<const Index> group_starts_;
  std::span<const Run> runs_;
  Written out_;
  Index end_front_;
  /// By place in the column order: which column of the current front it is. Between fronts it is zero, but
  /// for pivots, which no later front has.
  Array<Index32> local_;
  std::vector<Index32> others_;
  /// Each group's leftmost place, in the high half, and its number.
  std::vector<Index> starts_;
  std::vector<Index32> ends_;
};

/// Runs of whole subtrees, each with about `share` of the cost. Runs that cost far less are left out.
std::vector<Interval> cut_subtrees(std::span<const Front> fronts, std::span<const double> costs,
                                   double share) {
  constexpr double least_part = 1.0 / 16;
  std::vector<double> below(costs.begin(), costs.end());
  for (std::size_t f = 0; f < fronts.size(); ++f) {
    if (fronts[f].parent != none) below[fronts[f].parent] += below[f];
  }
  std::vector<Interval> ranges;
  double cost = 0;
  for (Index f = 0, first = 0; f <= std::ssize(fronts); ++f) {
    const bool is_light = f < std::ssize(fronts) && below[f] <= share;
    if (is_light && fronts[f].parent != none && below[fronts[f].parent] <= share) continue;
    cost += is_light ? below[f] : 0;
    if (is_light && cost < share / 2) continue;
    if (cost >= least_part * share) ranges.push_back({first, is_light ? f + 1 : f});
    first = f + 1;
    cost = 0;
  }
  return ranges;
}

/// The parts of one of the arrays that go by fronts.
template <class T>
Output<T> by_fronts(Array<T>& array, const Fronts& fronts, std::vector<Interval> ranges, auto Front::*start) {
  for (Interval& range : ranges) {
    for (Index* bound : {&range.first, &range.end})
      *bound = *bound < std::ssize(fronts.fronts) ? fronts.fronts[*bound].*start : std::ssize(array);
  }
  return {array, std::move(ranges)};
}

void place_singletons(const SparsePattern& A, const Rows& rows, Fronts& fronts) {
  std::vector<bool> is_taken(fronts.singletons > 0 ? A.rows : 0);
  Index next = 0;
  for (Index32 k = 0; k < fronts.singletons; ++k) {
    const Index32 pivot = fronts.column_order[k];
    const auto row = std::ranges::find_if(A.column(pivot), [&](Index32 i) { return !is_taken[i]; });
    fronts.row_order[k] = row != A.column(pivot).end() ? *row : none;
    fronts.row_in_front[k] = 0;
    fronts.row_starts[k] = next;
    if (fronts.row_order[k] == none) continue;
    is_taken[*row] = true;
    ++next;
    for (const auto [column, place] : rows[*row]) {
      const Index entry = column == pivot ? fronts.row_starts[k] : next++;
      fronts.entry_columns[entry] = column;
      fronts.entry_sources[entry] = A.column_starts[column] + place;
    }
  }
  fronts.row_starts[fronts.singletons] = next;
}

}  // namespace

Skeleton shape_fronts(const Host& host, const CompressedPattern& pattern, Outline& outline) {
  // If an initializer throws after a nested aggregate, GCC 12 destroys that twice.
  Skeleton skeleton;
  skeleton.group_in_front.resize(outline.owners.size());
  Fronts& fronts = skeleton.fronts = std::move(outline.fronts);
  const auto count_rows = [&] {
    std::vector<Index32> rows(fronts.fronts.size());
    for (std::size_t g = 0; g < outline.owners.size(); ++g)
      rows[outline.owners[g]] += pattern.groups[g].copies;
    return rows;
  };
  const auto list_groups = [&] {
    return group(std::ssize(fronts.fronts), [&](auto add) {
      for (Index32 g = 0; const Index32 owner : outline.owners) add(owner, g++);
    });
  };
  const auto find_runs = [&] {
    Array<Index32> places(fronts.column_order.size());
    for (Index32 place = 0; const Index32 column : fronts.column_order) places[column] = place++;
    Array<Run> found(pattern.nodes());
    for (Index32 node = 0; node < pattern.nodes(); ++node)
      found[node] = {places[pattern.members[node].front()], pattern.weight(node)};
    return found;
  };
  std::vector<Index32> own_rows;
  Array<Run> runs;
  std::tie(skeleton.groups, runs, own_rows) =
      side_by_side(host, "sort the rows into fronts", 6.0 * pattern.rows.size() + 4.0 * pattern.nodes(),
                   list_groups, find_runs, count_rows);
  link_fronts(own_rows, fronts);

  const double per_group =
      10 + 2.0 * static_cast<double>(pattern.rows.items.size()) / (pattern.rows.size() + 1);
  Array<double> flops(fronts.fronts.size()), costs(flops.size());
  for (std::size_t f = 0; f < costs.size(); ++f)
    costs[f] = 10.0 * fronts.fronts[f].cols + per_group * static_cast<double>(skeleton.groups[f].size());
  const double nanoseconds = std::accumulate(costs.begin(), costs.end(), 0.0);
  // Each step clears an array with a place for every column.
  const auto worth_clearing = static_cast<Index>(nanoseconds / (4.0 * std::ssize(fronts.column_order) + 1));
  const Index parts =
      std::min(host.parts_for(nanoseconds, 4), std::max<Index>(2 * host.workers(), worth_clearing));
  const std::vector<Interval> ranges =
      parts > 1 ? cut_subtrees(fronts.fronts, costs, nanoseconds / static_cast<double>(parts))
                : std::vector<Interval>();
  run_loop(
      host, {"shape the fronts", std::ssize(ranges), nanoseconds},
      [&](Index k, auto... slices) {
        Shaper shaper(pattern, skeleton, runs, {slices...}, ranges[k].end);
        for (Index f = ranges[k].first; f < ranges[k].end; ++f) shaper.shape(f);
      },
      by_fronts(fronts.nonpivotal_columns, fronts, ranges, &Front::first_nonpivotal),
      by_fronts(fronts.column_in_parent, fronts, ranges, &Front::first_nonpivotal),
      by_fronts(fronts.row_in_parent, fronts, ranges, &Front::first_contribution_row),
      by_fronts(fronts.stairs, fronts, ranges, &Front::first_stair),
      Output(skeleton.groups.items, items_of(skeleton.groups.starts, ranges)),
      Output(skeleton.group_in_front, items_of(skeleton.groups.starts, ranges)), Output(flops, ranges));

  Shaper shaper(pattern, skeleton, runs,
                {{fronts.nonpivotal_columns},
                 {fronts.column_in_parent},
                 {fronts.row_in_parent},
                 {fronts.stairs},
                 {skeleton.groups.items},
                 {skeleton.group_in_front},
                 {flops}},
                std::ssize(flops));
  auto done = ranges.begin();
  for (Index f = 0; f < std::ssize(flops); ++f) {
    if (done != ranges.end() && f == done->end) ++done;
    if (done == ranges.end() || f < done->first) shaper.shape(f);
    skeleton.flops += fronts.fronts[f].flops = flops[f];
  }
  return skeleton;
}

Fronts place_entries(const Host& host, const SparsePattern& A, const Rows& rows,
                     const CompressedPattern& pattern, Skeleton skeleton) {
  Fronts& fronts = skeleton.fronts;
  const Index count = std::ssize(fronts.fronts);
  const Index places =
      count > 0 ? fronts.fronts.back().first_own_row + fronts.fronts.back().own_rows : fronts.singletons;
  fronts.row_order.resize(places);
  fronts.row_in_front.resize(places);
  fronts.row_starts.resize(places + 1);
  fronts.entry_columns.resize(A.entries());
  fronts.entry_sources.resize(A.entries());
  place_singletons(A, rows, fronts);

  std::vector<Index> first_entries(count + 1, fronts.row_starts[fronts.singletons]), costs(count + 1, 0);
  for (Index f = 0; f < count; ++f) {
    Index entries = 0;
    for (const Index32 g : skeleton.groups[f])
      entries += Index{pattern.groups[g].copies} * pattern.groups[g].length;
    first_entries[f + 1] = first_entries[f] + entries;
    costs[f + 1] =
        costs[f] + 3 * entries + 10 * Index{fronts.fronts[f].own_rows} + 2 * Index{fronts.fronts[f].cols};
  }
  const auto nanoseconds = static_cast<double>(costs.back());
  const std::vector<Interval> ranges = cut_by_totals(costs, host.parts_for(nanoseconds));
  const Output<Index32> row_order = by_fronts(fronts.row_order, fronts, ranges, &Front::first_own_row);
  run_loop(
      host, {"place the entries", std::ssize(ranges), nanoseconds},
      [&](Index k, Slice<Index32> nonpivotal, Slice<Index32> order, Slice<Index32> in_front,
          Slice<Index> starts, Slice<Index32> columns, Slice<Index> sources) {
        const auto [first, end] = row_order.ranges[k];
        for (Index item = skeleton.groups.starts[ranges[k].first], place = first; place < end; ++item) {
          const CompressedPattern::Group own = pattern.groups[skeleton.groups.items[item]];
          for (Index32 copy = 0; copy < own.copies; ++copy, ++place) {
            order[place] = copy > 0 ? pattern.next_copy[order[place - 1]] : own.first_row;
            in_front[place] = skeleton.group_in_front[item] + copy;
          }
        }
        Array<Index32> local(A.cols);
        for (Index f = ranges[k].first, next = first_entries[f]; f < ranges[k].end; ++f) {
          const Front& front = fronts.fronts[f];
          Index32 position = 0;
          for (const Index32 column : fronts.pivots_of(front)) local[column] = position++;
          for (Index32& column : nonpivotal.part(front.first_nonpivotal, front.nonpivotal_cols()))
            local[column = fronts.column_order[column]] = position++;
          for (Index place = front.first_own_row; place < front.first_own_row + front.own_rows; ++place) {
            // The rows are scattered over A.
            constexpr Index ahead = 8;
            __builtin_prefetch(&rows.starts[order[std::min(place + 2 * ahead, end - 1)]]);
            const std::span<const Rows::Entry> coming = rows[order[std::min(place + ahead, end - 1)]];
            __builtin_prefetch(coming.data());
            __builtin_prefetch(&coming.back());
            starts[place] = next;
            for (const Rows::Entry entry : rows[order[place]]) {
              columns[next] = local[entry.column];
              sources[next++] = A.column_starts[entry.column] + entry.place;
            }
          }
        }
      },
      by_fronts(fronts.nonpivotal_columns, fronts, ranges, &Front::first_nonpivotal), row_order,
      Output(fronts.row_in_front, row_order.ranges), Output(fronts.row_starts, row_order.ranges),
      Output(fronts.entry_columns, items_of(first_entries, ranges)),
      Output(fronts.entry_sources, items_of(first_entries, ranges)));
  fronts.row_starts.back() = A.entries();
  return std::move(fronts);
}

}  // namespace tessera::symbolic
