#pragma once

#include <tessera/ordering.hpp>

#include "column_tree.hpp"

namespace tessera::symbolic {

struct Candidate {
  Ordering ordering;
  ColumnTree tree;
  /// How much more its flops count, because its tree has few branches for the workers to share.
  double handicap = 1;
};

struct OrderingRequest {
  Ordering ordering = Ordering::automatic;
  /// How many factorizations will repay the search.
  double factorizations = 1;
  /// See Options.
  Interval constraint_rows{};
  /// The memory that the analysis has taken.
  double bytes_held = 0;
};

/// The order that was asked for; or, for the automatic choice, the few that may have the least flops. Each
/// ordering is tried only if it is likely to save more work than it takes, by estimates that depend on
/// nothing but the pattern.
std::vector<Candidate> find_candidates(const Host& host, const SparsePattern& A,
                                       const CompressedPattern& pattern, const OrderingRequest& request);

}  // namespace tessera::symbolic
