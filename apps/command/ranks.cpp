#include "ranks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include <tessera/error.hpp>

#include "reports/report.hpp"

namespace tessera::command {

bool take_part(std::span<char* const> arguments) {
  const Launch launch = Launch::of_process();
  if (launch.ranks == 1) return true;
  const std::string_view command = arguments.empty() ? "" : arguments.front();
  const bool measures_network =
      command == "calibrate" && std::ranges::count(arguments, std::string_view("--network")) > 0;
  if (measures_network ||
      std::set<std::string_view>{"bench", "check", "correlate", "info", "multiply", "solve"}.contains(
          command)) {
    if (launch.rank > 0 && std::freopen("/dev/null", "w", stdout) == nullptr)
      throw Error("cannot open /dev/null");
    return true;
  }
  if (launch.rank > 0) return false;
  setenv("TESSERA_DISTRIBUTED", "0", 1);
  if (!command.empty() && command.front() != '-')
    print_error(fmt::format("'{}' runs on rank 0 alone, and the job has {} ranks", command, launch.ranks));
  return true;
}

}  // namespace tessera::command
