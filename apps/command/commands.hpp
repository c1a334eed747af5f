#pragma once

#include <CLI/CLI.hpp>

namespace tessera::command {

// Each adds its subcommand, which runs when parsing finishes and reports failure by throwing.
void add_solve(CLI::App& app);
void add_generate(CLI::App& app);
void add_info(CLI::App& app);

}  // namespace tessera::command
