#include "graph/capture.hpp"

#include <algorithm>

#include "gpu/device.hpp"

namespace tessera::detail {
namespace {

/// Gives a tile the values that it had when this was made.
class Restoration final : public Task {
 public:
  explicit Restoration(Datum& datum) {
    engine = datum.engine;
    accesses.push_back({&datum, Mode::write});
    if (datum.home.data == nullptr) return;  // It is on another rank.
    for (Index j = 0; j < datum.home.cols; ++j)
      std::ranges::copy(column(datum.home, j), std::back_inserter(values_));
    if (std::ranges::count(values_, std::byte{0}) == std::ssize(values_)) values_ = std::vector<std::byte>();
  }

 private:
  static std::span<std::byte> column(const Buffer& tile, Index j) {
    return {static_cast<std::byte*>(tile.data) + j * tile.stride * tile.element_bytes,
            tile.rows * tile.element_bytes};
  }

  const CodeletInfo& info() const override {
    static const CodeletInfo restore{"restore"};
    return restore;
  }
  bool has_cuda_body() const override { return values_.empty(); }
  void run(const TaskContext& context) override {
    if (context.cuda != nullptr) return device::fill(*context.cuda, *context.buffers[0], nullptr);
    for (Index j = 0; j < context.buffers[0]->cols; ++j) {
      const std::span<std::byte> target = column(*context.buffers[0], j);
      if (values_.empty()) {
        std::ranges::fill(target, std::byte{0});
      } else {
        std::copy_n(values_.data() + j * target.size(), target.size(), target.data());
      }
    }
  }

  /// Empty for zeros.
  std::vector<std::byte> values_;
};

}  // namespace

Capture::Capture() {
  if (current_ != nullptr) throw Error("record cannot be called inside record");
  current_ = this;
}

Capture::~Capture() {
  if (current_ == this) current_ = nullptr;
}

void Capture::add(std::unique_ptr<Task> task, const TaskOptions& options) {
  for (const Task::Access& access : task->accesses) {
    CapturedWork::Use& use =
        work_.uses
            .try_emplace(access.datum,
                         CapturedWork::Use{*access.datum->registration, access.mode, work_.tasks.size()})
            .first->second;
    use.is_written = use.is_written || access.mode != Mode::read;
  }
  task->take_options(options);
  CapturedWork::Submitted& kept =
      work_.tasks.emplace_back(CapturedWork::Submitted{std::move(task), options, OnThisRank::active()});
  kept.options.label = kept.task->label;
}

void Capture::claim(std::span<const DatumPointer> data, bool may_change) {
  work_.claims.push_back({work_.tasks.size(), {data.begin(), data.end()}, may_change});
  // Only their owners see how they are used, and every rank has to record the same tasks.
  for (const DatumPointer& datum : data)
    work_.uses.try_emplace(datum.get(), CapturedWork::Use{datum, Mode::write});
}

bool Capture::adopt(Storage& storage) {
  if (std::ranges::none_of(storage.tiles(),
                           [&](const DatumPointer& tile) { return work_.uses.contains(tile.get()); }))
    return false;
  work_.temporaries.push_back(std::move(storage));
  return true;
}

CapturedWork Capture::finish() {
  current_ = nullptr;
  std::vector<CapturedWork::Submitted> restorations;
  for (const Storage& temporary : work_.temporaries) {
    if (!made_.contains(temporary.tiles().front().get())) continue;
    for (const DatumPointer& tile : temporary.tiles()) {
      const auto use = work_.uses.find(tile.get());
      if (use == work_.uses.end() || !use->second.is_written || use->second.first == Mode::write) continue;
      CapturedWork::Submitted& added =
          restorations.emplace_back(CapturedWork::Submitted{std::make_unique<Restoration>(*tile)});
      // It goes where the tile is first needed.
      const TaskOptions& first = work_.tasks[use->second.first_task].options;
      added.options.device = first.device.value_or(Device::cpu);
      if (added.task->has_cuda_body()) added.options.gpu = first.gpu;
    }
  }
  for (CapturedWork::Claim& claim : work_.claims) claim.position += restorations.size();
  work_.tasks.insert(work_.tasks.begin(), std::move_iterator(restorations.begin()),
                     std::move_iterator(restorations.end()));
  return std::move(work_);
}

}  // namespace tessera::detail
