#include "machine/machine.hpp"

#include <cblas.h>
#include <fmt/ranges.h>
#include <starpu.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "gpu/device.hpp"
#include "memory/address_space.hpp"
#include "mpi/job.hpp"

namespace tessera::detail {
namespace {

/// StarPU numbers the GPUs' workers first, and gives their threads the first processors.
std::vector<WorkerKind> kinds_of_workers(const Machine& machine, const Allowance& allowance,
                                         std::vector<int> cores) {
  if (cores.empty()) {
    cores.resize(machine.threads);
    if (are_pinned(machine, allowance))
      cores.assign(allowance.core_kinds.begin() + machine.gpus, allowance.core_kinds.end());
  }
  if (std::ssize(cores) != machine.threads ||
      !std::ranges::all_of(cores, [](int core) { return core >= 0 && core < WorkerKind::most_cores; })) {
    throw InputError(fmt::format("core_kinds needs a number from 0 to {} for each of the {} CPU workers",
                                 WorkerKind::most_cores - 1, machine.threads));
  }
  std::vector<WorkerKind> kinds(machine.first_worker_of(machine.gpus), {Device::cuda});
  for (const int core : cores) kinds.push_back({Device::cpu, core});
  return kinds;
}

std::string default_policy(const Machine& machine, const Profile& profile) {
  const auto race = profile.races().find(machine.workers_in_words());
  return race != profile.races().end() ? race->second.winner : machine.usual_policy();
}

/// OpenBLAS falls back on its oldest kernels for a processor that is newer than it is.
std::string advise_on_blas() {
#ifdef __x86_64__
  if (std::string_view(openblas_get_corename()) == "Prescott" && __builtin_cpu_supports("avx2")) {
    return fmt::format("OpenBLAS is using its slow Prescott kernels; set OPENBLAS_CORETYPE={}",
                       __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell");
  }
#endif
  return {};
}

/// Under this, StarPU could not hold a task's tiles.
constexpr std::size_t least_gpu_memory = std::size_t{4} << 20;
/// The libraries and the driver take memory of their own once work begins.
constexpr double usable_share = 0.9;

Gpu take_gpu(int id, std::optional<std::size_t> limit) {
  Gpu gpu = device::describe(id);
  const auto usable = static_cast<std::size_t>(usable_share * static_cast<double>(gpu.memory_limit));
  if (usable < least_gpu_memory)
    throw Error(
        fmt::format("GPU {} has only {} free", id, format_bytes(static_cast<double>(gpu.memory_limit))));
  gpu.memory_limit = std::min(usable, limit.value_or(usable));
  return gpu;
}

std::vector<Gpu> choose_gpus(const RuntimeOptions& options, spdlog::logger& log) {
  const std::vector<int>& ids = options.gpu_ids;
  if (options.gpus && !ids.empty() && *options.gpus != std::ssize(ids))
    throw InputError(fmt::format("{} GPUs were asked for, but {} were named", *options.gpus, ids.size()));
  if (options.reproducible && (options.gpus > 0 || !ids.empty()))
    throw InputError(
        "a reproducible run uses no GPU, since the bits of a result would depend on where tasks ran");
  if (options.gpu_memory_limit.value_or(least_gpu_memory) < least_gpu_memory)
    throw InputError("the limit on a GPU's memory must be at least 4 MiB");
  // The tasks of more streams could fill a device with half of their data.
  if (constexpr int most = 4; options.gpu_streams < 1 || options.gpu_streams > most)
    throw InputError(fmt::format("a GPU can have from 1 to {} streams, not {}", most, options.gpu_streams));
  std::vector<Gpu> gpus;
  if (options.gpus == 0 || options.reproducible) return gpus;

  const int visible = std::min(device::count_devices(), STARPU_MAXCUDADEVS);
  for (const int id : ids) {
    if (id < 0 || id >= visible)
      throw InputError(fmt::format("there is no GPU {}; {} are visible, numbered from 0", id, visible));
    if (std::ranges::count(ids, id) > 1) throw InputError(fmt::format("GPU {} is named twice", id));
    gpus.push_back(take_gpu(id, options.gpu_memory_limit));
  }
  std::string obstacle;
  for (int id = 0; ids.empty() && id < visible && std::ssize(gpus) < options.gpus.value_or(visible); ++id) {
    try {
      gpus.push_back(take_gpu(id, options.gpu_memory_limit));
    } catch (const Error& error) {
      log.warn("{}", error.what());
      obstacle = std::string("; ") + error.what();
    }
  }
  if (options.gpus && *options.gpus != std::ssize(gpus)) {
    throw InputError(
        fmt::format("{} GPUs were asked for, and {} can be used{}", *options.gpus, gpus.size(), obstacle));
  }
  return gpus;
}

}  // namespace

int blas_caller_limit() {
  const char* const setting = std::strstr(openblas_get_config(), "MAX_THREADS=");
  return setting != nullptr ? std::atoi(std::strchr(setting, '=') + 1) : STARPU_MAXCPUS;
}

Machine choose_machine(const RuntimeOptions& options, const Allowance& allowance, const Profile& profile,
                       spdlog::logger& log) {
  if (options.policy != "auto" && std::ranges::count(policies, options.policy) == 0) {
    throw InputError(fmt::format("unknown scheduling policy '{}'; use auto or one of {}", options.policy,
                                 fmt::join(policies, ", ")));
  }
  Machine machine;
  machine.hardware = allowance.hardware;
  machine.cores = allowance.cores;
  machine.memory_limit = options.memory_limit.value_or(allowance.memory);
  machine.built_with_cuda = device::compiled;
  machine.built_with_mpi = Job::is_built;
  machine.starpu_version =
      fmt::format("{}.{}.{}", STARPU_MAJOR_VERSION, STARPU_MINOR_VERSION, STARPU_RELEASE_VERSION);
  machine.blas = openblas_get_config();
  machine.blas_advice = advise_on_blas();
  if (!machine.blas_advice.empty()) log.warn("{}", machine.blas_advice);

  machine.reproducible = options.reproducible;
  machine.devices = choose_gpus(options, log);
  machine.gpus = static_cast<int>(machine.devices.size());
  machine.gpu_streams = options.gpu_streams;
  // Each GPU is driven by a thread that needs a core.
  const std::optional<std::size_t> address_space = address_space_left();
  machine.threads = options.threads.value_or(std::clamp(
      machine.cores - machine.gpus, 1,
      std::min({blas_caller_limit(), STARPU_MAXCPUS, workers_that_fit(address_space.value_or(SIZE_MAX))})));
  if (machine.threads < 1 || machine.threads > STARPU_MAXCPUS) {
    throw InputError(
        fmt::format("the number of threads must be from 1 to {}, not {}", STARPU_MAXCPUS, machine.threads));
  }
  machine.planned_threads = options.planned_threads.value_or(machine.threads);
  if (machine.planned_threads < 1 || machine.planned_threads > STARPU_MAXCPUS) {
    throw InputError(fmt::format("the number of planned threads must be from 1 to {}, not {}", STARPU_MAXCPUS,
                                 machine.planned_threads));
  }
  if (address_space)
    machine.memory_limit = std::min(machine.memory_limit, prepare_address_space(machine.threads));
  machine.workers = kinds_of_workers(machine, allowance, options.core_kinds);
  machine.policy = options.policy == "auto" ? default_policy(machine, profile) : options.policy;
  return machine;
}

}  // namespace tessera::detail
