#pragma once

// A batch is some whole subtrees of small fronts, which a GPU factorizes together. All its fronts lie in one
// array, cut into small tiles. Each launch is a *round* of jobs that do not depend on one another, with a
// thread block for each job.
//
// A *large front* is a batch by itself, and may have children in other nodes. Libraries factorize it, panel
// by panel. Both leave what a subtree task does, apart from the rank rule.

#include <array>

#include <tessera/work.hpp>

#include "qr/traversal.hpp"

namespace tessera::qr {

inline constexpr int batch_tile = 32;
/// The most row tiles in a panel, and the most column tiles that one job applies it to.
inline constexpr int panel_tiles = 3;
inline constexpr int target_tiles = 2;
/// V and T of one panel share an array that has one row more than the panel.
inline constexpr int packed_panel_entries = (panel_tiles * batch_tile + 1) * batch_tile;

/// After a large front come its children, as fronts that have only their contribution blocks.
struct BatchFront : FrontSize {
  /// Where it starts in the array. In a batch it lies by rows, with no padding.
  Index32 at = 0;
  /// Among the batch's fronts; `none` if its rows leave the batch.
  Index32 parent = none;
  /// Where these start in the batch's maps: its staircase, its columns and rows in its parent, and its
  /// children.
  Index32 first_stair = 0;
  Index32 first_nonpivotal = 0;
  Index32 first_contribution_row = 0;
  Index32 first_child = 0;
  Index32 child_count = 0;
  /// Its parts of the batch's pivots, rows of A and stored reflectors, and of a traversal's local rows.
  Index32 first_pivot = 0;
  Index32 first_own_row = 0;
  Index32 own_rows = 0;
  Index32 first_reflector = 0;
  Index32 reflector_count = 0;
  Index32 first_local = 0;
  /// See PlannedFront.
  Index32 child_node = none;
  Index32 exchange_at = 0;
  Index32 r_at = 0;
  Index32 contribution_at = 0;
};

/// A band of the contribution block of a large front's child, in one of the blocks that its task is given.
struct ChildBand {
  ContributionBand contribution;
  Index32 input = 0;
  /// Where the child's two maps start.
  Index32 first_nonpivotal = 0;
  Index32 first_contribution_row = 0;
  /// The rows of the bands before it.
  Index32 rows_before = 0;
};

struct BatchJob {
  enum class Kind : std::uint8_t {
    /// Makes a panel triangular in its own column of tiles.
    factorize,
    /// Applies that to other columns of tiles.
    apply,
    /// Copies the finished rows of one row tile into R, and into the parent or out of the batch.
    copy_out,
  };

  Kind kind = Kind::factorize;
  /// The first row tile is a triangle already.
  bool stacked = false;
  /// The reflectors, which eliminate the first columns of the column tile with the first row tile's number.
  std::uint8_t count = 0;
  /// The rows of all the row tiles together. Only the last may be short.
  std::uint8_t height = 0;
  Index32 front = 0;
  Index32 row_tiles[panel_tiles] = {};
  /// A negative one is absent.
  Index32 column_tiles[target_tiles] = {-1, -1};
  /// Where V and T wait in the array for the jobs that apply them; negative if there are none.
  Index32 panel_at = -1;
  /// Where the reflectors are kept; negative if they are not.
  Index32 reflectors_at = -1;

  /// Which row of the front a row of the panel is.
  TESSERA_SHARED Index row(int i) const {
    return Index{row_tiles[i / batch_tile]} * batch_tile + i % batch_tile;
  }
  /// How the reflectors are kept. For that, the row tiles after a triangle must be adjacent.
  TESSERA_SHARED BlockReflector block_reflector() const {
    return {count, height - (stacked ? batch_tile : 0), row_tiles[stacked ? 1 : 0] * batch_tile, stacked};
  }
};

/// What a CUDA body has to know of a batch, since it cannot read the lists.
struct BatchRounds {
  static constexpr int most = 1024;

  Index32 count = 0;
  /// Each round's jobs end here in the list.
  std::array<Index32, most> ends{};
  /// The part of the array that holds fronts.
  Index front_entries = 0;
  /// Its counts are the rounds, the jobs, and the reflectors.
  Work work{};
};

/// The same for a large front. Its staircase is the first of its maps.
struct FrontPanels {
  static constexpr int most = 512;

  FrontSize front{};
  /// Of its rows in the array.
  Index stride = 0;
  /// The columns of each panel but the last; zero in a batch of small fronts.
  Index32 width = 0;
  Index32 count = 0;
  /// Where each panel's staircase ends, and where its stored reflectors start.
  std::array<Index32, most> ends{};
  std::array<Index32, most + 1> offsets{};
  /// Of all its ChildBands.
  Index32 child_rows = 0;
  /// Its counts are the panels, the reflectors, and the entries of the panels.
  Work work{};

  BlockReflector block_reflector(Index k) const {
    const auto first = static_cast<Index32>(k * width);
    return {std::min(width, front.triangle_rows() - first), ends[k] - first, first, false};
  }
};

/// The fronts of a batch by their height above its leaves. A traversal takes each level in one launch.
struct BatchLevels {
  Index32 count = 0;
  /// Where the list of them starts in the maps, and where each level ends in that list.
  Index32 first_front = 0;
  std::array<Index32, BatchRounds::most> ends{};
  Index local_rows = 0;
  Index pivots = 0;
};

struct BatchTraversal {
  Traversal traversal = Traversal::solve;
  /// See TraversalTask.
  Index32 rows_for_each = 1;
  Index32 columns = 0;
  /// Those are some of the input's.
  Index32 input_columns = 0;
  Index32 first_input_column = 0;
  /// The result is only the norm of its one column. Its scratch space then has room for that column too.
  bool only_norm = false;
  /// Its count is of launches.
  Work work{};
};

}  // namespace tessera::qr
