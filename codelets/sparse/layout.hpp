#pragma once

// How a band of rows lies in memory. CPU and CUDA bodies share it.
//
// A band is one or two pieces, a piece is a list of groups of rows, and a group is a run of steps. A step
// is a block, a piece of a diagonal, eight entries of a slice, or one entry with its coordinates. Slots that
// no entry fills hold -0, and zeros of the matrix are stored as +0. So the fast kernels multiply padding like
// any zero, and a row that comes out as NaN can be done again without it.

#include <cmath>
#include <cstddef>

#include <tessera/sparse_format.hpp>

#include "cuda/scalar.hpp"

namespace tessera::sparse {

inline constexpr int slice_rows = 8;
/// A multiple of every group's height. Bands start at multiples of it.
inline constexpr Index row_unit = 24;
/// No group crosses a section, and a product finishes one section of y while that is in the cache.
inline constexpr Index section_rows = 64 * row_unit;
/// Kernels may read this far past the end of an array of indices or values.
inline constexpr std::size_t overrun_bytes = 64;

struct Range {
  Index begin = 0;
  Index end = 0;

  TESSERA_SHARED Index size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

TESSERA_SHARED Range overlap(Range a, Range b) {
  const Index begin = a.begin > b.begin ? a.begin : b.begin;
  const Index end = a.end < b.end ? a.end : b.end;
  return {begin, end > begin ? end : begin};
}

enum class GroupKind : std::uint8_t {
  /// Lane i is row `row + i`.
  in_order,
  /// The same, but some slots lie outside the rows or columns, so only the careful loop may take it.
  ragged,
  /// A slice of rows of like length. Lane i is row `row + lanes[i]`.
  listed,
  /// A slice with one long row in all its lanes.
  one_row,
};

struct Group {
  /// Its steps end where the next group's begin.
  std::uint64_t first_step : 56;
  GroupKind kind : 8;
  Index32 row;
  /// What its column indices count from.
  Index32 column;
};

/// A group of coordinates has entries from a whole section, and its lanes take every eighth of them.
TESSERA_SHARED int group_rows(const SparseFormat& format) {
  return format.layout == Layout::blocks ? format.block_rows : slice_rows;
}
TESSERA_SHARED int values_per_step(const SparseFormat& format) {
  if (format.layout == Layout::coordinates) return 1;
  return format.layout == Layout::blocks ? format.block_rows * format.block_cols : slice_rows;
}
TESSERA_SHARED int indices_per_step(const SparseFormat& format) {
  return format.layout == Layout::slices ? slice_rows : 1;
}

/// Entry (i, j) of a block is at i * row + j * column. The longer side is contiguous, to fill vectors.
struct BlockStrides {
  int row;
  int column;
};
TESSERA_SHARED constexpr BlockStrides block_strides(int rows, int cols) {
  return cols >= rows ? BlockStrides{cols, 1} : BlockStrides{1, rows};
}

/// Where a step's values lie, counted in steps. The even steps come first and then the odd ones, because a
/// core reads two streams from memory about a third faster than one.
TESSERA_SHARED Index place_of(Index step, Index even_steps) {
  return (step >> 1) + (-(step & 1) & even_steps);
}

/// Where a piece's arrays are in its band's storage. With format.one_triangle it holds the lower triangle
/// of the band's diagonal block, with the diagonal halved, and stands for that plus its mirror image.
struct Piece {
  SparseFormat format;
  /// Whether indices have 16 bits rather than 32. Coordinates have the row in the upper half of 32.
  bool narrow = true;
  /// Whether any group is of one row.
  bool has_long_rows = false;
  Index groups = 0;
  Index steps = 0;
  std::size_t sections_at = 0;
  std::size_t groups_at = 0;
  std::size_t lanes_at = 0;
  std::size_t indices_at = 0;
  std::size_t values_at = 0;
};

/// A symmetric band has its diagonal block as one triangle, and the rest of its rows as a second piece.
/// So its product writes no row of another band.
struct Band {
  Range rows;
  /// It covers every entry, and the rows too if the band is symmetric.
  Range cols;
  bool hermitian = false;
  int piece_count = 0;
  Piece pieces[2];
  std::size_t bytes = 0;

  TESSERA_SHARED bool symmetric() const { return pieces[0].format.one_triangle; }
};

template <class N>
TESSERA_SHARED bool is_padding(N value) {
  if constexpr (requires { value.real(); }) {
    return is_padding(value.real());
  } else {
    return cuda::real_part(value) == 0 && std::signbit(cuda::real_part(value));
  }
}

/// A piece in memory.
template <class N>
struct PieceView {
  PieceView(const Piece& piece, const std::byte* storage)
      : format(piece.format),
        narrow(piece.narrow),
        group_count(piece.groups),
        even_steps(divide_up(piece.steps, 2)),
        sections(reinterpret_cast<const Index*>(storage + piece.sections_at)),
        groups(reinterpret_cast<const Group*>(storage + piece.groups_at)),
        lanes(reinterpret_cast<const std::uint16_t*>(storage + piece.lanes_at)),
        indices(storage + piece.indices_at),
        values(reinterpret_cast<const N*>(storage + piece.values_at)) {}

  TESSERA_SHARED Index row_of(Index g, int lane) const {
    if (groups[g].kind == GroupKind::listed) return groups[g].row + lanes[g * slice_rows + lane];
    return Index{groups[g].row} + (groups[g].kind == GroupKind::one_row ? 0 : lane);
  }

  /// How many of a group's first `most` lanes lie inside the band.
  TESSERA_SHARED int lanes_in(Index g, int most) const {
    const Index left = format.layout == Layout::slices ? slice_rows : groups[group_count].row - groups[g].row;
    const int height = group_rows(format) < left ? group_rows(format) : static_cast<int>(left);
    return most < height ? most : height;
  }

  TESSERA_SHARED std::uint32_t index_at(Index k) const {
    return narrow ? reinterpret_cast<const std::uint16_t*>(indices)[k]
                  : reinterpret_cast<const std::uint32_t*>(indices)[k];
  }

  /// Calls visit(row, column, value) for the matrix's own entries in one lane of a group.
  template <class Visit>
  TESSERA_SHARED void for_each_entry(Index g, int lane, Visit visit) const {
    if (format.layout == Layout::coordinates) {
      for (Index step = groups[g].first_step + lane, end = groups[g + 1].first_step; step < end;
           step += slice_rows) {
        const std::uint32_t index = reinterpret_cast<const std::uint32_t*>(indices)[step];
        visit(groups[g].row + Index{index >> 16}, groups[g].column + Index{index & 0xffff},
              values[place_of(step, even_steps)]);
      }
      return;
    }
    const bool blocks = format.layout == Layout::blocks;
    const BlockStrides strides =
        blocks ? block_strides(format.block_rows, format.block_cols) : BlockStrides{1, 0};
    const Index row = row_of(g, lane);
    const Index base = Index{groups[g].column} + (format.layout == Layout::diagonals ? lane : 0);
    for (Index step = groups[g].first_step, end = groups[g + 1].first_step; step < end; ++step) {
      const Index k = format.layout == Layout::slices ? step * slice_rows + lane : step;
      const Index column = base + index_at(k);
      for (int j = 0; j < (blocks ? format.block_cols : 1); ++j) {
        const N value = values[place_of(step, even_steps) * values_per_step(format) + lane * strides.row +
                               j * strides.column];
        if (!is_padding(value)) visit(row, column + j, value);
      }
    }
  }

  SparseFormat format;
  bool narrow;
  Index group_count;
  Index even_steps;
  /// The first group of each section, and then the number of groups.
  const Index* sections;
  /// Each row is in exactly one group, except in coordinates and in the pieces of a symmetric band, where
  /// empty groups are left out. One more group marks the end of the steps and of the rows.
  const Group* groups;
  const std::uint16_t* lanes;
  const std::byte* indices;
  const N* values;
};

/// The address that it asks for may lie outside any array.
template <std::size_t distance>
[[gnu::always_inline]] inline void prefetch_after(const void* address) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + distance));
}

/// What an entry a at (i, j) adds: y(i) += a x(j) forward, and y(j) += a x(i) as its mirror image.
enum class Flow : std::uint8_t { forward = 1, mirror = 2, both = 3 };

TESSERA_SHARED constexpr bool includes(Flow flow, Flow part) {
  return (static_cast<int>(flow) & static_cast<int>(part)) != 0;
}

/// What an operation asks of one piece.
struct Action {
  Flow flow = Flow::forward;
  bool conjugate_forward = false;
  bool conjugate_mirror = false;
};

inline Action action_of(const Band& band, int piece, Operation operation) {
  if (!band.symmetric()) {
    return {operation == Operation::none ? Flow::forward : Flow::mirror, false,
            operation == Operation::adjoint};
  }
  const bool conjugated = operation == (band.hermitian ? Operation::transpose : Operation::adjoint);
  return {piece == 0 ? Flow::both : Flow::forward, conjugated, conjugated != band.hermitian};
}

/// The rows of x that a band's product reads, and those of y that it adds to.
inline Range input_of(const Band& band, Operation operation) {
  return band.symmetric() || operation == Operation::none ? band.cols : band.rows;
}
inline Range output_of(const Band& band, Operation operation) {
  return band.symmetric() || operation == Operation::none ? band.rows : band.cols;
}

}  // namespace tessera::sparse
