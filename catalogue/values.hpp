#pragma once

#include <charconv>
#include <optional>
#include <string_view>

#include <tessera/types.hpp>

namespace tessera::catalogue {

/// Empty unless all of the text is one.
inline std::optional<Index> parse_integer(std::string_view text) {
  Index value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// The same for a number whose modulus is at most 1e18, as in -1.5 or 0.5+2i.
inline std::optional<std::complex<double>> parse_number(std::string_view text) {
  double re = 0, im = 0;
  std::from_chars_result read = std::from_chars(text.begin(), text.end(), re);
  if (read.ec == std::errc() && text.ends_with('i') && (*read.ptr == '+' || *read.ptr == '-')) {
    text.remove_suffix(1);
    read = std::from_chars(read.ptr + (*read.ptr == '+' ? 1 : 0), text.end(), im);
  }
  const std::complex value(re, im);
  return read.ec == std::errc() && read.ptr == text.end() && std::abs(value) <= 1e18 ? std::optional(value)
                                                                                     : std::nullopt;
}

}  // namespace tessera::catalogue
