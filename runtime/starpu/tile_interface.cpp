#include "starpu/tile_interface.hpp"

#include <cerrno>

#include <tessera/detail/messages.hpp>

#include "engine/observer.hpp"
#include "gpu/device.hpp"
#include "memory/memory_pool.hpp"

namespace tessera::detail {
namespace {

std::atomic<const Observer*> transfer_observer = nullptr;
std::atomic<MemoryPool*> transfer_pool = nullptr;
std::atomic<std::size_t> bytes_to_gpus = 0, bytes_from_gpus = 0;
/// After a fault nothing is copied and no task runs, but StarPU would retry an allocation for ever.
std::byte stands_for_lost_memory;

Buffer& as_buffer(void* interface) {
  return *static_cast<Buffer*>(interface);
}

const Buffer& shape_of(starpu_data_handle_t handle) {
  return as_buffer(starpu_data_get_interface_on_node(handle, STARPU_MAIN_RAM));
}

std::uintptr_t address_of(const Buffer& buffer) {
  return reinterpret_cast<std::uintptr_t>(buffer.data);
}

void describe_on_every_node(starpu_data_handle_t handle, int home_node, void* interface) {
  const Buffer& home = as_buffer(interface);
  const Buffer compact{nullptr, home.rows, home.cols, home.rows, home.element_bytes, home.copier};
  for (int node = 0; node < STARPU_MAXNODES; ++node) {
    as_buffer(starpu_data_get_interface_on_node(handle, node)) = node == home_node ? home : compact;
  }
}

starpu_ssize_t allocate_on_node(void* interface, unsigned node) {
  Buffer& buffer = as_buffer(interface);
  if (buffer.bytes() == 0) return 0;
  buffer.data = device::has_fault() ? &stands_for_lost_memory
                                    : reinterpret_cast<void*>(starpu_malloc_on_node(node, buffer.bytes()));
  return buffer.data == nullptr ? -ENOMEM : static_cast<starpu_ssize_t>(buffer.bytes());
}

void free_on_node(void* interface, unsigned node) {
  Buffer& buffer = as_buffer(interface);
  if (buffer.bytes() != 0 && buffer.data != &stands_for_lost_memory)
    starpu_free_on_node(node, address_of(buffer), buffer.bytes());
  buffer.data = nullptr;
}

int copy(const Buffer& from, unsigned source_node, const Buffer& to, unsigned target_node, void* async) {
  const std::size_t element = from.element_bytes;
  if (from.cols == 1 || (from.stride == from.rows && to.stride == to.rows)) {
    return starpu_interface_copy(address_of(from), 0, source_node, address_of(to), 0, target_node,
                                 from.bytes(), async);
  }
  return starpu_interface_copy2d(address_of(from), 0, source_node, address_of(to), 0, target_node,
                                 from.rows * element, from.cols, from.stride * element, to.stride * element,
                                 async);
}

bool is_gpu(unsigned node) {
  return starpu_node_get_kind(node) == STARPU_CUDA_RAM;
}

std::string name_of_node(unsigned node) {
  if (node == STARPU_MAIN_RAM) return "host";
  return (is_gpu(node) ? "gpu " : "node ") + std::to_string(starpu_memory_node_get_devid(node));
}

/// `start_copy` returns StarPU's status.
int count_copy(void* source, unsigned source_node, void* target, unsigned target_node, auto start_copy) {
  const std::size_t bytes = as_buffer(source).bytes();
  if (bytes == 0 || device::has_fault()) return 0;
  if (is_gpu(source_node) != is_gpu(target_node)) {
    (is_gpu(target_node) ? bytes_to_gpus : bytes_from_gpus) += bytes;
    if (MemoryPool* const pool = transfer_pool)
      pool->count_gpu_copy(as_buffer(is_gpu(source_node) ? target : source).data, bytes);
  }
  starpu_interface_data_copy(source_node, target_node, bytes);
  const std::shared_ptr<Tracer> tracer = Tracer::recording();
  const Clock::time_point start = Clock::now();
  const int status = start_copy();
  const Observer* const observer = transfer_observer;
  if (tracer == nullptr || observer == nullptr) return status;

  Clock::time_point end = Clock::now();
  const bool under_way = status == -EAGAIN;
  if (under_way) {
    const CostLaw law =
        observer->profile()->cost(target_node == STARPU_MAIN_RAM ? Overhead::download : Overhead::upload,
                                  {is_gpu(source_node) || is_gpu(target_node) ? Device::cuda : Device::cpu});
    const std::chrono::duration<double> seconds(std::min(law({.bytes = static_cast<double>(bytes)}), 1e6));
    end = start + std::chrono::duration_cast<Clock::duration>(seconds);
  }
  tracer->transfer(name_of_node(source_node) + " to " + name_of_node(target_node), bytes, start, end,
                   under_way);
  return status;
}

int copy_between_nodes(void* source, unsigned source_node, void* target, unsigned target_node, void* async) {
  return count_copy(source, source_node, target, target_node, [&] {
    return copy(as_buffer(source), source_node, as_buffer(target), target_node, async);
  });
}

#ifdef STARPU_USE_CUDA
template <device::Direction direction>
int copy_over_bus(void* source, unsigned source_node, void* target, unsigned target_node,
                  cudaStream_t stream) {
  return count_copy(source, source_node, target, target_node, [&] {
    device::queue_copy(as_buffer(source), as_buffer(target), direction, stream);
    return -EAGAIN;
  });
}
#endif

/// StarPU hands a cached allocation to another handle, description and all, if this says 1.
int same_shape(void* first, void* second) {
  const Buffer& a = as_buffer(first);
  const Buffer& b = as_buffer(second);
  return a.rows == b.rows && a.cols == b.cols && a.element_bytes == b.element_bytes ? 1 : 0;
}

starpu_data_interface_ops make_interface() {
  static starpu_data_copy_methods copy_methods{};
  static char name[] = "tessera_tile";
  copy_methods.any_to_any = copy_between_nodes;
#ifdef STARPU_USE_CUDA
  copy_methods.ram_to_cuda_async = copy_over_bus<device::Direction::upload>;
  copy_methods.cuda_to_ram_async = copy_over_bus<device::Direction::download>;
#endif

  starpu_data_interface_ops interface {};
  interface.register_data_handle = describe_on_every_node;
  interface.allocate_data_on_node = allocate_on_node;
  interface.free_data_on_node = free_on_node;
  interface.copy_methods = &copy_methods;
  interface.to_pointer = [](void* buffer, unsigned /*node*/) { return as_buffer(buffer).data; };
  interface.get_size = [](starpu_data_handle_t handle) { return shape_of(handle).bytes(); };
  interface.footprint = [](starpu_data_handle_t handle) {
    return static_cast<std::uint32_t>(shape_of(handle).rows * 65599 + shape_of(handle).cols);
  };
  interface.compare = same_shape;
  interface.interfaceid = STARPU_UNKNOWN_INTERFACE_ID;
  interface.interface_size = sizeof(Buffer);
  interface.name = name;
  return interface;
}

/// Returns its size in bytes.
std::size_t transfer_object(starpu_data_handle_t handle, unsigned node, Wire::Mode mode, void* bytes) {
  const Buffer& object = as_buffer(starpu_data_get_interface_on_node(handle, node));
  Wire wire(mode, static_cast<std::byte*>(bytes));
  object.copier->transfer(object.data, wire);
  return wire.size();
}

/// With no place for the bytes, StarPU-MPI asks only how many there are.
int pack_object(starpu_data_handle_t handle, unsigned node, void** bytes, starpu_ssize_t* count) {
  *count = static_cast<starpu_ssize_t>(transfer_object(handle, node, Wire::Mode::measure, nullptr));
  if (bytes == nullptr) return 0;
  *bytes = reinterpret_cast<void*>(starpu_malloc_on_node_flags(node, *count, 0));
  transfer_object(handle, node, Wire::Mode::write, *bytes);
  return 0;
}

int peek_object(starpu_data_handle_t handle, unsigned node, void* bytes, std::size_t /*count*/) {
  transfer_object(handle, node, Wire::Mode::read, bytes);
  return 0;
}

int unpack_object(starpu_data_handle_t handle, unsigned node, void* bytes, std::size_t count) {
  peek_object(handle, node, bytes, count);
  starpu_free_on_node_flags(node, reinterpret_cast<std::uintptr_t>(bytes), count, 0);
  return 0;
}

/// For an Object of which each node has a copy. Only CPU bodies take one, so all those nodes are host memory.
starpu_data_interface_ops make_object_interface() {
  static starpu_data_copy_methods copy_methods{};
  copy_methods.any_to_any = [](void* source, unsigned /*from*/, void* target, unsigned /*to*/,
                               void* /*async*/) {
    as_buffer(source).copier->assign(as_buffer(target).data, as_buffer(source).data);
    return 0;
  };
  starpu_data_interface_ops interface = make_interface();
  interface.allocate_data_on_node = [](void* buffer, unsigned /*node*/) {
    as_buffer(buffer).data = as_buffer(buffer).copier->make();
    return starpu_ssize_t{0};
  };
  interface.free_data_on_node = [](void* buffer, unsigned /*node*/) {
    as_buffer(buffer).copier->destroy(std::exchange(as_buffer(buffer).data, nullptr));
  };
  interface.copy_methods = &copy_methods;
  interface.pack_data = pack_object;
  interface.peek_data = peek_object;
  interface.unpack_data = unpack_object;
  interface.dontcache = 1;
  return interface;
}

}  // namespace

void watch_transfers(const Observer* observer, MemoryPool* pool) {
  transfer_pool = pool;
  transfer_observer = observer;
  bytes_to_gpus = bytes_from_gpus = 0;
}

void add_gpu_traffic(Traffic& traffic) {
  traffic.bytes_to_gpus = bytes_to_gpus;
  traffic.bytes_from_gpus = bytes_from_gpus;
}

starpu_data_handle_t ensure_handle(Datum& datum) {
  static starpu_data_interface_ops for_tiles = make_interface(), for_objects = make_object_interface();
  if (datum.handle == nullptr) {
    starpu_data_register(&datum.handle, datum.home_node, &datum.home,
                         datum.home.copier != nullptr ? &for_objects : &for_tiles);
  }
  return datum.handle;
}

}  // namespace tessera::detail
