#pragma once

#include "codelets/qr/fronts.hpp"
#include "scheduler/sparse_qr/column_tree.hpp"

namespace tessera::qr {

/// Merges the nodes of the tree into fronts wherever the extra zeros cost less than a separate front.
/// Sets only the column order, the singletons, and each front's parent, pivots and number of columns.
Fronts amalgamate(const ColumnTree& tree, const CompressedPattern& pattern, const Singletons& singletons);

}  // namespace tessera::qr
