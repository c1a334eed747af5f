#include <cstring>

#include <tessera/runtime.hpp>

#include "runtime/engine.hpp"

namespace tessera::detail {
namespace {

/// A little more than StarPU and the runtime keep for each tile.
constexpr double bytes_per_handle = 8192;

Index count_tiles(Index size, Index tile_size) {
  return std::max<Index>(1, divide_up(size, tile_size));
}

}  // namespace

Storage::Storage(Runtime& runtime) : engine_(runtime.engine_) {}

// Delegating makes the destructor run if the rest throws.
Storage::Storage(Runtime& runtime, Buffer whole, Index tile_rows, Index tile_cols, Memory memory)
    : Storage(runtime) {
  checked_size(whole.rows, whole.cols, whole.element_bytes);
  if (tile_rows < 1 || tile_cols < 1) {
    throw InputError(fmt::format("tiles must be at least 1 x 1, not {} x {}", tile_rows, tile_cols));
  }
  const Index down = count_tiles(whole.rows, tile_rows);
  const Index across = count_tiles(whole.cols, tile_cols);
  const double bookkeeping = static_cast<double>(down) * static_cast<double>(across) * bytes_per_handle;
  if (const auto limit = static_cast<double>(engine_->machine().memory_limit); bookkeeping > limit) {
    throw MemoryError(fmt::format("tracking {} x {} tiles", down, across), bookkeeping, limit,
                      "use larger tiles");
  }

  const bool read_only = memory == Memory::callers_read_only;
  if (memory == Memory::callers || read_only) {
    check_view(whole.data, whole.rows, whole.cols, whole.stride, whole.element_bytes);
    engine_->regions().add(whole, read_only);
    borrowed_ = true;
  } else {
    allocation_ = engine_->allocate(whole.bytes());
    whole.data = allocation_.get();
    if (memory == Memory::zeroed) std::memset(whole.data, 0, whole.bytes());
  }
  whole_ = whole;
  tile_rows_ = tile_rows;
  tile_cols_ = tile_cols;

  tiles_.reserve(down * across);
  for (Index j = 0; j < across; ++j) {
    for (Index i = 0; i < down; ++i) {
      Buffer tile = whole;
      tile.rows = std::min(tile_rows, whole.rows - i * tile_rows);
      tile.cols = std::min(tile_cols, whole.cols - j * tile_cols);
      if (tile.bytes() != 0) {
        tile.data = static_cast<std::byte*>(whole.data) +
                    (i * tile_rows + j * tile_cols * whole.stride) * whole.element_bytes;
      }
      tiles_.push_back(engine_->add_datum(tile, read_only, allocation_));
    }
  }
}

Storage::Storage(Runtime& runtime, std::shared_ptr<void> object) : Storage(runtime) {
  tiles_.push_back(engine_->add_datum({}, false, std::move(object)));
}

Storage::~Storage() {
  if (engine_ == nullptr) return;
  engine_->remove(tiles_);
  if (borrowed_) engine_->regions().remove(whole_);
}

void Storage::release() {
  if (engine_ != nullptr && !borrowed_) engine_->release(std::exchange(tiles_, {}));
  *this = Storage();
}

const DatumPointer& Storage::tile(Index i, Index j) const {
  const Index down = tiles_.empty() ? 0 : count_tiles(whole_.rows, tile_rows_);
  const Index across = down == 0 ? 0 : static_cast<Index>(tiles_.size()) / down;
  if (i < 0 || i >= down || j < 0 || j >= across) {
    throw InputError(fmt::format("there is no tile ({}, {}) among {} x {} tiles", i, j, down, across));
  }
  return tiles_[i + j * down];
}

void Storage::swap(Storage& other) noexcept {
  std::swap(engine_, other.engine_);
  std::swap(allocation_, other.allocation_);
  std::swap(whole_, other.whole_);
  std::swap(tile_rows_, other.tile_rows_);
  std::swap(tile_cols_, other.tile_cols_);
  std::swap(borrowed_, other.borrowed_);
  std::swap(tiles_, other.tiles_);
}

}  // namespace tessera::detail
