#pragma once

#include <functional>

#include "scheduler/sparse_qr/caller.hpp"
#include "scheduler/sparse_qr/factor_store.hpp"
#include "scheduler/sparse_qr/schedule.hpp"

namespace tessera::qr {

/// Submits the tasks that factorize every front, and waits for them. `store` has its pivots, rows and
/// repairs sized, and `factors` points to those; this adds the blocks and the sweeps.
template <class T>
void factorize_fronts(const Caller& caller, const Schedule& schedule, const Factors<T>& factors,
                      FactorStore<T>& store, const std::function<void(double fraction)>& progress);

}  // namespace tessera::qr
