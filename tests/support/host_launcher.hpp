#pragma once

#include <barrier>
#include <thread>
#include <vector>

#include "codelets/qr/layout.hpp"

struct CUstream_st;

namespace tessera::test {

/// Runs a CUDA kernel's source on the host: one block after another, a thread for each of its threads.
struct HostLauncher {
  static constexpr int columns = 2;

  template <class N>
  struct Block {
    static constexpr int columns = HostLauncher::columns;
    static constexpr int lanes = 2;
    static constexpr int threads = columns * lanes;

    Index index() const { return block_index; }
    int thread() const { return thread_index; }
    void sync() const { barrier->arrive_and_wait(); }

    N* shared;
    Index block_index;
    int thread_index;
    std::barrier<>* barrier;
  };

  template <class Kernel>
  static void launch(CUstream_st* /*stream*/, Index blocks, const Kernel& kernel) {
    using N = typename Kernel::Element;
    std::vector<N> shared(qr::block_size * Block<N>::threads);
    std::barrier barrier(Block<N>::threads);
    std::vector<std::jthread> threads;
    threads.reserve(Block<N>::threads);
    for (int thread = 0; thread < Block<N>::threads; ++thread) {
      threads.emplace_back([&, thread] {
        for (Index index = 0; index < blocks; ++index) {
          Block<N> block{shared.data(), index, thread, &barrier};
          kernel(block);
          barrier.arrive_and_wait();
        }
      });
    }
  }
};

}  // namespace tessera::test
