#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include <tessera/codelet.hpp>
#include <tessera/data.hpp>
#include <tessera/graph.hpp>
#include <tessera/profile.hpp>
#include <tessera/scope.hpp>
#include <tessera/tracing.hpp>

namespace tessera {

/// Scheduling policies. "direct" is Tessera's own queue, which costs a task least; where data move between
/// memories or ranks, it stands for lws or prio. The others are StarPU's. The last two place tasks by their
/// cost laws and by where their data are.
inline constexpr std::array<std::string_view, 7> policies = {"direct", "lws",  "ws",   "prio",
                                                             "eager",  "dmda", "dmdas"};

struct RuntimeOptions {
  /// CPU workers. By default one for each core that the affinity mask and the container's quota allow.
  std::optional<int> threads{};
  /// By default every visible device that can be used, in a build with CUDA.
  std::optional<int> gpus{};
  /// Which devices, as CUDA numbers them. By default the first that can be used.
  std::vector<int> gpu_ids{};
  /// Bytes that the runtime may take on each GPU. By default nine tenths of what is free when it starts.
  std::optional<std::size_t> gpu_memory_limit{};
  /// Bytes that the runtime's data may take. By default what the machine and the container allow.
  std::optional<std::size_t> memory_limit{};
  /// One of `policies`. "auto" is the one that won calibration's race with these workers; before that, dmdas
  /// if there are GPUs and otherwise direct.
  std::string policy = "auto";
  /// The file of calibrated costs. By default Profile::default_path.
  std::optional<std::filesystem::path> profile{};
  /// Times the application's own codelets, and stores their laws in the profile when the runtime ends.
  bool learn_costs = false;
  /// Makes the bits of every result independent of the profile: plans go by the built-in estimates, and no
  /// GPU is used.
  bool reproducible = false;
  /// WorkerKind::core for each CPU worker. By default what the system says of the cores, if workers are
  /// pinned.
  std::vector<int> core_kinds{};
  /// Whether the processes that mpirun started work together. By default they do, unless the program is
  /// linked with MPI itself.
  std::optional<bool> distributed{};
  /// Cuts sparse QR into tasks, and lets submission run ahead, as for this many CPU workers. A trace then has
  /// the graph that a larger machine would run. By default `threads`.
  std::optional<int> planned_threads{};
  /// Tasks that each GPU may run at once, from 1 to 4. With one, a fault on the device names its task.
  int gpu_streams = 4;
};

struct Gpu {
  /// As CUDA numbers it.
  int id = 0;
  std::string name;
  std::size_t memory_limit = 0;

  /// The part for copies of tiles. The rest is for scratch space and temporaries.
  std::size_t tile_memory() const { return memory_limit / 4 * 3; }
};

/// What a runtime found and took.
struct TESSERA_EXPORT Machine {
  Hardware hardware;
  /// Cores that the process may use.
  int cores = 0;
  int threads = 0;
  int planned_threads = 0;
  int gpus = 0;
  /// The first workers drive these, in order, with a worker for each of their streams.
  std::vector<Gpu> devices;
  int gpu_streams = 1;
  /// The kind of each worker, by its number.
  std::vector<WorkerKind> workers;
  std::string policy;
  bool reproducible = false;
  /// The application had started StarPU, and these are its CPU workers and its policy.
  bool borrows_starpu = false;
  /// Memories that StarPU copies data between: the host's, each GPU's, and NUMA nodes if it is told to.
  int memory_nodes = 0;
  std::size_t memory_limit = 0;
  /// Which of the processes that work together this is. All else here is about this one alone.
  int rank = 0;
  int ranks = 1;
  bool built_with_cuda = false;
  bool built_with_mpi = false;
  std::string starpu_version;
  std::string blas;
  /// What to do if it has not recognised the processor. Otherwise empty.
  std::string blas_advice;

  /// A task goes to a GPU only if its data and scratch space take no more than this.
  std::size_t largest_gpu_task() const;
  /// For a position in `devices`.
  int first_worker_of(int gpu) const { return gpu * gpu_streams; }
  /// Each kind once, with CPUs first.
  std::vector<WorkerKind> kinds() const;
  /// As in "14 cpu, 2 cuda", where a GPU counts once.
  std::string workers_in_words() const;
  /// The default until calibration has raced the policies.
  std::string usual_policy() const { return gpus > 0 ? "dmdas" : "direct"; }
  /// Whether a Graph's launch is cheap. Otherwise it submits its tasks one by one.
  bool replays_graphs() const { return memory_nodes == 1 && ranks == 1 && !borrows_starpu; }
};

struct TaskOptions {
  /// Among tasks that are ready, a higher priority runs first.
  int priority = 0;
  /// The task is too short to repay a worker. If no unfinished task uses its data, and they are in host
  /// memory, it runs inside submit. Its body may not submit, and other threads' submissions wait for it.
  bool brief = false;
  /// It runs on a worker of this kind if it can, whatever the costs.
  std::optional<Device> device{};
  /// It runs on this one of Machine::devices. Submitting it throws InputError if it cannot.
  std::optional<int> gpu{};
  /// It runs on this rank, wherever its data are, unless it changes an Object.
  std::optional<int> rank{};
  /// For a trace: what to call it, and the node of trace_tree that it works on.
  Label label{};
  Index node = -1;
  /// If a stop is requested before the task starts, it is skipped without an error, and what it would have
  /// written is unspecified. So give the same token to the tasks that depend on it.
  std::stop_token stop{};
};

/// Short for TaskOptions with only a priority.
struct Priority {
  int value = 0;

  operator TaskOptions() const { return {.priority = value}; }
};

/// The workers that run tasks. A process has one at a time. Its methods may be called from any thread. In a
/// child of fork they throw Error.
///
/// Tasks behave as if they ran one by one in the order of submission. When one throws, the tasks that
/// would read its results are cancelled, and so on downstream; the others run. A wait of the thread or the
/// Scope that submitted them rethrows.
class TESSERA_EXPORT Runtime {
 public:
  /// Allocation waits while more than this much released memory, for each worker, still has tasks to run. So
  /// a submitter that frees as it goes stays about that far ahead of the workers.
  static constexpr std::size_t slack_bytes_per_worker = std::size_t{3} << 20;

  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Waits for every task, and prints a failure that no wait has reported. Data that outlives the runtime
  /// keeps its values.
  ~Runtime();

  /// The runtime that the process has. If it has none, this starts one with the default options, which lasts
  /// until the process ends.
  static Runtime& shared();

  const Machine& machine() const;

  /// Those of the machine; or 0 and 1, under OnThisRank.
  int rank() const;
  int ranks() const;
  Traffic traffic() const;
  /// Every rank calls it, and gets the values of `root`. It takes a plain value, or a vector or string of
  /// them.
  template <class T>
  void broadcast(T& values, int root = 0) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      broadcast_bytes(std::as_writable_bytes(std::span(&values, 1)), root);
    } else {
      static_assert(std::is_trivially_copyable_v<typename T::value_type>);
      std::size_t count = values.size();
      broadcast(count, root);
      values.resize(count);
      broadcast_bytes(std::as_writable_bytes(std::span(values)), root);
    }
  }
  /// Every rank calls it, and gets each rank's value.
  template <class T>
  std::vector<T> gather(const T& own) {
    std::vector<T> all(ranks(), own);
    for (int root = 0; root < ranks(); ++root) broadcast(all[root], root);
    return all;
  }
  void broadcast_bytes(std::span<std::byte> bytes, int root);
  /// Every rank calls it, before owners submit tasks of their own on the data under OnThisRank. It does not
  /// wait.
  void claim(std::span<const detail::DatumPointer> data, bool may_change);

  /// The calibrated costs. A file that cannot be used is logged as a warning, and leaves the built-in
  /// estimates.
  std::shared_ptr<const Profile> profile() const;
  /// What planners go by: the same, or an empty one if the runtime is reproducible.
  std::shared_ptr<const Profile> planning_profile() const;
  /// Plans and tasks from now on use this one.
  void set_profile(Profile profile);

  /// Queues one task, with an argument for each parameter of the codelet. It blocks only while
  /// thousands of tasks are already queued.
  template <class... Parameters, class... Arguments>
  void submit(const TaskOptions& options, const Codelet<void(Parameters...)>& codelet,
              Arguments&&... arguments) {
    if constexpr (detail::check_arguments(detail::Types<Parameters...>(), detail::Types<Arguments...>())) {
      // A unique_ptr for each type of task would be slow to compile.
      auto* const task = new typename Codelet<void(Parameters...)>::Task(codelet.bodies_);
      detail::Submission submission{*this, std::unique_ptr<detail::Task>(task), {}};
      task->engine = engine_.get();
      task->bind(submission, arguments...);
      enqueue(submission, options);
    }
  }

  template <class... Parameters, class... Arguments>
  void submit(const Codelet<void(Parameters...)>& codelet, Arguments&&... arguments) {
    submit(TaskOptions{}, codelet, std::forward<Arguments>(arguments)...);
  }

  /// Calls `submit`, and keeps the tasks that the calling thread submits meanwhile. None of them runs. Data
  /// in the runtime's memory that are released or destroyed meanwhile belong to the graph; if they were also
  /// made meanwhile, each launch finds them with their first values. A wait inside it throws Error.
  [[nodiscard]] Graph record(const std::function<void()>& submit);

  /// Counts memory that the caller holds against the limit, until the result is dropped.
  [[nodiscard]] std::shared_ptr<void> set_aside(std::size_t bytes);
  /// Makes sure that so many bytes are left, or throws a MemoryError that names the job. Inside a Scope they
  /// stay reserved for it until it ends.
  void reserve(const char* job, double bytes, std::string_view advice = {});
  /// The limit, less the runtime's data, what is set aside, and what others have reserved.
  std::size_t memory_left() const;

  /// Whether the calling thread is running a task, and so cannot wait.
  static bool inside_task();
  /// Throws Error inside `record`. It is for a call that does its work at once.
  static void refuse_inside_record();
  /// The number of the worker that the calling thread is, if it is one.
  static std::optional<int> current_worker();
  /// Whether a trace, a Recording or a policy is looking at tasks, and the calling thread may submit one.
  bool is_observed() const;

  /// Waits for the tasks that use the data, and puts a copy on one of Machine::devices, so that tasks are
  /// drawn there. The copy stays until the data change, a wait brings them back, or the room is needed; a
  /// wait leaves const data alone. Tiles over Machine::largest_gpu_task are left out.
  void copy_to_gpu(const detail::Data auto& data, int gpu) { upload(data.data_handles(), gpu); }

  /// Waits for every task, and brings all data back to their own memory. Of the tasks of this thread, and of
  /// threads that have ended, it rethrows the first exception that no wait has rethrown yet, and forgets the
  /// others.
  void wait();

  /// Waits for the tasks that use one Tile, Vector, TiledMatrix or Object, and brings it back to its own
  /// memory. Rethrows the exception that invalidated it, if any. If that was this thread's, later tasks use
  /// the data as they are. With Fetch::no the values stay where the tasks left them.
  void wait(const detail::Data auto& data, Fetch fetch = Fetch::yes) { wait_for(data.data_handles(), fetch); }

 private:
  friend class detail::Engine;
  friend class detail::Storage;
  friend class Scope;

  void enqueue(detail::Submission& submission, const TaskOptions& options);
  void upload(std::span<const detail::DatumPointer> data, int gpu);
  void wait_for(std::span<const detail::DatumPointer> data, Fetch fetch);

  std::shared_ptr<detail::Engine> engine_;
};

/// The bytes that the machine, the container and the resource limits allow this process.
TESSERA_EXPORT std::size_t available_memory();

/// Tessera's version, as "major.minor.patch".
TESSERA_EXPORT std::string version();

}  // namespace tessera
