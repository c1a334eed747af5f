#pragma once

#include <gtest/gtest.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include <tessera/runtime.hpp>

namespace tessera::test {

/// ctest runs the same tests with several values of TESSERA_TEST_THREADS.
inline RuntimeOptions runtime_options() {
  RuntimeOptions options;
  options.profile.emplace();  // Not the user's.
  if (const char* threads = std::getenv("TESSERA_TEST_THREADS")) options.threads = std::atoi(threads);
  if (const char* policy = std::getenv("TESSERA_TEST_POLICY")) options.policy = policy;
  return options;
}

/// Holds so many threads until all have come, to show that they run at once. Where a latch would hang, it
/// gives up.
class Meeting {
 public:
  explicit Meeting(int threads) : missing_(threads) {}

  void attend() {
    std::unique_lock lock(mutex_);
    --missing_;
    if (!changed_.wait_for(lock, std::chrono::minutes(1), [&] { return missing_ == 0 || is_given_up_; }))
      is_given_up_ = true;
    changed_.notify_all();
  }
  /// To be asked once they have all left.
  bool took_place() const { return missing_ == 0 && !is_given_up_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int missing_;
  bool is_given_up_ = false;
};

class RuntimeTest : public testing::Test {
 protected:
  RuntimeTest() {
    // A run that asks for separate memory nodes would prove nothing without them.
    if (std::getenv("STARPU_USE_NUMA") != nullptr) {
      EXPECT_GE(runtime.machine().memory_nodes, 2);
    }
  }

  Runtime runtime{runtime_options()};
};

}  // namespace tessera::test
