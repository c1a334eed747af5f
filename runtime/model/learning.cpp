#include <tessera/learning.hpp>

#include <cstring>

#include <tessera/detail/messages.hpp>

#include "engine/engine.hpp"

namespace tessera {
namespace {

using detail::Clock;
using detail::Engine;
using detail::Learner;

/// Sends the timings of tasks to a learner for as long as it lives.
class Lesson {
 public:
  Lesson(Runtime& runtime, const std::shared_ptr<Learner>& learner, std::optional<WorkerKind> kind)
      : observer_(Engine::of(runtime).observer()), outer_(observer_.set_learner(learner, kind)) {}
  Lesson(const Lesson&) = delete;
  Lesson& operator=(const Lesson&) = delete;
  ~Lesson() { observer_.set_learner(outer_); }

 private:
  detail::Observer& observer_;
  std::shared_ptr<Learner> outer_;
};

Profile::Costs measure(Runtime& runtime, const std::function<void()>& workload, bool with_built_in,
                       std::optional<Device> only = {}) {
  runtime.wait();
  const auto learner = std::make_shared<Learner>();
  const std::vector<WorkerKind> kinds = runtime.machine().kinds();
  for (const WorkerKind kind : kinds) {
    if (only && kind.device != only) continue;
    const Lesson lesson(runtime, learner, kinds.size() > 1 ? std::optional(kind) : std::nullopt);
    workload();
    runtime.wait();
  }
  return learner->fit({}, with_built_in);
}

double seconds_of(const std::function<void()>& run) {
  const Clock::time_point start = Clock::now();
  run();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The time of each of many empty tasks, which take the tiles that `tiles_of` gives.
template <class TilesOf>
double seconds_per_task(Runtime& runtime, TilesOf tiles_of) {
  constexpr Index tasks = 500;
  static const Codelet nothing("runtime.nothing", [](List<InOut<double>> /*tiles*/) {});
  return seconds_of([&] {
           for (Index k = 0; k < tasks; ++k)
             tiles_of(k, [&](auto& tiles) { runtime.submit(nothing, tiles); });
           runtime.wait();
         }) /
         tasks;
}

void time_tasks(Runtime& runtime, Learner& learner) {
  constexpr Index most_tiles = 16;
  const Index chains = 4 * std::ssize(runtime.machine().workers);
  Vector<double> data(runtime, chains * most_tiles, 1);
  for (const Index count : {Index{1}, Index{4}, most_tiles}) {
    std::vector<Tile<double>> tiles(count);
    const double seconds = seconds_per_task(runtime, [&](Index k, auto submit) {
      for (Index i = 0; i < count; ++i) tiles[i] = data.tile(k % chains * most_tiles + i);
      submit(tiles);
    });
    learner.add(info_of(Overhead::task), {}, {{.counts = {static_cast<double>(count)}}, seconds});
  }

  constexpr Index fresh_tiles = 4;
  const double with_fresh = seconds_per_task(runtime, [&](Index /*task*/, auto submit) {
    std::array<Vector<double>, fresh_tiles> fresh;
    for (Vector<double>& tile : fresh) tile = Vector<double>(runtime, 1, untiled, Fill::none);
    submit(fresh);
    for (Vector<double>& tile : fresh) tile.release();
  });
  learner.add(info_of(Overhead::tile), {}, {{}, with_fresh / fresh_tiles});
}

/// Each task lasts long enough that every worker has to wake for its own.
void time_waking(Runtime& runtime, Learner& learner) {
  static constexpr std::chrono::microseconds length(200);
  static const Codelet spin("runtime.spin", [] {
    for (const Clock::time_point end = Clock::now() + length; Clock::now() < end;) {
    }
  });
  for (int round = 0; round < 8; ++round) {
    const double seconds = seconds_of([&] {
      for (int worker = 0; worker < runtime.machine().threads; ++worker) runtime.submit(spin);
      runtime.wait();
    });
    // Whenever another process wants a core, this takes many times as long.
    const double extra = seconds - std::chrono::duration<double>(length).count();
    learner.add(info_of(Overhead::wake), {}, {{}, extra, 1 / extra});
  }
}

void time_fresh_memory(Runtime& runtime, Learner& learner) {
  const std::size_t bytes = std::min<std::size_t>(16 << 20, runtime.machine().memory_limit);
  const std::shared_ptr<std::byte> block =
      std::make_shared<detail::MemoryPool>(2 * bytes + 4096)->allocate(bytes);
  const double first = seconds_of([&] { std::memset(block.get(), 1, bytes); });
  const double again = seconds_of([&] { std::memset(block.get(), 2, bytes); });
  learner.add(info_of(Overhead::fresh_memory), {}, {{.bytes = static_cast<double>(bytes)}, first - again});
}

/// Taking a tile for writing in one memory and then in the other moves it there and back.
void time_transfers(Runtime& runtime, Learner& learner) {
  detail::Transfers& transfers = Engine::of(runtime).transfers();
  for (int node = STARPU_MAIN_RAM + 1; node < runtime.machine().memory_nodes; ++node) {
    const WorkerKind kind{starpu_node_get_kind(node) == STARPU_CUDA_RAM ? Device::cuda : Device::cpu};
    for (Index bytes = 1 << 10;
         bytes <= 1 << 24 && 2 * static_cast<std::size_t>(bytes) < runtime.machine().memory_limit;
         bytes *= 4) {
      // The runtime would pin its own memory after so many copies, and most tiles are copied only once.
      std::vector<std::byte> pageable(bytes);
      const Vector<std::byte> tile(runtime, pageable);
      detail::Datum& datum = *tile.data_handles().front();
      const Work work{.bytes = static_cast<double>(bytes)};
      transfers.move(datum, node);  // The first move also allocates.
      learner.add(info_of(Overhead::download), kind,
                  {work, seconds_of([&] { transfers.move(datum, STARPU_MAIN_RAM); })});
      learner.add(info_of(Overhead::upload), kind, {work, seconds_of([&] { transfers.move(datum, node); })});
    }
  }
}

/// Of each of several that are on their way at once, as a graph's are.
double seconds_per_message(Runtime& runtime, Index bytes, int receiver) {
  constexpr Index messages = 16;
  Vector<std::byte> data(runtime, messages * bytes, bytes);
  // The receiver answers when it has all that was sent.
  const auto meet = [&] {
    runtime.wait(data);
    detail::pass_values(runtime, receiver, 0, [](detail::Wire& /*wire*/) {});
  };
  meet();
  return seconds_of([&] {
           for (Index k = 0; k < messages; ++k)
             detail::pass_tile(runtime, data.data_handles().subspan(k, 1), 0, receiver);
           meet();
         }) /
         messages;
}

}  // namespace

Profile::Costs measure_costs(Runtime& runtime, const std::function<void()>& workload,
                             std::optional<Device> only) {
  return measure(runtime, workload, true, only);
}

Profile::Costs measure_overheads(Runtime& runtime) {
  runtime.wait();
  Learner learner;
  for (int round = 0; round < 9; ++round) {
    time_tasks(runtime, learner);
    time_waking(runtime, learner);
    time_fresh_memory(runtime, learner);
    time_transfers(runtime, learner);
  }
  return learner.fit({}, true);
}

Profile::Costs measure_network(Runtime& runtime) {
  const int rank = runtime.rank(), last = runtime.ranks() - 1;
  if (last == 0) throw InputError("measuring the network takes at least two ranks; start them with mpirun");
  runtime.wait();
  const OnThisRank alone;
  Learner learner;
  for (int round = 0; round < 7 && (rank == 0 || rank == last); ++round) {
    for (Index bytes = 1 << 10; bytes <= 1 << 20; bytes *= 4) {
      const double seconds = seconds_per_message(runtime, bytes, last);
      if (rank == 0)
        learner.add(info_of(Overhead::message), {}, {{.bytes = static_cast<double>(bytes)}, seconds});
    }
  }
  return learner.fit({}, true);
}

Profile::Costs calibrate_codelets(Runtime& runtime, const std::function<void()>& workload) {
  Profile profile = *runtime.profile();
  profile.prepare_to_store(false);
  Profile::Costs costs = measure(runtime, workload, false);
  profile.store_costs(costs);
  runtime.set_profile(std::move(profile));
  return costs;
}

}  // namespace tessera
