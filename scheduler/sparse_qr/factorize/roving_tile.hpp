#pragma once

#include <algorithm>
#include <vector>

#include <tessera/detail/messages.hpp>

#include "sparse_qr/plan/plan.hpp"

namespace tessera::qr {

/// A temporary tile that goes from rank to rank. All ranks that may ever have it make the same calls, and it
/// takes memory only on those that have it now. In one process it is a plain tile.
template <class T>
class RovingTile {
 public:
  RovingTile() = default;
  RovingTile(const Plan& plan, Index rows, Index cols, int holder)
      : plan_(&plan), rows_(rows), cols_(cols), holder_(holder) {}

  /// For a task of a rank that has it.
  Tile<T> here() {
    if (matrix_.data_handles().empty())
      matrix_ = TiledMatrix<T>(plan_->runtime(), rows_, cols_, untiled, untiled, Fill::none);
    return matrix_.tile(0, 0);
  }

  /// The copy comes from the rank that got the latest one, so no rank sends it twice.
  void copy_to(int rank, int priority = 0) {
    if (rank == holder_ || std::ranges::count(copies_, rank) > 0) return;
    const int from = copies_.empty() ? holder_ : copies_.back();
    if (plan_->rank() == from || plan_->rank() == rank)
      detail::pass_tile(plan_->runtime(), here().data_handles(), from, rank, priority);
    copies_.push_back(rank);
  }

  /// The other ranks give theirs up, so that one may change it.
  void move_to(int rank, int priority = 0) {
    copy_to(rank, priority);
    holder_ = rank;
    copies_.clear();
    if (plan_->rank() != rank) release();
  }

  void release() {
    if (!matrix_.data_handles().empty()) matrix_.release();
  }

 private:
  const Plan* plan_ = nullptr;
  Index rows_ = 0;
  Index cols_ = 0;
  int holder_ = 0;
  std::vector<int> copies_;
  TiledMatrix<T> matrix_;
};

template <class T>
std::vector<Tile<T>> all_here(std::span<RovingTile<T>> tiles) {
  std::vector<Tile<T>> list;
  for (RovingTile<T>& tile : tiles) list.push_back(tile.here());
  return list;
}

}  // namespace tessera::qr
