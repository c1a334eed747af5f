#pragma once

#include <vector>

#include "qr/batch.hpp"
#include "sparse_qr/plan/front_work.hpp"

namespace tessera::qr {

/// What a front adds to a batch.
struct BatchShare {
  Index32 rounds = 0;
  /// At least what it takes of a device's memory.
  double bytes = 0;
  /// Without the rounds, which fronts share.
  Work work{};
};

template <class T>
BatchShare share_of_batch(const Fronts& fronts, const Front& front, Index32 appended, bool keep_q);

/// The panels of a large front, which are as wide as wastes at most about half the useful flops under the
/// staircase. Their width is zero if the front is too large for FrontPanels or for 32-bit places.
template <class T>
FrontPanels plan_panels(const Fronts& fronts, const Front& front, Index32 appended);

/// At least what such a front takes of a device's memory, and at least half of what its temporaries do.
template <class T>
double bytes_of_large_front(const Fronts& fronts, const Front& front, const FrontPanels& panels, bool keep_q);

/// A batch of small fronts, or a large front.
struct BatchPlan {
  std::vector<BatchFront> fronts;
  std::vector<Index32> maps;
  BatchLevels levels;
  /// If Q is kept.
  std::vector<StoredReflector> reflectors;
  /// Of small fronts, round by round.
  std::vector<BatchJob> jobs;
  BatchRounds rounds;
  /// Of a large front.
  FrontPanels panels;
  std::vector<ChildBand> bands;
  /// Of the array, of A and the right-hand sides, and of the reflectors that are kept.
  Index array_entries = 0;
  Index given_entries = 0;
  Index reflector_entries = 0;

  bool is_large_front() const { return panels.width > 0; }
  /// Of a traversal.
  double launches() const {
    return is_large_front() ? 3 + divide_up(panels.front.pivots, 128) : levels.count;
  }
};

/// The fronts are whole subtrees, and their shares fit BatchRounds and 32-bit places. Rows that leave go
/// where the plan says.
template <class T>
BatchPlan plan_batch(const Fronts& fronts, const Subtree& range, std::span<const PlannedFront> planned);

/// The plan must say where its children's rows are.
template <class T>
BatchPlan plan_large_front(const Fronts& fronts, const Subtree& range, std::span<const PlannedFront> planned);

}  // namespace tessera::qr
