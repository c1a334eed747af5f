#include <tessera/calibration.hpp>

#include "values.hpp"

namespace tessera::c {
namespace {

/// Of fixed size, since it may have to say that there is no memory.
thread_local std::array<char, 2048> error_text{};

/// The runtime that C made, so that what is made with a null one keeps it alive too.
struct Made {
  std::mutex mutex;
  std::weak_ptr<Runtime> runtime;
} made;

tessera_status failed(tessera_status status, std::string_view text) {
  error_text[text.copy(error_text.data(), error_text.size() - 1)] = '\0';
  return status;
}

}  // namespace

tessera_status note_failure() noexcept {
  try {
    throw;
  } catch (const InputError& error) {
    return failed(TESSERA_BAD_INPUT, error.what());
  } catch (const MemoryError& error) {
    return failed(TESSERA_NO_MEMORY, error.what());
  } catch (const std::bad_alloc&) {
    return failed(TESSERA_NO_MEMORY, "the system refused more memory");
  } catch (const Cancelled& error) {
    return failed(TESSERA_CANCELLED, error.what());
  } catch (const std::exception& error) {
    return failed(TESSERA_FAILED, error.what());
  } catch (...) {
    return failed(TESSERA_FAILED, "a task threw something that is not a std::exception");
  }
}

std::shared_ptr<Runtime> runtime_of(tessera_runtime* runtime) {
  if (runtime != nullptr) return held<std::shared_ptr<Runtime>>(runtime, "the runtime");
  Runtime& shared = Runtime::shared();
  const std::lock_guard lock(made.mutex);
  return {made.runtime.lock(), &shared};
}

std::stop_token& current_stop() {
  thread_local std::stop_token stop;
  return stop;
}

}  // namespace tessera::c

using namespace tessera;
using namespace tessera::c;

const char* tessera_error() {
  return error_text.data();
}

const char* tessera_version() {
  static const std::string text = version();
  return text.c_str();
}

void tessera_free(void* handle) {
  delete static_cast<Handle*>(handle);
}

tessera_status tessera_runtime_create(const tessera_values* options, tessera_runtime** runtime) {
  return guarded([&] {
    tessera_runtime*& place = cleared(runtime);
    RuntimeOptions asked;
    OptionReader read(options);
    read("threads", asked.threads);
    read("planned_threads", asked.planned_threads);
    read("gpus", asked.gpus);
    read("gpu_ids", asked.gpu_ids);
    read("gpu_memory_limit", asked.gpu_memory_limit);
    read("gpu_streams", asked.gpu_streams);
    read("memory_limit", asked.memory_limit);
    read("policy", asked.policy);
    read("profile", asked.profile);
    read("learn_costs", asked.learn_costs);
    read("reproducible", asked.reproducible);
    read("distributed", asked.distributed);
    read.finish();
    const auto& started = create<std::shared_ptr<Runtime>>(place, std::make_shared<Runtime>(asked));
    const std::lock_guard lock(made.mutex);
    made.runtime = started;
  });
}

tessera_status tessera_runtime_summary(tessera_runtime* runtime, tessera_values** machine) {
  return guarded([&] {
    tessera_values*& place = cleared(machine);
    const std::shared_ptr<Runtime> running = runtime_of(runtime);
    const Machine& found = running->machine();
    Values summary;
    summary.set("threads", found.threads);
    summary.set("gpus", found.gpus);
    summary.set("rank", found.rank);
    summary.set("ranks", found.ranks);
    summary.set("policy", found.policy);
    summary.set("memory_limit", static_cast<double>(found.memory_limit));
    summary.set("profile", running->profile()->path().string());
    summary.set("calibrated", running->profile()->has_codelet_laws());
    summary.set("built_with_cuda", found.built_with_cuda);
    summary.set("starpu_version", found.starpu_version);
    summary.set("blas", found.blas);
    give(std::move(summary), &place);
  });
}

tessera_status tessera_calibrate(tessera_runtime* runtime, const tessera_values* options) {
  return guarded([&] {
    CalibrationOptions asked;
    OptionReader read(options);
    read("full", asked.full);
    read("only", asked.only);
    read("again", asked.again);
    read("overwrite", asked.overwrite);
    read.finish();
    asked.progress = [&](std::string_view step, double fraction) {
      if (read.values().progress) read.values().progress(step, fraction);
      if (current_stop().stop_requested()) throw Cancelled();
    };
    calibrate(*runtime_of(runtime), asked);
  });
}

tessera_status tessera_stop_create(tessera_stop** stop) {
  return guarded([&] { create<std::stop_source>(cleared(stop)); });
}

tessera_status tessera_stop_obey(const tessera_stop* stop) {
  return guarded([&] {
    current_stop() =
        stop != nullptr ? held<std::stop_source>(stop, "the stop").get_token() : std::stop_token();
  });
}

tessera_status tessera_stop_request(tessera_stop* stop) {
  return guarded([&] { held<std::stop_source>(stop, "the stop").request_stop(); });
}

tessera_status tessera_trace_start(const char* path, const tessera_values* options, tessera_trace** trace) {
  return guarded([&] {
    tessera_trace*& place = cleared(trace);
    TraceOptions asked;
    OptionReader read(options);
    read("region", asked.region);
    read("largest_bytes", asked.largest_bytes);
    read("title", asked.title);
    read.finish();
    create<Tracing>(place, required_text(path, "the path"), asked);
  });
}

tessera_status tessera_trace_finish(tessera_trace* trace) {
  return guarded([&] { held<Tracing>(trace, "the trace").finish(); });
}
