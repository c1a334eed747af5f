#pragma once

#include <cmath>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tessera/detail/input_file.hpp>
#include <tessera/types.hpp>

#include "io/text.hpp"

namespace tessera::io {

struct ReaderOptions {
  /// For messages, in place of the path.
  std::string name{};
  /// The formats of LineReader::Content are not refused.
  bool may_be_binary = false;
  bool allows_infinity = false;
};

/// The lines of a file, gzipped or not, and the errors that name a place in it.
/// Lines end in LF, CRLF or CR, and a UTF-8 byte order mark is dropped.
class LineReader {
 public:
  enum class Content : std::uint8_t { text, npy, matlab, zip, tar };

  /// Refuses what cannot be opened, is empty or is not text. The path "-" is standard input.
  LineReader(const std::filesystem::path& path, std::size_t memory_limit, const ReaderOptions& options = {});

  Content content() const { return content_; }
  bool is_gzipped() const { return file_->is_gzipped(); }
  const std::string& name() const { return name_; }
  /// Of a file that is not text. It returns less than was asked for only at the end.
  std::size_t read_bytes(std::span<char> bytes);

  /// Before the first call of next(), the first block of the file, with its lines ending in LF.
  std::string_view preview() const { return {buffer_.data() + begin_, end_ - begin_}; }
  /// False at the end of the file. The line lasts until the next call.
  bool next(std::string_view& line);
  /// Of the line last given, counted from 1.
  Index line_number() const { return line_number_; }

  /// Reads on until preview() starts with a whole line, and ends the last line of the file if that has no
  /// end. False if no line is left.
  bool buffer_line();
  /// Takes whole lines out of the text, until they have that many bytes or the next does not fit the buffer.
  /// The block counts them from 1, and this reader does not until it is told to.
  LineReader split_off(std::size_t bytes);
  /// Passes over the start of preview(), and counts lines as read.
  void skip(std::size_t bytes, Index lines) {
    begin_ += bytes;
    line_number_ += lines;
  }
  /// Starts a block again, as if that many lines came before it.
  void rewind(Index lines_before) {
    begin_ = 0;
    line_number_ = lines_before;
  }

  /// "path:line: text", or "path: text" for line 0.
  std::string message_at(Index line, std::string_view text) const;
  /// These throw InputError as "path:line: cause".
  [[noreturn]] void fail(std::string_view cause) const { fail_at(line_number_, cause); }
  [[noreturn]] void fail_at(Index line, std::string_view cause) const;
  /// Throws MemoryError if reading the file may not take this much.
  void require_memory(double bytes) const;

  /// A whole number from the current line; `what` names it in an error.
  Index integer(std::string_view text, std::string_view what) const;
  /// Whether that is an infinity, and the file may have one.
  bool is_allowed_infinity(double value) const { return allows_infinity_ && std::isinf(value); }
  /// A number from the current line.
  template <class R>
  R real(std::string_view text) const {
    R value = 0;
    if (const Parsed result = parse_real(text, value);
        result != Parsed::number && !(result == Parsed::not_finite && is_allowed_infinity(value)))
      fail(explain<R>(result, text));
    return value;
  }

 private:
  LineReader() = default;

  /// Appends to the unread bytes; false at the end of the file.
  bool read_block();
  void normalize_line_ends(std::size_t first);

  std::string name_;
  double memory_limit_ = 0;
  bool allows_infinity_ = false;
  Content content_ = Content::text;
  /// A block has none.
  std::optional<detail::InputFile> file_;
  /// The unread text is buffer_[begin_] to buffer_[end_ - 1].
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  /// A CRLF may straddle two blocks.
  bool after_carriage_return_ = false;
  Index line_number_ = 0;
};

}  // namespace tessera::io
