#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include <tessera/cost.hpp>
#include <tessera/detail/storage.hpp>
#include <tessera/detail/window.hpp>
#include <tessera/tracing.hpp>

namespace tessera {
struct CudaContext;
struct TaskOptions;
}  // namespace tessera

namespace tessera::detail {

class Dependencies;
struct Observation;
struct ScopeState;
class SharedJob;
class TaskRunner;

/// Throws InputError if an estimate is not physical.
TESSERA_EXPORT void check_codelet(const CodeletInfo& codelet);

enum class Mode : std::uint8_t { read = 1, write = 2, read_write = 3 };

/// What a running task finds on its worker.
struct TESSERA_EXPORT TaskContext {
  /// One for each access, in the order that they were added.
  std::span<const Buffer* const> buffers;
  /// See Task::windows.
  std::span<const Window> windows{};
  std::byte* scratch = nullptr;
  /// Null on a CPU.
  CudaContext* cuda = nullptr;
  /// The task is only being asked for its work, so its data may not be touched.
  bool shapes_only = false;

  /// Sets every entry of a compact tile to the one at `value`.
  void fill(const Buffer& buffer, const void* value) const;
};

/// A codelet with its arguments.
class TESSERA_EXPORT Task {
 public:
  struct Access {
    /// The slot of a datum that the task uses in its own memory, without StarPU.
    static constexpr int at_home = -1;

    Datum* datum;
    Mode mode;
    /// Which of StarPU's buffers it is. Accesses to one datum share a buffer.
    int slot = at_home;
  };

  Task();
  virtual ~Task();
  virtual const CodeletInfo& info() const = 0;
  const char* name() const { return info().name.c_str(); }
  virtual bool has_cuda_body() const = 0;
  virtual void run(const TaskContext& context) = 0;
  virtual std::optional<Work> work(const TaskContext& /*context*/) const { return Work{}; }

  /// Returns the position of the access. Throws InputError if the datum cannot be used.
  Index add(const DatumPointer& datum, Mode mode);
  /// As add, for a parameter that takes one tile and an argument that should have one.
  Index add_only(std::span<const DatumPointer> data, Mode mode);
  /// As add, for the tile that a window on `storage` lies in. Unless the window covers that tile, writing it
  /// counts as changing it.
  Index add_part(const Storage& storage, Window window, Mode mode);
  /// Returns the offset of the space in TaskContext::scratch.
  std::size_t add_scratch(Index count, std::size_t element_bytes);

  /// Copies those that it needs when it runs.
  void take_options(const TaskOptions& options);

  /// Throws InputError, with the task's name before the complaint.
  [[noreturn]] void refuse(const std::string& complaint) const;
  [[noreturn]] void refuse_number(long double value) const;

  const Engine* engine = nullptr;
  TaskRunner* runner = nullptr;
  /// Itself, if it is one.
  SharedJob* job = nullptr;
  std::vector<Access> accesses;
  /// Within their tiles, at the positions of the accesses that take a Part.
  std::vector<Window> windows;
  std::size_t scratch_bytes = 0;
  /// Its place in the order of submission.
  std::uint64_t number = 0;
  int priority = 0;
  /// The kind of core that it is confined to; see WorkerKind.
  std::optional<int> core;
  /// Null among ranks, where StarPU orders tasks and messages by their data.
  std::shared_ptr<Dependencies> dependencies;
  bool brief = false;
  /// On a GPU, it counts on what it left in that stream's state.
  bool needs_first_stream = false;
  /// Other ranks count on it, so its failure ends the job.
  bool shared = false;
  std::stop_token stop;
  std::shared_ptr<ScopeState> scope;
  /// It refers to `label_text`.
  Label label;
  std::string label_text;
  /// Null unless something needs its cost or its time.
  std::unique_ptr<Observation> observation;
};

/// One call of submit while its arguments are being bound: the task, and what its reductions add.
struct TESSERA_EXPORT Submission {
  struct Reduction {
    Storage contribution;
    std::unique_ptr<Task> combine;
  };

  /// Gives the task a fresh tile shaped like `target`, and has `combine` fold it into `target` afterwards.
  Index add_reduction(std::span<const DatumPointer> target, std::unique_ptr<Task> combine);

  Runtime& runtime;
  std::unique_ptr<Task> task;
  std::vector<Reduction> reductions;
};

}  // namespace tessera::detail
