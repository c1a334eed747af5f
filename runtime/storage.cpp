#include <cstring>

#include <tessera/runtime.hpp>

#include "runtime/engine.hpp"

namespace tessera::detail {
namespace {

/// A little more than StarPU and the runtime keep for each tile.
constexpr double bytes_per_handle = 8192;

std::uint64_t next_array() {
  static std::atomic<std::uint64_t> arrays = 0;
  return ++arrays;
}

}  // namespace

Storage::Storage(Runtime& runtime) : engine_(runtime.engine_) {
  ProcessClaim::refuse_if_inherited();
}

// Delegating makes the destructor run if the rest throws.
Storage::Storage(Runtime& runtime, Buffer whole, Partition rows, Partition cols, Memory memory)
    : Storage(runtime) {
  checked_size(whole.rows, whole.cols, whole.element_bytes);
  if (rows.size() != whole.rows || cols.size() != whole.cols) {
    throw InputError(fmt::format("partitions of {} rows and {} columns do not fit a {} x {} matrix",
                                 rows.size(), cols.size(), whole.rows, whole.cols));
  }
  const Index down = rows.tiles();
  const Index across = cols.tiles();
  const double bookkeeping = static_cast<double>(down) * static_cast<double>(across) * bytes_per_handle;
  if (const auto limit = static_cast<double>(engine_->machine().memory_limit); bookkeeping > limit) {
    throw MemoryError(fmt::format("tracking {} x {} tiles", down, across), bookkeeping, limit,
                      "use larger tiles");
  }

  const bool read_only = memory == Memory::callers_read_only || memory == Memory::lent_read_only;
  int node = STARPU_MAIN_RAM;
  if (memory != Memory::zeroed && memory != Memory::uninitialized) {
    check_view(whole.data, whole.rows, whole.cols, whole.stride, whole.element_bytes);
    if (memory == Memory::callers || memory == Memory::callers_read_only) {
      if (whole.bytes() != 0) node = engine_->node_holding(whole.data);
      engine_->regions().add(whole, read_only);
      in_regions_ = true;
    }
  } else {
    allocation_ = engine_->allocate(whole.bytes());
    whole.data = allocation_.get();
    if (memory == Memory::zeroed) std::memset(whole.data, 0, whole.bytes());
  }
  whole_ = whole;
  rows_ = std::move(rows);
  cols_ = std::move(cols);

  const std::uint64_t array = next_array();
  tiles_.reserve(down * across);
  for (Index j = 0; j < across; ++j) {
    for (Index i = 0; i < down; ++i) {
      Buffer tile = whole;
      tile.rows = rows_.extent(i);
      tile.cols = cols_.extent(j);
      if (tile.bytes() != 0) {
        tile.data = static_cast<std::byte*>(whole.data) +
                    (rows_.start(i) + cols_.start(j) * whole.stride) * whole.element_bytes;
      }
      const bool tail =
          (i == down - 1 && tile.rows < rows_.extent(0)) || (j == across - 1 && tile.cols < cols_.extent(0));
      tiles_.push_back(engine_->add_datum(tile, {array, whole.data, rows_.start(i), cols_.start(j), tail},
                                          read_only, allocation_));
      tiles_.back()->home_node = node;
    }
  }
}

Storage::Storage(Runtime& runtime, std::shared_ptr<void> object) : Storage(runtime) {
  tiles_.push_back(engine_->add_datum({}, {next_array()}, false, std::move(object)));
}

Storage::~Storage() {
  if (engine_ == nullptr || ProcessClaim::is_inherited()) return;
  engine_->remove(tiles_);
  if (in_regions_) engine_->regions().remove(whole_);
}

void Storage::release() {
  if (allocation_ != nullptr && !ProcessClaim::is_inherited()) engine_->release(std::exchange(tiles_, {}));
  *this = Storage();
}

void Storage::seal() const {
  for (const DatumPointer& datum : tiles_) datum->read_only = true;
}

const DatumPointer& Storage::tile(Index i, Index j) const {
  const Index down = tiles_.empty() ? 0 : rows_.tiles();
  const Index across = tiles_.empty() ? 0 : cols_.tiles();
  if (i < 0 || i >= down || j < 0 || j >= across) {
    throw InputError(fmt::format("there is no tile ({}, {}) among {} x {} tiles", i, j, down, across));
  }
  return tiles_[i + j * down];
}

void Storage::swap(Storage& other) noexcept {
  std::swap(engine_, other.engine_);
  std::swap(allocation_, other.allocation_);
  std::swap(whole_, other.whole_);
  std::swap(rows_, other.rows_);
  std::swap(cols_, other.cols_);
  std::swap(in_regions_, other.in_regions_);
  std::swap(tiles_, other.tiles_);
}

}  // namespace tessera::detail
