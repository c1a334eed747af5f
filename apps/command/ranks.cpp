#include "ranks.hpp"

#include <fmt/format.h>

#include <set>

#include <tessera/error.hpp>

#include "reports/report.hpp"

namespace tessera::command {

bool take_part(std::string_view command) {
  const Launch launch = Launch::of_process();
  if (launch.ranks == 1) return true;
  if (std::set<std::string_view>{"bench", "check", "correlate", "info", "multiply", "solve"}.contains(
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
