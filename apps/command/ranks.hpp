#pragma once

#include <span>

#include <tessera/ranks.hpp>

namespace tessera::command {

/// Only that one prints and writes files.
inline bool is_first_rank() {
  return Launch::of_process().rank == 0;
}

/// Prepares a process that mpirun started for the command line after the program's name. False if it has
/// nothing to do.
bool take_part(std::span<char* const> arguments);

}  // namespace tessera::command
