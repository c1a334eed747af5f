#include <csignal>
#include <cstdio>
#include <string>

#include <tessera/runtime.hpp>

#include "commands.hpp"
#include "interrupt.hpp"
#include "ranks.hpp"
#include "reports/report.hpp"
#include "trace_options.hpp"

namespace {

constexpr int job_failed = 1;
constexpr int bad_input = 2;

int fail(int status, std::string message) {
  if (tessera::Launch::of_process().ranks > 1)
    tessera::end_every_rank(tessera::command::one_line(std::move(message)), status);
  tessera::command::print_error(std::move(message));
  return status;
}

int run(int argc, char** argv) {
  if (!tessera::command::take_part({argv + 1, argv + argc})) return 0;
  CLI::App app("Linear algebra on task graphs.", "tessera");
  app.set_version_flag("--version", "tessera " + tessera::version());
  app.require_subcommand(0, 1);
  tessera::command::add_solve(app);
  tessera::command::add_multiply(app);
  tessera::command::add_correlate(app);
  tessera::command::add_calibrate(app);
  tessera::command::add_trace(app);
  tessera::command::add_check(app);
  tessera::command::add_bench(app);
  tessera::command::add_explain(app);
  tessera::command::add_generate(app);
  tessera::command::add_info(app);
  tessera::command::TraceRequest trace(app, {argv, static_cast<std::size_t>(argc)});
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (...) {
    trace.fail();
    throw;
  }
  if (app.get_subcommands().empty())
    throw CLI::RequiredError(
        "a command (solve, multiply, correlate, calibrate, trace, check, bench, explain, generate or info)");
  trace.finish();
  return std::fflush(stdout) == 0 ? 0 : fail(job_failed, "cannot write to standard output");
}

}  // namespace

void tessera::command::add_arithmetic_options(CLI::App& command, RuntimeOptions& runtime,
                                              std::string& precision) {
  command.add_option("--precision", precision, "Of the arithmetic")
      ->check(CLI::IsMember({"double", "single"}))
      ->capture_default_str();
  command
      .add_option("--memory-limit", runtime.memory_limit,
                  "The most memory to use, as in 4GB; by default all there is")
      ->transform(CLI::AsSizeValue(true));
  add_worker_options(command, runtime);
}

void tessera::command::add_machine_options(CLI::App& command, RuntimeOptions& runtime) {
  command.add_option("--threads", runtime.threads, "CPU workers; by default one for each core");
  command.add_option("--gpus", runtime.gpus, "GPUs; by default all, in a build with CUDA");
  command.add_option("--gpu-ids", runtime.gpu_ids, "Which GPUs, as in 0,2")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      .add_option("--gpu-memory", runtime.gpu_memory_limit,
                  "The most to take of each GPU's memory, as in 8GB")
      ->transform(CLI::AsSizeValue(true));
  command
      .add_option("--gpu-streams", runtime.gpu_streams,
                  "Tasks that each GPU may run at once; with 1, a fault names its task")
      ->capture_default_str();
}

void tessera::command::add_worker_options(CLI::App& command, RuntimeOptions& runtime) {
  add_machine_options(command, runtime);
  command
      .add_option(
          "--policy", runtime.policy,
          "direct, or StarPU's lws, ws, prio, eager, dmda or dmdas; by default the fastest in calibration")
      ->type_name("NAME");
  command.add_option("--profile", runtime.profile, "The calibrated costs; by default this machine's")
      ->type_name("FILE");
  command.add_flag("--reproducible", runtime.reproducible,
                   "Give the same bits with any profile; uses no GPU");
}

void tessera::command::warn_about_profile(const Runtime& runtime, const RuntimeOptions& options) {
  const std::shared_ptr<const Profile> profile = runtime.profile();
  if (!profile->problem().empty()) {
    print_error("warning: " + profile->problem() + "; using built-in estimates");
  } else if (options.profile && !std::filesystem::exists(profile->path())) {
    print_error("warning: " + profile->path().string() +
                ": there is no such profile; using built-in estimates");
  }
}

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
  } catch (const tessera::Cancelled& error) {
    tessera::command::print_error(error.what());
    tessera::command::die_of_interrupt();
    return job_failed;
  } catch (const std::bad_alloc&) {
    return fail(bad_input, "the problem needs more memory than the system will give");
  } catch (const std::exception& error) {
    return fail(job_failed, error.what());
  }
}
