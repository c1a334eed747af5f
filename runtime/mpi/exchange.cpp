#include "mpi/exchange.hpp"

#include <algorithm>

namespace tessera::detail {
namespace {

/// A rank's copies may take this much, or this share of what it owns on average if that is more.
constexpr std::size_t least_room = std::size_t{16} << 20;
constexpr std::size_t room_divisor = 8;
/// A task goes to an input that is more than this many times as large as all that it writes.
constexpr std::size_t attraction = 4;
/// MPI counts a datatype's bytes in an int.
constexpr std::size_t largest_message = std::numeric_limits<int>::max();

}  // namespace

Exchange::Exchange(Job& job, const Allocator& memory, Submitter& submitter)
    : job_(job),
      memory_(memory),
      submitter_(submitter),
      rank_(job.rank()),
      ranks_(job.ranks()),
      copies_(ranks_),
      passed_(ranks_) {}

Traffic Exchange::traffic() const {
  const std::lock_guard lock(mutex_);
  return sent_;
}

void Exchange::check_rank(int rank) const {
  if (rank < 0 || rank >= ranks_)
    throw InputError(fmt::format("there is no rank {}; the job has {}, numbered from 0", rank, ranks_));
}

void Exchange::adopt(Datum& datum, int owner, bool whole) {
  const std::lock_guard lock(mutex_);
  datum.sharing = std::make_unique<Sharing>(Sharing{++adopted_, owner, whole, owner});
  owned_bytes_ += datum.home.bytes();
  job_.record(datum.home.bytes() * ranks_ + owner);
}

void Exchange::forget(std::span<const DatumPointer> data) {
  for (const DatumPointer& datum : data) {
    if (datum->sharing == nullptr) continue;
    const std::lock_guard lock(mutex_);
    drop_copies(*datum);
    to_write_back_.erase(datum->sharing->number);
    owned_bytes_ -= datum->home.bytes();
    datum->sharing.reset();
  }
}

bool Exchange::concerns(const Task& task, const TaskOptions& options) {
  return options.rank || std::ranges::any_of(task.accesses, [](const Task::Access& access) {
           return access.datum->sharing != nullptr;
         });
}

void Exchange::check_is_own(Task& task) const {
  for (const Task::Access& access : task.accesses) {
    const Sharing* const sharing = access.datum->sharing.get();
    if (sharing == nullptr) continue;
    if (sharing->owner != rank_) {
      throw InputError(fmt::format("task '{}' of rank {} alone was given a tile of rank {}", task.name(),
                                   rank_, sharing->owner));
    }
    task.shared = true;
  }
}

std::vector<Exchange::Use> Exchange::uses_of(const Task& task) {
  std::vector<Use> uses;
  for (const Task::Access& access : task.accesses) {
    auto use = std::ranges::find(uses, access.datum, &Use::datum);
    if (use == uses.end()) use = uses.insert(use, {access.datum, false, false});
    use->reads = use->reads || access.mode != Mode::write;
    use->writes = use->writes || access.mode != Mode::read;
  }
  return uses;
}

int Exchange::choose_rank(std::span<const Use> uses, const TaskOptions& options) {
  std::size_t written_bytes = 0;
  std::optional<int> writers_rank;
  const Datum* largest_input = nullptr;
  for (const auto& [datum, reads, writes] : uses) {
    // An Object cannot be sent, so every rank has to change its own.
    if (writes && datum->home.element_bytes == 0) return every_rank;
    if (writes) {
      written_bytes += datum->home.bytes();
      writers_rank = datum->sharing ? writers_rank.value_or(datum->sharing->owner) : every_rank;
    } else if (datum->sharing && (!largest_input || datum->home.bytes() > largest_input->home.bytes())) {
      largest_input = datum;
    }
  }
  if (options.rank) return *options.rank;
  if (largest_input && (!writers_rank || largest_input->home.bytes() > attraction * written_bytes))
    return largest_input->sharing->owner;
  return writers_rank.value_or(every_rank);
}

void Exchange::adopt_contribution(Datum& contribution, const Task& task, const Datum& target,
                                  const TaskOptions& options) {
  if (options.rank) check_rank(*options.rank);
  std::vector<Use> others = uses_of(task);
  std::erase_if(others, [](const Use& use) { return use.datum->sharing == nullptr; });
  int rank = choose_rank(others, options);
  if (rank == every_rank && target.sharing) rank = target.sharing->owner;
  if (rank != every_rank) adopt(contribution, rank, false);
}

void Exchange::submit(std::unique_ptr<Task> task, const TaskOptions& options) {
  if (Workers::inside_task()) throw Error("a task cannot submit one that uses data with an owner");
  if (options.rank) check_rank(*options.rank);
  const std::vector<Use> uses = uses_of(*task);
  const int chosen = choose_rank(uses, options);
  const std::lock_guard lock(mutex_);
  job_.record(chosen);
  task->shared = true;
  // From here on an exception would leave the ranks' accounts apart.
  try {
    for (int rank = std::max(chosen, 0); rank < (chosen == every_rank ? ranks_ : chosen + 1); ++rank) {
      std::size_t copies = 0;
      for (const Use& use : uses) {
        if (use.datum->sharing == nullptr) continue;
        provide(use, rank, options.priority);
        copies += use.datum->sharing->owner == rank ? 0 : 1;
      }
      make_room(rank, copies);
    }
    if (chosen == rank_ || chosen == every_rank) {
      for (Task::Access& access : task->accesses) access.datum = &held_here(*access.datum);
      submitter_.submit(std::move(task), options);
    }
    for (const Use& use : uses) {
      if (use.writes && use.datum->sharing) note_write(*use.datum, chosen);
      if (!use.writes || use.datum->sharing || chosen == every_rank) continue;
      for (int rank = 0; rank < ranks_; ++rank) move(*use.datum, chosen, rank, options.priority);
    }
  } catch (const std::exception& error) {
    job_.fail(error.what(), 1);
  }
}

void Exchange::provide(const Use& use, int rank, int priority) {
  Datum& datum = *use.datum;
  Sharing& sharing = *datum.sharing;
  to_write_back_.try_emplace(sharing.number, &datum);
  job_.record(2 * sharing.number + (use.writes ? 1 : 0));
  if (rank == sharing.owner) {
    if (use.reads) return_to_owner(datum, priority);
    return;
  }
  Copies& copies = copies_[rank];
  if (const auto known = sharing.copies.find(rank); known != sharing.copies.end())
    return copies.tiles.splice(copies.tiles.end(), copies.tiles, known->second);
  sharing.copies[rank] = copies.tiles.insert(copies.tiles.end(), &datum);
  copies.bytes += datum.home.bytes();
  if (rank == rank_) {
    Buffer shape = datum.home;
    std::shared_ptr<std::byte> memory = memory_.allocate(shape.bytes());
    shape.data = memory.get();
    shape.stride = shape.rows;
    sharing.copy = memory_.data.add(shape, datum.place, false, std::move(memory));
  }
  if (use.reads) move(datum, sharing.source, rank, priority);
}

void Exchange::note_write(Datum& datum, int rank) {
  Sharing& sharing = *datum.sharing;
  sharing.is_gathered = false;
  sharing.source = rank == every_rank ? sharing.owner : rank;
  if (rank == every_rank) return;
  for (auto copy = sharing.copies.begin(); copy != sharing.copies.end();) {
    if (const int holder = copy++->first; holder != rank) drop_copy(datum, holder);
  }
}

void Exchange::make_room(int rank, std::size_t spared) {
  const std::size_t room = std::max(least_room, owned_bytes_ / ranks_ / room_divisor);
  for (const Copies& copies = copies_[rank]; copies.bytes > room && copies.tiles.size() > spared;) {
    Datum& oldest = *copies.tiles.front();
    if (oldest.sharing->source == rank) return_to_owner(oldest);
    drop_copy(oldest, rank);
  }
}

void Exchange::return_to_owner(Datum& datum, int priority) {
  Sharing& sharing = *datum.sharing;
  move(datum, std::exchange(sharing.source, sharing.owner), sharing.owner, priority);
}

void Exchange::drop_copy(Datum& datum, int rank) {
  Sharing& sharing = *datum.sharing;
  copies_[rank].tiles.erase(sharing.copies.extract(rank).mapped());
  copies_[rank].bytes -= datum.home.bytes();
  if (rank != rank_) return;
  const DatumPointer copy = std::move(sharing.copy);
  memory_.data.release({&copy, 1});
}

void Exchange::drop_copies(Datum& datum) {
  while (!datum.sharing->copies.empty()) drop_copy(datum, datum.sharing->copies.begin()->first);
}

void Exchange::claim(std::span<const DatumPointer> data, bool may_change) {
  const std::lock_guard lock(mutex_);
  for (const DatumPointer& datum : data) {
    if (datum->sharing == nullptr) continue;
    provide({datum.get(), true, may_change}, datum->sharing->owner, 1);
    if (may_change) note_write(*datum, datum->sharing->owner);
  }
}

void Exchange::write_back(Datum& datum) {
  Sharing& sharing = *datum.sharing;
  to_write_back_.erase(sharing.number);
  return_to_owner(datum);
  drop_copies(datum);
  if (std::exchange(sharing.is_gathered, true) || !sharing.whole) return;
  for (int rank = 0; rank < ranks_; ++rank) move(datum, sharing.owner, rank, 0);
}

void Exchange::write_back(std::span<const DatumPointer> data) {
  {
    const std::lock_guard lock(mutex_);
    for (const DatumPointer& datum : data) {
      if (datum->sharing) write_back(*datum);
    }
  }
  job_.compare_history();
}

void Exchange::write_back_all() {
  {
    const std::lock_guard lock(mutex_);
    while (!to_write_back_.empty()) write_back(*to_write_back_.begin()->second);
  }
  job_.compare_history();
}

Datum& Exchange::held_here(Datum& datum) {
  return datum.sharing && datum.sharing->copy ? *datum.sharing->copy : datum;
}

void Exchange::move(Datum& datum, int from, int to, int priority) {
  if (from == to || datum.home.bytes() == 0) return;
  // With the history as the tag, ranks that have gone apart take no message for another.
  const auto tag = static_cast<std::int64_t>(job_.record(from * ranks_ + to) >> 1);
  if (from == rank_ || to == rank_) post(held_here(datum), from, to, tag, priority);
}

void Exchange::pass(Datum& datum, int from, int to, int priority) {
  if (datum.home.bytes() == 0 && datum.home.copier == nullptr) return;
  const std::lock_guard lock(mutex_);
  post(datum, from, to, passed_[from == rank_ ? to : from]++, priority);
}

void Exchange::pass(std::span<std::byte> bytes, int from, int to) {
  to == every_rank ? job_.network().broadcast(bytes, from) : job_.network().pass(bytes, from, to);
  const std::lock_guard lock(mutex_);
  if (from == rank_) sent_ = {sent_.messages + 1, sent_.bytes + bytes.size()};
}

void Exchange::post(Datum& datum, int from, int to, std::int64_t tag, int priority) {
  const std::size_t bytes = datum.home.bytes();
  if (bytes > largest_message)
    job_.fail(fmt::format("a tile of {} cannot be sent; use tiles under 2 GB", format_bytes(bytes)), 1);
  if (from == rank_) sent_ = {sent_.messages + 1, sent_.bytes + bytes};
  submitter_.post(
      job_.network(), datum,
      {.peer = from == rank_ ? to : from, .tag = tag, .priority = priority, .sending = from == rank_});
}

}  // namespace tessera::detail
