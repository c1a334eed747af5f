#include "scheduler/correlation/graphs.hpp"

#include <fmt/core.h>

#include "scheduler/dense/blas_graph.hpp"
#include "scheduler/dense/tiling.hpp"

namespace tessera::statistics {
namespace {

using dense::piece;

constexpr Index narrow = 256;

/// Calls submit(rule, i, j, lower, mirror) for each tile of each matrix that is asked for, and describes the
/// columns. Covariances come first, because the correlations may replace the products that both are made of.
template <class T>
void finish_all(Runtime& runtime, const Partition& cols, DeviationRule deviations,
                TiledView<const Moments> moments, const TiledCorrelation<T>& results, auto submit) {
  const bool polybench = deviations == DeviationRule::polybench;
  for (Index j = 0; j < cols.tiles() && cols.size() > 0; ++j) {
    for (Index i = j; i < cols.tiles(); ++i) {
      const auto fill = [&](bool covariance, const TiledView<T>& matrix) {
        submit(Rule{polybench, covariance}, i, j, piece(matrix, cols, i, cols, j),
               piece(matrix.transposed(), cols, i, cols, j));
      };
      if (results.covariance) fill(true, *results.covariance);
      fill(false, results.correlation);
    }
    runtime.submit(codelets<T>().describe, Rule{polybench}, piece(moments, cols, j),
                   piece(results.means, cols, j), piece(results.deviations, cols, j));
  }
}

template <class T>
Vector<Moments> submit_two_passes(Runtime& runtime, TiledView<const T> X, const Partition& rows,
                                  const Partition& cols, Index depth, const TiledCorrelation<T>& results,
                                  DeviationRule rule) {
  const Codelets<T>& codelets = statistics::codelets<T>();
  Index height = 0;
  for (Index b = 0; b < rows.tiles(); ++b) height = std::max(height, rows.extent(b));
  depth = std::min(depth, rows.tiles());
  Vector<Moments> totals(runtime, cols);
  TiledMatrix<Moments> by_block(runtime, cols, Partition(rows.tiles(), 1), Fill::none);
  std::vector<TiledMatrix<T>> standardized;
  standardized.reserve(depth);
  for (Index k = 0; k < depth; ++k) standardized.emplace_back(runtime, Partition(height), cols, Fill::none);
  const TiledView<Moments> moments(totals);

  // The means and deviations, block by block.
  for (Index j = 0; j < cols.tiles(); ++j) {
    for (Index b = 0; b < rows.tiles(); ++b) {
      const TiledView<Moments> more = piece(TiledView(by_block).column(b), cols, j);
      runtime.submit(codelets.measure, false, piece(X, rows, b, cols, j), more);
      runtime.submit(Priority{1}, codelets.merge, more, piece(moments, cols, j));
    }
  }
  for (Index b = 0; b < rows.tiles(); ++b) {
    // Z = (X - mean) / unit
    const TiledView<T> Z = TiledView(standardized[b % depth]).row_range(0, rows.extent(b));
    for (Index j = 0; j < cols.tiles(); ++j) {
      runtime.submit(codelets.standardize, false, piece(X, rows, b, cols, j), piece(moments, cols, j),
                     Z.column_range(cols.start(j), cols.extent(j)));
    }
    // G ← G + Zᵀ Z
    dense::BlasGraph<T>(runtime).syrk(Triangle::lower, 1, Z.transposed(), {}, b == 0 ? 0 : 1,
                                      results.correlation);
  }
  finish_all(runtime, cols, rule, moments, results,
             [&](Rule how, Index i, Index j, const TiledView<T>& lower, const TiledView<T>& mirror) {
               runtime.submit(codelets.finish, how, i == j, piece(moments, cols, i), piece(moments, cols, j),
                              piece(results.correlation, cols, i, cols, j), lower, mirror);
             });

  by_block.release();
  for (TiledMatrix<T>& block : standardized) block.release();
  return totals;
}

}  // namespace

Cut::Cut(const Machine& machine, Index cols, const CorrelationOptions& options) {
  dense::check_size_option("the tile size", options.tile_size);
  dense::check_size_option("the number of rows in a block", options.block_rows);
  const int workers = machine.threads + machine.gpus;
  // Enough tiles in the triangle for the workers to finish a block together.
  const Index shared = round_up(divide_up(cols, std::lround(std::sqrt(4.0 * workers))), 8);
  tile = options.tile_size.value_or(cols <= narrow ? narrow : std::clamp<Index>(shared, narrow / 2, 2048));
  two_passes = !options.pairwise && cols > tile;
  long_block = options.block_rows.value_or(1024);
  short_block =
      options.block_rows.value_or(std::clamp<Index>((1 << 18) / std::max<Index>(cols, 1), 1024, 16384));
  depth = cols > tile ? 2 : std::min(workers + 1, 8);
}

template <class T>
PairSums<T>::PairSums(Runtime& runtime, Partition cols, Index block_rows, Index depth, bool skip_missing)
    : runtime_(runtime),
      cols_(std::move(cols)),
      block_rows_(block_rows),
      depth_(depth),
      skip_missing_(skip_missing) {
  const auto size = static_cast<double>(cols_.size());
  // Each tile of the triangle, and of each product, has a handle of several kilobytes.
  const double handles =
      static_cast<double>(cols_.tiles()) * static_cast<double>(cols_.tiles()) * (depth + 1);
  const double bytes =
      size * (size * sizeof(PairMoments) / 2 + (size + 2.0 * block_rows) * depth * sizeof(T)) +
      8192 * handles;
  if (const auto limit = static_cast<double>(runtime.machine().memory_limit); bytes > limit)
    throw MemoryError(fmt::format("correlating {} columns in blocks of {} rows", cols_.size(), block_rows),
                      bytes, limit);
  moments_ = Vector<Moments>(runtime, cols_);
  for (Index i = 0; i < cols_.tiles(); ++i) {
    for (Index j = 0; j <= i; ++j)
      pairs_.emplace_back(runtime, cols_.extent(i), cols_.extent(j), untiled, untiled);
  }
}

template <class T>
typename PairSums<T>::Workspace& PairSums<T>::next_workspace() {
  if (std::ssize(workspaces_) < depth_) {
    workspaces_.push_back({{runtime_, cols_, Fill::none},
                           {runtime_, Partition(divide_up(block_rows_, rows_per_word)), cols_, Fill::none},
                           {runtime_, Partition(block_rows_), cols_, Fill::none},
                           {runtime_, cols_, cols_, Fill::none}});
  }
  return workspaces_[blocks_++ % depth_];
}

template <class T>
void PairSums<T>::add(TiledView<const T> block) {
  if (block.rows() == 0 || block.cols() == 0) return;
  const Codelets<T>& codelets = statistics::codelets<T>();
  Workspace& space = next_workspace();
  const auto columns = [&](const auto& matrix, Index j) {
    return matrix.column_range(cols_.start(j), cols_.extent(j));
  };
  const auto moments = [&](Index j) { return piece(TiledView(space.moments), cols_, j); };
  const auto presence = TiledView(space.presence).row_range(0, divide_up(block.rows(), rows_per_word));
  const auto Z = TiledView(space.standardized).row_range(0, block.rows());

  // Z = (X - the block's own mean) / unit, with zeros for missing values
  for (Index j = 0; j < cols_.tiles(); ++j) {
    runtime_.submit(codelets.measure, skip_missing_, columns(block, j), moments(j));
    runtime_.submit(codelets.mark_present, skip_missing_, columns(block, j), columns(presence, j));
    runtime_.submit(codelets.standardize, skip_missing_, columns(block, j), moments(j), columns(Z, j));
    runtime_.submit(codelets.merge, moments(j), piece(TiledView(moments_), cols_, j));
  }
  // G = Zᵀ Z
  dense::BlasGraph<T>(runtime_).syrk(Triangle::lower, 1, Z.transposed(), {}, 0, space.products);
  for (Index j = 0; j < cols_.tiles(); ++j) {
    for (Index i = j; i < cols_.tiles(); ++i) {
      runtime_.submit(Priority{1}, codelets.merge_pairs, i == j, columns(block, i), columns(presence, i),
                      moments(i), columns(block, j), columns(presence, j), moments(j),
                      piece(TiledView(space.products), cols_, i, cols_, j), pairs(i, j));
    }
  }
}

template <class T>
void PairSums<T>::finish(DeviationRule rule, const TiledCorrelation<T>& results) const {
  finish_all(runtime_, cols_, rule, moments_, results,
             [&](Rule how, Index i, Index j, const TiledView<T>& lower, const TiledView<T>& mirror) {
               runtime_.submit(codelets<T>().finish_pairs, how, i == j, pairs(i, j), lower, mirror);
             });
}

template <class T>
void PairSums<T>::release() {
  for (TiledMatrix<PairMoments>& tile : pairs_) tile.release();
  for (Workspace& space : workspaces_) {
    space.moments.release();
    space.presence.release();
    space.standardized.release();
    space.products.release();
  }
}

template <class T>
Vector<Moments> submit_graph(Runtime& runtime, TiledView<const T> X, const TiledCorrelation<T>& results,
                             const CorrelationOptions& options) {
  const Cut cut(runtime.machine(), X.cols(), options);
  const TiledView<T> other = results.covariance.value_or(results.correlation);
  const Partition cols =
      dense::common_rows(X.transposed(), results.correlation, results.correlation.transposed(), other,
                         other.transposed(), results.means, results.deviations);
  const bool two_passes = cut.two_passes && X.rows() > 0;
  const Index block = std::min(two_passes ? cut.long_block : cut.short_block, std::max<Index>(X.rows(), 1));

  // Tiles of rows that are higher than a block are cut again.
  const Partition tiles = X.row_partition();
  std::vector<Index> bounds = {0};
  while (bounds.back() < X.rows())
    bounds.push_back(std::min(bounds.back() + block, tiles.start(tiles.tile_of(bounds.back()) + 1)));
  const Partition rows = Partition::at(std::move(bounds));
  if (two_passes) return submit_two_passes(runtime, X, rows, cols, cut.depth, results, options.rule);

  PairSums<T> sums(runtime, cols, block, cut.depth, options.pairwise);
  for (Index b = 0; b < rows.tiles(); ++b) sums.add(piece(X, rows, b));
  sums.finish(options.rule, results);
  sums.release();
  return std::move(sums.moments());
}

#define TESSERA_INSTANTIATE(T)                                                                    \
  template class PairSums<T>;                                                                     \
  template Vector<Moments> submit_graph(Runtime&, TiledView<const T>, const TiledCorrelation<T>&, \
                                        const CorrelationOptions&);
TESSERA_INSTANTIATE(float)
TESSERA_INSTANTIATE(double)

}  // namespace tessera::statistics
