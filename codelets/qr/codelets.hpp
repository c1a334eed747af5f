#pragma once

#include <tessera/codelet.hpp>

#include "qr/arrays.hpp"
#include "qr/batch.hpp"
#include "qr/pivot_record.hpp"
#include "qr/traversal.hpp"

namespace tessera::qr {

template <class T>
using ReadRecord = In<Object<PivotRecord<T>>>;
template <class T>
using WriteRecord = InOut<Object<PivotRecord<T>>>;

/// Every codelet of sparse and dense QR. A tile of a front is registered transposed, since fronts go by rows.
template <class T>
struct Codelets {
  /// Assembles and factorizes small fronts: from the contribution blocks of other tasks, to their R, their
  /// reflectors if Q is kept, and their own contribution blocks. It takes the spills out of its children's
  /// records.
  Codelet<void(Subtree, Structure, Input<T>, List<In<T>> contributions, List<WriteRecord<T>> children,
               WriteRecord<T>, Out<T> r, Out<T> reflectors, Out<T> contribution, Scratch<T>)>
      factorize_subtree;

  /// Lists the entries of A of a batch's fronts, and their places in its array. If `stride` is not zero, it
  /// is that of the one front.
  Codelet<void(Subtree, Index stride, Structure, Input<T>, Out<Index32> places, Out<T> values)> list_entries;
  /// These two factorize a batch and a large front in the scratch space. For each pivot they give its size,
  /// and its row of the appended right-hand sides.
  Codelet<void(BatchRounds, In<BatchFront>, In<BatchJob>, In<Index32> maps, In<Index32> places, In<T> values,
               Out<T> r, Out<T> reflectors, Out<T> contribution, Out<Real<T>> sizes, Out<T> projected,
               Scratch<T>)>
      factorize_batch;
  Codelet<void(FrontPanels, In<BatchFront>, In<ChildBand>, In<Index32> maps, In<Index32> places, In<T> values,
               List<In<T>> contributions, Out<T> r, Out<T> reflectors, Out<T> contribution,
               Out<Real<T>> sizes, Out<T> projected, Scratch<T>)>
      factorize_front;
  /// Applies the rank rule to fronts that are not tiled, if that was deferred.
  Codelet<void(Subtree, Structure, Input<T>, List<WriteRecord<T>> children, WriteRecord<T>, InOut<T> r)>
      repair_batch;

  /// Fills a row of tiles with zeros, the front's rows of A, and the contribution blocks of subtrees.
  Codelet<void(Index32 front, TileRow, Structure, Input<T>, List<In<T>> contributions, List<Out<T>> tiles)>
      activate_rows;
  /// Copies a band of the contribution block of a tiled child or a batch into a row of tiles.
  Codelet<void(ContributionBand, TileRow, In<Index32> rows_in_parent, In<Index32> columns_in_parent,
               In<T> contribution, List<InOut<T>> tiles)>
      assemble_rows;
  /// The panel's tiles ← R, with Q in `reflectors`.
  Codelet<void(PanelPart, In<Index32> stair, List<InOut<T>> tiles, Out<T> reflectors)> factorize_panel;
  /// The tiles of one column ← Qᴴ or Q times them.
  Codelet<void(PanelPart, Index32 column, Product, In<Index32> stair, In<T> reflectors, List<InOut<T>> tiles)>
      apply_reflectors;
  /// Copies finished rows of the triangle out of their tiles.
  Codelet<void(Band, TileRow, List<In<T>> tiles, Out<T> packed)> pack_rows;
  /// See apply_rank_rule.
  Codelet<void(Subtree, Band, Structure, Input<T>, List<WriteRecord<T>> children, WriteRecord<T>, InOut<T> r)>
      repair_rank;

  /// One node's part of a traversal of X. The factors are its bands of R or its reflectors. It reads its
  /// children's tiles on the way up and writes them on the way down.
  Codelet<void(TraversalTask, Structure, FactorTables<T>, ReadRecord<T>, List<In<T>> factors, In<T> X,
               List<In<T>> from_children, List<InOut<T>> to_children, InOut<T> own, List<InOut<T>> blocks,
               Scratch<T>)>
      traverse_fronts;
  /// The same for a batch or a large front that needed no repair. Its input and its results have a row for
  /// each of its pivots or rows of A. The tiles of its parent's and its children's side come in or go out, as
  /// the traversal goes. The two lists have one tile for a product with Q, and none for a solve.
  Codelet<void(BatchTraversal, BatchLevels, FrontPanels, In<BatchFront>, In<Index32> maps,
               List<In<Index32>> own_positions, List<In<StoredReflector>>, In<T> factors, In<T> input,
               List<In<T>> incoming, List<Out<T>> outgoing, Out<T> results, Scratch<T>)>
      traverse_batch;
  /// Makes that input from the rows of X, for the one node of the ranges.
  Codelet<void(ResultRanges, Structure, FactorTables<T>, In<T> X, Out<T> input)> select_rows;
  /// Copies the results of some nodes to their rows of X.
  Codelet<void(ResultRanges, Structure, FactorTables<T>, List<In<T>> nodes, InOut<T> X)> collect_results;
  /// target ← target - op(block) source. On the diagonal there is no source, and it substitutes in the
  /// target.
  Codelet<void(BlockOfR, Structure, ReadRecord<T>, List<In<T>> r, List<In<T>> source, InOut<T> target)>
      substitute_block;

  /// The sources are the tiles of the parent's inverse, or those that a stage reads. A whole subtree has a
  /// target for each front that has a needed child in another node, from the last to the first.
  Codelet<void(InversionTask, Structure, Wanted, Input<T>, ReadRecord<T>, List<In<T>> r, List<In<T>> sources,
               List<InOut<T>> targets, List<Out<T>> results)>
      invert_fronts;

  /// See ScalesKernel. The parts are pieces of the same columns.
  Codelet<void(List<Part<In<T>>> parts, Part<Out<Real<T>>> scales)> column_scales;
};

template <class T>
const Codelets<T>& codelets();

}  // namespace tessera::qr
