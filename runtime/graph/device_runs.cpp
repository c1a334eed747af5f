#include "graph/device_runs.hpp"

namespace tessera::detail {
namespace {

/// The GPU that it is sure to run on. A task that can be stopped has to be seen at each launch.
std::optional<int> gpu_of(const Machine& machine, const CapturedWork::Submitted& each) {
  if (!each.task->has_cuda_body() || each.options.stop.stop_possible()) return std::nullopt;
  if (each.options.gpu) return each.options.gpu;
  return each.options.device == Device::cuda && machine.gpus == 1 ? std::optional(0) : std::nullopt;
}

}  // namespace

class DeviceRun::Launch final : public Task {
 public:
  Launch(DeviceRun& run, std::shared_ptr<void> owner) : run_(run), owner_(std::move(owner)) {
    engine = run.tasks_.front().task->engine;
    accesses = run.accesses_;
    needs_first_stream = true;
  }

 private:
  const CodeletInfo& info() const override {
    static const CodeletInfo launch{"launch"};
    return launch;
  }
  bool has_cuda_body() const override { return true; }
  void run(const TaskContext& context) override {
    std::vector<void*> addresses;
    addresses.reserve(context.buffers.size());
    for (const Buffer* const buffer : context.buffers) addresses.push_back(buffer->data);
    run_.graph_.launch(*context.cuda, std::move(addresses), [&] { run_.queue(context); });
  }

  DeviceRun& run_;
  std::shared_ptr<void> owner_;
};

std::map<std::size_t, DeviceRun> DeviceRun::find(const Machine& machine, const CapturedWork& work) {
  std::map<std::size_t, DeviceRun> runs;
  // With one stream, a fault is to name its own task.
  if (machine.gpus == 0 || machine.gpu_streams == 1 || machine.ranks > 1) return runs;
  for (std::size_t first = 0, end = 0; first < work.tasks.size(); first = std::max(end, first + 1)) {
    DeviceRun run;
    run.options_ = {.priority = work.tasks[first].options.priority,
                    .gpu = gpu_of(machine, work.tasks[first])};
    for (end = first; end < work.tasks.size() && run.options_.gpu; ++end) {
      const CapturedWork::Submitted& each = work.tasks[end];
      if (gpu_of(machine, each) != run.options_.gpu ||
          run.bytes_with(*each.task) > machine.largest_gpu_task())
        break;
      run.add(each);
    }
    if (run.size() > 1) runs.emplace(first, std::move(run));
  }
  return runs;
}

std::size_t DeviceRun::bytes_with(const Task& task) const {
  std::size_t bytes = data_bytes_ + task.scratch_bytes;
  for (const Task::Access& access : task.accesses)
    bytes += position_of_.contains(access.datum) ? 0 : access.datum->home.bytes();
  return bytes;
}

void DeviceRun::add(const CapturedWork::Submitted& each) {
  Member& member = tasks_.emplace_back(Member{each.task.get(), {}});
  const std::size_t known = accesses_.size();
  for (const Task::Access& access : each.task->accesses) {
    const auto [found, is_new] = position_of_.try_emplace(access.datum, accesses_.size());
    if (is_new) {
      accesses_.push_back({access.datum, access.mode});
      data_bytes_ += access.datum->home.bytes();
    }
    // What an earlier task has written whole needs no values from before the run.
    Mode& mode = accesses_[found->second].mode;
    if (mode != access.mode && (mode != Mode::write || found->second >= known)) mode = Mode::read_write;
    member.positions.push_back(found->second);
  }
  options_.priority = std::max(options_.priority, each.options.priority);
}

std::unique_ptr<Task> DeviceRun::make_task(std::shared_ptr<void> owner) {
  return std::make_unique<Launch>(*this, std::move(owner));
}

void DeviceRun::queue(const TaskContext& context) const {
  CudaContext gpu = *context.cuda;
  std::vector<const Buffer*> buffers;
  for (const Member& member : tasks_) {
    buffers.clear();
    for (const std::size_t position : member.positions) buffers.push_back(context.buffers[position]);
    gpu.task = member.task->name();
    device::run_body(gpu, member.task->scratch_bytes, [&](std::byte* scratch) {
      member.task->run({buffers, member.task->windows, scratch, &gpu});
    });
  }
}

}  // namespace tessera::detail
