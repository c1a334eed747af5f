#include "qr/cpu/repair.hpp"

#include <algorithm>
#include <array>

namespace tessera::qr {
namespace {

/// Columns that one stacked block reflector repairs. Their rows of R are unpacked for it.
constexpr Index32 step_columns = 48;

template <class T>
class FrontRepair {
 public:
  FrontRepair(const RankRuleData<T>& data, Index32 index)
      : data_(data),
        index_(index),
        front_(data.tree.fronts[index]),
        columns_(data.tree.pivots_of(front_)),
        first_(front_.first_pivot - data.record.first_pivot),
        repair_(find_repair(data.record, index)) {}

  void inherit_spill() {
    for (const Index32 index : data_.tree.children_of(front_)) {
      const PlannedFront& child = data_.tree.fronts[index];
      Repair<T>* const theirs =
          find_repair(child.child_node == none ? data_.record : *data_.children[child.child_node], index);
      if (theirs == nullptr || theirs->rows_for_parent == 0) continue;
      const std::span<const Index32> map = data_.tree.columns_in_parent(child);
      const Rows<T> spill = spill_with_room(0, theirs->rows_for_parent);
      for (Index i = 0; i < theirs->rows_for_parent; ++i) {
        const T* const source = theirs->spill_from(child.pivots)[i];
        T* const row = spill[repair_->rows++];
        for (Index j = 0; j < child.nonpivotal_cols(); ++j) row[map[j]] = source[j];
        std::copy_n(source + child.nonpivotal_cols(), front_.appended(), row + front_.cols);
      }
      repair_->inherited.push_back({index, theirs->rows_for_parent});
      repair_->rank += theirs->rank;
      theirs->spill = std::vector<T>();
    }
  }

  void decide_pivots(Band band, T* values) {
    for (Index32 first = band.first; first < band.end; first += step_columns) {
      const Band step{first, std::min(band.end, first + step_columns), band.width};
      T* const rows = values + (band.row_origin(first) + first);
      if ((repair_ != nullptr && repair_->rows > 0) || has_small_diagonal(step, rows))
        eliminate_spill(step, rows);
      record_live_rows(step, rows);
    }
  }

  /// A front with fewer rows than pivots can give the remaining ones a row only from the spill.
  void decide_rowless_pivots() {
    for (Index32 first = front_.r_rows(); first < front_.pivots; first += step_columns) {
      const Band step{first, std::min(front_.pivots, first + step_columns), front_.width};
      for (Index j = step.first; j < step.end; ++j) pivot(j) = Pivot::dead;
      if (repair_ == nullptr || repair_->rank == 0) continue;

      std::vector<T> rows(step.entries());
      eliminate_spill(step, rows.data());
      record_live_rows(step, rows.data());
      for (Index j = step.first; j < step.end; ++j) {
        const T* const diagonal = rows.data() + (step.row_origin(j) + j);
        if (pivot(j) == Pivot::live) repair_->extra_rows[j].assign(diagonal, diagonal + front_.width - j);
      }
    }
  }

  /// The parent needs no more rows of spill than there are non-pivotal columns.
  void pass_spill_up() {
    if (repair_ == nullptr) return;
    const Index32 nonpivotal = front_.nonpivotal_cols();
    repair_->rank = std::min(repair_->rank, nonpivotal);
    repair_->rows_for_parent = repair_->rank == 0 ? 0 : std::min(repair_->rows, nonpivotal);
    if (repair_->rows_for_parent == 0) {
      repair_->spill = std::vector<T>();
    } else if (repair_->rows > nonpivotal) {
      const BlockReflector H{nonpivotal, repair_->rows, 0, false};
      const Rows<T> spill = repair_->spill_from(front_.pivots);
      std::vector<Index32> stair(H.blocks(), H.rows);
      std::vector<T> reflectors(H.entries(stair.data()));
      kernels<T>().factorize(H, stair.data(), {}, spill, front_.width - front_.pivots, reflectors.data(),
                             nullptr);
      for (Index i = 0; i < nonpivotal; ++i) std::fill_n(spill[i], i, T(0));
      keep(H, front_.pivots, std::move(stair), std::move(reflectors));
    }
  }

 private:
  static Repair<T>* find_repair(PivotRecord<T>& record, Index32 front) {
    return const_cast<Repair<T>*>(record.repair_of(front));
  }
  Pivot& pivot(Index j) const { return data_.record.pivots[first_ + j]; }

  bool has_small_diagonal(Band step, const T* rows) const {
    for (Index j = step.first; j < step.end; ++j) {
      if (std::abs(rows[step.row_origin(j) + j]) <= data_.thresholds[columns_[j]]) return true;
    }
    return false;
  }

  void record_live_rows(Band step, const T* rows) const {
    const Index appended = front_.appended();
    for (Index j = step.first; j < step.end; ++j) {
      if (pivot(j) == Pivot::dead) continue;
      data_.record.sizes[first_ + j] = std::abs(rows[step.row_origin(j) + j]);
      for (Index k = 0; k < appended; ++k)
        data_.record.projected[(first_ + j) * appended + k] = rows[step.row_origin(j) + front_.cols + k];
    }
  }

  /// The spill from a column on, with this many rows of zeros after those in use. When it has to grow, it
  /// drops the columns before that one, which are finished.
  Rows<T> spill_with_room(Index column, Index more_rows) {
    if (repair_ == nullptr) repair_ = &data_.record.repairs[index_];
    const Index rows = repair_->rows + more_rows;
    if (repair_->spill.empty() || std::ssize(repair_->spill) < rows * repair_->stride) {
      // A block reflector may start at any column, and reads whole vectors from there.
      const Index stride = padded_width<T>(front_.width - column + cache_line<T>);
      std::vector<T> larger((rows + repair_->rows / 4) * stride);
      for (Index i = 0; i < repair_->rows; ++i)
        std::copy_n(repair_->spill_from(column)[i], front_.width - column, larger.data() + i * stride);
      repair_->spill = std::move(larger);
      repair_->first_column = column;
      repair_->stride = stride;
    }
    return repair_->spill_from(column);
  }

  void eliminate_spill(Band step, T* rows) {
    const Index count = step.rows();
    const Index width = front_.width - step.first;
    const Rows<T> spill = spill_with_room(step.first, count + block_size);
    std::vector<T> unpacked(round_up(count, block_size) * padded_width<T>(width));
    const Rows<T> upper{unpacked.data(), padded_width<T>(width)};
    const auto packed_row = [&](Index j) {
      return rows + (step.row_origin(step.first + j) + step.first + j);
    };

    std::array<Real<T>, step_columns> thresholds{}, remainders{};
    std::array<Pivot, step_columns> pivots{};
    for (Index j = 0; j < count; ++j) {
      std::copy_n(packed_row(j), width - j, upper[j] + j);
      thresholds[j] = data_.thresholds[columns_[step.first + j]];
      const bool has_row =
          std::any_of(upper[j] + j, upper[j] + (front_.cols - step.first), [](T x) { return x != T(0); });
      pivots[j] = has_row ? Pivot::live : Pivot::dead;
    }

    BlockReflector H{static_cast<Index32>(count), static_cast<Index32>(repair_->rows + count), 0, true};
    std::vector<Index32> stair(H.blocks());
    std::vector<T> reflectors(H.blocks() * BlockReflector::block_entries(H.rows + block_size));
    RankRule<T> rule{thresholds.data(), pivots.data(), stair.data(),
                     repair_->rows,     repair_->rank, remainders.data()};
    kernels<T>().factorize(H, stair.data(), upper, spill, width, reflectors.data(), &rule);
    repair_->rows = H.rows = rule.rows;
    repair_->rank = rule.rank;

    for (Index j = 0; j < count; ++j) {
      std::copy_n(upper[j] + j, width - j, packed_row(j));
      pivot(step.first + j) = pivots[j];
      data_.record.sizes[first_ + step.first + j] = remainders[j];
    }
    keep(H, step.first, std::move(stair), std::move(reflectors));
  }

  void keep(BlockReflector H, Index32 first_column, std::vector<Index32> stair, std::vector<T> reflectors) {
    if (data_.keeps_q && H.rows > 0)
      repair_->reflectors.push_back({H, first_column, std::move(stair), std::move(reflectors)});
  }

  const RankRuleData<T>& data_;
  Index32 index_;
  const PlannedFront& front_;
  std::span<const Index32> columns_;
  /// Its first pivot's place in the record.
  Index first_;
  /// Null until it needs one.
  Repair<T>* repair_;
};

}  // namespace

template <class T>
void apply_rank_rule(const RankRuleData<T>& data, Index32 front, Band band, T* values) {
  FrontRepair<T> repair(data, front);
  if (band.first == 0) repair.inherit_spill();
  repair.decide_pivots(band, values);
  if (band.end < data.tree.fronts[front].r_rows()) return;
  repair.decide_rowless_pivots();
  repair.pass_spill_up();
}

#define TESSERA_INSTANTIATE(T) template void apply_rank_rule(const RankRuleData<T>&, Index32, Band, T*);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
