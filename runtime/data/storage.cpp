#include <sys/mman.h>

#include <cstring>

#include <tessera/runtime.hpp>

#include "engine/engine.hpp"
#include "graph/capture.hpp"

namespace tessera::detail {
namespace {

/// A little more than StarPU and the runtime keep for each tile.
constexpr double bytes_per_handle = 8192;

std::uint64_t next_array() {
  static std::atomic<std::uint64_t> arrays = 0;
  return ++arrays;
}

/// Addresses that take memory only where they are touched. They keep `counted` alive.
std::shared_ptr<std::byte> reserve(std::size_t bytes, int protection, std::shared_ptr<void> counted) {
  void* const start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  prefer_huge_pages(start, bytes);
  return {static_cast<std::byte*>(start),
          [bytes, kept = std::move(counted)](std::byte* mapping) { munmap(mapping, bytes); }};
}

}  // namespace

Storage::Storage(Runtime& runtime) : engine_(runtime.engine_) {
  ProcessClaim::refuse_if_inherited();
}

// Delegating makes the destructor run if the rest throws.
Storage::Storage(Runtime& runtime, Buffer whole, Partition rows, Partition cols, Memory memory,
                 const Owners& owners)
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

  const bool read_only = memory == Memory::callers_read_only || memory == Memory::borrowed_read_only;
  const std::vector<int> ranks = find_owners(rows, cols, owners);
  is_distributed_ = !ranks.empty();
  const auto is_own = [&](Index k) { return ranks[k] == every_rank || ranks[k] == engine_->machine().rank; };
  std::byte* next_own = nullptr;
  int node = STARPU_MAIN_RAM;
  if (memory != Memory::zeroed && memory != Memory::uninitialized) {
    check_view(whole.data, whole.rows, whole.cols, whole.stride, whole.element_bytes);
    if (memory == Memory::callers || memory == Memory::callers_read_only) {
      if (whole.bytes() != 0) node = engine_->transfers().node_holding(whole.data);
      engine_->regions().add(whole, read_only);
      in_regions_ = true;
    }
  } else {
    std::size_t own_bytes = 0;
    for (Index k = 0; k < std::ssize(ranks); ++k)
      own_bytes += is_own(k) ? rows.extent(k % down) * cols.extent(k / down) * whole.element_bytes : 0;
    holds_own_tiles_only_ = is_distributed_ && owners && whole.bytes() != 0;
    next_own = allocate(whole, own_bytes, memory);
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
      const Index k = i + j * down;
      if (holds_own_tiles_only_) {
        tile.stride = tile.rows;
        tile.data = is_own(k) ? std::exchange(next_own, next_own + tile.bytes()) : nullptr;
      } else if (tile.bytes() != 0) {
        tile.data = static_cast<std::byte*>(whole.data) +
                    (rows_.start(i) + cols_.start(j) * whole.stride) * whole.element_bytes;
      }
      const bool tail =
          (i == down - 1 && tile.rows < rows_.extent(0)) || (j == across - 1 && tile.cols < cols_.extent(0));
      tiles_.push_back(engine_->data().add(tile, {array, whole.data, rows_.start(i), cols_.start(j), tail},
                                           read_only, allocation_));
      tiles_.back()->home_node = node;
      if (is_distributed_ && ranks[k] != every_rank)
        engine_->exchange()->adopt(*tiles_.back(), ranks[k], !holds_own_tiles_only_);
    }
  }
  if (Capture::current() != nullptr) Capture::current()->note_new(*this);
}

std::vector<int> Storage::find_owners(const Partition& rows, const Partition& cols,
                                      const Owners& owners) const {
  const Exchange* const exchange = engine_->exchange();
  if (exchange == nullptr) return {};
  std::vector<int> ranks;
  for (Index j = 0; j < cols.tiles(); ++j) {
    for (Index i = 0; i < rows.tiles(); ++i) {
      ranks.push_back(owners ? owners(i, j) : rows.owner(i) != every_rank ? rows.owner(i) : cols.owner(j));
      if (ranks.back() != every_rank) exchange->check_rank(ranks.back());
    }
  }
  if (std::ranges::count(ranks, every_rank) == std::ssize(ranks)) ranks.clear();
  return ranks;
}

std::byte* Storage::allocate(Buffer& whole, std::size_t own_bytes, Memory memory) {
  constexpr std::size_t least_reserved_bytes = std::size_t{4} << 20;
  if (is_distributed_ && !holds_own_tiles_only_ && whole.bytes() >= least_reserved_bytes) {
    // The block counts this rank's tiles against the limit, and is never touched.
    allocation_ = reserve(whole.bytes(), PROT_READ | PROT_WRITE, engine_->allocator().allocate(own_bytes));
    whole.data = allocation_.get();
    return nullptr;
  }
  const std::size_t bytes = holds_own_tiles_only_ ? own_bytes : whole.bytes();
  allocation_ = engine_->allocator().allocate(bytes);
  std::byte* const start = allocation_.get();
  if (memory == Memory::zeroed) std::memset(start, 0, bytes);
  if (holds_own_tiles_only_) allocation_ = reserve(whole.bytes(), PROT_NONE, allocation_);
  whole.data = allocation_.get();
  return start;
}

Storage::Storage(Runtime& runtime, std::shared_ptr<void> object, const Copier* copier) : Storage(runtime) {
  const Buffer home{.data = copier != nullptr ? object.get() : nullptr, .copier = copier};
  tiles_.push_back(engine_->data().add(home, {next_array()}, false, std::move(object)));
}

Storage::~Storage() {
  if (engine_ == nullptr || ProcessClaim::is_inherited() || goes_to_graph()) return;
  // The caller's memory gets the results. While an exception leaves, the other ranks may not be taking part.
  if (Exchange* const exchange = engine_->exchange();
      exchange != nullptr && is_distributed_ && allocation_ == nullptr && std::uncaught_exceptions() == 0)
    exchange->write_back(tiles_);
  engine_->stop_sharing(tiles_);
  engine_->data().remove(tiles_);
  if (in_regions_) engine_->regions().remove(whole_);
}

bool Storage::goes_to_graph() {
  return allocation_ != nullptr && Capture::current() != nullptr && Capture::current()->adopt(*this);
}

void Storage::release() {
  if (allocation_ != nullptr && !ProcessClaim::is_inherited() && !goes_to_graph()) {
    engine_->stop_sharing(tiles_);
    engine_->data().release(std::exchange(tiles_, {}));
  }
  *this = Storage();
}

void Storage::move_to(void* data) {
  if (data == whole_.data) return;
  for (const DatumPointer& tile : tiles_) {
    const std::ptrdiff_t offset =
        static_cast<std::byte*>(tile->home.data) - static_cast<std::byte*>(whole_.data);
    tile->home.data = static_cast<std::byte*>(data) + offset;
    tile->place.origin = data;
  }
  whole_.data = data;
}

void seal(std::span<const DatumPointer> data) {
  for (const DatumPointer& datum : data) datum->read_only = true;
}

const DatumPointer& Storage::tile(Index i, Index j) const {
  const Index down = tiles_.empty() ? 0 : rows_.tiles();
  const Index across = tiles_.empty() ? 0 : cols_.tiles();
  if (i < 0 || i >= down || j < 0 || j >= across) {
    throw InputError(fmt::format("there is no tile ({}, {}) among {} x {} tiles", i, j, down, across));
  }
  return tiles_[i + j * down];
}

Storage Storage::slice(Index first_tile, Partition rows) const {
  Storage part;
  part.whole_ = whole_;
  part.whole_.rows = rows.size();
  part.rows_ = std::move(rows);
  part.cols_ = cols_;
  part.is_distributed_ = true;
  part.holds_own_tiles_only_ = true;
  for (Index j = 0; j < cols_.tiles(); ++j) {
    for (Index i = 0; i < part.rows_.tiles() && part.whole_.rows > 0; ++i)
      part.tiles_.push_back(tile(first_tile + i, j));
  }
  return part;
}

const Buffer& Storage::entries() const {
  if (!holds_own_tiles_only_) return whole_;
  throw InputError(
      "each rank holds only its own tiles of this matrix; use view(i, j), or copy it to one with no owners");
}

const Buffer& Storage::entries(Index i, Index j) const {
  if (holds(i, j)) return tile(i, j)->home;
  throw InputError(fmt::format("tile ({}, {}) is on rank {}", i, j, owner(i, j)));
}

int Storage::owner(Index i, Index j) const {
  const Datum& datum = *tile(i, j);
  return datum.sharing ? datum.sharing->owner : every_rank;
}

bool Storage::holds(Index i, Index j) const {
  return tile(i, j)->home.data != nullptr || !holds_own_tiles_only_;
}

void Storage::swap(Storage& other) noexcept {
  std::swap(engine_, other.engine_);
  std::swap(allocation_, other.allocation_);
  std::swap(whole_, other.whole_);
  std::swap(rows_, other.rows_);
  std::swap(cols_, other.cols_);
  std::swap(in_regions_, other.in_regions_);
  std::swap(is_distributed_, other.is_distributed_);
  std::swap(holds_own_tiles_only_, other.holds_own_tiles_only_);
  std::swap(tiles_, other.tiles_);
}

}  // namespace tessera::detail
