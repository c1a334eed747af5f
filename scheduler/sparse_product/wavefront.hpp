#pragma once

// Which rows of a triangular solve can be worked on side by side.

#include <optional>

#include <tessera/partition.hpp>

#include "sparse/layout.hpp"

namespace tessera::sparse {

struct Wavefront {
  /// Runs of rows, each of which is one task.
  Partition runs;
  /// For each, the others in whose columns it has slots, padding included.
  std::vector<std::vector<Index32>> reached;
};

/// For a triangle without its diagonal tiles, in blocks. Gives nothing if the runs would mostly wait for one
/// another.
std::optional<Wavefront> find_wavefront(const PieceView<std::byte>& blocks, Index rows, bool lower,
                                        int workers);

}  // namespace tessera::sparse
