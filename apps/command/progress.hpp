#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

#include "ranks.hpp"

namespace tessera::command {

/// One line on standard error that is rewritten as the work goes on, and erased at the end.
/// It shows only on a terminal.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  void show(std::string_view phase, double fraction = 0) {
    const auto percent = static_cast<int>(100 * fraction);
    draw(std::string(phase) + (percent > 0 ? " " + std::to_string(percent) + "%" : " ..."));
  }
  void erase() { draw({}); }

 private:
  void draw(std::string text) {
    if (!on_terminal_ || text == shown_) return;
    shown_ = std::move(text);
    std::fprintf(stderr, "\r\033[K%s", shown_.c_str());
  }

  bool on_terminal_ = isatty(STDERR_FILENO) != 0 && is_first_rank();
  std::string shown_;
};

}  // namespace tessera::command
