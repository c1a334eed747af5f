#pragma once

#include "front_structure.hpp"

namespace tessera::symbolic {

/// Gives each front that is much taller than wide a tree of fronts with no pivots, each of which reduces
/// some of its rows to a triangle. That adds no flops, and saves some where neighbouring rows share few of
/// the columns; the parts fit in cache and run side by side. A front may keep `spare_rows` beyond twice its
/// columns. If it returns true, the skeleton's fronts have moved back into its outline, to be shaped again.
bool split_tall_fronts(const Host& host, const CompressedPattern& pattern, Skeleton& skeleton,
                       Outline& outline, Index spare_rows);

}  // namespace tessera::symbolic
