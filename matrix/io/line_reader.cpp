#include "io/line_reader.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <fmt/core.h>

#include <tessera/error.hpp>

#include "memory_limit.hpp"

namespace tessera::io {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t block_bytes = 256 << 10;
constexpr std::size_t longest_line = 16 << 20;

using Content = LineReader::Content;

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  /// Why it is not text that can be read.
  std::string_view cause;
  Content content = Content::text;
};

constexpr std::array signatures = {
    Signature{0, "\xff\xfe", "the file is UTF-16 text; save it as UTF-8"},
    Signature{0, "\xfe\xff", "the file is UTF-16 text; save it as UTF-8"},
    Signature{0, "PK\x03\x04", "the file is a zip archive or a spreadsheet; unpack it or save it as text",
              Content::zip},
    Signature{257, "ustar\0"sv, "the file is a tar archive; unpack it first", Content::tar},
    Signature{257, "ustar  \0"sv, "the file is a tar archive; unpack it first", Content::tar},
    Signature{0, "\x93NUMPY", "the file is a NumPy array; save it as text", Content::npy},
    Signature{0, "MATLAB 5.0 MAT-file", "the file is MATLAB's; save it as text", Content::matlab},
    Signature{0, "MATLAB 7.3 MAT-file", "the file is MATLAB's; save it as text", Content::matlab},
    Signature{0, "\x89HDF", "the file is HDF5; save the matrix as .npy, .npz or .mat"},
    Signature{0,
              "\xfd"
              "7zXZ",
              "the file is compressed with xz; unpack it first"},
    Signature{4, "1AY&SY", "the file is compressed with bzip2; unpack it first"},
    Signature{0, "\x28\xb5\x2f\xfd", "the file is compressed with zstd; unpack it first"},
};

}  // namespace

LineReader::LineReader(const std::filesystem::path& path, std::size_t memory_limit,
                       const ReaderOptions& options)
    : name_(options.name.empty() ? printable(path.native()) : options.name),
      memory_limit_(detail::usable_bytes(memory_limit)),
      allows_infinity_(options.allows_infinity),
      file_(std::in_place, path, name_),
      buffer_(block_bytes) {
  // Line ends are left alone until it is known to be text.
  content_ = Content::npy;
  read_block();
  for (const auto& [offset, bytes, cause, content] : signatures) {
    if (preview().size() <= offset || !preview().substr(offset).starts_with(bytes)) continue;
    if (content == Content::text || !options.may_be_binary) fail(cause);
    content_ = content;
    return;
  }
  content_ = Content::text;
  normalize_line_ends(0);
  if (preview().starts_with("\xef\xbb\xbf")) begin_ = 3;
  if (preview().empty()) fail("the file is empty");
  if (preview().substr(0, 512).find('\0') != std::string_view::npos)
    fail("the file is binary, in a format that is not known here; save it as UTF-8 text, plain or gzipped");
}

std::size_t LineReader::read_bytes(std::span<char> bytes) {
  std::size_t count = 0;
  while (count < bytes.size() && (begin_ < end_ || read_block())) {
    const std::size_t part = preview().copy(bytes.data() + count, bytes.size() - count);
    begin_ += part;
    count += part;
  }
  return count;
}

bool LineReader::buffer_line() {
  while (preview().find('\n') == std::string_view::npos) {
    if (read_block()) continue;
    if (begin_ == end_) return false;
    buffer_[end_++] = '\n';  // read_block has made room.
  }
  return true;
}

bool LineReader::next(std::string_view& line) {
  if (!buffer_line()) return false;
  line = preview().substr(0, preview().find('\n'));
  skip(line.size() + 1, 1);
  return true;
}

LineReader LineReader::split_off(std::size_t bytes) {
  LineReader block;
  block.name_ = name_;
  block.allows_infinity_ = allows_infinity_;
  while (block.buffer_.size() < bytes) {
    const std::string_view lines = preview().substr(0, preview().rfind('\n') + 1);
    if (lines.size() > block_bytes / 2) block.buffer_.reserve(bytes + block_bytes);
    block.buffer_.insert(block.buffer_.end(), lines.begin(), lines.end());
    begin_ += lines.size();
    if (preview().size() == buffer_.size() || !read_block()) break;
  }
  block.end_ = block.buffer_.size();
  return block;
}

bool LineReader::read_block() {
  if (!file_) return false;
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= begin_;
  begin_ = 0;
  if (end_ == buffer_.size()) {
    if (end_ >= longest_line) fail_at(line_number_ + 1, "the line is longer than 16 MiB");
    require_memory(3.0 * end_);
    buffer_.resize(2 * end_);
  }

  const std::size_t count = file_->read(std::span(buffer_).subspan(end_));
  if (file_->is_truncated()) fail_at(0, "the gzip data is truncated; copy or download the file again");

  end_ += count;
  if (content_ == Content::text) normalize_line_ends(end_ - count);
  return count > 0;
}

void LineReader::normalize_line_ends(std::size_t first) {
  if (!after_carriage_return_ && std::memchr(buffer_.data() + first, '\r', end_ - first) == nullptr) return;
  std::size_t kept = first;
  for (std::size_t k = first; k < end_; ++k) {
    const char c = buffer_[k];
    if (c != '\n' || !after_carriage_return_) buffer_[kept++] = c == '\r' ? '\n' : c;
    after_carriage_return_ = c == '\r';
  }
  end_ = kept;
}

std::string LineReader::message_at(Index line, std::string_view text) const {
  return line > 0 ? fmt::format("{}:{}: {}", name_, line, text) : fmt::format("{}: {}", name_, text);
}

void LineReader::fail_at(Index line, std::string_view cause) const {
  throw InputError(message_at(line, cause));
}

void LineReader::require_memory(double bytes) const {
  if (bytes > memory_limit_) throw MemoryError("reading " + name_, bytes, memory_limit_);
}

Index LineReader::integer(std::string_view text, std::string_view what) const {
  if (const std::optional<Index> value = parse_integer(text)) return *value;
  if (text.empty()) fail(fmt::format("the {} is missing", what));
  const bool digits = std::all_of(text.begin(), text.end(), is_digit);
  fail(fmt::format("{} {} is {}", what, quote(text), digits ? "too large" : "not written as a whole number"));
}

}  // namespace tessera::io
