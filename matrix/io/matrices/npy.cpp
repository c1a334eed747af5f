#include "io/matrices/npy.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include <fmt/ranges.h>

#include "io/matrices/assembly.hpp"

namespace tessera::io {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

/// What follows a key of the header, which is a Python dictionary.
std::string_view after_key(const LineReader& reader, std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) reader.fail(fmt::format("the NumPy header has no '{}'", key));
  return trim(header.substr(colon + 1));
}

template <class Number>
double load(const char* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return static_cast<double>(number);
}

double from_half_precision(unsigned bits) {
  const int exponent = static_cast<int>(bits >> 10U & 31U), fraction = static_cast<int>(bits & 1023U);
  const double size = exponent == 31  ? INFINITY
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(1024 + fraction, exponent - 25);
  return bits >> 15U != 0 ? -size : size;
}

}  // namespace

Npy::Npy(LineReader& reader) : reader_(reader) {
  constexpr std::size_t longest_header = 1 << 16;
  const auto take = [&](std::size_t count) {
    std::string bytes(count, '\0');
    if (reader.read_bytes(bytes) < count) reader.fail("the file ends inside its NumPy header");
    return bytes;
  };
  const std::string start = take(magic.size() + 2);
  if (!start.starts_with(magic)) reader.fail("this is not a NumPy array");
  std::size_t length = 0;
  for (int shift = 0; const unsigned char byte : take(start[magic.size()] == 1 ? 2 : 4))
    length |= std::size_t{byte} << std::exchange(shift, shift + 8);
  if (length > longest_header) reader.fail("the NumPy header is longer than 64 KiB");
  const std::string header = take(length);

  std::string_view type = after_key(reader, header, "descr");
  type = type.substr(0, type.find_first_of("'\"", 1)).substr(type.empty() ? 0 : 1);
  constexpr std::string_view known = " b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16 ";
  if (type.size() < 3 || type.find(' ') != std::string_view::npos ||
      known.find(fmt::format(" {} ", type.substr(1))) == std::string_view::npos) {
    reader.fail(
        fmt::format("the array's type {} is not one of numbers up to double precision; convert it with "
                    "astype(float), or save a sparse matrix with scipy.sparse.save_npz",
                    quote(type)));
  }
  kind_ = type[1];
  part_bytes_ = static_cast<int>(parse_integer(type.substr(2)).value_or(0)) / (is_complex() ? 2 : 1);
  is_swapped_ = (type[0] == '<' || type[0] == '>') && type[0] != native_order;
  by_columns_ = after_key(reader, header, "fortran_order").starts_with("True");

  std::string_view sizes = after_key(reader, header, "shape");
  if (!sizes.starts_with('(') || sizes.find(')') == std::string_view::npos)
    reader.fail("the shape in the NumPy header is not a tuple");
  std::string words(sizes.substr(1, sizes.find(')') - 1));
  std::ranges::replace(words, ',', ' ');
  double count = 1;
  for (sizes = words; !trim(sizes).empty();) {
    count *= static_cast<double>(shape_.emplace_back(parse_count(reader, take_word(sizes), "size")));
    reader.require_memory(count);
  }
  count_ = static_cast<Index>(count);
}

Header Npy::header() const {
  if (shape_.size() > 2)
    reader_.fail(fmt::format("the array has {} dimensions, and a matrix has 2; reshape it", shape_.size()));
  if (std::ranges::any_of(shape_, [](Index size) { return size > max_dimension; }))
    reader_.fail(fmt::format("the array's size is over the limit of {} rows or columns", max_dimension));
  return {.rows = shape_.empty() ? 1 : shape_[0],
          .cols = shape_.size() < 2 ? 1 : shape_[1],
          .listed = count_,
          .field = is_complex() ? Field::complex : Field::real,
          .is_array = true};
}

double Npy::number_at(char* bytes) const {
  if (is_swapped_) std::reverse(bytes, bytes + part_bytes_);
  const bool is_real = kind_ == 'f' || kind_ == 'c', is_signed = kind_ == 'i';
  switch (part_bytes_) {
    case 1:
      return is_signed ? load<std::int8_t>(bytes) : load<std::uint8_t>(bytes);
    case 2:
      if (is_real) return from_half_precision(static_cast<unsigned>(load<std::uint16_t>(bytes)));
      return is_signed ? load<std::int16_t>(bytes) : load<std::uint16_t>(bytes);
    case 4:
      if (is_real) return load<float>(bytes);
      return is_signed ? load<std::int32_t>(bytes) : load<std::uint32_t>(bytes);
    default:
      if (is_real) return load<double>(bytes);
      return is_signed ? load<std::int64_t>(bytes) : load<std::uint64_t>(bytes);
  }
}

template <Scalar T>
std::vector<T> Npy::read_entries() {
  const bool is_turned = !by_columns_ && shape_.size() > 1;
  reader_.require_memory((is_turned ? 2 : 1.25) * sizeof(T) * static_cast<double>(count_));
  // The indices of the entry that is being read.
  std::vector<Index> place(shape_.size());
  const auto advance = [&] {
    for (std::size_t k = 0; k < place.size(); ++k) {
      const std::size_t axis = by_columns_ ? k : place.size() - 1 - k;
      if (++place[axis] < shape_[axis]) return;
      place[axis] = 0;
    }
  };
  const auto rounded = [&](char* bytes) {
    const double value = number_at(bytes);
    if (std::abs(value) <= std::numeric_limits<Real<T>>::max() || reader_.is_allowed_infinity(value))
      return static_cast<Real<T>>(value);
    reader_.fail(fmt::format("at [{}], {}", fmt::join(place, ", "),
                             explain<Real<T>>(std::isfinite(value) ? Parsed::overflow : Parsed::not_finite,
                                              fmt::format("{}", value))));
  };

  constexpr Index at_once = 8192;
  const Index entry_bytes = Index{part_bytes_} * (is_complex() ? 2 : 1);
  std::vector<T> entries;
  for (std::string block; std::ssize(entries) < count_;) {
    block.resize(std::min(at_once, count_ - std::ssize(entries)) * entry_bytes);
    if (reader_.read_bytes(block) < block.size())
      reader_.fail(fmt::format("the file ends before its {} entries do; copy or save it again", count_));
    for (char* bytes = block.data(); bytes < block.data() + block.size(); bytes += entry_bytes, advance()) {
      T value = rounded(bytes);
      if constexpr (tessera::is_complex<T>) value.imag(is_complex() ? rounded(bytes + part_bytes_) : 0);
      append(entries, value, count_);
    }
  }
  if (char more = 0; reader_.read_bytes({&more, 1}) > 0)
    reader_.fail("the file goes on after its array; save one array to a file");
  if (!is_turned) return entries;

  std::vector<T> turned(entries.size());
  for (const T value : entries) {
    Index at = 0;
    for (std::size_t axis = place.size(); axis-- > 0;) at = at * shape_[axis] + place[axis];
    turned[at] = value;
    advance();
  }
  return turned;
}

template <Scalar T>
std::string npy_header(std::span<const Index> shape) {
  constexpr std::size_t alignment = 64, prefix_bytes = Npy::magic.size() + 4;
  std::string text =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': True, 'shape': ({},), }}", native_order,
                  tessera::is_complex<T> ? 'c' : 'f', sizeof(T), fmt::join(shape, ", "));
  text.resize(round_up(prefix_bytes + text.size() + 1, alignment) - prefix_bytes, ' ');
  text.back() = '\n';
  return std::string(Npy::magic) + '\1' + '\0' + static_cast<char>(text.size()) + '\0' + text;
}

#define TESSERA_INSTANTIATE(T)                 \
  template std::vector<T> Npy::read_entries(); \
  template std::string npy_header<T>(std::span<const Index>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::io
