#pragma once

#include <tessera/ranks.hpp>

#include "data/datum.hpp"

namespace tessera::detail {

/// Gives the datum a handle, unless it has one. Its interface is a Buffer on every memory node, since
/// StarPU's own for matrices has 32-bit dimensions. Calls must not overlap.
starpu_data_handle_t ensure_handle(Datum& datum);

class MemoryPool;
class Observer;
/// Until this is called with nulls, copies between memories go into the trace, with the observer's laws for
/// the time of those that are asynchronous; and the pool is told of those to and from a GPU.
void watch_transfers(const Observer* observer, MemoryPool* pool);
/// Since then.
void add_gpu_traffic(Traffic& traffic);

}  // namespace tessera::detail
