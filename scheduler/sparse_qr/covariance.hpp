#pragma once

#include "scheduler/sparse_qr/solver.hpp"

namespace tessera::qr {

/// Entries of (Aᴴ A)⁻¹ that are asked for.
struct Selection {
  std::vector<std::pair<Index32, Index32>> entries;
  /// Lists of columns, such that both of each entry off the diagonal are in one.
  Lists groups;
};

/// The solver must not be transposed. Each entry comes times the inverse scales of its row and its column,
/// which keeps it in range.
template <class T>
std::vector<T> scaled_covariance(Solver<T>& solver, const Selection& selection);

}  // namespace tessera::qr
