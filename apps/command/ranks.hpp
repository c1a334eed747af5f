#pragma once

#include <string_view>

#include <tessera/ranks.hpp>

namespace tessera::command {

/// Only that one prints and writes files.
inline bool is_first_rank() {
  return Launch::of_process().rank == 0;
}

/// Prepares a process that mpirun started for the command of that name. False if it has nothing to do.
bool take_part(std::string_view command);

}  // namespace tessera::command
