#include "sparse/cpu/grouping.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace tessera::sparse {
namespace {

/// A longer row gets a slice of its own, unless its neighbours are as long.
constexpr std::uint32_t longest_listed_row = 96;

class Grouper {
 public:
  Grouper(std::span<const Extent> extents, Range rows, Range cols, bool keep_empty, Piece& piece)
      : extents_(extents), rows_(rows), cols_(cols), keep_empty_(keep_empty), piece_(piece) {}

  Outline run(std::span<const std::vector<Extent>> coordinates = {}) {
    piece_.steps = 0;
    piece_.has_long_rows = false;
    piece_.narrow = piece_.format.layout != Layout::coordinates;
    outline_.groups.reserve(divide_up(rows_.size(), group_rows(piece_.format)) + 1);
    for (Index top = 0; top < rows_.size(); top += section_rows) {
      outline_.sections.push_back(std::ssize(outline_.groups));
      const Range section{top, std::min(top + section_rows, rows_.size())};
      if (piece_.format.layout == Layout::coordinates) {
        for (const Extent extent : coordinates[top / section_rows]) add(GroupKind::in_order, top, extent);
      } else {
        piece_.format.layout == Layout::slices ? add_slices(section) : add_fixed_groups(section);
      }
    }
    piece_.groups = std::ssize(outline_.groups);
    outline_.sections.push_back(piece_.groups);
    outline_.groups.push_back(group_at(GroupKind::in_order, rows_.size(), 0));
    return std::move(outline_);
  }

 private:
  Group group_at(GroupKind kind, Index row, Index column) const {
    Group group{0, kind, static_cast<Index32>(rows_.begin + row), static_cast<Index32>(column)};
    group.first_step = piece_.steps;
    return group;
  }

  void add(GroupKind kind, Index row, Extent extent) {
    if (extent.steps == 0 && !keep_empty_) return;
    outline_.groups.push_back(group_at(kind, row, extent.steps > 0 ? extent.low : cols_.begin));
    piece_.steps += extent.steps;
    if (kind == GroupKind::one_row) piece_.has_long_rows = true;
    if (Index{extent.high} - extent.low > std::numeric_limits<std::uint16_t>::max()) piece_.narrow = false;
  }

  void add_fixed_groups(Range section) {
    const int height = group_rows(piece_.format);
    const int width = piece_.format.layout == Layout::blocks ? piece_.format.block_cols : slice_rows;
    for (Index top = section.begin, g = top / height; top < section.end; top += height, ++g) {
      const Extent extent = extents_[g];
      const bool inside =
          top + height <= section.end &&
          (extent.steps == 0 || (extent.low >= cols_.begin && Index{extent.high} + width <= cols_.end));
      add(inside ? GroupKind::in_order : GroupKind::ragged, top, extent);
    }
  }

  static void widen(Extent& all, Extent row) {
    if (row.steps == 0) return;
    all = all.steps == 0 ? row
                         : Extent{std::max(all.steps, row.steps), std::min(all.low, row.low),
                                  std::max(all.high, row.high)};
  }

  /// Eight neighbours of like length stay in order, so that their results are stored as one vector.
  void add_slices(Range section) {
    loose_.clear();
    for (Index top = section.begin; top < section.end; top += slice_rows) {
      const Index end = std::min(top + slice_rows, section.end);
      Extent all;
      Index entries = 0;
      for (Index i = top; i < end; ++i) {
        widen(all, extents_[i]);
        entries += extents_[i].steps;
      }
      if (end - top == slice_rows && Index{all.steps} * slice_rows - entries <= 4 + entries / 16) {
        add(GroupKind::in_order, top, all);
        continue;
      }
      for (Index i = top; i < end; ++i) {
        const Extent row = extents_[i];
        if (row.steps > longest_listed_row) {
          add(GroupKind::one_row, i,
              {static_cast<std::uint32_t>(divide_up(row.steps, slice_rows)), row.low, row.high});
        } else if (row.steps > 0 || keep_empty_) {
          loose_.push_back(static_cast<std::uint16_t>(i - section.begin));
        }
      }
    }
    if (!loose_.empty()) add_sorted_slices(section.begin);
  }

  void add_sorted_slices(Index top) {
    const auto rank = [&](std::uint16_t row) { return longest_listed_row - extents_[top + row].steps; };
    std::array<int, longest_listed_row + 1> starts{};
    for (const std::uint16_t row : loose_) ++starts[rank(row)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
    sorted_.resize(loose_.size());
    for (const std::uint16_t row : loose_) sorted_[starts[rank(row)]++] = row;
    // Spare lanes repeat a row, and add nothing to it.
    sorted_.resize(round_up(std::ssize(sorted_), slice_rows), sorted_.back());

    outline_.lanes.resize(outline_.groups.size() * slice_rows);
    outline_.lanes.insert(outline_.lanes.end(), sorted_.begin(), sorted_.end());
    for (std::size_t first = 0; first < sorted_.size(); first += slice_rows) {
      Extent all;
      for (int lane = 0; lane < slice_rows; ++lane) widen(all, extents_[top + sorted_[first + lane]]);
      add(GroupKind::listed, top, all);
    }
  }

  std::span<const Extent> extents_;
  Range rows_;
  Range cols_;
  bool keep_empty_;
  Piece& piece_;
  Outline outline_;
  std::vector<std::uint16_t> loose_;
  std::vector<std::uint16_t> sorted_;
};

}  // namespace

Outline make_groups(std::span<const Extent> extents, Range rows, Range cols, bool keep_empty, Piece& piece) {
  return Grouper(extents, rows, cols, keep_empty, piece).run();
}

Outline make_groups(std::span<const std::vector<Extent>> sections, Range rows, Piece& piece) {
  return Grouper({}, rows, {}, false, piece).run(sections);
}

}  // namespace tessera::sparse
