#include "scheduler/sparse_product/costs.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "codelets/sparse/layout.hpp"

namespace tessera::sparse {
namespace {

// The built-in estimates describe a core of about 3 GHz with vectors of 32 bytes.
constexpr double cycles_per_nanosecond = 3.2;
constexpr double cache_bytes_per_nanosecond = 70;
constexpr double memory_bytes_per_nanosecond = 18;

double vectors_of(const Subject& subject) {
  return subject.work != Work::batch ? 1 : subject.type.complex ? 4 : 8;
}

/// Cycles for each step of a group, and for the group itself.
struct Cycles {
  double step = 0;
  double group = 0;

  Cycles operator+(Cycles other) const { return {step + other.step, group + other.group}; }
};

/// Loads and stores bound these kernels, at about two a cycle.
Cycles cycles_of_flow(const Subject& subject, bool mirror) {
  const SparseFormat& format = subject.format;
  const double rows = group_rows(format);
  const double slots = values_per_step(format);
  const auto registers = [&](double numbers) { return std::ceil(numbers * subject.type.bytes() / 32); };
  if (subject.work == Work::batch) {
    const double row = registers(vectors_of(subject));
    const double columns = format.layout == Layout::blocks ? format.block_cols : slots;
    return {1 + slots * row * 0.5 + columns * row * (mirror ? 0.7 : 0.35), 8 + 2 * rows * row};
  }
  if (format.layout == Layout::slices) return {mirror ? 11.0 : 6.0, 12};
  if (format.layout == Layout::diagonals) return {(mirror ? 3.5 : 1.25) * registers(rows), 8};
  const double cols = format.block_cols;
  if (slots == 1) return {1.6, 5};
  if (cols < rows) return {mirror ? 2.5 * cols : 1 + cols * (registers(rows) + 1) / 2, 10};
  return {1.5 + (rows + 1) * registers(cols) / 2 + (mirror ? 1.5 : 0), mirror ? 6 + rows : 6 + 3 * rows};
}

}  // namespace

std::string Subject::name() const {
  constexpr std::array works = {"/forward", "/transposed", "/batch", "/conversion"};
  std::string text = type.complex ? "sparse/complex-" : "sparse/";
  text.append(type.single ? "float/" : "double/")
      .append(name_of(format))
      .append(works[static_cast<int>(work)]);
  return work == Work::conversion ? text : text.append(cached ? "/cache" : "/memory");
}

double Subject::bytes_per_row(double size) const {
  const double index_bytes = 2.0 * indices_per_step(format) / values_per_step(format);
  return size * (type.bytes() + index_bytes) + static_cast<double>(sizeof(Group)) / group_rows(format) +
         2 * vectors_of(*this) * type.bytes();
}

double built_in_rate(const Subject& subject, double size) {
  const SparseFormat& format = subject.format;
  if (subject.work == Work::conversion) {
    return size /
           (size * (format.layout == Layout::diagonals ? 5 : 4) + (format.layout == Layout::slices ? 16 : 8));
  }
  Cycles cycles = cycles_of_flow(subject, subject.work == Work::transposed && !format.one_triangle);
  if (format.one_triangle) cycles = cycles + cycles_of_flow(subject, true);
  const double arithmetic =
      (subject.type.complex ? 1.5 : 1) / cycles_per_nanosecond *
      (size / values_per_step(format) * cycles.step + cycles.group / group_rows(format));
  const double traffic = subject.bytes_per_row(size) /
                         (subject.cached ? cache_bytes_per_nanosecond : memory_bytes_per_nanosecond);
  // The two overlap, but not perfectly.
  return size / (std::max(arithmetic, traffic) + 0.2 * std::min(arithmetic, traffic));
}

double cache_bytes(const Hardware& hardware) {
  return hardware.cache_bytes > 0 ? static_cast<double>(hardware.cache_bytes) : 16e6;
}

std::pair<const Law*, Subject> Costs::nearest_law(Subject subject) const {
  if (profile_.entries().empty()) return {nullptr, subject};
  if (const Law* const own = profile_.find(subject.name())) return {own, subject};
  subject.type = {};
  if (subject.work != Work::conversion) subject.work = Work::forward;
  return {profile_.find(subject.name()), subject};
}

double Costs::rate(const Subject& subject, double size) const {
  const auto [law, measured] = nearest_law(subject);
  if (law == nullptr) return built_in_rate(subject, size);
  // Beyond the sizes that were measured, too, the estimate gives the trend.
  const double inside = std::clamp(size, std::max(law->smallest, 1e-3), std::max(law->largest, 1e-3));
  return built_in_rate(subject, size) * (*law)(inside) / built_in_rate(measured, inside);
}

bool Costs::is_calibrated(const Subject& subject) const {
  return nearest_law(subject).first != nullptr;
}

double Costs::share_from_memory(double bytes) const {
  // Other data want the cache too, and no cache keeps exactly what will be read next.
  return std::clamp(bytes / cache_bytes(profile_.hardware()) - 0.4, 0.0, 1.0);
}

}  // namespace tessera::sparse
