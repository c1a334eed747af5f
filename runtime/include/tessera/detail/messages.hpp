#pragma once

// For work in which each rank submits only its own tasks, under OnThisRank, and so says itself what crosses.
// Both ends of a message make the same call, and all ranks make their calls in one order. A call does nothing
// on the other ranks, or if the two ends are the same.

#include <cstring>
#include <functional>

#include <tessera/detail/storage.hpp>
#include <tessera/scope.hpp>

namespace tessera::detail {

/// Takes values to bytes, or back. They are plain, or vectors or maps, or have a method transfer(Wire&).
class Wire {
 public:
  enum class Mode { measure, write, read };

  explicit Wire(Mode mode, std::byte* start = nullptr) : mode_(mode), start_(start) {}
  std::size_t size() const { return size_; }

  /// Only the values of a sender may really be const.
  template <class... Values>
  void operator()(const Values&... values) {
    (take(const_cast<Values&>(values)), ...);
  }

  /// Of a vector of plain values, its size and only those from `first` to `end`.
  template <class Items>
  void part(const Items& items, std::size_t first, std::size_t end) {
    std::size_t count = items.size();
    take(count);
    if (mode_ == Mode::read) const_cast<Items&>(items).resize(count);
    copy(const_cast<Items&>(items).data() + first, (end - first) * sizeof(items[0]));
  }

  /// Plain values, for which the receiver has made room.
  template <class T>
  void entries(std::span<T> values) {
    copy(values.data(), values.size_bytes());
  }

 private:
  template <class T>
  void take(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      copy(&value, sizeof(T));
    } else if constexpr (requires { value.transfer(*this); }) {
      value.transfer(*this);
    } else {
      std::size_t count = value.size();
      take(count);
      take_items(value, count);
    }
  }

  template <class T, class Allocator>
  void take_items(std::vector<T, Allocator>& items, std::size_t count) {
    if (mode_ == Mode::read) items = std::vector<T, Allocator>(count);
    if constexpr (std::is_trivially_copyable_v<T>) {
      copy(items.data(), count * sizeof(T));
    } else {
      for (T& item : items) take(item);
    }
  }

  template <class Map>
  void take_items(Map& map, std::size_t count) {
    if (mode_ == Mode::read) map.clear();
    for (auto& [key, item] : map) (*this)(key, item);
    for (typename Map::key_type key{}; map.size() < count; take(map[key])) take(key);
  }

  void copy(void* value, std::size_t bytes) {
    if (bytes > 0 && mode_ == Mode::write) std::memcpy(start_ + size_, value, bytes);
    if (bytes > 0 && mode_ == Mode::read) std::memcpy(value, start_ + size_, bytes);
    size_ += bytes;
  }

  Mode mode_;
  std::byte* start_;
  std::size_t size_ = 0;
};

/// Gives the wire the values of a message. The sender calls it twice.
using Contents = std::function<void(Wire&)>;

/// These two return when the values have left or arrived. In the second, every rank gets the first one's.
TESSERA_EXPORT void pass_values(Runtime& runtime, int from, int to, const Contents& contents);
TESSERA_EXPORT void spread_values(Runtime& runtime, const Contents& contents);

/// Queues a message from the sender's tile to the receiver's, behind the tasks that each has submitted with
/// it. An Object must have a method transfer(Wire&).
TESSERA_EXPORT void pass_tile(Runtime& runtime, std::span<const DatumPointer> tile, int from, int to,
                              int priority = 0);

/// Other ranks count on its tasks, so the stops of the scopes around it do not reach them.
class TESSERA_EXPORT SharedScope : public CallScope {
 public:
  explicit SharedScope(Runtime& runtime);
};

/// Until the next call, the current scope's allocations may be this far ahead of its tasks, if there is room.
/// See Runtime::slack_bytes_per_worker.
TESSERA_EXPORT void let_run_ahead(std::size_t bytes);

}  // namespace tessera::detail
