#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <tessera/dense.hpp>
#include <tessera/detail/storage.hpp>

namespace tessera {

/// Whether the runtime clears the memory that it allocates. Data that is first used as Out need not be.
enum class Fill { zeros, none };

/// Whether a wait also brings the values back to the data's own memory.
enum class Fetch { yes, no };

/// Names one tile of a Vector or a TiledMatrix, to give to a task. Tile<const T> can only be read.
/// Copies are cheap. Submitting a tile whose owner is gone throws InputError.
template <class T>
class Tile {
 public:
  using Element = T;

  Tile() = default;
  explicit Tile(detail::DatumPointer datum) : datum_(std::move(datum)) {}
  template <WritableOf<T> U>
  Tile(const Tile<U>& tile) : datum_(tile.data_handles()[0]) {}

  std::span<const detail::DatumPointer> data_handles() const { return {&datum_, 1}; }

 private:
  detail::DatumPointer datum_;
};

/// A column-major matrix, cut into tiles that tasks use independently. Tiles at the edges may be smaller.
/// Destroying it waits for its tasks, and leaves their results in the caller's memory if it was given any.
template <class T>
class TiledMatrix {
  static_assert(std::is_trivially_copyable_v<T>, "the runtime moves elements between memories as bytes");

 public:
  using Element = T;

  TiledMatrix() = default;

  /// In the runtime's memory. Throws MemoryError if that would pass the runtime's limit.
  /// With `owners`, each rank holds only its own tiles.
  TiledMatrix(Runtime& runtime, const Partition& rows, const Partition& cols, const Owners& owners,
              Fill fill = Fill::zeros)
      : storage_(runtime, {nullptr, rows.size(), cols.size(), rows.size(), sizeof(T)}, rows, cols,
                 fill == Fill::zeros ? detail::Memory::zeroed : detail::Memory::uninitialized, owners) {}
  TiledMatrix(Runtime& runtime, const Partition& rows, const Partition& cols, Fill fill = Fill::zeros)
      : TiledMatrix(runtime, rows, cols, Owners(), fill) {}
  TiledMatrix(Runtime& runtime, Index rows, Index cols, Index tile_rows, Index tile_cols,
              Fill fill = Fill::zeros)
      : TiledMatrix(runtime, Partition(rows, tile_rows), Partition(cols, tile_cols), fill) {}

  /// Over the caller's memory, which must outlive it. Throws InputError if any of that memory is
  /// registered already, unless both registrations are of const elements.
  /// The memory may be that of one of the runtime's GPUs, once your own work on it has finished. Tasks there
  /// then use it in place, and a wait brings the values back there.
  TiledMatrix(Runtime& runtime, MatrixView<T> view, const Partition& rows, const Partition& cols)
      : storage_(runtime,
                 {const_cast<std::remove_const_t<T>*>(view.data()), view.rows(), view.cols(), view.stride(),
                  sizeof(T)},
                 rows, cols,
                 std::is_const_v<T> ? detail::Memory::callers_read_only : detail::Memory::callers) {}
  TiledMatrix(Runtime& runtime, MatrixView<T> view, Index tile_rows, Index tile_cols)
      : TiledMatrix(runtime, view, Partition(view.rows(), tile_rows), Partition(view.cols(), tile_cols)) {}

  Index rows() const { return storage_.whole().rows; }
  Index cols() const { return storage_.whole().cols; }
  /// The number of tiles down and across. An empty dimension has one empty tile.
  Index row_tiles() const { return storage_.rows().tiles(); }
  Index col_tiles() const { return storage_.cols().tiles(); }
  const Partition& row_partition() const { return storage_.rows(); }
  const Partition& col_partition() const { return storage_.cols(); }

  Tile<T> tile(Index i, Index j) { return Tile<T>(storage_.tile(i, j)); }
  Tile<const T> tile(Index i, Index j) const { return Tile<const T>(storage_.tile(i, j)); }

  /// The entries in its own memory. Touch them only between a wait and the next task that uses them.
  /// Throws InputError if each rank holds only its own tiles.
  MatrixView<T> view() { return view_of(storage_.entries()); }
  MatrixView<const T> view() const { return view_of(storage_.entries()); }
  /// The same for one tile, if this rank holds it.
  MatrixView<T> view(Index i, Index j) { return view_of(storage_.entries(i, j)); }
  MatrixView<const T> view(Index i, Index j) const { return view_of(storage_.entries(i, j)); }
  bool holds(Index i, Index j) const { return storage_.holds(i, j); }
  /// A rank, or every_rank.
  int owner(Index i, Index j) const { return storage_.owner(i, j); }

  /// Gives the matrix up without waiting: its memory is reused once its tasks have run.
  /// Over the caller's memory it has to wait, as the destructor does.
  void release() { storage_.release(); }

  std::span<const detail::DatumPointer> data_handles() const { return storage_.tiles(); }
  const detail::Storage& storage() const { return storage_; }

 private:
  static MatrixView<T> view_of(const detail::Buffer& buffer) {
    return {static_cast<T*>(buffer.data), buffer.rows, buffer.cols, buffer.stride};
  }

  detail::Storage storage_;
};

/// A TiledMatrix of one column, in one tile unless told otherwise.
template <class T>
class Vector : private TiledMatrix<T> {
  using Matrix = TiledMatrix<T>;

 public:
  using Element = T;

  Vector() = default;
  Vector(Runtime& runtime, Index size, Index tile_size = untiled, Fill fill = Fill::zeros)
      : Matrix(runtime, size, 1, tile_size, 1, fill) {}
  Vector(Runtime& runtime, std::span<T> values, Index tile_size = untiled)
      : Matrix(runtime, MatrixView<T>(values.data(), static_cast<Index>(values.size()), 1), tile_size, 1) {}
  Vector(Runtime& runtime, const Partition& partition, Fill fill = Fill::zeros)
      : Matrix(runtime, partition, Partition(1), fill) {}
  Vector(Runtime& runtime, std::span<T> values, const Partition& partition)
      : Matrix(runtime, MatrixView<T>(values.data(), static_cast<Index>(values.size()), 1), partition,
               Partition(1)) {}

  Index size() const { return Matrix::rows(); }
  const Partition& partition() const { return Matrix::row_partition(); }
  Index tiles() const { return Matrix::row_tiles(); }
  Tile<T> tile(Index i) { return Matrix::tile(i, 0); }
  Tile<const T> tile(Index i) const { return Matrix::tile(i, 0); }

  /// The entries in its own memory. Touch them only between a wait and the next task that uses them.
  std::span<T> values() { return Matrix::view().column(0); }
  std::span<const T> values() const { return Matrix::view().column(0); }

  using Matrix::data_handles;
  using Matrix::release;
  // With a using-declaration, nvcc finds the base inaccessible when it checks a concept.
  const detail::Storage& storage() const { return Matrix::storage(); }
};

/// A Vector or a TiledMatrix whose entries may be used as T.
template <class Data, class T>
concept TiledOf = requires(Data& data) {
  data.storage();
}
&&(WritableOf<typename Data::Element, T> ||
   (std::is_same_v<typename Data::Element, T> && (std::is_const_v<T> || !std::is_const_v<Data>)));

/// A parameter that takes a whole Vector or TiledMatrix. TiledRef<const T> only reads it.
template <class T>
class TiledRef {
 public:
  template <TiledOf<T> Data>
  TiledRef(Data& data) : storage_(&data.storage()) {}
  explicit TiledRef(const detail::Storage& storage) : storage_(&storage) {}

  const detail::Storage& storage() const { return *storage_; }

 private:
  const detail::Storage* storage_;
};

namespace detail {

/// An Object whose type derives from this is copied to the memory node of each task, as a tile is. It suits
/// data whose size only a task can know. The type must own all that it points to.
struct FollowsTasks {};

template <class T>
concept CrossesRanks = requires(T value, Wire& wire) {
  value.transfer(wire);
};

template <class T>
const Copier* copier_of() {
  if constexpr (std::derived_from<T, FollowsTasks>) {
    static constexpr Copier copier{
        []() -> void* { return new T(); },
        [](void* target, const void* source) { *static_cast<T*>(target) = *static_cast<const T*>(source); },
        [](void* value) { delete static_cast<T*>(value); },
        []([[maybe_unused]] void* value, [[maybe_unused]] Wire& wire) {
          if constexpr (CrossesRanks<T>) static_cast<T*>(value)->transfer(wire);
        }};
    return &copier;
  }
  return nullptr;
}

}  // namespace detail

/// Any C++ value, ordered between tasks as a tile is. It stays in host memory, so only CPU bodies take one.
template <class T>
class Object {
 public:
  using Element = Object<T>;

  template <class... Arguments>
  explicit Object(Runtime& runtime, Arguments&&... arguments)
      : value_(std::make_shared<T>(std::forward<Arguments>(arguments)...)),
        storage_(runtime, value_, detail::copier_of<T>()) {}

  /// Touch the value only between a wait and the next task that uses it.
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return value_.get(); }
  const T* operator->() const { return value_.get(); }

  std::span<const detail::DatumPointer> data_handles() const { return storage_.tiles(); }

 private:
  std::shared_ptr<T> value_;
  detail::Storage storage_;
};

}  // namespace tessera
