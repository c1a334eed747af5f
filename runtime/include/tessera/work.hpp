#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include <tessera/types.hpp>

namespace tessera {

/// Workers of one kind run a task equally fast, and share their cost laws.
struct WorkerKind {
  static constexpr int most_cores = 4;

  Device device = Device::cpu;
  /// Which of a processor's kinds of core. The fastest is 0.
  int core = 0;

  bool operator==(const WorkerKind&) const = default;
};

/// "cpu", then "cpu1" and so on; or "cuda".
TESSERA_EXPORT std::string name_of(WorkerKind kind);

/// What a task has to do. Its time is taken to be linear in these.
struct Work {
  /// Real floating-point operations.
  double flops = 0;
  /// What it reads and writes. If a codelet leaves this at zero, the runtime counts the task's data.
  double bytes = 0;
  /// Of anything else that takes time, such as rows or branches. Their meaning is the codelet's own.
  std::array<double, 6> counts{};
  bool single_precision = false;
  bool complex = false;

  template <Scalar T>
  static constexpr Work of(double multiply_adds, double entries_moved = 0,
                           const std::array<double, 6>& counts = {}) {
    return {(is_complex<T> ? 8 : 2) * multiply_adds, entries_moved * sizeof(T), counts,
            sizeof(Real<T>) == sizeof(float), is_complex<T>};
  }

  /// "double", "float", "complex-double" or "complex-float".
  std::string_view type() const {
    if (complex) return single_precision ? "complex-float" : "complex-double";
    return single_precision ? "float" : "double";
  }

  Work& operator+=(const Work& more) {
    flops += more.flops;
    bytes += more.bytes;
    for (std::size_t k = 0; k < counts.size(); ++k) counts[k] += more.counts[k];
    return *this;
  }
};

}  // namespace tessera
