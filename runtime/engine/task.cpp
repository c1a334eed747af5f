// Binding a task to its arguments.

#include "engine/engine.hpp"

namespace tessera::detail {

void check_codelet(const CodeletInfo& codelet) {
  if (!codelet.cpu_estimate.is_physical() || !codelet.cuda_estimate.is_physical())
    throw InputError(
        fmt::format("an estimate of codelet '{}' has a term that is negative or not finite", codelet.name));
}

Task::Task() = default;
Task::~Task() = default;

void Task::take_options(const TaskOptions& options) {
  priority = options.priority;
  brief = options.brief;
  stop = options.stop;
  if (options.label.text.empty()) return;
  label = options.label;
  label.text = label_text = options.label.text;
}

void Task::refuse(const std::string& complaint) const {
  throw InputError(fmt::format("task '{}' {}", name(), complaint));
}

void Task::refuse_number(long double value) const {
  refuse(fmt::format("was given {:.20g}, which the type of its parameter cannot hold", value));
}

Index Task::add(const DatumPointer& datum, Mode mode) {
  if (datum == nullptr || datum->engine != engine) refuse("was given a tile whose owner or runtime is gone");
  if (accesses.empty()) accesses.reserve(4);
  accesses.push_back({datum.get(), mode});
  return static_cast<Index>(accesses.size()) - 1;
}

Index Task::add_only(std::span<const DatumPointer> data, Mode mode) {
  if (data.size() != 1)
    refuse(fmt::format("takes one tile where it was given {}; pass tile(...), or take a List", data.size()));
  return add(data.front(), mode);
}

Index Task::add_part(const Storage& storage, Window window, Mode mode) {
  const auto enter_tile = [&](Axis& axis, const Partition& tiles) {
    const Index tile = axis.count > 0 ? tiles.tile_of(axis.first) : 0;
    if (axis.count == 0 || tiles.tile_of(axis.last()) != tile) {
      refuse(fmt::format("takes a part of one tile, and was given a view that {}",
                         axis.count == 0 ? "is empty" : "spans several"));
    }
    axis.first -= tiles.start(tile);
    if (mode == Mode::write && axis.count != tiles.extent(tile)) mode = Mode::read_write;
    return tile;
  };
  const Index i = enter_tile(window.rows, storage.rows());
  const Index j = enter_tile(window.cols, storage.cols());
  const Index position = add(storage.tile(i, j), mode);
  if (windows.empty()) windows.reserve(4);
  windows.resize(position);
  windows.push_back(window);
  return position;
}

std::size_t Task::add_scratch(Index count, std::size_t element_bytes) {
  if (count < 0) refuse(fmt::format("asks for {} elements of scratch space", count));
  const double bytes =
      static_cast<double>(scratch_bytes) + static_cast<double>(count) * static_cast<double>(element_bytes);
  if (const auto limit = static_cast<double>(engine->machine().memory_limit); bytes > limit) {
    throw MemoryError(fmt::format("the scratch space of task '{}'", name()), bytes, limit);
  }
  const std::size_t offset = round_up(scratch_bytes, MemoryPool::alignment);
  scratch_bytes = offset + count * element_bytes;
  return offset;
}

Index Submission::add_reduction(std::span<const DatumPointer> target, std::unique_ptr<Task> combine) {
  // The task checks the target, so that an error names it.
  task->add_only(target, Mode::read_write);
  task->accesses.pop_back();

  Buffer shape = target.front()->home;
  shape.stride = shape.rows;
  Storage contribution(runtime, shape, Partition(shape.rows), Partition(shape.cols), Memory::uninitialized);
  combine->engine = task->engine;
  combine->add_only(target, Mode::read_write);
  combine->add_only(contribution.tiles(), Mode::read);
  const Index position = task->add_only(contribution.tiles(), Mode::write);
  reductions.push_back({std::move(contribution), std::move(combine)});
  return position;
}

}  // namespace tessera::detail
