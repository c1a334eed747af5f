#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include <tessera/data.hpp>
#include <tessera/detail/parameter.hpp>

namespace tessera {

namespace detail {
class GraphState;

/// A runtime value that ends a launch.
struct StopFlag {
  DatumPointer datum{};
  bool (*is_set)(const void* value) = nullptr;
};
}  // namespace detail

/// Tasks that Runtime::record has kept, to be launched any number of times. A launch means what submitting
/// them again would mean, at a small part of the cost. Any thread may launch, and so may a task. (A Recording
/// is something else: it only takes notes on tasks that are submitted as usual.)
///
/// The data that it uses must outlive its launches, but not the Graph: a launch throws InputError if any are
/// gone. A thread that waits for a launch may run some of its tasks.
class TESSERA_EXPORT Graph {
 public:
  /// One with no tasks.
  Graph();
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph other) noexcept;
  /// Its launches still run to their end.
  ~Graph();

  /// Submits its tasks that many times over, and does not wait.
  void launch(Index times = 1) const;

  /// Submits its tasks again and again while the first entry of `flag` is zero, at most `limit` times. The
  /// flag is tested before each time, and one that a failure has made invalid counts as set. Unless
  /// Machine::replays_graphs, or while tasks are traced, this returns only after the last test. A task cannot
  /// call it.
  template <detail::Data Flag>
  void launch_until(const Flag& flag, Index limit) const {
    using T = detail::ElementType<Flag>;
    static_assert(std::is_arithmetic_v<T>, "a flag is a tile of numbers");
    launch_until(
        flag.data_handles(), [](const void* value) { return *static_cast<const T*>(value) != 0; }, limit);
  }

  /// Launches it once in a scope of its own, takes part, and waits as Scope::wait does.
  void run() const;

  /// The number of its tasks.
  Index size() const;
  /// Its tasks and their dependencies in Graphviz's DOT language.
  std::string graphviz() const;

 private:
  friend class Runtime;

  void launch_until(std::span<const detail::DatumPointer> flag, bool (*is_set)(const void*),
                    Index limit) const;

  std::shared_ptr<detail::GraphState> state_;
};

}  // namespace tessera
