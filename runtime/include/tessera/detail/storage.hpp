#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include <tessera/partition.hpp>

namespace tessera {
class Runtime;
}

namespace tessera::detail {

class Engine;
class Recorder;
class Wire;
/// One tile as the runtime tracks it: the unit of dependency and of transfer.
struct Datum;
using DatumPointer = std::shared_ptr<Datum>;

/// How to make a copy of a C++ value on another memory node.
struct Copier {
  void* (*make)();
  void (*assign)(void* target, const void* source);
  void (*destroy)(void* value);
  /// And on another rank. It does nothing for a value that has no such method.
  void (*transfer)(void* value, Wire& wire);
};

/// Where a column-major matrix lies in one memory, whatever its element type.
struct Buffer {
  void* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;
  std::size_t element_bytes = 0;
  /// If there is one, `data` is the value of an Object, and there are no entries.
  const Copier* copier = nullptr;

  std::size_t bytes() const { return static_cast<std::size_t>(rows * cols) * element_bytes; }
};

/// Whether they share an entry. Both are in host memory.
TESSERA_EXPORT bool overlap(const Buffer& a, const Buffer& b);

enum class Memory {
  callers,
  callers_read_only,
  /// The caller's, for one synchronous call. It may be registered already, since no task is using it.
  borrowed,
  borrowed_read_only,
  zeroed,
  uninitialized,
};

/// Promises that neither a task nor the owner will write the data again, so copies in other memories outlast
/// waits. Their tasks must have run.
TESSERA_EXPORT void seal(std::span<const DatumPointer> data);

/// A tiled array that is registered with a runtime. Vector, TiledMatrix and Object are typed faces of it.
class TESSERA_EXPORT Storage {
 public:
  Storage() = default;
  /// whole.data and whole.stride count only for the caller's memory. Tiles have the owners that are given, or
  /// else those of the partitions. If they are given for the runtime's memory, each rank holds only its own
  /// tiles.
  Storage(Runtime& runtime, Buffer whole, Partition rows, Partition cols, Memory memory,
          const Owners& owners = {});
  /// One empty tile that stands for `object` and keeps it alive.
  Storage(Runtime& runtime, std::shared_ptr<void> object, const Copier* copier);
  Storage(Storage&& other) noexcept { swap(other); }
  Storage& operator=(Storage other) noexcept {
    swap(other);
    return *this;
  }
  ~Storage();

  void release();
  /// Makes borrowed tiles stand for other memory of the same layout. They must have entries and no unfinished
  /// task, and the machine must replay graphs.
  void move_to(void* data);

  /// Some rows of tiles, as a matrix that shares them and keeps nothing alive.
  Storage slice(Index first_tile, Partition rows) const;

  /// If each rank holds only its own tiles, its address only tells it from other arrays.
  const Buffer& whole() const { return whole_; }
  /// The same for one who will touch the entries. Throws InputError if each rank holds only its own tiles.
  const Buffer& entries() const;
  /// Throws InputError if this rank does not hold the tile.
  const Buffer& entries(Index i, Index j) const;
  /// Whether any tile has an owner.
  bool is_distributed() const { return is_distributed_; }
  int owner(Index i, Index j) const;
  bool holds(Index i, Index j) const;
  const Partition& rows() const { return rows_; }
  const Partition& cols() const { return cols_; }
  /// Column by column.
  std::span<const DatumPointer> tiles() const { return tiles_; }
  const DatumPointer& tile(Index i, Index j) const;

 private:
  explicit Storage(Runtime& runtime);
  void swap(Storage& other) noexcept;
  /// Inside Runtime::record, hands itself over if it is a temporary of the graph.
  bool goes_to_graph();
  /// Column by column; empty if no tile has one.
  std::vector<int> find_owners(const Partition& rows, const Partition& cols, const Owners& owners) const;
  /// Returns the memory of this rank's tiles, if each rank holds only its own tiles.
  std::byte* allocate(Buffer& whole, std::size_t own_bytes, Memory memory);

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<std::byte> allocation_;
  Buffer whole_;
  Partition rows_;
  Partition cols_;
  bool in_regions_ = false;
  bool is_distributed_ = false;
  /// Each rank has memory only for its own tiles, and they lie one after another.
  bool holds_own_tiles_only_ = false;
  std::vector<DatumPointer> tiles_;
};

}  // namespace tessera::detail
