#pragma once

#include "sparse_qr/caller.hpp"
#include "sparse_qr/factorize/factors.hpp"

namespace tessera::qr {

/// Writes the rows of op(X) of the fronts that this rank leads into Y, which for a solve is X itself, and
/// waits for the tasks. Y must have rows.
template <class T>
void traverse_fronts(const Caller& caller, const Factors<T>& factors, TraversalRequest request,
                     MatrixView<const T> X, MatrixView<T> Y);

}  // namespace tessera::qr
