#include <fmt/format.h>
#include <starpu.h>

#include <map>
#include <mutex>
#include <set>

#include "gpu/cuda.hpp"

namespace tessera::detail::device {
namespace {

struct Faults {
  std::atomic<bool> catching = false;
  std::atomic<bool> any = false;
  std::mutex mutex;
  std::string first;
  /// By device and worker, the task that it has been given and has not finished.
  std::map<int, std::map<int, const char*>> running;
};

Faults& faults() {
  static Faults all;
  return all;
}

}  // namespace

void note_fault(std::string_view cause) {
  int id = 0;
  cudaGetDevice(&id);
  Faults& all = faults();
  const std::lock_guard lock(all.mutex);
  if (all.any) return;
  std::set<std::string_view> suspects;
  for (const auto& [worker, task] : all.running[id]) {
    if (task != nullptr) suspects.insert(task);
  }
  all.first = fmt::format(
      "{} failed on GPU {}: {}; the runtime cannot go on{}",
      suspects.empty() ? "the runtime" : fmt::format("task '{}'", fmt::join(suspects, "' or '")), id, cause,
      suspects.size() > 1 ? ". With one stream for each GPU, only the task at fault is named" : "");
  all.any = true;
}

void note_running_task(const char* name) {
  const int worker = starpu_worker_get_id();
  const std::lock_guard lock(faults().mutex);
  faults().running[starpu_worker_get_devid(worker)][worker] = name;
}

void catch_faults(bool catching) {
  faults().catching = catching;
  faults().any = false;
}

bool has_fault() {
  return faults().any;
}

void rethrow_fault() {
  if (has_fault()) throw Error(faults().first);
}

}  // namespace tessera::detail::device

/// Takes the place of StarPU's own, which aborts. Its callers carry on if it returns, except one that would
/// poll a failed transfer for ever; set-up changes that one, and it then gives another name.
extern "C" TESSERA_EXPORT void starpu_cuda_report_error(const char* func, const char* /*file*/, int /*line*/,
                                                        cudaError_t status) {
  using namespace tessera::detail::device;
  note_fault(cudaGetErrorString(status));
  if (faults().catching && std::string_view(func) != "_starpu_cuda_test_request_completion") return;
  fmt::print(stderr, "tessera: in StarPU's {}: {}\n", func, faults().first);
  std::abort();
}
