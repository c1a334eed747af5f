#include <tessera/operand.hpp>

#include <fmt/core.h>

#include <cstring>
#include <random>

namespace tessera::catalogue {
namespace {

constexpr Index guard_entries = 64;
/// A NaN would show a read, but would look the same after being scaled or added to.
constexpr double output_guard = -7654321;

template <class R>
Exact load_as(const std::byte* address, bool complex) {
  R parts[2] = {0, 0};
  std::memcpy(parts, address, sizeof(R));
  if (complex) std::memcpy(parts + 1, address + sizeof(R), sizeof(R));
  return std::complex<R>(parts[0], parts[1]);
}

template <class R>
void store_as(std::byte* address, bool complex, Exact value) {
  const R parts[2] = {static_cast<R>(value.re), static_cast<R>(value.im)};
  std::memcpy(address, parts, sizeof(R));
  if (complex) std::memcpy(address + sizeof(R), parts + 1, sizeof(R));
}

}  // namespace

Operand::Operand(Runtime& runtime, Shape shape, const Layout& layout, std::uint64_t seed)
    : shape_(std::move(shape)), type_{layout.type.single, layout.type.complex && !shape_.real} {
  const Index down = layout.by_rows ? cols() : rows(), across = layout.by_rows ? rows() : cols();
  const Index left = across == 1 ? 0 : layout.offset;
  const double needed =
      2 * static_cast<double>(type_.bytes()) * static_cast<double>(left + across) *
      (static_cast<double>(down) * std::abs(layout.increment) + layout.offset + layout.padding);
  if (const auto limit = static_cast<double>(runtime.machine().memory_limit); needed > limit / 3)
    throw MemoryError(fmt::format("an operand of {} x {}, with the others,", rows(), cols()), 3 * needed,
                      limit);

  const Index span = down > 0 ? (down - 1) * std::abs(layout.increment) + 1 : 0;
  const Index stride = layout.offset + span + layout.padding;
  const Index entries = stride * (left + across) + 2 * guard_entries;
  buffer_.resize(entries * type_.bytes());
  owner_ = {buffer_.data() + guard_entries * type_.bytes(), layout.offset + span, left + across, stride,
            type_.bytes()};
  window_ = {detail::Axis{layout.offset, span}.every(layout.increment), {left, across}, layout.by_rows};
  first_ = guard_entries + window_.rows.first + left * stride;
  row_step_ = layout.by_rows ? stride : window_.rows.step;
  col_step_ = layout.by_rows ? window_.rows.step : stride;

  const Exact not_a_number(NAN, NAN, 0);
  store(0, shape_.output ? Exact(output_guard, output_guard, 0) : not_a_number);
  for (std::size_t filled = type_.bytes(); filled < buffer_.size(); filled *= 2)
    std::memcpy(buffer_.data() + filled, buffer_.data(), std::min(filled, buffer_.size() - filled));
  std::mt19937_64 random(seed);
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; };
  for (Index j = 0; j < cols(); ++j) {
    for (Index i = 0; i < rows(); ++i) {
      const double re = uniform(), im = type_.complex ? uniform() : 0;
      set(i, j, shape_.unread ? not_a_number : Exact(re, im, 0));
    }
  }
  if (layout.tile) {
    storage_ = detail::Storage(runtime, owner_, Partition(owner_.rows, *layout.tile),
                               Partition(owner_.cols, *layout.tile), detail::Memory::callers);
  }
}

bool Operand::has(Index i, Index j) const {
  if (!shape_.triangle) return true;
  return i == j ? shape_.diagonal == Diagonal::stored : (i > j) == (shape_.triangle == Triangle::lower);
}

Exact Operand::operator()(Index i, Index j) const {
  return has(i, j) ? load(before_.empty() ? buffer_ : before_, place(i, j)) : Exact(i == j ? 1 : 0);
}

Exact Operand::operator()(Operation operation, Index i, Index j) const {
  if (operation == Operation::none) return (*this)(i, j);
  return operation == Operation::adjoint ? (*this)(j, i).conjugated() : (*this)(j, i);
}

Exact Operand::after(Index i, Index j) const {
  return has(i, j) ? load(buffer_, place(i, j)) : Exact();
}

void Operand::set(Index i, Index j, Exact value) {
  if (has(i, j)) store(place(i, j), value);
}

Exact Operand::load(const std::vector<std::byte>& buffer, Index place) const {
  const std::byte* const address = buffer.data() + place * type_.bytes();
  return type_.single ? load_as<float>(address, type_.complex) : load_as<double>(address, type_.complex);
}

void Operand::store(Index place, Exact value) {
  std::byte* const address = buffer_.data() + place * type_.bytes();
  type_.single ? store_as<float>(address, type_.complex, value)
               : store_as<double>(address, type_.complex, value);
}

void Operand::prepare() {
  if (before_.empty()) {
    before_ = buffer_;
  } else if (shape_.output) {
    std::memcpy(buffer_.data(), before_.data(), buffer_.size());
  }
}

std::string Operand::damage() const {
  if (before_.empty()) return {};
  const std::size_t bytes = type_.bytes();
  std::vector<bool> may_change(buffer_.size() / bytes);
  for (Index j = 0; j < cols() && shape_.output; ++j) {
    for (Index i = 0; i < rows(); ++i) may_change[place(i, j)] = has(i, j);
  }
  for (std::size_t k = 0; k < may_change.size(); ++k) {
    if (may_change[k] || std::memcmp(&buffer_[k * bytes], &before_[k * bytes], bytes) == 0) continue;
    return fmt::format("{} {} was overwritten, {} entries from its first",
                       shape_.output ? "a guard of" : "the input", shape_.name,
                       static_cast<Index>(k) - first_);
  }
  return {};
}

bool Operand::contains(const void* address) const {
  return std::less_equal<const void*>()(buffer_.data(), address) &&
         std::less<const void*>()(address, buffer_.data() + buffer_.size());
}

double Operand::bytes_moved() const {
  return static_cast<double>(rows() * cols() * type_.bytes()) * (shape_.triangle ? 0.5 : 1) *
         (shape_.output && !shape_.unread ? 2 : 1);
}

}  // namespace tessera::catalogue
