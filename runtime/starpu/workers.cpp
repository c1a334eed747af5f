#include "starpu/workers.hpp"

#include <cblas.h>
#include <fmt/core.h>
#include <sched.h>
#include <starpu.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <list>

#include "gpu/device.hpp"
#include "machine/machine.hpp"
#include "mpi/agreement.hpp"
#include "starpu/bus_folder.hpp"
#include "trace/record/tracer.hpp"

namespace tessera::detail {
namespace {

/// Sets or unsets a variable until the end of the scope. StarPU takes some settings in no other way.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const char* value) : name_(std::move(name)) {
    if (const char* previous = std::getenv(name_.c_str())) previous_ = previous;
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(previous_ ? previous_->c_str() : nullptr); }

 private:
  void set(const char* value) {
    value != nullptr ? setenv(name_.c_str(), value, 1) : unsetenv(name_.c_str());
  }

  std::string name_;
  std::optional<std::string> previous_;
};

/// Of the memory that is left for tiles, StarPU takes 32 MB at a time unless it is told not to.
constexpr std::size_t least_memory_for_chunks = std::size_t{256} << 20;

void start_starpu(const Machine& machine, const Allowance& allowance, const Profile& profile) {
  const BusFolder bus_folder(allowance, std::min(device::count_devices(), STARPU_MAXCUDADEVS), profile);
  std::list<ScopedVariable> variables;
  const auto set = [&](std::string name, const char* value) {
    variables.emplace_back(std::move(name), value);
  };
  set("STARPU_PERF_MODEL_DIR", bus_folder.path());
  set("STARPU_HOSTNAME", BusFolder::host);
  set("STARPU_SILENT", "1");
  set("STARPU_WORKERS_NOBIND", are_pinned(machine, allowance) ? "0" : "1");
  set("STARPU_NWORKER_PER_CUDA", std::to_string(machine.gpu_streams).c_str());
  // With one task on a stream at a time, an error is that task's.
  set("STARPU_CUDA_PIPELINE", "1");
  for (const char* name : {"STARPU_SCHED", "STARPU_MPI_HOSTNAMES", "STARPU_LIMIT_CUDA_MEM",
                           "STARPU_CUDA_THREAD_PER_WORKER", "STARPU_CUDA_THREAD_PER_DEV"})
    set(name, nullptr);
  for (const Gpu& gpu : machine.devices) {
    set(fmt::format("STARPU_LIMIT_CUDA_{}_MEM", gpu.id), std::to_string(gpu.tile_memory() >> 20).c_str());
    if (gpu.tile_memory() < least_memory_for_chunks) set("STARPU_SUBALLOCATOR", "0");
  }

  starpu_conf conf{};
  starpu_conf_init(&conf);
  starpu_conf_noworker(&conf);
  conf.precedence_over_environment_variables = 1;
  // Under lws each ready task wakes every idle worker.
  conf.sched_policy_name = machine.policy != "direct" ? machine.policy.c_str()
                           : machine.threads > 4      ? "prio"
                                                      : "lws";
  conf.ncpus = machine.threads;
  conf.reserve_ncpus = 0;
  conf.ncuda = machine.gpus;
  conf.use_explicit_workers_cuda_gpuid = machine.gpus > 0 ? 1 : 0;
  for (int worker = 0; worker < STARPU_NMAXWORKERS && machine.gpus > 0; ++worker)
    conf.workers_cuda_gpuid[worker] = machine.devices[worker % machine.gpus].id;
  conf.bus_calibrate = 0;
  conf.catch_signals = 0;
  // StarPU ignores an affinity mask with gaps, so it is told the processors.
  conf.use_explicit_workers_bindid = 1;
  for (std::size_t worker = 0; worker < STARPU_NMAXWORKERS; ++worker) {
    conf.workers_bindid[worker] = allowance.processors[worker % allowance.processors.size()];
  }

  cpu_set_t affinity;
  const bool known = sched_getaffinity(0, sizeof(affinity), &affinity) == 0;
  const int status = starpu_init(&conf);
  if (known) sched_setaffinity(0, sizeof(affinity), &affinity);
  // A variable may have been set twice.
  while (!variables.empty()) variables.pop_back();
  if (status != 0) throw Error(fmt::format("StarPU did not start: {}", std::strerror(-status)));
}

void start_network(Network& network) {
  // The exchange keeps the account of copies, and decides how many messages are under way.
  const std::array<ScopedVariable, 5> variables = {{{"STARPU_MPI_CACHE", "0"},
                                                    {"STARPU_MPI_COOP_SENDS", "0"},
                                                    {"STARPU_MPI_NDETACHED_SEND", "0"},
                                                    {"STARPU_MPI_GPUDIRECT", "0"},
                                                    {"STARPU_MPI_NOBIND", "1"}}};
  network.start();
}

/// The application's CPU workers, which StarPU numbers last.
Machine borrow_starpu(RuntimeOptions options, const Allowance& allowance, const Profile& profile,
                      spdlog::logger& log) {
  const auto threads = static_cast<int>(starpu_cpu_worker_get_count());
  if (threads == 0) throw Error("this program has started StarPU with no CPU worker, and Tessera needs one");
  const std::string policy = starpu_sched_get_sched_policy()->policy_name;
  if (options.threads.value_or(threads) != threads ||
      (options.policy != "auto" && options.policy != policy) || options.gpus > 0 ||
      !options.gpu_ids.empty()) {
    throw InputError(
        fmt::format("this program has started StarPU, so Tessera can have only its {} CPU workers, its "
                    "policy {} and no GPU",
                    threads, policy));
  }
  options.threads = threads;
  options.gpus = 0;
  options.policy = "auto";
  if (options.core_kinds.empty()) options.core_kinds.resize(threads);
  Machine machine = choose_machine(options, allowance, profile, log);
  machine.policy = policy;
  machine.borrows_starpu = true;
  // This only counts one more user, so either side may shut down first.
  if (starpu_init(nullptr) != 0) throw Error("this program is shutting StarPU down");
  machine.memory_nodes = static_cast<int>(starpu_memory_nodes_get_count());
  return machine;
}

}  // namespace

Workers::Workers(const RuntimeOptions& options, Job* job, const Allowance& allowance, const Profile& profile,
                 spdlog::logger& log)
    : job_(job) {
  Tracer::install_from_environment();
  const Phase starting("start the runtime");
  if (starpu_is_initialized() != 0) {
    if (job != nullptr)
      throw InputError(
          "this program has started StarPU, so Tessera cannot use other ranks; turn `distributed` off");
    machine_ = borrow_starpu(options, allowance, profile, log);
    first_id_ = static_cast<int>(starpu_worker_get_count()) - machine_.threads;
    return;
  }
  first_id_ = 0;
  machine_ = choose_machine(options, allowance, profile, log);
  if (job != nullptr) agree_on_workers(*job, machine_);
  device::catch_faults(true);
  start_starpu(machine_, allowance, profile);
  machine_.memory_nodes = static_cast<int>(starpu_memory_nodes_get_count());
  if (machine_.gpus > 0) {
    // A StarPU without the patch may have given each GPU only one worker.
    const auto started = static_cast<int>(starpu_cuda_worker_get_count());
    machine_.workers.erase(machine_.workers.begin() + started, machine_.workers.end() - machine_.threads);
    machine_.gpu_streams = started / machine_.gpus;
    device::start_workers(machine_);
  }
  if (job != nullptr) start_network(job->network());
  // StarPU keeps one worker spinning. Without this, whoever shares its core waits for the time slice to end.
  idle_hook_ = starpu_idle_hook_register(
      [](void* /*argument*/) { return static_cast<unsigned>(sched_yield() == 0); }, nullptr);
  starpu_pause();

  log.info("started {} CPU workers and {} GPUs under policy {}, with {} of memory", machine_.threads,
           machine_.gpus, machine_.policy, format_bytes(static_cast<double>(machine_.memory_limit)));
  if (machine_.threads > blas_caller_limit()) {
    log.warn("this OpenBLAS was built for {} threads, fewer than there are workers", blas_caller_limit());
  }
}

Workers::~Workers() {
  rest();
  if (machine_.borrows_starpu) {
    starpu_shutdown();
    return;
  }
  starpu_resume();  // Shutting down while paused asserts.
  if (job_ != nullptr) job_->network().stop();
  if (machine_.gpus > 0) device::stop_workers();
  starpu_idle_hook_deregister(idle_hook_);
  starpu_shutdown();
  device::catch_faults(false);
}

int Workers::current() {
  return std::max(starpu_worker_get_id() - first_id_.load(std::memory_order_relaxed), -1);
}

void Workers::wake() {
  if (std::exchange(awake_, true)) return;
  while_awake_.emplace();
}

void Workers::drive() {
  if (!std::exchange(is_driven_, true)) resume();
}

void Workers::rest() {
  if (!std::exchange(awake_, false)) return;
  if (std::exchange(is_driven_, false)) pause();
  while_awake_.reset();
}

void Workers::resume() {
  const std::lock_guard lock(pause_mutex_);
  if (resumptions_++ == 0 && !machine_.borrows_starpu) starpu_resume();
}

void Workers::pause() {
  const std::lock_guard lock(pause_mutex_);
  if (--resumptions_ == 0 && !machine_.borrows_starpu) starpu_pause();
}

OneBlasThread::OneBlasThread() : callers_threads_(openblas_get_num_threads()) {
  if (callers_threads_ != 1) openblas_set_num_threads(1);
}

OneBlasThread::~OneBlasThread() {
  if (callers_threads_ != 1) openblas_set_num_threads(callers_threads_);
}

}  // namespace tessera::detail
