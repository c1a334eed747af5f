#include "analysis.hpp"

#include "ordering/candidates.hpp"
#include "ordering/libraries.hpp"
#include "tall_fronts.hpp"

namespace tessera::symbolic {
namespace {

/// About the side of a tile.
constexpr Index usual_spare_rows = 192;

bool any_pivot(Index /*entry*/, Index32 /*column*/) {
  return true;
}

/// A, by rows and compressed.
class Analyser {
 public:
  Analyser(const Host& host, const SparsePattern& A, const PivotTest& is_pivot, Options options)
      : host_(host),
        matrix_(A),
        last_positions_(std::move(options.last_positions)),
        spare_rows_(options.spare_rows.value_or(usual_spare_rows)) {
    const auto phase = host.begin_phase("compress the pattern");
    rows_ = rows_of(host, A, std::move(options.row_lengths));
    singletons_ = find_singletons(A, rows_, [&](Index entry, Index32 j) {
      return (last_positions_.empty() || last_positions_[j] == none) && is_pivot(entry, j);
    });
    pattern_ = compress(host, A, rows_, singletons_, last_positions_, spare_rows_);
    constexpr double time_of_row = 15, time_of_column = 20;
    host.charge(time_of_row * static_cast<double>(A.rows) + time_of_column * static_cast<double>(A.cols));
  }

  const Singletons& singletons() const { return singletons_; }
  const CompressedPattern& pattern() const { return pattern_; }
  double bytes_held() const { return analysis_bytes(matrix_.rows, matrix_.cols, matrix_.entries()); }

  ColumnTree tree_of(std::span<const Index32> column_order) const {
    std::vector<Index32> node_at(column_order.size(), none), order;
    for (Index32 node = 0; node < pattern_.nodes(); ++node) node_at[pattern_.members[node].front()] = node;
    for (const Index32 j : column_order) {
      if (node_at[j] != none) order.push_back(node_at[j]);
    }
    return column_tree(pattern_, order);
  }

  /// Completes the candidate that costs least.
  Analysis finish(std::vector<Candidate> candidates) const {
    // Storing an entry of R and solving with it take as long as this many flops.
    constexpr double cost_of_entry = 200;
    const auto phase = host_.begin_phase("find the fronts");
    Analysis analysis;
    std::optional<Skeleton> best;
    double least = INFINITY;
    for (Candidate& candidate : candidates) {
      Skeleton skeleton = skeleton_of(std::move(candidate.tree));
      Index entries = 0;
      for (const Front& front : skeleton.fronts.fronts) entries += front.r_entries();
      const double cost =
          candidate.handicap * (skeleton.flops + cost_of_entry * static_cast<double>(entries));
      if (cost >= least) continue;
      least = cost;
      analysis = {{}, candidate.ordering, skeleton.flops, entries};
      best = std::move(skeleton);
    }
    analysis.fronts = place_entries(host_, matrix_, rows_, pattern_, std::move(*best));
    analysis.r_entries += analysis.fronts.row_starts[analysis.fronts.singletons];
    analysis.nanoseconds = host_.charged();
    return analysis;
  }

 private:
  Skeleton skeleton_of(ColumnTree tree) const {
    host_.check_stop();
    if (!last_positions_.empty()) {
      std::ranges::stable_sort(tree.order, {},
                               [&](Index32 node) { return last_positions_[pattern_.members[node].front()]; });
      tree = column_tree(pattern_, tree.order);
    }
    Outline outline = amalgamate(host_, tree, pattern_, singletons_);
    constexpr double time_of_node = 80, time_of_group = 20;
    host_.charge(time_of_node * pattern_.nodes() + time_of_group * pattern_.rows.size());
    double nonpivotal_bytes = 0;
    for (const Front& front : outline.fronts.fronts) {
      nonpivotal_bytes += 3.0 * sizeof(Index32) * front.nonpivotal_cols();
      if (last_positions_.empty()) continue;
      // A front may have taken in a last column from one child, and then other columns from another.
      std::ranges::stable_sort(
          std::span(outline.fronts.column_order).subspan(front.first_pivot, front.pivots), {},
          [&](Index32 j) { return last_positions_[j]; });
    }
    host_.require_memory("the analysis", bytes_held() + nonpivotal_bytes, {});

    Skeleton skeleton = shape_fronts(host_, pattern_, outline);
    if (!split_tall_fronts(host_, pattern_, skeleton, outline, spare_rows_)) return skeleton;
    skeleton = {};
    return shape_fronts(host_, pattern_, outline);
  }

  const Host& host_;
  const SparsePattern& matrix_;
  std::vector<Index32> last_positions_;
  Index spare_rows_;
  Rows rows_;
  Singletons singletons_;
  CompressedPattern pattern_;
};

}  // namespace

Analysis analyse(const Host& host, const SparsePattern& A, const PivotTest& is_pivot, Options options,
                 const Analysis* earlier) {
  OrderingRequest request{options.ordering, options.factorizations, options.constraint_rows};
  const Analyser analyser(host, A, is_pivot, std::move(options));
  request.bytes_held = analyser.bytes_held();
  if (earlier != nullptr)
    return analyser.finish({{earlier->ordering, analyser.tree_of(earlier->fronts.column_order)}});
  return analyser.finish(find_candidates(host, A, analyser.pattern(), request));
}

std::vector<Index32> quick_order(const Host& host, const SparsePattern& A) {
  const Analyser analyser(host, A, any_pivot, {});
  const CompressedPattern& pattern = analyser.pattern();
  std::vector<Index32> columns = analyser.singletons().columns;
  if (pattern.nodes() == 0) return columns;
  for (const Index32 node : order_by_colamd(pattern))
    std::ranges::copy(pattern.members[node], std::back_inserter(columns));
  return columns;
}

double predict_fill(const Host& host, const SparsePattern& A, std::span<const Index32> column_order) {
  const ColumnTree tree = Analyser(host, A, any_pivot, {}).tree_of(column_order);
  double entries = 0;
  for (const ColumnTree::Supernode& supernode : tree.supernodes)
    entries += supernode.pivots * (supernode.cols - (supernode.pivots - 1) / 2.0);
  return entries;
}

}  // namespace tessera::symbolic
