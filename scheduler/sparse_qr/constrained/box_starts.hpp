#pragma once

// Two ways to guess which bounds a solution is on. Each moves x to a point of the box that is on those.

#include "sparse_qr/constrained/box.hpp"
#include "sparse_qr/rank/split_factorization.hpp"

namespace tessera::qr {

/// Accelerated projected gradients, for about the time of one factorization. It suits a well-conditioned K.
void guess_by_gradients(const Caller& caller, const BoxedRows& rows, Values& x);

/// Mehrotra's primal-dual interior-point method. It takes some twenty factorizations, whatever the condition.
/// `distance` is about how far an unknown may have to move, times the norm of its column. Each good guess is
/// offered to `finish`, and it returns whether that took one.
bool guess_from_interior(const Caller& caller, const QrOptions& options, Analyses& analyses,
                         const BoxedRows& rows, double distance, Values& x,
                         const std::function<bool()>& finish);

}  // namespace tessera::qr
