#include "gpu/device.hpp"

namespace tessera {
namespace {

[[noreturn]] void refuse() {
  throw Error("this build of Tessera has no CUDA; build it with TESSERA_CUDA=ON");
}

}  // namespace

// NOLINTBEGIN(readability-convert-member-functions-to-static)
template <>
LibraryHandle<cublasContext>::operator cublasContext*() const {
  refuse();
}
template <>
LibraryHandle<cusolverDnContext>::operator cusolverDnContext*() const {
  refuse();
}
std::shared_ptr<std::byte> CudaContext::allocate(std::size_t /*bytes*/) const {
  refuse();
}
std::shared_ptr<std::byte> CudaContext::allocate_workspace(std::size_t /*bytes*/) const {
  refuse();
}
CudaContext CudaContext::fork() const {
  refuse();
}
void CudaContext::wait_for(const CudaContext& /*other*/) const {
  refuse();
}
// NOLINTNEXTLINE(performance-unnecessary-value-param)
void detail::device::CudaGraph::launch(const CudaContext& /*gpu*/, std::vector<void*> /*addresses*/,
                                       const std::function<void()>& /*queue*/) {
  refuse();
}
// NOLINTEND(readability-convert-member-functions-to-static)

namespace detail::device {

const bool compiled = false;

int count_devices() {
  return 0;
}
Gpu describe(int /*id*/) {
  refuse();
}
std::optional<int> owner_of(const void* /*address*/) {
  return std::nullopt;
}
void keeping_callers_device(const Machine& /*machine*/, const std::function<void()>& call) {
  call();
}
void catch_faults(bool /*catching*/) {}
bool has_fault() {
  return false;
}
void rethrow_fault() {}
void start_workers(const Machine& /*machine*/) {}
void stop_workers() {}
void pin(void* /*host_memory*/, std::size_t /*bytes*/) {}
void unpin(void* /*host_memory*/) {}
void queue_copy(const Buffer& /*from*/, const Buffer& /*to*/, Direction /*direction*/,
                CUstream_st* /*stream*/) {}
CudaContext begin_task(const char* /*name*/) {
  refuse();
}
void run_body(const CudaContext& /*gpu*/, std::size_t /*scratch_bytes*/,
              const std::function<void(std::byte*)>& /*body*/) {}
void fill(const CudaContext& /*gpu*/, const Buffer& /*buffer*/, const void* /*values*/) {}
void end_task() {}

}  // namespace detail::device
}  // namespace tessera
