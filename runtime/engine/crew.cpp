#include "engine/crew.hpp"

#include <algorithm>
#include <thread>

namespace tessera::detail {
namespace {

/// A helper that is ending a task keeps the first successor here, as it is about to take its next anyway.
thread_local Task** successor_slot = nullptr;
/// The job that this thread is submitting in Crew::follow; and the same if it was ready, and has seated it.
thread_local const SharedJob* coming_job = nullptr;
thread_local SharedJob* followed_job = nullptr;

/// After a single task, a helper may be on the core of the thread that submits.
Spin linger_after_task() {
  return Spin(Spin::Microseconds(0), Spin::Microseconds(100));
}

}  // namespace

Crew::Crew(Workers& workers, const TaskDescriber& describer)
    : workers_(workers),
      describer_(describer),
      threads_(workers.machine().threads),
      shares_jobs_(workers.machine().replays_graphs()),
      queues_tasks_(shares_jobs_ && workers.machine().policy == "direct"),
      members_(threads_) {
  idle_.reserve(threads_);
}

void Crew::make_room(Index tasks) {
  if (tasks <= room_ || !shares_jobs_) return;
  const Lock lock(lock_);
  queue_.reserve(2 * tasks);
  jobs_.reserve(2 * tasks);
  room_ = 2 * tasks;
}

void Crew::enqueue(Task& task) {
  queue_.push_back({task.priority, ++tickets_, &task});
  std::push_heap(queue_.begin(), queue_.end());
}

void Crew::start(Task& task, starpu_task* description) noexcept {
  if (SharedJob* const job = task.job) {
    const SharedJob::Demand demand = job->begin();
    Lock lock(lock_);
    open(*job, demand, job == coming_job);
    return summon(lock);
  }
  if (!takes(task)) {
    if (shares_jobs_) ++left_to_starpu_;
    return describer_.start(task, description);
  }
  if (successor_slot != nullptr) {
    *std::exchange(successor_slot, nullptr) = &task;
    return;
  }
  Lock lock(lock_);
  enqueue(task);
  summon(lock);
}

void Crew::open(SharedJob& job, SharedJob::Demand demand, bool waiter_is_certain) {
  const bool is_worker = Workers::current() >= 0;
  if (!is_worker) waiters_processor_ = sched_getcpu();
  job.seats_ = demand.seats;
  job.is_exhausted_ = job.is_stalled = false;
  job.expects_waiter_ = waiter_is_certain || (demand.is_short && (!is_worker || waiters_ > 0));
  job.keeps_first_seat_ = job.expects_waiter_ && demand.seats > 1;
  job.ticket_ = ++tickets_;
  if (waiter_is_certain) {
    job.taken_[0] = true;
    job.present_ = 1;
    followed_job = &job;
    coming_job = nullptr;
  }
  jobs_.push_back(&job);
  if (job.expects_waiter_) ++short_jobs_;
  ++openings_;
}

void Crew::recall(SharedJob& job) {
  Lock lock(lock_);
  job.is_stalled = false;
  summon(lock);
}

bool Crew::is_shunned(int worker, const SharedJob& job) const {
  return job.expects_waiter_ && worker == shunned_worker();
}

int Crew::shunned_worker() const {
  if (threads_ == 1 || !queue_.empty() || !std::ranges::all_of(jobs_, &SharedJob::expects_waiter_)) return -1;
  const auto member = std::ranges::find(members_, waiters_processor_, &Member::processor);
  return member != members_.end() && waiters_processor_ >= 0 ? static_cast<int>(member - members_.begin())
                                                             : -1;
}

void Crew::summon(Lock& lock) {
  auto wanted = std::ssize(queue_);
  std::int64_t highest = queue_.empty() ? no_priority : queue_.front().priority, unattended = highest;
  for (const SharedJob* job : jobs_) {
    if (job->wanted_helpers() == 0) continue;
    wanted += job->wanted_helpers();
    highest = std::max<std::int64_t>(highest, job->priority);
    if (job->present_ == 0) unattended = std::max<std::int64_t>(unattended, job->priority);
  }
  const int shunned = wanted > 0 ? shunned_worker() : -1;
  // A restricted helper may never start, if the only free worker is the one that it has to avoid.
  const int called = shunned >= 0 ? called_ : called_ - restricted_;
  wanted -= signalled_ + called;
  for (auto k = std::ssize(idle_) - 1; k >= 0 && wanted > 0; --k) {
    if (idle_[k] == shunned) continue;
    Member& member = members_[idle_[k]];
    if (!jobs_.empty()) {
      member.hints[0].store(jobs_.back(), std::memory_order_relaxed);
      member.hints[1].store(jobs_.back()->first_line, std::memory_order_relaxed);
      member.hints[2].store(jobs_.back()->scope.get(), std::memory_order_relaxed);
    }
    member.is_signalled.store(true, std::memory_order_release);
    idle_.erase(idle_.begin() + k);
    ++signalled_;
    --wanted;
  }
  const int absent = threads_ - present_ - called - (shunned >= 0 && !members_[shunned].is_present ? 1 : 0);
  const auto calls = static_cast<int>(std::max<Index>(std::min<Index>(wanted, absent), 0));
  if (const std::int64_t unserved = wanted > calls ? unattended : no_priority; unserved != unserved_priority_)
    unserved_priority_ = unserved;
  if (calls == 0) return;
  called_ += calls;
  helpers_ += calls;
  if (shunned >= 0) restricted_ += calls;
  lock.unlock();
  for (int k = 0; k < calls; ++k) {
    workers_.resume();
    describer_.start(*this, static_cast<int>(highest), shunned);
  }
  lock.lock();
}

void Crew::serve(bool was_restricted) {
  const int worker = Workers::current();
  Member& self = members_[worker];
  Lock lock(lock_);
  --called_;
  if (was_restricted) --restricted_;
  ++present_;
  self.is_present = true;
  Spin linger;
  while (true) {
    if (const int processor = sched_getcpu(); processor != self.processor) self.processor = processor;
    if (take_turn(lock, worker, linger)) {
      if (left_to_starpu_ > 0) break;
    } else if (!wait_for_signal(lock, worker, linger)) {
      break;
    }
  }
  --present_;
  self.is_present = false;
  summon(lock);
  workers_.pause();
  --helpers_;
}

bool Crew::take_turn(Lock& lock, int worker, Spin& linger) {
  Turn best = queue_.empty() ? Turn() : queue_.front();
  for (SharedJob* job : jobs_) {
    const Turn turn{job->priority, job->ticket_, job};
    if (job->wanted_helpers() > 0 && !is_shunned(worker, *job) && (best.task == nullptr || best < turn))
      best = turn;
  }
  if (best.task == nullptr) return false;

  if (SharedJob* const job = best.task->job) {
    int& seat = members_[worker].last_seat;
    const auto is_free = [&](int k) { return !job->taken_[k] && (k > 0 || !job->keeps_first_seat_); };
    if (seat >= job->seats_ || !is_free(seat)) {
      for (seat = job->seats_ - 1; !is_free(seat);) --seat;
    }
    job->taken_[seat] = true;
    ++job->present_;
    sit(lock, *job, seat, true);
    linger = Spin();
    return true;
  }
  std::pop_heap(queue_.begin(), queue_.end());
  queue_.pop_back();
  summon(lock);
  lock.unlock();
  TaskRunner& runner = *best.task->runner;
  runner.run_at_home(*best.task);
  Task* successor = nullptr;
  successor_slot = &successor;
  runner.finish(std::unique_ptr<Task>(best.task));
  successor_slot = nullptr;
  lock.lock();
  if (successor != nullptr) enqueue(*successor);
  linger = linger_after_task();
  return true;
}

bool Crew::wait_for_signal(Lock& lock, int worker, Spin& linger) {
  if (is_dismissed_ || (!jobs_.empty() && worker == shunned_worker())) return false;
  std::atomic<bool>& is_signalled = members_[worker].is_signalled;
  idle_.push_back(worker);
  lock.unlock();
  while (!is_signalled.load(std::memory_order_acquire) &&
         left_to_starpu_.load(std::memory_order_relaxed) == 0 && linger.again()) {
  }
  const auto& [job, first_line, scope] = members_[worker].hints;
  prefetch(job.load(std::memory_order_relaxed), sizeof(SharedJob) + 64);
  prefetch(first_line.load(std::memory_order_relaxed), 1);
  prefetch(scope.load(std::memory_order_relaxed), 64);
  prefetch(&lock_, 192);
  lock.lock();
  if (!is_signalled) {
    std::erase(idle_, worker);
    return false;
  }
  is_signalled.store(false, std::memory_order_relaxed);
  --signalled_;
  // The work may be gone, but more is likely.
  linger.restart();
  return true;
}

void Crew::sit(Lock& lock, SharedJob& job, int seat, bool is_helper) {
  if (!queue_.empty() || unserved_priority_.load(std::memory_order_relaxed) != no_priority) summon(lock);
  lock.unlock();
  Workers::helps_job = !is_helper;
  const SharedJob::Leaving leaving = job.work_in(seat, is_helper);
  Workers::helps_job = false;
  // The last to leave ends the job, and its data's counts are best left in the cache of the waiter.
  if (!is_helper && leaving == SharedJob::Leaving::exhausted) {
    for (Spin spin; job.present_.load(std::memory_order_relaxed) > 1 && spin.again();) {
    }
  }
  lock.lock();
  job.taken_[seat] = false;
  job.is_exhausted_ = job.is_exhausted_ || leaving == SharedJob::Leaving::exhausted;
  if (leaving == SharedJob::Leaving::giving_way) job.ticket_ = ++tickets_;
  if (--job.present_ > 0 || !job.is_exhausted_) {
    if (job.present_ == 0) job.is_stalled = false;
    if (!is_helper) expect_no_waiter(job);
    return;
  }

  std::erase(jobs_, &job);
  const bool was_short = job.expects_waiter_;
  ++ending_jobs_;
  lock.unlock();
  if (job.end()) {
    start(job, nullptr);
  } else {
    job.runner->finish(std::unique_ptr<Task>(&job));
  }
  lock.lock();
  if (was_short) --short_jobs_;
  --ending_jobs_;
}

void Crew::expect_no_waiter(SharedJob& job) {
  if (job.expects_waiter_) --short_jobs_;
  job.expects_waiter_ = job.keeps_first_seat_ = false;
}

void Crew::follow(const SharedJob& coming, const std::function<void()>& submit) {
  coming_job = &coming;
  try {
    submit();
  } catch (...) {
    coming_job = nullptr;
    throw;
  }
  coming_job = nullptr;
  SharedJob* const job = std::exchange(followed_job, nullptr);
  if (job == nullptr) return;
  Lock lock(lock_);
  sit(lock, *job, 0, false);
  summon(lock);
}

void Crew::help_until(const std::function<bool()>& condition, Awaited awaited) {
  if (short_jobs_ == 0) return;
  const auto is_awaited = [&](const SharedJob* job) {
    return job->expects_waiter_ && (awaited.scope == nullptr || awaited.scope == job->scope.get()) &&
           (awaited.datum == nullptr || job->uses(*awaited.datum));
  };
  Lock lock(lock_);
  ++waiters_;
  for (Spin spin; !condition();) {
    const auto found = std::ranges::find_if(jobs_, is_awaited);
    if (found != jobs_.end() && !(*found)->taken_[0] && !(*found)->is_exhausted_) {
      (*found)->taken_[0] = true;
      ++(*found)->present_;
      sit(lock, **found, 0, false);
      spin.restart();
      continue;
    }
    if (found == jobs_.end() && ending_jobs_ == 0) break;
    const std::uint64_t openings = openings_;
    lock.unlock();
    while (short_jobs_ > 0 && openings_ == openings && !condition() && spin.again()) {
    }
    lock.lock();
    if (short_jobs_ == 0 || spin.waited() >= Spin::usual_limit) break;
  }
  --waiters_;
  if (!condition()) {
    for (SharedJob* job : jobs_) {
      if (!job->keeps_first_seat_ || !job->taken_[0]) expect_no_waiter(*job);
    }
  }
  summon(lock);
  lock.unlock();
  // The caller is to find the runtime idle, if it is.
  for (Spin spin; ending_jobs_ > 0 && spin.again();) {
  }
}

void Crew::dismiss() {
  Lock lock(lock_);
  is_dismissed_ = true;
  for (const int worker : idle_) members_[worker].is_signalled = true;
  signalled_ += static_cast<int>(idle_.size());
  idle_.clear();
  while (helpers_ > 0) {
    lock.unlock();
    std::this_thread::yield();
    lock.lock();
  }
}

}  // namespace tessera::detail
