#pragma once

#include <tessera/nonlinear.hpp>

namespace tessera::nonlinear {

/// The cost of some residuals, and how it changes with each.
struct Cost {
  /// Throws InputError if the options' loss does not suit so many.
  Cost(std::span<const double> residuals, const NonlinearOptions& options);

  double total = 0;
  /// The first derivative by each residual r is its weight times r. The second is its curvature, which counts
  /// as the weight within a block. Both are empty for the linear loss.
  std::vector<double> weights;
  std::vector<double> curvatures;
};

}  // namespace tessera::nonlinear
