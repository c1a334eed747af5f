#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include <spdlog/logger.h>

#include <tessera/runtime.hpp>

#include "machine/limits.hpp"
#include "mpi/job.hpp"

namespace tessera::detail {

/// Keeps OpenBLAS from using threads of its own, in the whole process, for as long as it lives.
class OneBlasThread {
 public:
  OneBlasThread();
  OneBlasThread(const OneBlasThread&) = delete;
  OneBlasThread& operator=(const OneBlasThread&) = delete;
  ~OneBlasThread();

 private:
  int callers_threads_;
};

/// StarPU from start to shutdown, as a guest: it prints nothing, takes no signals, and leaves the
/// environment, the caller's affinity and OpenBLAS's thread count as they were. It starts at rest.
/// If the application has started StarPU, its CPU workers are borrowed, and never paused.
class Workers {
 public:
  Workers(const RuntimeOptions& options, Job* job, const Allowance& allowance, const Profile& profile,
          spdlog::logger& log);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  const Machine& machine() const { return machine_; }
  bool awake() const { return awake_; }
  /// StarPU's number for the first of Machine::workers.
  static int first_id() { return first_id_; }
  /// Which of them the calling thread is. Negative if it is none.
  static int current();
  static bool inside_task() { return inside_brief_task || helps_job || starpu_worker_get_id() >= 0; }
  /// A brief task may run on a thread that is no worker.
  static inline thread_local bool inside_brief_task = false;
  /// And so may the tasks of a launch.
  static inline thread_local bool helps_job = false;

  /// Lets tasks run, with OpenBLAS on one thread.
  void wake();
  /// Lets StarPU run tasks and transfers, until the next rest.
  void drive();
  /// Nothing may be in progress.
  void rest();
  /// Any thread may call these, in pairs. Unless a pair is open or StarPU is being driven, every worker
  /// sleeps; otherwise StarPU keeps one spinning.
  void resume();
  void pause();

 private:
  static inline std::atomic<int> first_id_ = 0;

  Job* job_;
  Machine machine_;
  int idle_hook_ = -1;
  bool awake_ = false;
  bool is_driven_ = false;
  std::mutex pause_mutex_;
  int resumptions_ = 0;
  std::optional<OneBlasThread> while_awake_;
};

}  // namespace tessera::detail
