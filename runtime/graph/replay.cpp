#include "graph/replay.hpp"

#include "engine/engine.hpp"
#include "engine/scope_state.hpp"

namespace tessera::detail {
namespace {

/// The first round is cold, and any one may be interrupted.
constexpr Index first_timed_rounds = 3, later_timed_rounds = 2;
constexpr double least_task_seconds = 10e-9;

double seconds_since(Clock::time_point start, Clock::time_point now = Clock::now()) {
  return std::chrono::duration<double>(now - start).count();
}

/// Gives tasks of one codelet that took about as long their middle time. Their differences come from the
/// cache misses of the last plan, and a plan that balanced those would scatter the data.
std::vector<double> evened_out(std::span<const BoundTask> tasks, std::vector<double> seconds) {
  constexpr double near_factor = 1.05, near_seconds = 0.3e-6;
  std::vector<std::tuple<const CodeletInfo*, double, std::size_t>> sorted(tasks.size());
  for (std::size_t t = 0; t < tasks.size(); ++t) sorted[t] = {&tasks[t].task->info(), seconds[t], t};
  std::ranges::sort(sorted);
  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto end = std::ranges::upper_bound(
        first, sorted.end(),
        std::tuple(std::get<0>(*first), near_factor * std::get<1>(*first) + near_seconds, std::size_t{0}));
    const double middle = std::max(std::get<1>(first[(end - first) / 2]), least_task_seconds);
    for (; first != end; ++first) seconds[std::get<2>(*first)] = middle;
  }
  return seconds;
}

}  // namespace

bool ends_launch(const StopFlag& flag, Failures& failures) {
  return flag.datum != nullptr && (failures.is_invalid(*flag.datum) || flag.is_set(flag.datum->home.data));
}

Replay::Replay(Engine& engine, std::span<const CapturedWork::Submitted> tasks,
               std::span<const GraphNode> nodes)
    : crew_(engine.crew()),
      executor_(engine.executor()),
      failures_(engine.failures()),
      nodes_(nodes),
      rounds_to_time_(first_timed_rounds) {
  // A task that states no work may take any time, so it is not fused before it has been timed.
  constexpr double unknown_seconds = 20e-6;
  std::vector<double> seconds;
  std::size_t scratch_bytes = 0;
  for (const CapturedWork::Submitted& each : tasks) {
    for (const Task::Access& access : each.task->accesses) buffers_.push_back(&access.datum->home);
  }
  for (std::size_t first = 0; const CapturedWork::Submitted& each : tasks) {
    tasks_.push_back({each.task.get(), std::span(buffers_).subspan(first, each.task->accesses.size())});
    first += each.task->accesses.size();
    seconds.push_back(
        std::max(engine.observer().predict(*each.task).value_or(unknown_seconds), least_task_seconds));
    scratch_bytes = std::max(scratch_bytes, each.task->scratch_bytes);
  }
  timed_seconds_.assign(tasks.size(), INFINITY);
  const auto threads = std::min<Index>({engine.machine().threads, std::ssize(tasks), SharedJob::most_seats});
  // Further threads leave as much memory as they take.
  do {
    scratch_.push_back(scratch_bytes > 0 ? engine.allocator().allocate(scratch_bytes) : nullptr);
  } while (std::ssize(scratch_) < threads &&
           (scratch_.size() + 1) * scratch_bytes <= engine.pool().bytes_left());
  plan(std::move(seconds));
}

void Replay::plan(std::vector<double> seconds) {
  ListSchedule schedule = schedule_lists(nodes_, seconds, static_cast<int>(scratch_.size()));
  std::vector<Counter> taken(schedule.lists.size()), done(schedule.chunks.size());
  in_order_.resize(tasks_.size());
  std::ranges::transform(schedule.order, in_order_.begin(), [&](Index32 t) { return tasks_[t]; });
  planned_seconds_ = std::move(seconds);
  schedule_ = std::move(schedule);
  taken_ = std::move(taken);
  done_ = std::move(done);
  open_ends_ = last_chunks_ =
      std::ranges::count(schedule_.chunks, false, &ListSchedule::Chunk::has_successors);
  round_ = 0;
}

SharedJob::Demand Replay::begin(SharedJob& launch, const Request& request) {
  // Beyond this, the workers' waking is lost in the whole.
  constexpr double longest_short_job = 2e-3;
  launch_ = &launch;
  flag_ = &request.flag;
  is_timed_ = rounds_to_time_ > 0;
  is_abandoned_ = ends_launch(*flag_, failures_);
  first_round_ = round_.load(std::memory_order_relaxed);
  const Index most = is_timed_ ? rounds_to_time_ : std::numeric_limits<Index32>::max();
  const Index rounds = is_abandoned_ ? 0 : std::min(request.rounds, most);
  end_round_.store(first_round_ + rounds, std::memory_order_relaxed);
  round_began_ = Clock::now();
  return {rounds > 0 ? static_cast<int>(schedule_.lists.size()) : 1,
          is_measured_ && schedule_.seconds * static_cast<double>(rounds) < longest_short_job};
}

bool Replay::is_taken(int list, Index round) const {
  return taken_[list].value.load(std::memory_order_relaxed) >=
         (round + 1) * std::ssize(schedule_.lists[list]);
}

bool Replay::are_all_taken(Index round) const {
  for (int list = 0; list < std::ssize(schedule_.lists); ++list) {
    if (!is_taken(list, round)) return false;
  }
  return true;
}

std::optional<Index32> Replay::take(int list, Index round) {
  const std::vector<Index32>& chunks = schedule_.lists[list];
  Index count = taken_[list].value.load(std::memory_order_relaxed);
  const Index place = count - round * std::ssize(chunks);
  if (place >= std::ssize(chunks)) return std::nullopt;
  for (const Index32 earlier : schedule_.chunks[chunks[place]].predecessors) {
    if (done_[earlier].value <= round) return std::nullopt;
  }
  if (!taken_[list].value.compare_exchange_strong(count, count + 1, std::memory_order_relaxed))
    return std::nullopt;
  return chunks[place];
}

std::optional<Index32> Replay::steal(int seat, Index round) {
  const auto lists = static_cast<int>(schedule_.lists.size());
  for (int k = 1; k < lists; ++k) {
    if (const std::optional<Index32> chunk = take((seat + k) % lists, round)) return chunk;
  }
  return std::nullopt;
}

SharedJob::Leaving Replay::work(int seat, bool may_give_way) {
  // A list's own thread has its data in the cache, and is left this long to take them.
  constexpr std::chrono::microseconds patience(1);
  SharedJob& launch = *launch_;
  const auto has_rival = [&] { return may_give_way && crew_.has_rival(launch.priority); };
  bool has_stolen = false, is_leaving = false;
  for (Spin spin;;) {
    const Index round = round_;
    const Index end = end_round_.load(std::memory_order_relaxed);
    if (round >= end) return SharedJob::Leaving::exhausted;
    const bool has_no_more = round + 1 == end && is_taken(seat, round);
    std::optional<Index32> chunk = take(seat, round);
    if (!chunk && (has_stolen || has_no_more || is_leaving || spin.waited() > patience)) {
      chunk = steal(seat, round);
      has_stolen = chunk.has_value();
    }
    if (chunk) {
      Index ends = 0;
      for (; chunk; chunk = has_rival() ? std::nullopt : take(seat, round)) {
        run(*chunk, seat, round);
        ends += schedule_.chunks[*chunk].has_successors ? 0 : 1;
        if (launch.is_stalled) crew_.recall(launch);
      }
      if (ends > 0 && open_ends_.fetch_sub(ends) == ends) end_round(round);
      if (has_rival()) return SharedJob::Leaving::giving_way;
      spin.restart();
      is_leaving = false;
    } else if (has_no_more && are_all_taken(round)) {
      return SharedJob::Leaving::exhausted;
    } else if (is_leaving) {
      return SharedJob::Leaving::stalled;
    } else if (!spin.again() || has_rival()) {
      // It looks once more after saying so, or a chunk that ends meanwhile would recall nobody.
      launch.is_stalled = is_leaving = true;
    }
  }
}

void Replay::run(Index32 chunk, int seat, Index round) {
  const Index32 first = schedule_.chunks[chunk].first, end = schedule_.chunks[chunk].end;
  const auto run_tasks = [&](Index32 place, Index32 count) {
    executor_.run_in_launch(std::span(in_order_).subspan(place, count), *launch_, scratch_[seat].get());
  };
  // A large graph is not in the cache. A task's arguments lie after it.
  for (const BoundTask& bound : std::span(in_order_).subspan(first, end - first)) {
    prefetch(bound.task, sizeof(Task) + 128);
    prefetch(static_cast<const void*>(bound.buffers.data()), 1);
  }
  if (is_timed_) {
    Clock::time_point start = Clock::now();
    for (Index32 place = first; place < end; ++place) {
      run_tasks(place, 1);
      const Clock::time_point now = Clock::now();
      double& seconds = timed_seconds_[schedule_.order[place]];
      seconds = std::min(seconds, seconds_since(std::exchange(start, now), now));
    }
  } else {
    run_tasks(first, end - first);
  }
  if (schedule_.chunks[chunk].has_successors) done_[chunk].value = round + 1;
}

void Replay::end_round(Index round) {
  constexpr double far = 4, seconds_to_wake = 100e-6;
  const Clock::time_point now = Clock::now();
  const double seconds = seconds_since(std::exchange(round_began_, now), now);
  const bool is_surprising = !is_timed_ && (seconds > far * schedule_.seconds + seconds_to_wake ||
                                            far * seconds < schedule_.seconds);
  if (is_surprising) rounds_to_time_ = later_timed_rounds;
  // Once a whole round has been cancelled, another would change nothing.
  is_abandoned_ = ends_launch(*flag_, failures_) || std::exchange(was_stopped_, launch_->scope->is_stopped());
  if (is_abandoned_ || is_surprising) end_round_.store(round + 1, std::memory_order_relaxed);
  open_ends_.store(last_chunks_, std::memory_order_relaxed);
  round_ = round + 1;
  if (launch_->is_stalled) crew_.recall(*launch_);
}

void Replay::end(Request& request) {
  const Index rounds = round_.load(std::memory_order_relaxed) - first_round_;
  request.rounds = is_abandoned_ ? 0 : request.rounds - rounds;
  if (request.rounds == 0) was_stopped_ = false;
  if (!is_timed_ || rounds == 0) return;
  rounds_to_time_ -= rounds;
  if (rounds_to_time_ > 0 && is_measured_) return;

  is_measured_ = true;
  try {
    constexpr double change_worth_a_plan = 0.1;
    std::vector<double> seconds = evened_out(tasks_, timed_seconds_);
    double change = 0, total = 0;
    for (std::size_t t = 0; t < seconds.size(); ++t) {
      change += std::abs(seconds[t] - planned_seconds_[t]);
      total += seconds[t];
    }
    if (change > change_worth_a_plan * total) plan(std::move(seconds));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the old plan still holds
  }
  if (rounds_to_time_ == 0) std::ranges::fill(timed_seconds_, INFINITY);
}

}  // namespace tessera::detail
