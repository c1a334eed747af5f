#include "graph/list_schedule.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <queue>
#include <tuple>
#include <utility>

namespace tessera::detail {
namespace {

/// Taking a chunk and announcing its end pass a few cache lines between cores. So does a thread's joining.
constexpr double seconds_to_hand_over = 0.1e-6, seconds_to_join = 1e-6;
constexpr double seconds_of_slack = 3 * seconds_to_hand_over;

/// Simulates work stealing. A task that is ready goes to the thread that ran its kin.
class Simulation {
 public:
  Simulation(std::span<const GraphNode> nodes, std::span<const double> seconds, int threads,
             double longest_fusion)
      : nodes_(nodes),
        seconds_(seconds),
        longest_fusion_(longest_fusion),
        states_(nodes.size()),
        ready_(threads),
        running_(threads, -1),
        coming_(threads) {
    schedule_.lists.resize(threads);
    // One thread keeps to the order of submission, which tends to suit the cache.
    for (auto t = std::ssize(nodes) - 1; t >= 0 && threads > 1; --t) {
      for (const Index32 next : nodes[t].successors)
        states_[t].path = std::max(states_[t].path, states_[next].path);
      states_[t].path += seconds[t];
    }
    double of_sources = 0, before = 0;
    for (std::size_t t = 0; t < nodes.size(); ++t) {
      states_[t].awaited = static_cast<Index32>(nodes[t].predecessors.size());
      if (states_[t].awaited == 0) of_sources += seconds[t];
    }
    for (Index32 t = 0; t < std::ssize(nodes); ++t) {
      if (states_[t].awaited > 0) continue;
      const double middle = std::exchange(before, before + seconds[t]) + seconds[t] / 2;
      ready_[std::min(static_cast<int>(middle / of_sources * threads), threads - 1)].push(rank_of(t));
    }
  }

  ListSchedule run() {
    for (start_idle_threads(); !events_.empty(); start_idle_threads()) {
      const auto [time, thread, task] = events_.top();
      events_.pop();
      schedule_.seconds = time;
      if (task >= 0) {
        ready_[thread].push(rank_of(task));
        --coming_[thread];
      } else {
        end_chunk(thread);
      }
    }
    std::erase_if(schedule_.lists, [](const auto& list) { return list.empty(); });
    return std::move(schedule_);
  }

 private:
  struct State {
    /// The seconds from its start to the end of the graph.
    double path = 0;
    double end = 0;
    Index32 awaited = 0;
    /// How many of those are in the chunk that `counted_for` names.
    Index32 fused = 0;
    Index32 counted_for = -1;
    Index32 chunk = -1;
    int thread = 0;
    int home = 0;
  };
  /// Priority, path, and the negated task.
  using Rank = std::tuple<int, double, Index32>;
  using Ready = std::priority_queue<Rank>;

  Rank rank_of(Index32 t) const { return {nodes_[t].priority, states_[t].path, -t}; }
  static Index32 task_of(const Rank& rank) { return -std::get<2>(rank); }
  int home_of(Index32 t, int otherwise) const {
    return nodes_[t].kin >= 0 ? states_[nodes_[t].kin].home : otherwise;
  }

  /// Of the tasks of the highest priority, the thread's own if it has any, or else those of the longest
  /// queue.
  Ready* source_for(int thread) {
    Ready* best = nullptr;
    const auto merit = [&](const Ready& tasks) {
      return std::tuple(std::get<0>(tasks.top()), &tasks == &ready_[thread], tasks.size());
    };
    for (Ready& tasks : ready_) {
      if (!tasks.empty() && (best == nullptr || merit(tasks) > merit(*best))) best = &tasks;
    }
    return best;
  }

  void start_idle_threads() {
    for (const bool steals : {false, true}) {
      for (int thread = 0; thread < std::ssize(ready_); ++thread) {
        if (running_[thread] >= 0 || (ready_[thread].empty() && (!steals || coming_[thread] > 0))) continue;
        Ready* const source = source_for(thread);
        if (source == nullptr) return;
        start_chunk(thread, *source);
      }
    }
  }

  void start_chunk(int thread, Ready& source) {
    const Index32 number = running_[thread] = static_cast<Index32>(schedule_.chunks.size());
    ListSchedule::Chunk& chunk = schedule_.chunks.emplace_back();
    chunk.first = chunk.end = static_cast<Index32>(schedule_.order.size());
    Ready enabled;  // By this chunk alone.
    double length = 0;
    while (!source.empty() || !enabled.empty()) {
      Ready& from = enabled.empty() || (!source.empty() && enabled.top() < source.top()) ? source : enabled;
      const Index32 t = task_of(from.top());
      if (chunk.end > chunk.first && length + seconds_[t] > longest_fusion_) break;
      from.pop();
      length += seconds_[t];
      schedule_.order.push_back(t);
      ++chunk.end;
      states_[t].chunk = number;
      states_[t].thread = thread;
      states_[t].home = nodes_[t].follows_owner ? home_of(t, thread) : thread;
      for (const Index32 earlier : nodes_[t].predecessors) {
        if (states_[earlier].chunk != number) chunk.predecessors.push_back(states_[earlier].chunk);
      }
      for (const Index32 next : nodes_[t].successors) {
        State& state = states_[next];
        state.fused = std::exchange(state.counted_for, number) == number ? state.fused + 1 : 1;
        if (state.fused == state.awaited && home_of(next, thread) == thread) enabled.push(rank_of(next));
      }
    }
    std::ranges::sort(chunk.predecessors, std::greater());
    chunk.predecessors.erase(std::unique(chunk.predecessors.begin(), chunk.predecessors.end()),
                             chunk.predecessors.end());
    for (const Index32 earlier : chunk.predecessors) schedule_.chunks[earlier].has_successors = true;
    schedule_.lists[thread].push_back(number);
    events_.emplace(schedule_.seconds + length + (ready_.size() > 1 ? seconds_to_hand_over : 0), thread, -1);
  }

  void end_chunk(int thread) {
    const ListSchedule::Chunk& chunk = schedule_.chunks[std::exchange(running_[thread], -1)];
    for (Index32 place = chunk.first; place < chunk.end; ++place) {
      states_[schedule_.order[place]].end = schedule_.seconds;
      for (const Index32 next : nodes_[schedule_.order[place]].successors) {
        if (--states_[next].awaited == 0 && states_[next].chunk < 0) release(next, home_of(next, thread));
      }
    }
  }

  /// What another thread has made counts as coming late, so that a list has other work to do first.
  void release(Index32 t, int thread) {
    double time = 0;
    for (const Index32 earlier : nodes_[t].predecessors) {
      if (states_[earlier].thread != thread) time = std::max(time, states_[earlier].end + seconds_of_slack);
    }
    if (time > schedule_.seconds) {
      events_.emplace(time, thread, t);
      ++coming_[thread];
    } else {
      ready_[thread].push(rank_of(t));
    }
  }

  std::span<const GraphNode> nodes_;
  std::span<const double> seconds_;
  double longest_fusion_;
  std::vector<State> states_;
  std::vector<Ready> ready_;
  /// Each thread's chunk, or -1.
  std::vector<Index32> running_;
  /// The tasks that are about to reach each thread. It steals none meanwhile.
  std::vector<Index32> coming_;
  /// At that time a task reaches a thread, or with -1 the thread's chunk ends.
  using Event = std::tuple<double, int, Index32>;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  ListSchedule schedule_;
};

}  // namespace

ListSchedule schedule_lists(std::span<const GraphNode> nodes, std::span<const double> seconds, int threads) {
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  const double worthwhile = std::min(total / (2 * seconds_to_join), static_cast<double>(nodes.size()));
  // Longer chunks save handing over, but hold up their successors. Past the last there is little to save.
  constexpr std::array fusions = {8 * seconds_to_hand_over, 20 * seconds_to_hand_over,
                                  50 * seconds_to_hand_over};
  const double shortest = std::ranges::min(seconds);
  std::optional<ListSchedule> best;
  for (const double fusion : fusions) {
    if (worthwhile < 2 || threads == 1) break;
    if (best && 2 * shortest > fusion) continue;
    ListSchedule shared =
        Simulation(nodes, seconds, static_cast<int>(std::min<double>(threads, worthwhile)), fusion).run();
    if (best && shared.seconds >= best->seconds) break;
    best = std::move(shared);
  }
  if (best && best->seconds + seconds_to_join < total) return std::move(*best);
  return Simulation(nodes, seconds, 1, fusions.back()).run();
}

}  // namespace tessera::detail
