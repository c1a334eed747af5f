#pragma once

#include "engine/executor.hpp"
#include "graph/capture.hpp"
#include "graph/list_schedule.hpp"

namespace tessera::detail {

/// Whether there is a flag, and it is set or invalid. Its value has to be at home.
bool ends_launch(const StopFlag& flag, Failures& failures);

/// Runs captured tasks on the threads of a Crew, for one launch at a time. The first plan goes by the cost
/// laws. The first rounds are timed for a better one, and so are later rounds once their length has changed.
class Replay {
 public:
  /// What a launch still has to do. A round runs every task once.
  struct Request {
    Index rounds = 0;
    StopFlag flag{};
  };

  /// Throws MemoryError if not even one thread's scratch space fits.
  Replay(Engine& engine, std::span<const CapturedWork::Submitted> tasks, std::span<const GraphNode> nodes);

  /// These three are SharedJob's. A launch ends early for a new plan, and then begins again.
  SharedJob::Demand begin(SharedJob& launch, const Request& request);
  SharedJob::Leaving work(int seat, bool may_give_way);
  void end(Request& request);
  /// What a thread reads first.
  const void* first_line() const { return &round_; }

 private:
  /// It has a cache line to itself.
  struct alignas(64) Counter {
    std::atomic<Index> value = 0;
  };

  void plan(std::vector<double> seconds);
  /// The next chunk of a list, if it is ready in that round and no other thread takes it first.
  std::optional<Index32> take(int list, Index round);
  std::optional<Index32> steal(int seat, Index round);
  bool is_taken(int list, Index round) const;
  bool are_all_taken(Index round) const;
  void run(Index32 chunk, int seat, Index round);
  void end_round(Index round);

  Crew& crew_;
  Executor& executor_;
  Failures& failures_;
  std::vector<const Buffer*> buffers_;
  std::vector<BoundTask> tasks_;
  std::span<const GraphNode> nodes_;
  /// One for each thread that may take part.
  std::vector<std::shared_ptr<std::byte>> scratch_;

  /// Of each task: what the plan goes by, and the least of the rounds that are being timed.
  std::vector<double> planned_seconds_;
  std::vector<double> timed_seconds_;
  Index rounds_to_time_ = 0;
  bool is_measured_ = false;
  ListSchedule schedule_;
  /// The tasks again, in its order.
  std::vector<BoundTask> in_order_;
  Index last_chunks_ = 0;

  /// Nothing is reset between rounds. A list's count goes on through them, and a chunk has the number of
  /// rounds in which it has run.
  std::vector<Counter> taken_;
  std::vector<Counter> done_;

  // What each launch changes is together, as every cache line that passes between cores delays it.
  alignas(64) std::atomic<Index> round_ = 0;
  std::atomic<Index> end_round_ = 0;
  SharedJob* launch_ = nullptr;
  const StopFlag* flag_ = nullptr;
  Index first_round_ = 0;
  std::chrono::steady_clock::time_point round_began_;
  bool is_timed_ = false;
  bool is_abandoned_ = false;
  bool was_stopped_ = false;
  /// The chunks without successors that the round still has to run. Whoever runs the last ends the round.
  alignas(64) std::atomic<Index> open_ends_ = 0;
};

}  // namespace tessera::detail
