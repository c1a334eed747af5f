#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tessera/work.hpp>

namespace tessera {

struct Timing {
  Work work;
  double seconds = 0;
  /// How much it counts in a fit.
  double weight = 1;
};

/// Stored entries a nanosecond, on one worker, for rows of `size` stored entries: a + b / (c + size), for
/// sizes from `smallest` to `largest`. A constant has b = 0.
struct TESSERA_EXPORT RateCurve {
  double a = 1;
  double b = 0;
  double c = 0;
  double smallest = 1;
  double largest = 1;

  /// The work of one such row. `fill` is its stored entries over its true ones.
  static Work row(double size, double fill = 1) { return {.counts = {size, fill}}; }
  static double size_of(const Work& row) { return row.counts[0]; }
  static double fill_of(const Work& row) { return row.counts[1]; }
  static double rate_of(const Timing& timing) { return size_of(timing.work) / (1e9 * timing.seconds); }

  /// Outside the range, the rate at its nearer end.
  double operator()(double size) const;
  /// Positive over the range, with no pole in it, and not falling as the size grows.
  bool is_physical() const;
};

/// The seconds that some work takes on one worker. For tasks it is linear. No coefficient is negative, so a
/// law holds its shape at sizes that were never measured.
struct TESSERA_EXPORT CostLaw {
  double fixed = 0;
  double per_flop = 0;
  double per_byte = 0;
  decltype(Work::counts) per_count{};
  /// The other form, for the rows of a sparse format. It takes the place of the coefficients.
  std::optional<RateCurve> rate{};

  double operator()(const Work& work) const {
    if (rate) return RateCurve::size_of(work) / (1e9 * (*rate)(RateCurve::size_of(work)));
    double seconds = fixed + per_flop * work.flops + per_byte * work.bytes;
    for (std::size_t k = 0; k < per_count.size(); ++k) seconds += per_count[k] * work.counts[k];
    return seconds;
  }
  /// For the type of `work`, if this is the law for double: twice as many numbers fill a register.
  CostLaw in_type_of(const Work& work) const {
    return {fixed, work.single_precision ? per_flop / 2 : per_flop, per_byte, per_count, rate};
  }
  /// Every coefficient is finite and none is negative; or the rate is physical.
  bool is_physical() const;
};

/// Fits a law of the form of `guess`. A linear one minimises the sum of relative errors, none of which counts
/// for more than 100%, so spikes do not move it. What the timings cannot tell apart stays in the proportions
/// of `guess`. Times that are not positive are left out. Throws InputError if none is left.
TESSERA_EXPORT CostLaw fit_cost_law(std::span<const Timing> timings, const CostLaw& guess);

/// The median of the positive values, which a spike or a step of the clock does not move. Throws InputError
/// if there is none.
TESSERA_EXPORT double typical_value(std::vector<double> values);

/// What costs are known by.
struct CodeletInfo {
  std::string name;
  /// Laws that were fitted for another version are not used.
  int version = 1;
  /// For double precision, until there is a fitted law. The defaults are a Zen 3 core, and a guess for a
  /// data-centre GPU.
  CostLaw cpu_estimate{5e-7, 1 / 38e9, 1 / 25e9};
  CostLaw cuda_estimate{15e-6, 1 / 15e12, 1 / 1e12};
  /// It is Tessera's, and `tessera calibrate` measures it.
  bool built_in = false;
};

/// The codelet's estimate for that device, in the precision of the work.
TESSERA_EXPORT CostLaw estimate_for(const CodeletInfo& codelet, const Work& work, Device device);

/// What the runtime itself spends. These have laws as codelets do.
enum class Overhead : std::uint8_t {
  /// Submitting and running an empty task; the first count is its tiles.
  task,
  /// Making a tile in the runtime's memory, giving it to a task, and releasing it.
  tile,
  /// Waking the workers for one task each, and waiting for them.
  wake,
  /// The first writing of memory that the system has just given.
  fresh_memory,
  /// Copies from the host's memory to that of a kind of worker, and back.
  upload,
  download,
  /// One of several tiles that a rank sends another.
  message,
};

TESSERA_EXPORT const CodeletInfo& info_of(Overhead overhead);

}  // namespace tessera
