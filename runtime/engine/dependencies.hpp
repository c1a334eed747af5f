#pragma once

#include <starpu.h>

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include <tessera/detail/task.hpp>

namespace tessera::detail {

/// A task's place among those that share its data, in a single process. StarPU would order tasks by their
/// handles at several times this cost, all of it on the submitting thread. So it gets a task only when that
/// is ready, from the worker that ended the last of its predecessors.
class Dependencies {
 public:
  Dependencies(Task& task, starpu_task* description) : task_(&task), description_(description) {}

  /// Makes the task follow the earlier ones that its accesses conflict with. It changes nothing if it throws.
  /// Calls must not overlap.
  static void enter(Task& task, starpu_task* description);
  /// Follows `enter`. Returns whether the task is ready; otherwise a predecessor may start it at any time.
  bool let_start() { return awaited_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  /// The task has run. Calls start(task, description) for the successors that are now ready, in the order of
  /// submission.
  template <class Start>
  void end(Start start) {
    Link* oldest = nullptr;
    for (Link* link = successors_.exchange(&ended, std::memory_order_acq_rel); link != nullptr;)
      oldest = std::exchange(link, std::exchange(link->next, oldest));
    while (oldest != nullptr) {
      Dependencies* const successor = std::exchange(oldest, oldest->next)->successor;
      if (successor->let_start()) start(*successor->task_, successor->description_);
    }
    links_ = std::vector<Link>();
  }

 private:
  /// A successor owns its links in the lists of its predecessors.
  struct Link {
    Dependencies* successor;
    Link* next;
  };
  static inline Link ended{};

  bool has_ended() const { return successors_.load(std::memory_order_acquire) == &ended; }
  void follow(Dependencies& predecessor, Link& link) noexcept;

  Task* task_;
  starpu_task* description_;
  std::atomic<Link*> successors_ = nullptr;
  /// Its unfinished predecessors, and its submitter.
  std::atomic<Index> awaited_ = 1;
  std::vector<Link> links_;
  /// The number of the last task that looked at it.
  std::uint64_t seen_by_ = 0;
};

}  // namespace tessera::detail
