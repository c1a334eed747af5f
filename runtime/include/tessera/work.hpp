#pragma once

#include <cstdint>
#include <string_view>

#include <tessera/types.hpp>

namespace tessera {

enum class Device : std::uint8_t { cpu, cuda };

constexpr std::string_view name_of(Device device) {
  return device == Device::cpu ? "cpu" : "cuda";
}

/// What a task has to do.
struct Work {
  /// Real floating-point operations.
  double flops = 0;
  /// What it reads and writes. If a codelet leaves this at zero, the runtime counts the task's data.
  double bytes = 0;
  bool single_precision = false;

  template <Scalar T>
  static constexpr Work of(double multiply_adds, double entries_moved = 0) {
    return {(is_complex<T> ? 8 : 2) * multiply_adds, entries_moved * sizeof(T),
            sizeof(Real<T>) == sizeof(float)};
  }
};

/// The time of one task on one worker, by built-in rates of arithmetic and of memory.
double predicted_seconds(const Work& work, Device device);

}  // namespace tessera
