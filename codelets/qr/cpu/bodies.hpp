#pragma once

// The bodies of the codelets. codelets.hpp says what each does.

#include "qr/codelets.hpp"
#include "qr/column_scales.hpp"
#include "workers.hpp"

namespace tessera::qr {

template <class T>
Rows<T> rows_of(const MatrixView<T>& tile) {
  return {tile.data(), tile.stride()};
}

template <class T>
struct SubtreeBodies {
  static void factorize(const Subtree& subtree, const Structure& tree, const Input<T>& input,
                        List<In<T>> contributions, List<WriteRecord<T>> children, WriteRecord<T> record,
                        Out<T> r, Out<T> reflectors, Out<T> contribution, Scratch<T> scratch);
  static void list_entries(const Subtree& batch, Index stride, const Structure& tree, const Input<T>& input,
                           Out<Index32> places, Out<T> values);
  static void repair(const Subtree& subtree, const Structure& tree, const Input<T>& input,
                     List<WriteRecord<T>> children, WriteRecord<T> record, InOut<T> r);
};

template <class T>
struct TileBodies {
  static void activate_rows(Index32 index, TileRow row, const Structure& tree, const Input<T>& input,
                            List<In<T>> contributions, List<Out<T>> tiles);
  static void assemble_rows(ContributionBand contribution, TileRow row, In<Index32> rows_in_parent,
                            In<Index32> columns_in_parent, In<T> values, List<InOut<T>> tiles);
  static void factorize_panel(PanelPart part, In<Index32> stair, List<InOut<T>> tiles, Out<T> reflectors);
  static void apply_reflectors(PanelPart part, Index32 column, Product product, In<Index32> stair,
                               In<T> reflectors, List<InOut<T>> tiles);
  static void pack_rows(Band band, TileRow row, List<In<T>> tiles, Out<T> packed);
  static void repair_rank(const Subtree& front, Band band, const Structure& tree, const Input<T>& input,
                          List<WriteRecord<T>> children, WriteRecord<T> record, InOut<T> r);
};

template <class T>
struct TraversalBodies {
  static void traverse(const TraversalTask& task, const Structure& tree, const FactorTables<T>& tables,
                       ReadRecord<T> record, List<In<T>> factors, In<T> X, List<In<T>> from_children,
                       List<InOut<T>> to_children, InOut<T> own, List<InOut<T>> blocks, Scratch<T> scratch);
  static void select(const ResultRanges& ranges, const Structure& tree, const FactorTables<T>& tables,
                     In<T> X, Out<T> input);
  static void collect(const ResultRanges& ranges, const Structure& tree, const FactorTables<T>& tables,
                      List<In<T>> nodes, InOut<T> X);
  static void substitute(BlockOfR block, const Structure& tree, ReadRecord<T> record, List<In<T>> r,
                         List<In<T>> source, InOut<T> target);
};

template <class T>
struct InversionBody {
  static void invert(const InversionTask& task, const Structure& tree, const Wanted& wanted,
                     const Input<T>& input, ReadRecord<T> record, List<In<T>> r, List<In<T>> sources,
                     List<InOut<T>> targets, List<Out<T>> results);
};

template <class T>
struct ColumnScales {
  static constexpr const char* name = "qr.column_scales";

  static Work work(auto&&... /*parameters*/) { return {}; }
  static void run(auto worker, List<Part<In<T>>> parts, StridedView<Real<T>> scales) {
    for (Index k = 0; k < parts.size(); ++k) {
      worker.launch(scales.rows(),
                    ScalesKernel<tessera::cuda::Number<T>>{k == 0, entries_of(parts[k]), entries_of(scales)});
    }
  }
};

}  // namespace tessera::qr
