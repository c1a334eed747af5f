// Takahashi's recurrence. Z = (Rᴴ R)⁻¹ has R Z = R⁻ᴴ, which is lower triangular, so a row of Z follows by
// back substitution from the rows after it, and needs only their entries in its own front.
// For an ill-conditioned R the same walk passes an upper triangle G down instead, with Z = G Gᴴ on a front's
// columns. Its rows are those of R⁻¹, times an orthogonal matrix.

#include <numeric>

#include "qr/cpu/bodies.hpp"
#include "qr/cpu/front_triangle.hpp"

namespace tessera::qr {
namespace {

/// Some tiles of a front's inverse, or of its factor.
template <class T>
struct ColumnTiles {
  /// Tile k holds the columns from (first + k) width on.
  std::vector<T*> tiles;
  Index width = 0;
  Index stride = 0;
  Index first = 0;

  Index left(Index k) const { return (first + k) * width; }
  Rows<T> tile(Index k) const { return {tiles[k], stride}; }
  T* column(Index j) const { return j < width ? tiles[0] + j : tiles[j / width - first] + j % width; }
  T& operator()(Index i, Index j) const { return column(j)[i * stride]; }
};

template <class Access>
auto column_tiles(List<Access> list, Index width, Index first = 0) {
  ColumnTiles<std::remove_pointer_t<decltype(list[0].data())>> tiles{
      {}, width, list.size() > 0 ? list[0].stride() : 0, first};
  for (Index k = 0; k < list.size(); ++k) tiles.tiles.push_back(list[k].data());
  return tiles;
}

/// Fills the rows and columns [first, end) of Z, which are zeros, from those after them. Z has only the
/// columns before `right`, and its rows from there on are filled already.
template <class T>
void invert_panel(const FrontTriangle<T>& R, Index first, Index end, Index right, Rows<T> Z) {
  constexpr Index most = FrontTriangle<T>::rows_at_once;
  R.substitute(first, end, {Z.data + end, Z.stride}, right - end);
  for (Index i = end; i < right; ++i) {
    for (Index j = first; j < end; ++j) Z[i][j] = conjugate(Z[j][i]);
  }

  std::array<T, most * most> sums;
  const Rows<T> W{sums.data(), round_up(end - first, cache_line<T>)};
  std::fill(W[0], W[end - first], T(0));
  R.subtract(first, end, end, R.cols(), {Z[end] + first, Z.stride}, W, end - first);
  for (Index j = end - 1; j >= first; --j) {
    if (!R.is_live(j)) continue;
    const T inverse = T(1) / *R.row(j, j);
    const auto entry = [&](Index column) {
      T sum = W[j - first][column - first];
      for (Index i = j + 1; i < end; ++i) sum -= *R.row(j, i) * conjugate(Z[column][i]);
      return sum * inverse;
    };
    for (Index column = j + 1; column < end; ++column) Z[column][j] = conjugate(Z[j][column] = entry(column));
    Z[j][j] = std::norm(inverse) + std::real(entry(j));
  }
}

template <class T>
void invert_pivots(const FrontTriangle<T>& R, Index right, Rows<T> Z) {
  for (Index end = R.rows(); end > 0; end -= R.rows_at_once)
    invert_panel(R, std::max<Index>(0, end - R.rows_at_once), end, right, Z);
}

/// Copies the non-pivotal rows and columns from the parent's inverse, and clears the rest.
template <class T>
void inherit_inverse(const Structure& tree, const PlannedFront& front, const ColumnTiles<const T>& above,
                     const ColumnTiles<T>& Z) {
  const std::span<const Index32> map = tree.columns_in_parent(front);
  std::vector<const T*> sources;
  for (Index k = 0; k < std::ssize(Z.tiles); ++k) {
    const Rows<T> tile = Z.tile(k);
    const Index right = std::min<Index>(Z.left(k + 1), front.cols),
                left = std::clamp<Index>(front.pivots, Z.left(k), right);
    sources.resize(right - left);
    for (Index j = left; j < right; ++j) sources[j - left] = above.column(map[j - front.pivots]);
    std::fill(tile[0], tile[front.pivots], T(0));
    for (Index i = front.pivots; i < front.cols; ++i) {
      T* next = std::fill_n(tile[i], left - Z.left(k), T(0));
      const Index offset = map[i - front.pivots] * above.stride;
      for (const T* const column : sources) *next++ = column[offset];
      std::fill(next, tile[i + 1], T(0));
    }
  }
}

/// Starts G as the identity on the live pivots, and on the non-pivotal columns from the parent's G. The rows
/// that it needs of that are made a triangle by a QR of their transpose. With rows and columns reversed, that
/// is a staircase.
template <class T>
void inherit_factor(const Structure& tree, const PlannedFront& front, const PivotRecord<T>& record,
                    const ColumnTiles<const T>& above, const ColumnTiles<T>& G) {
  for (T* const tile : G.tiles) std::fill_n(tile, front.cols * G.stride, T(0));
  for (Index j = 0; j < front.pivots; ++j)
    G(j, j) = record.pivots[front.first_pivot - record.first_pivot + j] == Pivot::live ? 1 : 0;
  const std::span<const Index32> map = tree.columns_in_parent(front);
  if (map.empty()) return;
  const Index32 nonpivotal = front.nonpivotal_cols(), last = tree.fronts[front.parent].cols - 1;
  const BlockReflector H{nonpivotal, last + 1 - map.front(), 0, false};
  const Index stride = padded_width<T>(nonpivotal);
  std::vector<T> values((H.rows + block_size) * stride);
  std::vector<Index32> stair(H.blocks());
  const Rows<T> reversed{values.data(), stride};
  for (Index j = 0; j < nonpivotal; ++j) {
    const Index32 row = map[nonpivotal - 1 - j];
    for (Index i = 0; i <= last - row; ++i) reversed[i][j] = above(row, last - i);
    stair[j / block_size] = last + 1 - row;
  }
  std::vector<T> reflectors(H.entries(stair.data()));
  kernels<T>().factorize(H, stair.data(), {}, reversed, nonpivotal, reflectors.data(), nullptr);
  for (Index j = 0; j < nonpivotal; ++j) {
    for (Index i = 0; i <= j; ++i) G(front.cols - 1 - j, front.cols - 1 - i) = reversed[i][j];
  }
}

template <class T>
class NodeInversion {
 public:
  NodeInversion(const InversionTask& task, const Structure& tree, const Wanted& wanted, const Input<T>& input,
                const PivotRecord<T>& record, List<In<T>> r)
      : task_(task), tree_(tree), wanted_(wanted), input_(input), record_(record), r_(r) {}

  void invert_subtree(const ColumnTiles<const T>& parents, List<InOut<T>> kept, T* results) {
    // By front, its parent's inverse until it has taken its part.
    std::vector<std::shared_ptr<T[]>> inherited(task_.end_front - task_.first_front);
    ColumnTiles<const T> above{{nullptr}};
    ColumnTiles<T> Z{{nullptr}};
    for (Index32 f = task_.end_front - 1, next_kept = 0; f >= task_.first_front; --f) {
      if (wanted_.is_needed[f] == 0) continue;
      const PlannedFront& front = tree_.fronts[f];
      const auto is_elsewhere = [&](Index32 child) {
        return child < task_.first_front && wanted_.is_needed[child] != 0;
      };
      Z.width = front.cols;
      Z.stride = inverse_stride<T>(front.cols);
      const std::shared_ptr<T[]> values =
          std::ranges::any_of(tree_.children_of(front), is_elsewhere)
              ? std::shared_ptr<T[]>(kept[next_kept++].data(), [](T* /*tile*/) {})
              : std::shared_ptr<T[]>(new T[front.cols * Z.stride]);
      Z.tiles[0] = values.get();
      std::shared_ptr<T[]>& from_parent = inherited[f - task_.first_front];
      if (from_parent) {
        above.tiles[0] = from_parent.get();
        above.width = tree_.fronts[front.parent].cols;
        above.stride = inverse_stride<T>(above.width);
      }
      inherit(f, from_parent ? above : parents, Z);
      from_parent = nullptr;
      finish_small_front(f, Z.tile(0));
      read(f, Z, results);
      for (const Index32 child : tree_.children_of(front)) {
        if (child >= task_.first_front && wanted_.is_needed[child] != 0)
          inherited[child - task_.first_front] = values;
      }
    }
  }

  void inherit(Index32 f, const ColumnTiles<const T>& above, const ColumnTiles<T>& Z) const {
    task_.passes_factor ? inherit_factor(tree_, tree_.fronts[f], record_, above, Z)
                        : inherit_inverse(tree_, tree_.fronts[f], above, Z);
  }

  /// Fills a tile from its diagonal block down, once the later tiles have those rows.
  void finish_diagonal(const ColumnTiles<const T>& later, Rows<T> tile) {
    const PlannedFront& front = tree_.fronts[task_.first_front];
    const Index left = Index{task_.first_tile} * task_.tile,
                right = std::min<Index>(left + task_.tile, front.cols);
    R_.select(front, task_.first_front, record_, r_, left, std::min<Index>(right, front.pivots), front.cols);
    for (Index i = right; i < front.cols; ++i) {
      const T* const column = later.column(i);
      for (Index j = 0; j < R_.rows(); ++j) tile[i][j] = conjugate(column[(left + j) * later.stride]);
    }
    invert_pivots(R_, right - left, tile.from(left));
  }

  template <class U>
  void read(Index32 f, const ColumnTiles<U>& Z, T* results) {
    if (task_.finds_leverages)
      return read_leverages(f, Z, results + (wanted_.starts[f] - wanted_.starts[task_.first_front]));
    for (Index k = wanted_.starts[f]; k < wanted_.starts[f + 1]; ++k) {
      const auto [i, j] = wanted_.entries[k];
      T& result = results[k - wanted_.starts[task_.first_front]] = task_.passes_factor ? T(0) : Z(i, j);
      for (Index c = std::max(i, j); task_.passes_factor && c < tree_.fronts[f].cols; ++c)
        result += Z(i, c) * conjugate(Z(j, c));
    }
  }

 private:
  template <class U>
  void read_leverages(Index32 f, const ColumnTiles<U>& Z, T* results) {
    const PlannedFront& front = tree_.fronts[f];
    for (Index k = 0; k < front.own_rows; ++k) {
      const Index first = input_.row_starts[front.first_own_row + k],
                  end = input_.row_starts[front.first_own_row + k + 1];
      const std::span<const Index32> columns = input_.entry_columns.subspan(first, end - first);
      row_.resize(columns.size());
      for (Index e = first; e < end; ++e) {
        row_[e - first] = input_.values[input_.entry_sources[e]] *
                          input_.scales[tree_.column_of(front, input_.entry_columns[e])];
      }
      results[k] = task_.passes_factor ? squared_product(columns, Z, front.cols)
                                       : quadratic_form(columns, Z, front.cols);
    }
  }

  /// |a G|², where a has `row_` in those columns.
  template <class U>
  Real<T> squared_product(std::span<const Index32> columns, const ColumnTiles<U>& G, Index cols) {
    dense_.assign(cols, T(0));
    for (std::size_t e = 0; e < columns.size(); ++e) {
      for (Index j = columns[e]; j < cols;) {
        const U* entry = &G(columns[e], j);
        for (const Index end = std::min(cols, (j / G.width + 1) * G.width); j < end; ++j)
          dense_[j] += row_[e] * *entry++;
      }
    }
    return std::transform_reduce(dense_.begin(), dense_.end(), Real<T>(0), std::plus(),
                                 [](T x) { return std::norm(x); });
  }

  /// a Z aᴴ, from one triangle of Z.
  template <class U>
  Real<T> quadratic_form(std::span<const Index32> columns, const ColumnTiles<U>& Z, Index cols) {
    // A vectorised product is about this much faster for each entry.
    constexpr Index gain = 4, least_long_row = 16;
    const bool is_long =
        std::ssize(columns) >= least_long_row && gain * std::ssize(columns) > cols && cols <= Z.width;
    if (is_long) {
      dense_.assign(cols, T(0));
      for (std::size_t e = 0; e < columns.size(); ++e) dense_[columns[e]] = conjugate(row_[e]);
    }
    Real<T> sum = 0;
    for (std::size_t e = 0; e < columns.size(); ++e) {
      const Index j = columns[e];
      T beside = is_long ? kernels<T>().dot(&Z(j, 0), j, dense_.data()) : T(0);
      for (std::size_t other = 0; other < e && !is_long; ++other)
        beside += Z(j, columns[other]) * conjugate(row_[other]);
      sum += std::norm(row_[e]) * std::real(Z(j, j)) + 2 * std::real(row_[e] * beside);
    }
    return sum;
  }

  void finish_small_front(Index32 f, Rows<T> Z) {
    R_.select(tree_.fronts[f], f, record_, r_);
    if (!task_.passes_factor) return invert_pivots(R_, R_.cols(), Z);
    // G(pivots, :) ← R(pivots, pivots)⁻¹ ([I 0] - R(pivots, others) G(others, :))
    for (Index end = R_.rows(); end > 0; end -= R_.rows_at_once) {
      const Index first = std::max<Index>(0, end - R_.rows_at_once);
      R_.substitute(first, end, {Z.data + first, Z.stride}, R_.cols() - first);
    }
  }

  const InversionTask& task_;
  const Structure& tree_;
  const Wanted& wanted_;
  const Input<T>& input_;
  const PivotRecord<T>& record_;
  List<In<T>> r_;
  FrontTriangle<T> R_;
  std::vector<T> row_;
  std::vector<T> dense_;
};

}  // namespace

template <class T>
void InversionBody<T>::invert(const InversionTask& task, const Structure& tree, const Wanted& wanted,
                              const Input<T>& input, ReadRecord<T> record, List<In<T>> r, List<In<T>> sources,
                              List<InOut<T>> targets, List<Out<T>> results) {
  NodeInversion<T> node(task, tree, wanted, input, *record, r);
  switch (task.stage) {
    case InversionTask::Stage::whole:
      return node.invert_subtree(column_tiles(sources, task.parents_tile), targets, results[0].data());
    case InversionTask::Stage::inherit:
      return node.inherit(task.first_front, column_tiles(sources, task.parents_tile),
                          column_tiles(targets, task.tile, task.first_tile));
    case InversionTask::Stage::diagonal:
      return node.finish_diagonal(column_tiles(sources, task.tile, task.first_tile + 1), rows_of(targets[0]));
    case InversionTask::Stage::read:
      return node.read(task.first_front, column_tiles(sources, task.tile), results[0].data());
  }
}

#define TESSERA_INSTANTIATE(T) template struct InversionBody<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
