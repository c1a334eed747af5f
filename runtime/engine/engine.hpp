#pragma once

#include "data/regions.hpp"
#include "engine/process.hpp"
#include "engine/submitter.hpp"
#include "mpi/exchange.hpp"

namespace tessera::detail {

/// The state behind a Runtime: it starts and stops the parts, and does the waits, which concern them all.
/// Data share it, so that they can outlive the Runtime safely.
class Engine {
 public:
  explicit Engine(const RuntimeOptions& options);
  /// Waits for every task, unregisters all data and shuts StarPU down.
  void stop() noexcept;
  static Engine& of(Runtime& runtime) { return *runtime.engine_; }

  const Machine& machine() const { return machine_; }
  Observer& observer() {
    ProcessClaim::refuse_if_inherited();
    return observer_;
  }
  MemoryPool& pool() {
    ProcessClaim::refuse_if_inherited();
    return *pool_;
  }
  const Allocator& allocator() const { return allocator_; }
  DataTable& data() { return data_; }
  Crew& crew() { return crew_; }
  Executor& executor() { return executor_; }
  Failures& failures() { return failures_; }
  Regions& regions() { return regions_; }
  Transfers& transfers() { return transfers_; }
  /// Null if the calling thread works with no other rank.
  Exchange* exchange() const { return exchange_ && !OnThisRank::active() ? exchange_.get() : nullptr; }
  /// The same even under OnThisRank, for a job of several ranks.
  Exchange& ranks() const { return *exchange_; }

  /// The one way in for every task.
  void submit(std::unique_ptr<Task> task, const TaskOptions& options);
  /// Other ranks must no longer count on these data.
  void stop_sharing(std::span<const DatumPointer> data);

  void wait();
  void wait(std::span<const DatumPointer> data, Fetch fetch);
  /// The same, but it reports no failure.
  void wait_for_values(std::span<const DatumPointer> data, Fetch fetch);
  void copy_to_gpu(std::span<const DatumPointer> data, int gpu);
  /// Each waits for the tasks of one scope.
  void wait_for_tasks(const ScopeState& scope);
  void fetch(const ScopeState& scope);
  std::exception_ptr take_failure(const ScopeState& scope);
  /// Throws Error in a task, inside Runtime::record, or in a child of fork.
  static void check_may_wait();
  /// Throws if a GPU has had a fault.
  void report_fault();
  void print_unreported_failures() noexcept;

 private:
  Engine(const RuntimeOptions& options, Job* job);
  Engine(const RuntimeOptions& options, Job* job, const Allowance& allowance);

  void check_own(std::span<const DatumPointer> data, const char* action) const;
  void wait_for_every_task();
  /// Those of one scope, or of all.
  void fetch_idle_data(const ScopeState* scope);

  std::optional<ProcessClaim> claim_{std::in_place};
  std::shared_ptr<spdlog::logger> log_;
  std::shared_ptr<const Profile> first_profile_;
  std::optional<Workers> workers_;
  Machine machine_;
  Observer observer_;
  Failures failures_;
  std::atomic<bool> fault_reported_ = false;
  std::shared_ptr<MemoryPool> pool_;
  /// The first slot is for brief tasks on the submitting thread.
  HostScratch scratch_;
  TaskDescriber describer_;
  Crew crew_;
  Activity activity_;
  Regions regions_;
  Transfers transfers_;
  DataTable data_;
  Allocator allocator_;
  Executor executor_;
  Submitter submitter_;
  std::unique_ptr<Exchange> exchange_;
};

}  // namespace tessera::detail
