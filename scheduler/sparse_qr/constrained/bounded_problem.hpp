#pragma once

#include <tessera/constraints.hpp>

#include "sparse_qr/caller.hpp"
#include "sparse_qr/constrained/box.hpp"

namespace tessera::qr {

/// Operands that have been checked. D and the start, if there is one, have a column for each of B.
struct BoundedProblem {
  SparseView<double> A;
  MatrixView<const double> B;
  SparseView<double> C;
  MatrixView<const double> D;
  const Box& box;
  std::optional<MatrixView<const double>> start{};
};

/// All but the active set.
ConstrainedLeastSquares<double> solve_within_bounds(const Caller& caller, const BoundedProblem& problem,
                                                    const QrOptions& options);

}  // namespace tessera::qr
