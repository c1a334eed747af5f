#pragma once

#include <algorithm>
#include <numeric>

#include <tessera/tiled_view.hpp>

namespace tessera::dense {

/// The rows of a matrix, reordered so that each rank's come together. QR may take rows in any order.
class RowOrder {
 public:
  template <class T>
  explicit RowOrder(const TiledView<T>& A) : given_(A.row_partition()), tiles_(given_.tiles()) {
    for (Index i = 0; i < given_.tiles(); ++i)
      owners_.push_back(A.row_range(given_.start(i), given_.extent(i)).owner());
    std::iota(tiles_.begin(), tiles_.end(), 0);
    std::ranges::stable_sort(tiles_, {}, [&](Index i) { return owners_[i]; });
    std::vector<Index> bounds = {0};
    for (const Index i : tiles_) bounds.push_back(bounds.back() + given_.extent(i));
    if (A.rows() > 0) sorted_ = Partition::at(std::move(bounds));
  }

  /// The matrix's rows of tiles in the new order, in groups of one owner and at most that size.
  std::vector<std::vector<Index>> groups(Index most_tiles) const {
    std::vector<std::vector<Index>> all;
    for (const Index i : tiles_) {
      if (all.empty() || std::ssize(all.back()) == most_tiles || owners_[i] != owners_[all.back().front()])
        all.emplace_back();
      all.back().push_back(i);
    }
    return all;
  }

  /// Calls visit(given, sorted) for runs of the same rows in two matrices. The first is whole and in the
  /// given order; the second has the rows of the new order from `first` on.
  void pair_up(const auto& given, const auto& sorted, Index first, auto visit) const {
    for (Index done = 0; done < sorted.rows();) {
      const Index place = first + done, k = sorted_.tile_of(place);
      const Index count = std::min(sorted.rows() - done, sorted_.start(k + 1) - place);
      visit(given.row_range(given_.start(tiles_[k]) + place - sorted_.start(k), count),
            sorted.row_range(done, count));
      done += count;
    }
  }

 private:
  Partition given_;
  Partition sorted_;
  std::vector<Index> tiles_;
  std::vector<int> owners_;
};

}  // namespace tessera::dense
