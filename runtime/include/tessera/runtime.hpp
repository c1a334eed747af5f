#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include <tessera/codelet.hpp>
#include <tessera/data.hpp>
#include <tessera/profile.hpp>

namespace tessera {

struct RuntimeOptions {
  /// CPU workers. By default one for each core that the affinity mask and the container's quota allow.
  std::optional<int> threads{};
  /// By default every visible device, in a build with CUDA.
  std::optional<int> gpus{};
  /// Bytes that the runtime's data may take. By default what the machine and the container allow.
  std::optional<std::size_t> memory_limit{};
  /// StarPU's scheduling policy: lws, ws, prio, eager, dmda or dmdas.
  std::string policy = "lws";
  /// The file of calibrated costs. By default Profile::default_path.
  std::optional<std::filesystem::path> profile{};
};

/// What a runtime found and took.
struct Machine {
  Hardware hardware;
  /// Cores that the process may use.
  int cores = 0;
  int threads = 0;
  int gpus = 0;
  /// Memories that StarPU copies data between: the host's, each GPU's, and NUMA nodes if it is told to.
  int memory_nodes = 0;
  std::size_t memory_limit = 0;
  bool built_with_cuda = false;
  std::string starpu_version;
  std::string blas;
};

struct TaskOptions {
  /// Among tasks that are ready, a higher priority runs first.
  int priority = 0;
  /// The task is too short to repay a worker. If no unfinished task uses its data, and they are in host
  /// memory, it runs inside submit. Its body may not submit, and other threads' submissions wait for it.
  bool brief = false;
  /// It does not go to a GPU, even if its codelet has a CUDA body.
  bool cpu_only = false;
};

/// Short for TaskOptions with only a priority.
struct Priority {
  int value = 0;

  operator TaskOptions() const { return {.priority = value}; }
};

/// The workers that run tasks. A process has one at a time. Its methods may be called from any thread.
///
/// Tasks behave as if they ran one by one in the order of submission. When one throws, the tasks that
/// would read its results are cancelled, and so on downstream; the others run. A wait rethrows.
class Runtime {
 public:
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Waits for every task. Data that outlives the runtime keeps its values.
  ~Runtime();

  const Machine& machine() const;

  /// The calibrated costs, read on first use. A file that cannot be used is logged as a warning, and leaves
  /// planners with their built-in estimates.
  std::shared_ptr<const Profile> profile();
  /// Plans made from now on use this one.
  void set_profile(Profile profile);

  /// Queues one task, with an argument for each parameter of the codelet. It blocks only while
  /// thousands of tasks are already queued.
  template <class... Parameters, class... Arguments>
  requires(detail::Parameter<Parameters>::template accepts<Arguments>&&...) void submit(
      TaskOptions options, const Codelet<void(Parameters...)>& codelet, Arguments&&... arguments) {
    auto task = std::make_unique<typename Codelet<void(Parameters...)>::Task>(codelet.bodies_);
    auto& typed = *task;
    typed.engine = engine_.get();
    detail::Submission submission{*this, std::move(task), {}};
    typed.bind(submission, arguments...);
    enqueue(submission, options);
  }

  template <class... Parameters, class... Arguments>
  requires(detail::Parameter<Parameters>::template accepts<Arguments>&&...) void submit(
      const Codelet<void(Parameters...)>& codelet, Arguments&&... arguments) {
    submit(TaskOptions{}, codelet, std::forward<Arguments>(arguments)...);
  }

  /// Whether the calling thread is running a task, and so cannot wait.
  static bool inside_task();

  /// Waits for every task, and brings all data back to host memory. Rethrows the first exception that
  /// no wait has rethrown yet. Afterwards the runtime has forgotten every failure.
  void wait();

  /// Waits for the tasks that use one Tile, Vector, TiledMatrix or Object, and brings it back to host
  /// memory. Rethrows the exception that spoiled it, if any; later tasks then use it as it is.
  void wait(const detail::Data auto& data) { wait_for(data.data_handles()); }

 private:
  friend class detail::Storage;
  friend class Recording;

  void enqueue(detail::Submission& submission, TaskOptions options);
  void wait_for(std::span<const detail::DatumPointer> data);

  std::shared_ptr<detail::Engine> engine_;
};

/// The bytes that the machine, the container and the resource limits allow this process.
std::size_t available_memory();

/// Tessera's version, as "major.minor.patch".
std::string version();

}  // namespace tessera
