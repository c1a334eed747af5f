#pragma once

#include <functional>
#include <string_view>

#include <tessera/runtime.hpp>

namespace tessera {

struct CalibrationOptions {
  /// Every scalar type and operation. Otherwise the double forward product, from which the rest is estimated.
  bool full = false;
  /// Only the laws whose names contain this.
  std::string only{};
  /// Measures laws that the profile already has. Otherwise a run goes on from where the last one stopped.
  bool again = false;
  /// Replaces a profile that is damaged or from another machine.
  bool overwrite = false;
  /// Called before each step, with its name and the share that is done. An exception from it ends the run.
  std::function<void(std::string_view, double)> progress{};
};

struct CalibrationWork {
  /// The laws to measure, and those that are asked for but already in the profile.
  Index laws = 0;
  Index kept = 0;
  /// A rough forecast.
  double seconds = 0;
};

/// What calibrate would do. Throws InputError if it could not store the result.
CalibrationWork plan_calibration(Runtime& runtime, const CalibrationOptions& options = {});

/// Times the CPU kernels and fits their laws. Each step is stored in the runtime's profile as it ends, and
/// later plans use it. Nothing else should be running.
void calibrate(Runtime& runtime, const CalibrationOptions& options = {});

}  // namespace tessera
