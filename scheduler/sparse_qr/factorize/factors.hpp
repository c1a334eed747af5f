#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "qr/codelets.hpp"
#include "sparse_qr/plan/plan.hpp"

namespace tessera::qr {

/// The factors of one node of the task tree.
template <class T>
struct NodeFactors {
  Object<PivotRecord<T>> record;
  /// A subtree or a batch has one of each. A tiled front has a band of R for each row of tiles, and
  /// reflectors for each part of a panel. Those that other ranks hold are empty.
  std::vector<Vector<T>> r{};
  std::vector<Vector<T>> reflectors{};
  /// It is a batch that needed no repair, and is traversed where its factors are. Its rows of Qᴴ times the
  /// appended right-hand sides are then in `projected`, and not in its record.
  bool is_resident = false;
  Vector<T> projected{};

  /// Those of a tiled front's bands that have the rows [first, end).
  std::span<const Vector<T>> bands(Index tile, Index first, Index end) const {
    const Index last = std::min(divide_up(end, tile), std::ssize(r)), start = std::min(first / tile, last);
    return std::span(r).subspan(start, last - start);
  }
};

/// A copy of a node's record and of its bands of R.
template <class T>
struct FetchedNode {
  PivotRecord<T> record;
  std::vector<std::vector<T>> r;
};

template <class T>
class TraversalGraph;

/// What a traversal is to do.
struct TraversalRequest {
  Traversal traversal = Traversal::solve;
  /// Whether the unknowns are those of A.
  bool scales = false;
  /// Resident nodes take their rows of X from their appended right-hand sides.
  bool from_appended = false;
  /// Resident nodes give the norm of their part of the one column in its first entry, and zeros in the
  /// others.
  bool only_norms = false;

  bool operator==(const TraversalRequest&) const = default;
};

/// The latest traversals of one kind, and their graph once they have been repeated.
template <class T>
struct RepeatedTraversal {
  /// A thread that finds it taken submits its tasks afresh.
  std::mutex mutex;
  /// The stop, the request, the columns, and the strides.
  std::tuple<std::stop_token, TraversalRequest, Index, Index, Index> shape;
  int times = 0;
  std::shared_ptr<TraversalGraph<T>> graph;
};

/// The factors of all fronts, as data of the runtime. They stay where the tasks that made them left them, and
/// never change, so any number of graphs may read them at once.
template <class T>
struct Factors {
  std::shared_ptr<const Plan> plan;
  std::vector<NodeFactors<T>> nodes;
  std::vector<StoredReflector> reflectors;
  std::vector<Index> first_reflector;
  Registered<FactorTables<T>> tables;
  /// Whether any front, on any rank, was repaired.
  bool has_repairs = false;
  /// If the plan is for several ranks, the others keep their shares while this lives. See Team.
  std::shared_ptr<const Index> ticket;
  /// For each Traversal.
  using Repeated = std::array<RepeatedTraversal<T>, 4>;
  std::unique_ptr<Repeated> repeated = std::make_unique<Repeated>();
};

}  // namespace tessera::qr
