#pragma once

// Which thread runs which tasks of a graph, and in what order. It is only a plan: any thread may take the
// next chunk of any list.

#include <span>
#include <vector>

#include <tessera/types.hpp>

namespace tessera::detail {

struct GraphNode {
  std::vector<Index32> predecessors{};
  std::vector<Index32> successors{};
  int priority = 0;
  /// The earlier task that leaves most of its data in a cache, or -1.
  Index32 kin = -1;
  /// It changes those data, so it belongs where its kin did, even if that was stolen.
  bool follows_owner = false;
};

struct ListSchedule {
  /// Short tasks that are fused, or one long one.
  struct Chunk {
    /// Its part of `order`.
    Index32 first = 0;
    Index32 end = 0;
    std::vector<Index32> predecessors{};
    bool has_successors = false;
  };

  std::vector<Index32> order;
  /// Each comes after its predecessors, and so do they in every list. So one thread can finish all the lists.
  std::vector<Chunk> chunks;
  std::vector<std::vector<Index32>> lists;
  double seconds = 0;
};

/// For as many of the threads as repay their coordination. The nodes are in the order of submission.
ListSchedule schedule_lists(std::span<const GraphNode> nodes, std::span<const double> seconds, int threads);

}  // namespace tessera::detail
