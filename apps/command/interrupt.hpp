#pragma once

#include <semaphore.h>

#include <chrono>
#include <csignal>
#include <future>
#include <stop_token>
#include <thread>

namespace tessera::command {

/// Ends the process as Ctrl-C does, so that a shell's loop ends too.
inline void die_of_interrupt() {
  std::signal(SIGINT, SIG_DFL);
  std::raise(SIGINT);
}

/// While it lives, Ctrl-C requests a stop. Work that has not stopped a second later is killed.
class Interrupt {
 public:
  Interrupt() {
    sem_init(&wake_, 0, 0);
    // A handler may do little more than post a semaphore.
    watcher_ = std::thread([this, ended = ended_.get_future()] {
      while (sem_wait(&wake_) != 0) {
      }
      if (!is_interrupted_) return;
      source_.request_stop();
      if (ended.wait_for(std::chrono::seconds(1)) == std::future_status::timeout) die_of_interrupt();
    });
    sigaction(SIGINT, nullptr, &previous_);
    if (previous_.sa_handler == SIG_IGN) return;
    std::signal(SIGINT, [](int /*signal*/) {
      is_interrupted_ = true;
      sem_post(&wake_);
    });
  }
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt() {
    sigaction(SIGINT, &previous_, nullptr);
    ended_.set_value();
    sem_post(&wake_);
    watcher_.join();
    if (is_interrupted_ && std::uncaught_exceptions() == 0) die_of_interrupt();
  }

  std::stop_token token() const { return source_.get_token(); }

 private:
  static inline sem_t wake_;
  static inline std::atomic<bool> is_interrupted_ = false;
  struct sigaction previous_ {};
  std::stop_source source_;
  std::promise<void> ended_;
  std::thread watcher_;
};

}  // namespace tessera::command
