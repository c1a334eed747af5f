#include "engine/dependencies.hpp"

#include "data/datum.hpp"

namespace tessera::detail {

void Dependencies::enter(Task& task, starpu_task* description) {
  const auto own = std::make_shared<Dependencies>(task, description);
  thread_local std::vector<Dependencies*> predecessors;
  predecessors.clear();
  const auto note = [&](const std::shared_ptr<Dependencies>& earlier) {
    if (earlier != nullptr && std::exchange(earlier->seen_by_, task.number) != task.number &&
        !earlier->has_ended())
      predecessors.push_back(earlier.get());
  };
  // Those that have ended are dropped whenever the list is full, so it grows only with unfinished readers.
  const auto make_room = [](std::vector<std::shared_ptr<Dependencies>>& readers) {
    if (readers.size() < readers.capacity()) return;
    std::erase_if(readers, std::mem_fn(&Dependencies::has_ended));
    readers.reserve(2 * readers.size() + 2);
  };
  for (const Task::Access& access : task.accesses) {
    Datum& datum = *access.datum;
    if (datum.read_only) continue;
    note(datum.last_writer);
    if (access.mode == Mode::read) {
      make_room(datum.readers_since);
    } else {
      std::ranges::for_each(datum.readers_since, note);
    }
  }
  own->links_.resize(predecessors.size());

  for (std::size_t k = 0; k < predecessors.size(); ++k) own->follow(*predecessors[k], own->links_[k]);
  for (const Task::Access& access : task.accesses) {
    Datum& datum = *access.datum;
    std::vector<std::shared_ptr<Dependencies>>& readers = datum.readers_since;
    if (access.mode != Mode::read) {
      datum.last_writer = own;
      readers.clear();
    } else if (!datum.read_only && (readers.empty() || readers.back() != own)) {
      readers.push_back(own);
    }
  }
  task.dependencies = own;
}

void Dependencies::follow(Dependencies& predecessor, Link& link) noexcept {
  awaited_.fetch_add(1, std::memory_order_relaxed);
  link = {this, predecessor.successors_.load(std::memory_order_acquire)};
  while (link.next != &ended) {
    if (predecessor.successors_.compare_exchange_weak(link.next, &link, std::memory_order_acq_rel)) return;
  }
  awaited_.fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace tessera::detail
