#pragma once

#include <algorithm>
#include <vector>

#include <tessera/detail/task.hpp>

namespace tessera::detail {

/// The last task that wrote a datum, and those that have read it since. Tasks have ids from 1.
struct History {
  Index writer = 0;
  std::vector<Index> readers{};
};

/// Adds a task to the histories of its data, and returns the tasks that it has to wait for, ascending.
/// history_of(datum) may be null for a datum that nothing writes.
std::vector<Index> follow(const Task& task, Index id, const auto& history_of) {
  std::vector<Index> after;
  for (const Task::Access& access : task.accesses) {
    History* const history = history_of(*access.datum);
    if (history == nullptr) continue;
    if (history->writer != 0) after.push_back(history->writer);
    if (access.mode == Mode::read) {
      history->readers.push_back(id);
      continue;
    }
    after.insert(after.end(), history->readers.begin(), history->readers.end());
    history->readers.clear();
    history->writer = id;
  }
  std::erase(after, id);
  std::ranges::sort(after);
  after.erase(std::unique(after.begin(), after.end()), after.end());
  return after;
}

}  // namespace tessera::detail
