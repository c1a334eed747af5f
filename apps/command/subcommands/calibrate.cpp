#include <fmt/format.h>

#include <chrono>

#include <tessera/calibration.hpp>
#include <tessera/learning.hpp>

#include "commands.hpp"
#include "files.hpp"
#include "progress.hpp"
#include "reports/calibration_page.hpp"
#include "reports/report.hpp"

namespace tessera::command {
namespace {

struct CalibrateArguments {
  RuntimeOptions runtime;
  CalibrationOptions calibration;
  std::optional<std::string> page;
  bool network = false;
  bool json = false;
};

std::string roughly(double seconds) {
  return seconds < 120 ? fmt::format("{:.0f} s", std::ceil(seconds / 5) * 5)
                       : fmt::format("{:.0f} minutes", seconds / 60);
}

/// The race is a step like the others, under this name.
constexpr std::string_view race_name = "policies";
constexpr double race_seconds = 6;

std::string race_in_words(const Profile::Race& race) {
  std::string words = race.winner + "; times relative to it:";
  for (const auto& [policy, seconds] : race.seconds) {
    if (policy != race.winner)
      words += fmt::format(" {} {:.2f}", policy, seconds / race.seconds.at(race.winner));
  }
  return words;
}

void check_is_replaceable(const Profile& profile, const CalibrateArguments& arguments) {
  if (!profile.problem().empty() && !arguments.calibration.overwrite)
    throw InputError(profile.problem() + "; replace it with --overwrite, or give --profile another file");
}

void calibrate_network(const CalibrateArguments& arguments) {
  Runtime runtime(arguments.runtime);
  Profile profile = *runtime.profile();
  check_is_replaceable(profile, arguments);
  const Profile::Costs costs = measure_network(runtime);
  if (runtime.rank() > 0) return;
  profile.store_costs(costs, arguments.calibration.overwrite);
  const CostLaw law = profile.cost(Overhead::message);
  const std::string path = profile.path();
  Report{{{"profile", path}, {"seconds_per_message", law.fixed}, {"seconds_per_byte", law.per_byte}},
         {{"network", fmt::format("{:.0f} µs a message, and {:.3g} GB/s, from rank 0 to rank {}",
                                  1e6 * law.fixed, 1e-9 / law.per_byte, runtime.ranks() - 1)},
          {"profile", path}}}
      .print(arguments.json, "");
}

void run_calibrate(const CalibrateArguments& arguments) {
  std::optional<Runtime> runtime(std::in_place, arguments.runtime);
  const std::shared_ptr<const Profile> before = runtime->profile();
  const std::string workers = runtime->machine().workers_in_words();
  const std::string path = before->path();
  check_is_replaceable(*before, arguments);
  const bool only_races = arguments.calibration.only == race_name;
  const bool races = (only_races || arguments.calibration.only.empty()) &&
                     (arguments.calibration.again || !before->races().contains(workers));
  const CalibrationWork work =
      only_races ? CalibrationWork() : plan_calibration(*runtime, arguments.calibration);
  if (arguments.page && std::filesystem::weakly_canonical(std::filesystem::absolute(*arguments.page)) ==
                            std::filesystem::weakly_canonical(std::filesystem::absolute(path))) {
    throw InputError(*arguments.page + ": the report would overwrite the profile; give it another path");
  }
  const std::optional<OutputFile> page = open_output(arguments.page, {path});
  if (work.laws > 0) {
    print_error(
        fmt::format("measuring {} laws will take about {}; keep the machine quiet. If it is interrupted, the "
                    "same command {}",
                    work.laws, roughly(work.seconds + (races ? race_seconds : 0)),
                    arguments.calibration.again ? "starts again" : "goes on from there"));
  }

  Progress progress;
  CalibrationOptions options = arguments.calibration;
  options.progress = [&](std::string_view step, double fraction) { progress.show(step, fraction); };
  const auto start = std::chrono::steady_clock::now();
  if (!only_races) calibrate(*runtime, options);
  runtime.reset();
  const std::optional race =
      races ? std::optional(race_policies(arguments.runtime, options.progress)) : std::nullopt;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  progress.erase();

  const Profile profile(path, before->hardware());
  const std::size_t laws = profile.costs().size();
  Report report{
      {{"profile", path}, {"measured", work.laws}, {"kept", work.kept}, {"laws", laws}, {"seconds", seconds}},
      {{"processor", profile.hardware().cpu},
       {"measured", work.laws > 0 ? fmt::format("{} laws in {:.0f} s", work.laws, seconds)
                    : race        ? "the policies"
                                  : "nothing, since the profile has these laws; --again measures them anew"},
       {"profile", fmt::format("{} laws, in {}", laws, path)}}};
  if (race) {
    report.json["policy"] = race->winner;
    report.json["policy_seconds"] = race->seconds;
    report.lines.emplace_back("policy", race_in_words(*race));
  }
  if (page) {
    page->write_text(calibration_page(profile));
    report.lines.emplace_back("report", "written to " + *arguments.page);
  }
  report.print(arguments.json, arguments.page.value_or(""));
}

}  // namespace

void add_calibrate(CLI::App& app) {
  const auto arguments = std::make_shared<CalibrateArguments>();
  CLI::App& calibrate =
      *app.add_subcommand("calibrate", "Time the kernels on this machine, so that plans suit it");
  calibrate.add_flag("--full", arguments->calibration.full, "Time every scalar type and operation");
  calibrate.add_option("--only", arguments->calibration.only,
                       "Only the laws with this in their names, as in qr. or double/3x3/; or policies");
  calibrate.add_flag("--again", arguments->calibration.again, "Measure even what the profile already has");
  calibrate.add_flag("--overwrite", arguments->calibration.overwrite, "Replace a damaged or foreign profile");
  calibrate
      .add_option("--profile", arguments->runtime.profile,
                  "Where the laws are kept; by default in the user's cache")
      ->type_name("FILE");
  calibrate.add_option("--report", arguments->page, "Plot the samples and the fitted curves, as HTML")
      ->type_name("FILE");
  calibrate.add_flag("--network", arguments->network, "Under mpirun, time only the messages between ranks")
      ->excludes("--full", "--only", "--report");
  add_machine_options(calibrate, arguments->runtime);
  calibrate.add_flag("--json", arguments->json, "Print the summary as JSON");
  calibrate.callback(
      [arguments] { arguments->network ? calibrate_network(*arguments) : run_calibrate(*arguments); });
}

}  // namespace tessera::command
