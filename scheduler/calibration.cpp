#include <tessera/calibration.hpp>

#include "scheduler/sparse_product/measurement.hpp"

namespace tessera {
namespace {

using sparse::Subject;
using sparse::Work;

/// The subjects of one type and format. They are measured, and stored, together.
using Step = std::vector<Subject>;

std::vector<Step> every_step(bool full) {
  std::vector<Step> steps;
  for (const sparse::NumberType type :
       {sparse::NumberType{false, false}, {true, false}, {false, true}, {true, true}}) {
    for (const bool one_triangle : {false, true}) {
      for (const SparseFormat& format : sparse_formats(type.complex, one_triangle)) {
        Step& step = steps.emplace_back(Step{{type, format, Work::conversion}});
        for (const Work work : {Work::forward, Work::transposed, Work::batch}) {
          if (work != Work::forward && (!full || (one_triangle && work == Work::transposed))) continue;
          for (const bool cached : {true, false}) step.push_back({type, format, work, cached});
        }
      }
    }
    if (!full) break;
  }
  return steps;
}

std::vector<Step> steps_left(Runtime& runtime, const CalibrationOptions& options, CalibrationWork& work) {
  const std::shared_ptr<const Profile> profile = runtime.profile();
  std::vector<Step> steps = every_step(options.full);
  for (Step& step : steps) {
    std::erase_if(
        step, [&](const Subject& subject) { return subject.name().find(options.only) == std::string::npos; });
    if (!options.again)
      work.kept += std::erase_if(step, [&](const Subject& subject) { return profile->find(subject.name()); });
    work.laws += std::ssize(step);
    for (const Subject& subject : step)
      work.seconds += sparse::Measurer::seconds_for(runtime.machine(), subject);
  }
  if (work.laws + work.kept == 0) {
    throw InputError("no law has '" + options.only + "' in its name; names are like " + Subject{}.name() +
                     ", and other types and operations need a full calibration");
  }
  if (work.laws > 0) profile->prepare_to_store(options.overwrite);
  std::erase_if(steps, [](const Step& step) { return step.empty(); });
  return steps;
}

}  // namespace

CalibrationWork plan_calibration(Runtime& runtime, const CalibrationOptions& options) {
  CalibrationWork work;
  steps_left(runtime, options, work);
  return work;
}

void calibrate(Runtime& runtime, const CalibrationOptions& options) {
  CalibrationWork work;
  const std::vector<Step> steps = steps_left(runtime, options, work);
  Profile profile = *runtime.profile();
  sparse::Measurer measurer(runtime);
  double done = 0;
  for (const Step& step : steps) {
    if (options.progress) options.progress(step.front().name(), done / static_cast<double>(work.laws));
    const std::vector<std::vector<Sample>> samples = measurer.measure(step);
    Profile::Entries entries;
    for (std::size_t k = 0; k < step.size(); ++k) entries[step[k].name()] = {fit_law(samples[k]), samples[k]};
    profile.store(entries, options.overwrite);
    runtime.set_profile(profile);
    done += static_cast<double>(step.size());
  }
}

}  // namespace tessera
