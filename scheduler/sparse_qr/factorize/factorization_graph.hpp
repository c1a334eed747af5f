#pragma once

#include <functional>

#include "sparse_qr/caller.hpp"
#include "sparse_qr/factorize/factors.hpp"

namespace tessera::qr {

/// Submits this rank's tasks of the factorization by factors.plan, and waits for them. Only the records come
/// back to the host.
template <class T>
void factorize_fronts(const Caller& caller, const Input<T>& input, Factors<T>& factors,
                      std::span<const Index32> order, const std::function<void(double fraction)>& progress);

}  // namespace tessera::qr
