// faulty_job FAULT: passes a number round the ranks for a long time, until the last one has that fault.

#include <csignal>

#include <tessera/runtime.hpp>

using namespace tessera;

int main(int /*argc*/, char** argv) try {
  const std::string fault = argv[1];
  Runtime runtime;
  const bool is_last = runtime.rank() == runtime.ranks() - 1;
  TiledMatrix<int> ring(runtime, Partition(runtime.ranks(), 1), Partition(1),
                        block_cyclic(runtime.ranks(), 1));
  const Codelet pass("pass", [&](In<int> from, Out<int> to) {
    to[0] = from[0] + 1;
    if (!is_last || to[0] < 100) return;
    if (fault == "killed") std::raise(SIGKILL);
    if (fault == "task") throw std::runtime_error("the number is too large");
  });
  for (Index step = 0; step < 100'000'000; ++step) {
    if (is_last && step == 100 && fault == "thrown") throw std::runtime_error("the disk is full");
    if (is_last && step == 100 && fault == "skipped") continue;
    runtime.submit(pass, ring.tile(step % ring.row_tiles(), 0), ring.tile((step + 1) % ring.row_tiles(), 0));
    if (step % 64 == 63) runtime.wait();
  }
} catch (const std::exception& error) {
  end_every_rank(error.what(), 3);
}
