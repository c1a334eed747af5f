#include "starpu/task_description.hpp"

#include "starpu/workers.hpp"

namespace tessera::detail {
namespace {

double predicted_microseconds(starpu_task* description, unsigned worker, unsigned /*implementation*/) {
  const Task& task = *static_cast<const Task*>(description->cl_arg);
  // Zero would turn the model off, and sums of vast times must stay finite.
  constexpr double least = 0.1;
  // An application's own policy may ask about any task and worker.
  const int number = static_cast<int>(worker) - Workers::first_id();
  if (task.observation == nullptr || number < 0) return least;
  return std::clamp(1e6 * task.runner->predicted_seconds(task, number), least, 1e15);
}

/// StarPU's data-aware policies add a millisecond to a task's finishing time for each joule that it takes.
/// Finishing times alone would send a task to a worker that is far slower at it as soon as the queues differ
/// by its length, and so lose time that other tasks could have used. So a worker's time is charged as energy.
double predicted_joules(starpu_task* description, unsigned worker, unsigned implementation) {
  constexpr double weight = 2;
  return weight * predicted_microseconds(description, worker, implementation) / 1000;
}

starpu_perfmodel make_model(decltype(starpu_perfmodel::worker_cost_function) function) {
  starpu_perfmodel model{};
  model.type = STARPU_PER_WORKER;
  model.worker_cost_function = function;
  model.symbol = "tessera";
  return model;
}

/// StarPU looks at a task's codelet after the last callback, and at models as it shuts down, so these are
/// never destroyed. Only a policy that places by cost calls the models.
starpu_codelet make_codelet(starpu_cpu_func_t cpu, starpu_cuda_func_t cuda) {
  static starpu_perfmodel time = make_model(predicted_microseconds);
  static starpu_perfmodel energy = make_model(predicted_joules);
  starpu_codelet codelet;
  starpu_codelet_init(&codelet);
  codelet.name = "tessera";
  codelet.nbuffers = STARPU_VARIABLE_NBUFFERS;
  codelet.cpu_funcs[0] = cpu;
  codelet.cuda_funcs[0] = cuda;
  codelet.cuda_flags[0] = STARPU_CUDA_ASYNC;
  codelet.model = &time;
  codelet.energy_model = &energy;
  return codelet;
}

template <class T>
T* allocate_for_starpu(int count) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer, and this is an array of them
  void* const memory = std::calloc(count, sizeof(T));
  if (memory == nullptr) throw std::bad_alloc();
  return static_cast<T*>(memory);
}

template <Device device>
void run_task(void** buffers, void* argument) {
  Task& task = *static_cast<Task*>(argument);
  task.runner->run(task, buffers, device);
}

void end_task_on_gpu(void* argument) {
  const Task& task = *static_cast<Task*>(argument);
  if (starpu_worker_get_type(starpu_worker_get_id()) == STARPU_CUDA_WORKER) task.runner->end_on_gpu(task);
}

void finish_task(void* argument) {
  Task* const task = static_cast<Task*>(argument);
  task->runner->finish(std::unique_ptr<Task>(task));
}

void add_buffers(const Task& task, int slots, starpu_task& description) {
  description.nbuffers = slots;
  starpu_data_handle_t* handles = description.handles;
  starpu_data_access_mode* modes = description.modes;
  if (slots > STARPU_NMAXBUFS) {
    handles = description.dyn_handles = allocate_for_starpu<starpu_data_handle_t>(slots);
    modes = description.dyn_modes = allocate_for_starpu<starpu_data_access_mode>(slots);
  }
  for (const Task::Access& access : task.accesses) {
    if (access.slot == Task::Access::at_home) continue;
    handles[access.slot] = access.datum->handle;
    modes[access.slot] =
        static_cast<starpu_data_access_mode>(modes[access.slot] | static_cast<int>(access.mode));
  }
}

/// StarPU negates priorities in places.
int starpu_priority(int priority) {
  return std::max(priority, -std::numeric_limits<int>::max());
}

void confine(starpu_task& description, const std::vector<std::uint32_t>& workers) {
  description.workerids = const_cast<std::uint32_t*>(workers.data());
  description.workerids_len = workers.size();
}

void submit(starpu_task* description) noexcept {
  // StarPU refuses only a task that no worker can run, and none asks for a worker that the runtime lacks.
  if (starpu_task_submit(description) != 0) std::terminate();
}

static_assert(static_cast<int>(Mode::read) == STARPU_R && static_cast<int>(Mode::write) == STARPU_W);

}  // namespace

TaskDescriber::TaskDescriber(const Machine& machine)
    : machine_(machine), largest_gpu_task_(machine.largest_gpu_task()), workers_of_gpu_(machine.gpus) {
  constexpr std::size_t bits = 32;
  const auto add = [&](std::vector<std::uint32_t>& bitmap, std::size_t worker) {
    bitmap.resize(divide_up(starpu_worker_get_count(), bits));
    const std::size_t id = Workers::first_id() + worker;
    bitmap[id / bits] |= 1U << id % bits;
  };
  for (std::size_t worker = 0; worker < machine.workers.size(); ++worker) {
    const WorkerKind kind = machine.workers[worker];
    add(kind.device == Device::cpu ? workers_of_core_[kind.core]
                                   : workers_of_gpu_[worker / machine.gpu_streams],
        worker);
    if (kind.device == Device::cpu || worker % machine.gpu_streams == 0) add(one_for_each_gpu_, worker);
  }
  for (std::size_t id = 0; id < machine.workers.size() && machine.replays_graphs(); ++id)
    workers_without_.emplace_back(divide_up(machine.workers.size(), bits), ~0U)[id / bits] ^= 1U << id % bits;
}

std::size_t TaskDescriber::gpu_bytes(const Task& task) const {
  std::size_t bytes = task.scratch_bytes;
  for (const Task::Access& access : task.accesses) {
    if (machine_.gpus > 1 || access.datum->home_node == STARPU_MAIN_RAM) bytes += access.datum->home.bytes();
  }
  return bytes;
}

starpu_task* TaskDescriber::describe_for_cpus(Task& task) const {
  static starpu_codelet on_cpus = make_codelet(run_task<Device::cpu>, nullptr);
  starpu_task* const description = starpu_task_create();
  description->cl = &on_cpus;
  description->cl_arg = description->callback_arg = description->epilogue_callback_arg = &task;
  description->callback_func = finish_task;
  description->priority = starpu_priority(task.priority);
  if (task.core) confine(*description, workers_of_core_[*task.core]);
  return description;
}

void TaskDescriber::start(Task& task, starpu_task* description) const noexcept {
  submit(description != nullptr ? description : describe_for_cpus(task));
}

void TaskDescriber::start(Helper& helper, int priority, int shunned) const noexcept {
  static starpu_codelet serve = [] {
    starpu_codelet codelet = make_codelet(
        [](void** /*buffers*/, void* argument) {
          static_cast<Helper*>(argument)->serve(starpu_task_get_current()->workerids_len > 0);
        },
        nullptr);
    codelet.model = codelet.energy_model = nullptr;
    return codelet;
  }();
  starpu_task* const description = starpu_task_create();
  description->cl = &serve;
  description->cl_arg = &helper;
  description->priority = starpu_priority(priority);
  if (shunned >= 0) confine(*description, workers_without_[shunned]);
  submit(description);
}

starpu_task* TaskDescriber::place(Task& task, const TaskPlacement& placement) const {
  static starpu_codelet on_gpus = make_codelet(nullptr, run_task<Device::cuda>);
  static starpu_codelet anywhere = make_codelet(run_task<Device::cpu>, run_task<Device::cuda>);

  // StarPU would try for ever to fit data into a device that is too small.
  const bool suits_gpu = placement.gpu || (placement.device != Device::cpu && machine_.gpus > 0 &&
                                           task.has_cuda_body() && gpu_bytes(task) <= largest_gpu_task_);
  const int slots = assign_slots(task, !suits_gpu && machine_.memory_nodes == 1 + machine_.gpus);
  if (slots == 0 && !suits_gpu) return nullptr;
  if (suits_gpu) task.core.reset();
  starpu_task* const description = describe_for_cpus(task);
  description->sequential_consistency = machine_.ranks > 1 ? 1 : 0;
  add_buffers(task, slots, *description);
  if (suits_gpu) {
    description->cl = placement.gpu || placement.device ? &on_gpus : &anywhere;
    description->epilogue_callback_func = end_task_on_gpu;
  }
  if (placement.gpu && placement.on_first_stream) {
    description->execute_on_a_specific_worker = 1;
    description->workerid = machine_.first_worker_of(*placement.gpu);
  } else if (placement.gpu) {
    confine(*description, workers_of_gpu_[*placement.gpu]);
  } else if (suits_gpu && (!placement.device || placement.on_first_stream)) {
    // A policy would take each stream for a whole GPU, and leave the CPUs too little.
    confine(*description, one_for_each_gpu_);
  }
  return description;
}

int TaskDescriber::assign_slots(Task& task, bool runs_at_home) const {
  int slots = 0;
  for (Task::Access& access : task.accesses) {
    Datum& datum = *access.datum;
    const bool has_one_copy =
        machine_.memory_nodes == 1 || (datum.handle == nullptr && datum.home_node == STARPU_MAIN_RAM);
    const bool needs_ordering = machine_.ranks > 1 && !(datum.read_only && datum.sharing == nullptr);
    if (runs_at_home && has_one_copy && !needs_ordering) continue;
    // StarPU mishandles a datum that appears twice in a task, so such accesses share a buffer.
    if (std::exchange(datum.last_task, task.number) != task.number) {
      ensure_handle(datum);
      datum.slot = slots++;
    }
    access.slot = datum.slot;
  }
  return slots;
}

}  // namespace tessera::detail
