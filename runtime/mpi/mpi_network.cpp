#include <dlfcn.h>
#include <starpu_mpi.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>

#include <tessera/detail/storage.hpp>

#include "mpi/network.hpp"

namespace tessera::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A larger tile leaves only when its receiver has room for it. A smaller one may wait there in a buffer.
constexpr std::size_t largest_eager_bytes = 256 << 10;
constexpr int notes_tag = 0, values_tag = 1;

/// StarPU-MPI polls without a pause while a message is pending, which would take half of a worker's core.
/// This has it sleep for as long as the workers are busy and nothing moves.
class Pacing {
 public:
  void note_progress() { polls_in_vain_ = 0; }

  void between_polls() {
    if (++polls_in_vain_ < eager_polls) return;
    if (starpu_task_nready() < static_cast<int>(starpu_worker_get_count())) return std::this_thread::yield();
    std::unique_lock lock(mutex_);
    asleep_ = true;
    woken_.wait_for(lock, nap, [&] { return !asleep_; });
    asleep_ = false;
    polls_in_vain_ = eager_polls / 2;
  }

  void note_idle_worker() {
    if (!asleep_) return;
    const std::lock_guard lock(mutex_);
    asleep_ = false;
    woken_.notify_one();
  }

 private:
  static constexpr Index eager_polls = 8;
  static constexpr auto nap = 500us;

  std::atomic<Index> polls_in_vain_ = 0;
  std::atomic<bool> asleep_ = false;
  std::mutex mutex_;
  std::condition_variable woken_;
};

/// Never destroyed, since a runtime may last until the process ends.
struct Shared {
  Pacing pacing;
  std::mutex mutex;
  /// StarPU-MPI asks for a tile's datatype as it begins to move it.
  std::unordered_map<starpu_data_handle_t, Clock::time_point> began;
};

Shared& shared() {
  static auto* const only = new Shared;
  return *only;
}

int make_datatype(starpu_data_handle_t handle, unsigned node, MPI_Datatype* type) {
  shared().pacing.note_progress();
  {
    const std::lock_guard lock(shared().mutex);
    shared().began[handle] = Clock::now();
  }
  const Buffer& tile = *static_cast<const Buffer*>(starpu_data_get_interface_on_node(handle, node));
  const auto element = static_cast<Index>(tile.element_bytes);
  if (tile.cols == 1 || tile.stride == tile.rows) {
    MPI_Type_contiguous(static_cast<int>(tile.bytes()), MPI_BYTE, type);
  } else {
    MPI_Type_create_hvector(static_cast<int>(tile.cols), static_cast<int>(tile.rows * element),
                            tile.stride * element, MPI_BYTE, type);
  }
  return MPI_Type_commit(type);
}

void finish(void* argument) {
  const std::unique_ptr<Network::Message> message(static_cast<Network::Message*>(argument));
  shared().pacing.note_progress();
  std::unique_lock lock(shared().mutex);
  const auto began = shared().began.extract(message->handle);
  lock.unlock();
  message->done(began ? began.mapped() : Clock::now());
}

/// MPI_Wait would spin.
void wait_politely(MPI_Request& request) {
  const Clock::time_point start = Clock::now();
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;)
    Clock::now() - start < 20ms ? std::this_thread::yield() : std::this_thread::sleep_for(200us);
}

/// MPI counts bytes in an int.
void in_pieces(std::span<std::byte> bytes, const auto& begin) {
  while (!bytes.empty()) {
    const std::size_t count = std::min<std::size_t>(bytes.size(), 1 << 30);
    MPI_Request request = MPI_REQUEST_NULL;
    begin(bytes.data(), static_cast<int>(count), &request);
    wait_politely(request);
    bytes = bytes.subspan(count);
  }
}

class MpiNetwork final : public Network {
 public:
  MpiNetwork(bool started_mpi, void (*leaving)()) : started_mpi_(started_mpi), leaving_(leaving) {
    for (MPI_Comm* copy : {&tiles_, &others_}) MPI_Comm_dup(MPI_COMM_WORLD, copy);
    MPI_Comm_rank(others_, &rank_);
    MPI_Comm_size(others_, &ranks_);
    // MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF.
    int key = 0;
    const auto on_delete = [](MPI_Comm /*self*/, int /*key*/, void* network, void* /*state*/) {
      static_cast<MpiNetwork*>(network)->leaving_();
      return MPI_SUCCESS;
    };
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, this);
  }

  int rank() const override { return rank_; }
  int ranks() const override { return ranks_; }

  void start() override {
    starpu_mpi_init_comm(nullptr, nullptr, 0, tiles_);
    idle_hook_ = starpu_idle_hook_register(
        [](void* /*argument*/) {
          shared().pacing.note_idle_worker();
          return 1U;
        },
        nullptr);
  }

  void stop() override {
    starpu_idle_hook_deregister(idle_hook_);
    if (const auto interface = std::exchange(interface_, {}))
      starpu_mpi_interface_datatype_unregister(*interface);
    starpu_mpi_shutdown_comm(tiles_);
  }

  void post(Message message) override {
    // StarPU-MPI packs an Object instead.
    const auto& tile =
        *static_cast<Buffer*>(starpu_data_get_interface_on_node(message.handle, STARPU_MAIN_RAM));
    if (!interface_ && tile.copier == nullptr) {
      interface_ = starpu_data_get_interface_id(message.handle);
      starpu_mpi_interface_datatype_node_register(*interface_, make_datatype,
                                                  [](MPI_Datatype* type) { MPI_Type_free(type); });
    }
    const auto queue = !message.sending ? starpu_mpi_irecv_detached_prio
                       : starpu_data_get_size(message.handle) > largest_eager_bytes
                           ? starpu_mpi_issend_detached_prio
                           : starpu_mpi_isend_detached_prio;
    auto* const kept = new Message(std::move(message));
    queue(kept->handle, kept->peer, kept->tag, kept->priority, tiles_, finish, kept);
  }

  void pass(std::span<std::byte> bytes, int from, int to) override {
    in_pieces(bytes, [&](std::byte* start, int count, MPI_Request* request) {
      from == rank_ ? MPI_Isend(start, count, MPI_BYTE, to, values_tag, others_, request)
                    : MPI_Irecv(start, count, MPI_BYTE, from, values_tag, others_, request);
    });
  }

  void broadcast(std::span<std::byte> bytes, int root) override {
    in_pieces(bytes, [&](std::byte* start, int count, MPI_Request* request) {
      MPI_Ibcast(start, count, MPI_BYTE, root, others_, request);
    });
  }

  void all_gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    const auto count = static_cast<int>(own.size());
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(own.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, others_, &request);
    wait_politely(request);
  }

  void tell(int rank, std::string_view note) override {
    MPI_Send(note.data(), static_cast<int>(note.size()), MPI_CHAR, rank, notes_tag, others_);
  }

  std::optional<std::string> listen() override {
    int found = 0, length = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, notes_tag, others_, &found, &message, &status);
    if (found == 0) return std::nullopt;
    MPI_Get_count(&status, MPI_CHAR, &length);
    std::string note(length, '\0');
    MPI_Mrecv(note.data(), length, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    return note;
  }

  void finalize() override {
    if (started_mpi_) MPI_Finalize();
  }
  void abort(int status) override {
    // Open MPI 4 would add a paragraph that blames this rank.
    if (void* const quiet = dlsym(RTLD_DEFAULT, "orte_execute_quiet")) *static_cast<bool*>(quiet) = true;
    MPI_Abort(MPI_COMM_WORLD, status);
  }

 private:
  bool started_mpi_;
  void (*leaving_)();
  MPI_Comm tiles_ = MPI_COMM_NULL;
  MPI_Comm others_ = MPI_COMM_NULL;
  int rank_ = 0;
  int ranks_ = 1;
  int idle_hook_ = -1;
  std::optional<starpu_data_interface_id> interface_;
};

}  // namespace

/// Set-up makes StarPU-MPI call this, if it exists.
extern "C" void tessera_between_polls() {
  shared().pacing.between_polls();
}

Network* tessera_open_network(void (*leaving)()) {
  int was_started = 0, level = 0;
  MPI_Initialized(&was_started);
  was_started != 0 ? MPI_Query_thread(&level)
                   : MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
  return level == MPI_THREAD_MULTIPLE ? new MpiNetwork(was_started == 0, leaving) : nullptr;
}

}  // namespace tessera::detail
