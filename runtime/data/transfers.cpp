#include "data/transfers.hpp"

#include "gpu/device.hpp"

namespace tessera::detail {

void Transfers::with_workers_awake(const std::function<void()>& transfer) {
  {
    const auto lock = activity_.lock_submission();
    activity_.begin();
  }
  device::keeping_callers_device(machine_, transfer);
  activity_.end();
}

void Transfers::move(Datum& datum, int node, starpu_data_access_mode mode) {
  {
    const auto lock = activity_.lock_submission();
    ensure_handle(datum);
  }
  with_workers_awake([&] {
    starpu_data_acquire_on_node(datum.handle, node, mode);
    starpu_data_release_on_node(datum.handle, node);
  });
  if (node != datum.home_node && !datum.read_only) datum.may_be_remote = true;
}

void Transfers::start_fetch(const Datum& datum) {
  starpu_data_prefetch_on_node(datum.handle, datum.home_node, 1);
}

void Transfers::fetch(Datum& datum) {
  datum.is_wanted_home.store(false, std::memory_order_relaxed);
  if (datum.engine == nullptr || !datum.may_be_remote) return;
  if (!datum.read_only) {
    if (datum.may_be_remote.exchange(false)) move(datum, datum.home_node);
    return;
  }
  // Several threads may read it, and none must go on before the copy is there.
  move(datum, datum.home_node, STARPU_R);
  datum.may_be_remote = false;
}

void Transfers::copy_to_gpu(Datum& datum, int gpu) {
  if (datum.home.bytes() <= machine_.largest_gpu_task()) move(datum, node_of_gpu(gpu), STARPU_R);
}

void Transfers::unregister(Datum& datum) {
  const starpu_data_handle_t handle = std::exchange(datum.handle, nullptr);
  if (handle == nullptr) return;
  if (machine_.memory_nodes == 1) return starpu_data_unregister_no_coherency(handle);
  // A prefetch to another node may still be under way.
  with_workers_awake([&] { starpu_data_unregister_no_coherency(handle); });
}

int Transfers::node_holding(const void* address) const {
  const std::optional<int> id = machine_.gpus > 0 ? device::owner_of(address) : std::nullopt;
  if (!id) return STARPU_MAIN_RAM;
  const auto gpu = std::ranges::find(machine_.devices, *id, &Gpu::id);
  if (gpu == machine_.devices.end())
    throw InputError(fmt::format("this memory is on GPU {}, which the runtime does not use", *id));
  return node_of_gpu(static_cast<int>(gpu - machine_.devices.begin()));
}

int Transfers::node_of_gpu(int gpu) const {
  return static_cast<int>(starpu_worker_get_memory_node(machine_.first_worker_of(gpu)));
}

void Transfers::check_gpu(int gpu) const {
  if (gpu < 0 || gpu >= machine_.gpus)
    throw InputError(fmt::format("the runtime has {} GPUs, so none is at position {}", machine_.gpus, gpu));
}

}  // namespace tessera::detail
