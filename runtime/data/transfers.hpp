#pragma once

#include "data/datum.hpp"
#include "engine/activity.hpp"
#include "starpu/tile_interface.hpp"

namespace tessera::detail {

/// Moves data that no task is writing between memory nodes. Each call returns when the copy is there.
class Transfers {
 public:
  Transfers(const Machine& machine, Activity& activity) : machine_(machine), activity_(activity) {}

  /// Taking it for writing drops its other copies.
  void move(Datum& datum, int node, starpu_data_access_mode mode = STARPU_RW);
  /// Makes the copy on its home node valid. Unless it is read-only, the caller may then change that.
  void fetch(Datum& datum);
  /// The one call that does not wait. It starts what `fetch` will finish. The datum must stay in use
  /// meanwhile.
  static void start_fetch(const Datum& datum);
  void copy_to_gpu(Datum& datum, int gpu);
  /// Takes it from StarPU, with no copy.
  void unregister(Datum& datum);

  /// Throws InputError for the memory of a GPU that the runtime does not have.
  int node_holding(const void* address) const;
  /// Throws InputError unless it is one of the machine's.
  void check_gpu(int gpu) const;

 private:
  int node_of_gpu(int gpu) const;
  /// Workers drive the transfers, so they must be awake during `transfer`.
  void with_workers_awake(const std::function<void()>& transfer);

  const Machine& machine_;
  Activity& activity_;
};

}  // namespace tessera::detail
