#include <algorithm>
#include <csignal>
#include <cstdio>
#include <string>

#include <tessera/runtime.hpp>

#include "commands.hpp"

namespace {

constexpr int job_failed = 1;
constexpr int bad_input = 2;

int fail(int status, std::string message) {
  std::replace_if(
      message.begin(), message.end(), [](unsigned char c) { return c < ' '; }, ' ');
  std::fprintf(stderr, "tessera: %s\n", message.c_str());
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Linear algebra on task graphs.", "tessera");
  app.set_version_flag("--version", "tessera " + tessera::version());
  app.require_subcommand(0, 1);
  tessera::command::add_solve(app);
  tessera::command::add_generate(app);
  tessera::command::add_info(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }
  if (app.get_subcommands().empty()) throw CLI::RequiredError("a command (solve, generate or info)");
  return std::fflush(stdout) == 0 ? 0 : fail(job_failed, "cannot write to standard output");
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size then fails the write, as a full disk does.
  try {
    return run(argc, argv);
  } catch (const CLI::Error& error) {
    return fail(bad_input, std::string(error.what()) + "; see --help");
  } catch (const tessera::InputError& error) {
    return fail(bad_input, error.what());
  } catch (const tessera::MemoryError& error) {
    return fail(bad_input, error.what());
  } catch (const std::bad_alloc&) {
    return fail(bad_input, "the problem needs more memory than the system will give");
  } catch (const std::exception& error) {
    return fail(job_failed, error.what());
  }
}
