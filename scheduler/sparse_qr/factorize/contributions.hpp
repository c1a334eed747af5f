#pragma once

#include "sparse_qr/factorize/roving_tile.hpp"

namespace tessera::qr {

/// Rows of a front's contribution block, for a tiled parent to assemble.
struct ContributionRows {
  Index32 front = 0;
  Band band;
  /// The block of its node that holds them, and where.
  std::size_t block = 0;
  Index offset = 0;
};

/// The contribution blocks of a node, until its parent has taken them.
template <class T>
struct Contribution {
  Contribution() = default;
  Contribution(const Plan& plan, const TaskNode& node) {
    const Schedule& schedule = plan.schedule();
    if (node.tiled()) {
      const Index32 f = node.fronts.first_front;
      for (Index i = 0; i < node.tiling.panels(); ++i) {
        const Band band = node.tiling.within(schedule.fronts[f].contribution_band(), i);
        if (band.rows() == 0) continue;
        bands.push_back({f, band, blocks.size()});
        blocks.emplace_back(plan, band.entries(), 1, schedule.holder_of_row(node, i));
      }
      return;
    }
    blocks.emplace_back(plan, node.contribution_entries, 1, node.leader);
    if (!node.batched || node.parent == none || !schedule.nodes[node.parent].tiled()) return;
    for (Index32 f = node.fronts.first_front; f < node.fronts.end_front; ++f) {
      const PlannedFront& front = schedule.fronts[f];
      if (front.parent >= node.fronts.end_front && front.contribution_rows() > 0)
        bands.push_back({f, front.contribution_band(), 0, front.contribution_at});
    }
  }

  /// A subtree or a batch has one block. A tiled front has one for each row of tiles.
  std::vector<RovingTile<T>> blocks;
  std::vector<ContributionRows> bands;
};

}  // namespace tessera::qr
