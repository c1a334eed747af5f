#include "runtime/device.hpp"

namespace tessera::detail::device {
namespace {

[[noreturn]] void refuse() {
  throw Error("this build of Tessera has no CUDA; build it with TESSERA_CUDA=ON");
}

}  // namespace

const bool compiled = false;

int count_devices() {
  return 0;
}
void start_libraries() {
  refuse();
}
void stop_libraries() {
  refuse();
}
CudaContext current_context() {
  refuse();
}
std::shared_ptr<std::byte> allocate(std::size_t /*bytes*/) {
  refuse();
}
void fill_with_zeros(const Buffer& /*buffer*/) {
  refuse();
}
void check_launches(const char* /*task_name*/) {
  refuse();
}

}  // namespace tessera::detail::device
