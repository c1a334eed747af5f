#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "engine/shared_job.hpp"
#include "engine/spin.hpp"
#include "starpu/task_description.hpp"
#include "starpu/workers.hpp"

namespace tessera::detail {

/// Starts the tasks that are ready. A StarPU task costs microseconds, and waking its worker tens of them. So
/// where no data have to move, the crew queues tasks itself, and StarPU only gets *helpers*: tasks that drain
/// that queue, work on shared jobs, and stay a moment for more. A thread that waits for a short job works on
/// it too, in place of the worker on its processor.
class Crew final : private Helper {
 public:
  Crew(Workers& workers, const TaskDescriber& describer);

  /// If not, it leaves the task to StarPU.
  bool takes(const Task& task) const { return task.job != nullptr || (queues_tasks_ && !task.core); }
  /// Makes sure that `start` needs no memory while so many tasks are unfinished. Calls must not overlap.
  void make_room(Index tasks);
  /// `description` is what TaskDescriber::place gave.
  void start(Task& task, starpu_task* description) noexcept;
  /// A worker has taken a task that was left to StarPU.
  void taken_from_starpu() {
    if (shares_jobs_) --left_to_starpu_;
  }

  /// Whether work of that priority should let go of its worker for now.
  bool has_rival(int priority) const {
    return left_to_starpu_.load(std::memory_order_relaxed) > 0 ||
           unserved_priority_.load(std::memory_order_relaxed) >= priority;
  }
  /// A stalled job has work again.
  void recall(SharedJob& job);

  /// Works on the short jobs that are awaited, until the condition holds or the caller had better sleep.
  void help_until(const std::function<bool()>& condition, Awaited awaited);
  /// Calls `submit`, which submits the job, and then works on the job if it was ready.
  void follow(const SharedJob& coming, const std::function<void()>& submit);
  /// Sends the helpers away, and waits until they have gone. No task may be unfinished.
  void dismiss();

 private:
  using Lock = std::unique_lock<SpinLock>;
  static constexpr std::int64_t no_priority = std::numeric_limits<std::int64_t>::min();

  /// A place in line: by priority, then first come.
  struct Turn {
    int priority = 0;
    std::uint64_t ticket = 0;
    Task* task = nullptr;

    bool operator<(const Turn& other) const {
      return priority != other.priority ? priority < other.priority : ticket > other.ticket;
    }
  };

  struct alignas(64) Member {
    std::atomic<bool> is_signalled = false;
    /// What it will probably need then. Cache lines that are fetched together cost little more than one.
    std::array<std::atomic<const void*>, 3> hints{};
    alignas(64) bool is_present = false;
    int processor = -1;
    /// It takes the same again if it can, whose data its cache has.
    int last_seat = 0;
  };

  void serve(bool was_restricted) override;
  /// Each of these has the lock before and after. The first two say whether there was anything to do.
  bool take_turn(Lock& lock, int worker, Spin& linger);
  bool wait_for_signal(Lock& lock, int worker, Spin& linger);
  void enqueue(Task& task);
  void sit(Lock& lock, SharedJob& job, int seat, bool is_helper);
  void open(SharedJob& job, SharedJob::Demand demand, bool waiter_is_certain);
  void expect_no_waiter(SharedJob& job);
  /// Signals and starts helpers for the work that lacks them. It may let go of the lock meanwhile.
  void summon(Lock& lock);
  /// The worker on the processor of a thread that is expected to take part, or -1.
  int shunned_worker() const;
  bool is_shunned(int worker, const SharedJob& job) const;

  Workers& workers_;
  const TaskDescriber& describer_;
  const int threads_;
  const bool shares_jobs_;
  const bool queues_tasks_;
  std::vector<Member> members_;
  Index room_ = 0;

  alignas(64) std::atomic<int> left_to_starpu_ = 0;
  /// The highest of the work that no helper is coming for.
  std::atomic<std::int64_t> unserved_priority_ = no_priority;

  /// It guards the rest, the members, and the private parts of jobs.
  alignas(64) SpinLock lock_;
  std::uint64_t tickets_ = 0;
  /// A heap.
  std::vector<Turn> queue_;
  std::vector<SharedJob*> jobs_;
  std::vector<int> idle_;
  /// Helpers that are running, signalled, and still in StarPU's queues; and those of the last that may not
  /// run on the shunned worker.
  int present_ = 0;
  int signalled_ = 0;
  int called_ = 0;
  int restricted_ = 0;
  /// From their call to their last use of the crew.
  int helpers_ = 0;
  int waiters_ = 0;
  int waiters_processor_ = -1;
  bool is_dismissed_ = false;
  /// Jobs that expect a waiter, until their data are free.
  std::atomic<int> short_jobs_ = 0;
  std::atomic<int> ending_jobs_ = 0;
  std::atomic<std::uint64_t> openings_ = 0;
};

}  // namespace tessera::detail
