#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

// What the command's HTML pages share. They have no script and load nothing.

namespace tessera::command {

/// Safe as the text of an element, or of an attribute in quotes.
inline std::string escaped(std::string_view text) {
  std::string html;
  for (const char c : text)
    html += std::string_view("<>&\"'").find(c) == std::string_view::npos ? std::string(1, c)
                                                                         : fmt::format("&#{};", int{c});
  return html;
}

/// All of a page up to the end of its heading. Its own style may use the colours --ink, --page and --faint.
inline std::string page_start(std::string_view title, std::string_view style) {
  constexpr std::string_view shared_style = R"(
:root { color-scheme: light dark; --ink: #1c2330; --page: #fff; --faint: #dde1e8 }
@media (prefers-color-scheme: dark) { :root { --ink: #dfe3ea; --page: #14171c; --faint: #343a45 } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page); margin: 2em auto; max-width: 1400px; padding: 0 1em }
h1 { overflow-wrap: anywhere } p { max-width: 60em })";
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}{2}</style></head><body>
<h1>{0}</h1>
)",
                     escaped(title), shared_style, style);
}

inline constexpr std::string_view page_end = "</body></html>\n";

}  // namespace tessera::command
