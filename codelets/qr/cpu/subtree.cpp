#include "qr/cpu/assembly.hpp"
#include "qr/cpu/bodies.hpp"
#include "qr/cpu/repair.hpp"

namespace tessera::qr {
namespace {

/// Zeros what the factorization will read: each row from its diagonal or from the staircase.
template <class T>
void clear_front(const FrontSize& front, std::span<const Index32> stair, Rows<T> entries) {
  constexpr Index line = cache_line<T>;
  Index row = 0;
  // Column by column of cache lines, the rows that start there.
  for (Index column = 0; row < front.rows; column += line) {
    const Index block = std::min<Index>(blocks_of(column + line), stair.size()) - 1;
    const Index end = std::min<Index>(front.rows, std::max<Index>(stair[block], column + line));
    if (column == 0) {
      std::fill_n(entries.data, end * entries.stride, T(0));
      row = end;
    }
    for (; row < end; ++row) std::fill(entries[row] + column, entries[row + 1], T(0));
  }
}

template <class T>
void assemble_children(const Structure& tree, const PlannedFront& front, const T* stack,
                       List<In<T>> contributions, const FrontBlock<T>& block) {
  for (const Index32 index : tree.children_of(front)) {
    const PlannedFront& child = tree.fronts[index];
    const Band band = child.contribution_band();
    if (band.rows() == 0) continue;
    if (child.tile == 0) {
      const T* const source = child.input == none ? stack : contributions[child.input].data();
      assemble_child(tree, child, band, source + child.contribution_at, block);
      continue;
    }
    const Tiling tiling = child.tiling();
    for (Index i = band.first / tiling.tile, input = child.input; i < tiling.panels(); ++i, ++input)
      assemble_child(tree, child, tiling.within(band, i), contributions[input].data(), block);
  }
}

}  // namespace

template <class T>
void SubtreeBodies<T>::factorize(const Subtree& subtree, const Structure& tree, const Input<T>& input,
                                 List<In<T>> contributions, List<WriteRecord<T>> children,
                                 WriteRecord<T> record, Out<T> r, Out<T> reflectors, Out<T> contribution,
                                 Scratch<T> scratch) {
  const RankRuleData<T> rule{tree, input.thresholds, children, *record, subtree.keeps_q};
  T* const stack = scratch.data() + subtree.front_entries;
  T* next_reflectors = subtree.keeps_q ? reflectors.data() : stack + subtree.stack_entries;

  for (Index32 index = subtree.first_front; index < subtree.end_front; ++index) {
    const PlannedFront& front = tree.fronts[index];
    if (front.rows > 0) {
      const Rows<T> entries{scratch.data(), padded_width<T>(front.width)};
      const std::span<const Index32> stair = tree.stair_of(front);
      const FrontBlock<T> whole{entries, 0, front.rows, 0, front.width};
      clear_front(front, stair, entries);
      assemble_own_rows(tree, input, front, whole);
      assemble_children(tree, front, stack, contributions, whole);

      kernels<T>().factorize(front.block_reflector(), stair.data(), {}, entries, front.width, next_reflectors,
                             nullptr);
      if (subtree.keeps_q) next_reflectors += front.block_reflector().entries(stair.data());

      const FrontBlock<const T> triangle{{entries.data, entries.stride}, 0, front.rows, 0, front.width};
      pack_band(front.r_band(), triangle, r.data() + front.r_at);
      pack_band(front.contribution_band(), triangle,
                (front.input == none ? stack : contribution.data()) + front.contribution_at);
    }
    if (!subtree.defers_repair) apply_rank_rule(rule, index, front.r_band(), r.data() + front.r_at);
  }
}

template <class T>
void SubtreeBodies<T>::list_entries(const Subtree& batch, Index stride, const Structure& tree,
                                    const Input<T>& input, Out<Index32> places, Out<T> values) {
  Index next = 0, at = 0;
  for (Index f = batch.first_front; f < batch.end_front; ++f) {
    const PlannedFront& front = tree.fronts[f];
    const Index step = stride > 0 ? stride : front.width;
    for_each_own_entry<T>(tree, input, front, {{}, 0, front.rows, 0, front.width},
                          [&](Index i, Index j, T value) {
                            places[next] = static_cast<Index32>(at + i * step + j);
                            values[next++] = value;
                          });
    at += front.rows * step;
  }
}

template <class T>
void SubtreeBodies<T>::repair(const Subtree& subtree, const Structure& tree, const Input<T>& input,
                              List<WriteRecord<T>> children, WriteRecord<T> record, InOut<T> r) {
  const RankRuleData<T> rule{tree, input.thresholds, children, *record, subtree.keeps_q};
  for (Index32 index = subtree.first_front; index < subtree.end_front; ++index)
    apply_rank_rule(rule, index, tree.fronts[index].r_band(), r.data() + tree.fronts[index].r_at);
}

#define TESSERA_INSTANTIATE(T) template struct SubtreeBodies<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
