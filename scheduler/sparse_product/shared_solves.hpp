#pragma once

#include <array>
#include <mutex>

#include <tessera/runtime.hpp>

#include "common/stopwatch.hpp"
#include "sparse/codelets.hpp"
#include "sparse_product/wavefront.hpp"

namespace tessera::sparse {

/// Solves with one vector. Once they are repeated, they are a graph over runs of rows if that proves faster.
/// The bits are the same either way.
template <class T>
class SharedSolves {
 public:
  void solve(Runtime& runtime, const Substitution& whole, const Vector<std::byte>& storage,
             const Vector<T>& tiles, std::span<T> x) {
    // Finding the runs and recording them costs several solves, and a graph takes a few to find its plan.
    constexpr int times_alone = 7, times_on_trial = 12;
    const auto solve_alone = [&] {
      substitute<T>(whole, storage.values().data(), tiles.values().data(), x, {});
    };
    const Machine& machine = runtime.machine();
    std::unique_lock lock(mutex_, std::try_to_lock);
    Kind& kind = kinds_[static_cast<int>(whole.operation)];
    if (!lock || kind.stays_alone || !machine.replays_graphs() || machine.threads == 1 ||
        Runtime::inside_task()) {
      lock = {};
      return solve_alone();
    }
    if (kind.times == times_alone && kind.graph.size() == 0)
      kind.stays_alone = !record(runtime, whole, storage, tiles, x, kind.graph);
    const bool is_shared = kind.graph.size() > 0;
    Stopwatch stopwatch;
    if (is_shared) {
      x_.move_to(x.data());
      kind.graph.run();
    } else {
      solve_alone();
    }
    if (kind.times == times_alone + times_on_trial || (is_shared && runtime.is_observed())) return;
    double& least = is_shared ? kind.shared_seconds : kind.alone_seconds;
    least = std::min(least, stopwatch.lap());
    if (++kind.times == times_alone + times_on_trial && kind.shared_seconds > kind.alone_seconds)
      kind = {.stays_alone = true};
  }

 private:
  struct Kind {
    Graph graph{};
    int times = 0;
    double alone_seconds = INFINITY;
    double shared_seconds = INFINITY;
    bool stays_alone = false;
  };

  /// Returns whether the pattern allows it.
  bool record(Runtime& runtime, const Substitution& whole, const Vector<std::byte>& storage,
              const Vector<T>& tiles, std::span<T> x, Graph& graph) {
    const Index rows = std::ssize(x);
    if (x_.tiles().empty()) {
      wavefront_ = find_wavefront({whole.band.pieces[0], storage.values().data()}, rows, whole.lower,
                                  runtime.machine().threads);
      if (!wavefront_) return false;
      x_ = {runtime,
            {x.data(), rows, 1, rows, sizeof(T)},
            wavefront_->runs,
            Partition(1),
            detail::Memory::borrowed};
    }
    graph = runtime.record([&] { submit(runtime, whole, storage, tiles); });
    return true;
  }

  void submit(Runtime& runtime, Substitution part, const Vector<std::byte>& storage,
              const Vector<T>& tiles) const {
    const Partition& runs = wavefront_->runs;
    const bool transposed = part.operation != Operation::none;
    for (Index position = 0; position < runs.tiles(); ++position) {
      const Index k = part.lower != transposed ? position : runs.tiles() - 1 - position;
      std::vector<Tile<T>> changed = {Tile<T>(x_.tile(k, 0))}, known;
      for (const Index other : wavefront_->reached[k])
        (transposed ? changed : known).emplace_back(x_.tile(other, 0));
      part.rows = {runs.start(k), runs.start(k + 1)};
      runtime.submit(codelets<T>().substitute, part, storage, tiles, changed, known, 0);
    }
  }

  /// A thread that finds it taken solves by itself.
  std::mutex mutex_;
  std::optional<Wavefront> wavefront_;
  detail::Storage x_;
  /// For each Operation.
  std::array<Kind, 3> kinds_;
};

}  // namespace tessera::sparse
