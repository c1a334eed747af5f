#include "codelets/sparse/conversion.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "codelets/sparse/grouping.hpp"

namespace tessera::sparse {
namespace {

/// The positions of the entries of column j that lie in `rows`.
inline Range entries_in(const SparsePattern& A, Index j, Range rows) {
  const Index32* const indices = A.row_indices.data();
  const Index32* begin = indices + A.column_starts[j];
  const Index32* end = indices + A.column_starts[j + 1];
  if (begin != end && *begin < rows.begin) begin = end[-1] < rows.begin ? end : std::lower_bound(begin, end, rows.begin);
  if (begin != end && end[-1] >= rows.end) end = *begin >= rows.end ? begin : std::lower_bound(begin, end, rows.end);
  return {begin - indices, end - indices};
}

Range columns_with_entries(const SparsePattern& A, Range rows) {
  Range cols{0, A.cols};
  if (rows.size() == A.rows) return cols;
  while (cols.size() > 0 && entries_in(A, cols.end - 1, rows).size() == 0) --cols.end;
  while (cols.size() > 0 && entries_in(A, cols.begin, rows).size() == 0) ++cols.begin;
  return cols;
}

/// The columns that a piece's steps must stay within.
Range columns_of(const Band& band, int piece) {
  return band.symmetric() && piece == 0 ? band.rows : band.cols;
}

/// Calls visit(position, row within the band, column) for a piece's entries, and returns their number.
template <class Visit>
Index sweep(const SparsePattern& A, const Band& band, int piece, Visit visit) {
  const Index32* const indices = A.row_indices.data();
  const Range rows = band.rows;
  Index count = 0;
  const auto sweep_columns = [&](Range cols, bool lower) {
    for (Index j = cols.begin; j < cols.end; ++j) {
      const Range entries = entries_in(A, j, {lower ? j : rows.begin, rows.end});
      for (Index k = entries.begin; k < entries.end; ++k) visit(k, indices[k] - rows.begin, static_cast<Index32>(j));
      count += entries.size();
    }
  };
  sweep_columns(piece == 0 ? columns_of(band, 0) : Range{band.cols.begin, rows.begin}, band.symmetric() && piece == 0);
  if (piece == 1) sweep_columns({rows.end, band.cols.end}, false);
  return count;
}

/// Blocks need not start at multiples of their width: each starts at the first column that the last one
/// missed, which takes the fewest. One that would pass the right edge moves left.
class BlockCover {
 public:
  BlockCover(const SparseFormat& format, Range cols)
      : reciprocal_(divide_up(Index{1} << 33, format.block_rows)),
        last_start_(static_cast<Index32>(std::max(cols.begin, cols.end - format.block_cols))) {}

  /// Exact for rows under 2³¹ and heights up to 8.
  Index group_of(Index row) const { return static_cast<Index>(row * reciprocal_ >> 33); }
  Index32 start_for(Index32 column) const { return std::min(column, last_start_); }

 private:
  std::uint64_t reciprocal_;
  Index32 last_start_;
};

/// The diagonals that a group has met in its last eight columns, by their column in lane 0, modulo 8.
struct OpenDiagonals {
  OpenDiagonals() { starts.fill(std::numeric_limits<Index32>::min()); }
  /// True if it is new.
  bool open(Index32 start) { return std::exchange(starts[start & (slice_rows - 1)], start) != start; }

  std::array<Index32, slice_rows> starts;
};

Outline measure_piece(const SparsePattern& A, Band& band, int index) {
  Piece& piece = band.pieces[index];
  const Range cols = columns_of(band, index);
  const bool by_row = piece.format.layout == Layout::slices;
  std::vector<Extent> extents(divide_up(band.rows.size(), by_row ? 1 : group_rows(piece.format)));
  const auto add_step = [](Extent& extent, Index32 start) {
    extent = {extent.steps + 1, extent.steps == 0 ? start : extent.low, start};
  };

  Index entries = 0;
  if (by_row) {
    entries = sweep(A, band, index, [&](Index /*k*/, Index i, Index32 j) { add_step(extents[i], j); });
  } else if (piece.format.layout == Layout::blocks) {
    const BlockCover cover(piece.format, cols);
    entries = sweep(A, band, index, [&, width = piece.format.block_cols](Index /*k*/, Index i, Index32 j) {
      Extent& extent = extents[cover.group_of(i)];
      if (j - extent.high >= width || extent.steps == 0) add_step(extent, cover.start_for(j));
    });
  } else {
    std::vector<OpenDiagonals> open(extents.size());
    entries = sweep(A, band, index, [&](Index /*k*/, Index i, Index32 j) {
      const auto start = static_cast<Index32>(j - (i & (slice_rows - 1)));
      if (!open[i / slice_rows].open(start)) return;
      Extent& extent = extents[i / slice_rows];
      extent = extent.steps == 0 ? Extent{1, start, start}
                                 : Extent{extent.steps + 1, std::min(extent.low, start), std::max(extent.high, start)};
    });
  }
  Outline outline = make_groups(extents, band.rows, cols, piece);
  outline.entries = entries;
  return outline;
}

/// The second sweep, over one piece with one width of index.
template <class T, class Offset>
class Filler {
 public:
  Filler(SparseView<T> A, const Band& band, int index, const Outline& outline, std::byte* storage)
      : A_(A),
        band_(band),
        index_(index),
        piece_(band.pieces[index]),
        outline_(outline),
        indices_(reinterpret_cast<Offset*>(storage + piece_.indices_at)),
        values_(reinterpret_cast<T*>(storage + piece_.values_at)) {}

  void run() {
    const Index slots = piece_.steps * values_per_step(piece_.format);
    if (slots > outline_.entries) {
      std::fill_n(values_, slots, T(-0.0));
      std::fill_n(indices_, piece_.steps * indices_per_step(piece_.format), Offset{0});
    }
    if (piece_.format.layout == Layout::slices) return fill_slices();
    piece_.format.layout == Layout::blocks ? fill_blocks() : fill_diagonals();
  }

 private:
  /// Where the next step of a group goes, or the next entry of a row.
  struct Cursor {
    Index next = 0;
    Index32 base = 0;
    /// The start of the open block, or the distance to a row's next slot.
    Index32 state = 0;
  };

  /// Stores each entry at slot_of(row, column).
  template <class SlotOf>
  void place(SlotOf slot_of) {
    const Index diagonal = piece_.format.one_triangle ? band_.rows.begin : std::numeric_limits<Index>::min();
    sweep(A_, band_, index_, [=, values = values_, source = A_.values.data()](Index k, Index i, Index32 j) {
      const T value = i + diagonal == j ? source[k] * Real<T>(0.5) : source[k];
      values[slot_of(i, j)] = value + T(0);  // The sum turns -0 into +0.
    });
  }

  std::vector<Cursor> group_cursors() const {
    const int height = group_rows(piece_.format);
    std::vector<Cursor> cursors(divide_up(band_.rows.size(), height));
    for (const Group& group : std::span(outline_.groups).first(piece_.groups)) {
      cursors[static_cast<std::uint32_t>(group.row - band_.rows.begin) / height] = {static_cast<Index>(group.first_step), group.column, -2 * slice_rows};
    }
    return cursors;
  }

  void fill_blocks() {
    std::vector<Cursor> cursors = group_cursors();
    const BlockCover cover(piece_.format, columns_of(band_, index_));
    const Index height = piece_.format.block_rows;
    const Index width = piece_.format.block_cols;
    const BlockStrides strides = block_strides(height, width);
    place([=, cursors = cursors.data(), indices = indices_](Index i, Index32 j) {
      const Index g = cover.group_of(i);
      Cursor& cursor = cursors[g];
      if (j >= cursor.state + width) {
        cursor.state = cover.start_for(j);
        indices[cursor.next++] = static_cast<Offset>(cursor.state - cursor.base);
      }
      return (cursor.next - 1) * (height * width) + (i - g * height) * strides.row + (j - cursor.state) * strides.column;
    });
  }

  void fill_diagonals() {
    std::vector<Cursor> cursors = group_cursors();
    std::vector<OpenDiagonals> open(cursors.size());
    std::vector<std::array<std::uint32_t, slice_rows>> steps(cursors.size());
    place([&, indices = indices_](Index i, Index32 j) {
      const Index g = i / slice_rows;
      const Index lane = i & (slice_rows - 1);
      const auto start = static_cast<Index32>(j - lane);
      Cursor& cursor = cursors[g];
      std::uint32_t& step = steps[g][start & (slice_rows - 1)];
      if (open[g].open(start)) {
        indices[cursor.next] = static_cast<Offset>(Index{start} - cursor.base);
        step = static_cast<std::uint32_t>(cursor.next++);
      }
      // The low bits of a recent step are enough to find it.
      return (cursor.next - static_cast<std::uint32_t>(cursor.next - step)) * slice_rows + lane;
    });
  }

  void fill_slices() {
    std::vector<Cursor> cursors(band_.rows.size());
    for (Index g = 0; g < piece_.groups; ++g) {
      const Group group = outline_.groups[g];
      const bool one_row = group.kind == GroupKind::one_row;
      // Backwards, so that a row which spare lanes repeat gets its own lane.
      for (int lane = one_row ? 0 : slice_rows - 1; lane >= 0; --lane) {
        const Index row = group.row + (group.kind == GroupKind::listed ? outline_.lanes[g * slice_rows + lane] : lane);
        cursors[row - band_.rows.begin] = {static_cast<Index>(group.first_step) * slice_rows + lane, group.column, one_row ? 1 : slice_rows};
      }
    }
    place([cursors = cursors.data(), indices = indices_](Index i, Index32 j) {
      Cursor& cursor = cursors[i];
      indices[cursor.next] = static_cast<Offset>(j - cursor.base);
      return std::exchange(cursor.next, cursor.next + cursor.state);
    });
  }

  SparseView<T> A_;
  const Band& band_;
  int index_;
  const Piece& piece_;
  const Outline& outline_;
  Offset* indices_;
  T* values_;
};

}  // namespace

template <class T>
Conversion<T>::Conversion(SparseView<T> A, Range rows, const SparseFormat& format, bool hermitian) : A_(A) {
  band_.rows = rows;
  band_.hermitian = hermitian;
  band_.pieces[0].format = band_.pieces[1].format = format;
  band_.pieces[1].format.one_triangle = false;
}

template <class T>
void Conversion<T>::measure() {
  band_.cols = columns_with_entries(A_, band_.rows);
  if (band_.symmetric()) {
    band_.cols = band_.cols.size() == 0 ? band_.rows
                                        : Range{std::min(band_.cols.begin, band_.rows.begin), std::max(band_.cols.end, band_.rows.end)};
  }
  band_.piece_count = band_.symmetric() && band_.cols != band_.rows ? 2 : 1;
  band_.bytes = 0;
  const auto reserve = [&](std::size_t bytes) { return std::exchange(band_.bytes, round_up(band_.bytes + bytes, 64)); };
  for (int index = 0; index < band_.piece_count; ++index) {
    const Outline& outline = outlines_[index] = measure_piece(A_, band_, index);
    Piece& piece = band_.pieces[index];
    piece.sections_at = reserve(std::span(outline.sections).size_bytes());
    piece.groups_at = reserve(std::span(outline.groups).size_bytes());
    piece.lanes_at = reserve(std::span(outline.lanes).size_bytes());
    piece.indices_at = reserve(piece.steps * indices_per_step(piece.format) * (piece.narrow ? 2 : 4));
    piece.values_at = reserve(piece.steps * values_per_step(piece.format) * sizeof(T) + overrun_bytes);
  }
}

template <class T>
void Conversion<T>::fill(std::byte* storage) const {
  for (int index = 0; index < band_.piece_count; ++index) {
    const Piece& piece = band_.pieces[index];
    const Outline& outline = outlines_[index];
    std::ranges::copy(std::as_bytes(std::span(outline.sections)), storage + piece.sections_at);
    std::ranges::copy(std::as_bytes(std::span(outline.groups)), storage + piece.groups_at);
    std::ranges::copy(std::as_bytes(std::span(outline.lanes)), storage + piece.lanes_at);
    std::memset(storage + piece.values_at + piece.steps * values_per_step(piece.format) * sizeof(T), 0, overrun_bytes);
    piece.narrow ? Filler<T, std::uint16_t>(A_, band_, index, outline, storage).run()
                 : Filler<T, std::uint32_t>(A_, band_, index, outline, storage).run();
  }
}

#define TESSERA_INSTANTIATE(T) template class Conversion<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::sparse
