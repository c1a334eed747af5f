#pragma once

#include <list>
#include <map>
#include <mutex>

#include "engine/submitter.hpp"
#include "mpi/job.hpp"

namespace tessera::detail {

/// Says where each task runs, and which tiles StarPU-MPI must therefore move. Every rank sees every task and
/// keeps the same account of all ranks' copies, so senders and receivers agree without asking one another.
///
/// A rank keeps a copy until the tile changes elsewhere, or its room is needed. A tile that is written away
/// from its owner goes back only then, or when the owner needs it.
class Exchange {
 public:
  Exchange(Job& job, const Allocator& memory, Submitter& submitter);

  Job& job() const { return job_; }
  Traffic traffic() const;
  /// Throws InputError unless there is such a rank.
  void check_rank(int rank) const;

  /// `whole` is as in Sharing.
  void adopt(Datum& datum, int owner, bool whole);
  void forget(std::span<const DatumPointer> data);

  /// Whether the task is of any concern to other ranks.
  static bool concerns(const Task& task, const TaskOptions& options);
  void submit(std::unique_ptr<Task> task, const TaskOptions& options);
  /// For a task under OnThisRank. Throws InputError if it has another rank's tile.
  void check_is_own(Task& task) const;
  /// Gives a task's contribution to a reduction to the rank that has most of the task's other data.
  void adopt_contribution(Datum& contribution, const Task& task, const Datum& target,
                          const TaskOptions& options);

  /// Has the owners get the latest values. If those may then change, the copies are dropped.
  void claim(std::span<const DatumPointer> data, bool may_change);
  /// Queues what a wait promises: values at their owners, and on every rank if it has the whole array.
  void write_back(std::span<const DatumPointer> data);
  void write_back_all();

  /// For the ends of a message that the others do not see; see messages.hpp. Bytes may go to every_rank.
  void pass(Datum& datum, int from, int to, int priority);
  void pass(std::span<std::byte> bytes, int from, int to);

 private:
  struct Use {
    Datum* datum;
    bool reads;
    bool writes;
  };
  /// The tiles that one rank has copies of, the least recently used first.
  struct Copies {
    std::list<Datum*> tiles;
    std::size_t bytes = 0;
  };

  static std::vector<Use> uses_of(const Task& task);
  static int choose_rank(std::span<const Use> uses, const TaskOptions& options);
  void provide(const Use& use, int rank, int priority);
  void note_write(Datum& datum, int rank);
  void make_room(int rank, std::size_t spared);
  void return_to_owner(Datum& datum, int priority = 0);
  void drop_copy(Datum& datum, int rank);
  void drop_copies(Datum& datum);
  void write_back(Datum& datum);

  /// This rank's copy, if it has one.
  static Datum& held_here(Datum& datum);
  void move(Datum& datum, int from, int to, int priority);
  void post(Datum& datum, int from, int to, std::int64_t tag, int priority);

  Job& job_;
  const Allocator& memory_;
  Submitter& submitter_;
  const int rank_;
  const int ranks_;

  mutable std::mutex mutex_;
  std::uint64_t adopted_ = 0;
  std::size_t owned_bytes_ = 0;
  std::vector<Copies> copies_;
  /// By Sharing::number, those that have been used since a wait last wrote them back.
  std::map<std::uint64_t, Datum*> to_write_back_;
  /// For each other rank, how many tiles pass has sent it or taken from it.
  std::vector<std::int64_t> passed_;
  Traffic sent_;
};

}  // namespace tessera::detail
