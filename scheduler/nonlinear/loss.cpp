#include "nonlinear/loss.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tessera::nonlinear {
namespace {

/// ρ(z), ρ′(z) and ρ″(z)
std::array<double, 3> derivatives(Loss loss, double z) {
  switch (loss) {
    case Loss::soft_l1: {
      const double root = std::sqrt(1 + z);
      return {2 * z / (root + 1), 1 / root, -0.5 / root / (1 + z)};
    }
    case Loss::huber: {
      if (z <= 1) break;
      const double root = std::sqrt(z);
      return {2 * root - 1, 1 / root, -0.5 / root / z};
    }
    case Loss::cauchy:
      return {std::log1p(z), 1 / (1 + z), -1 / (1 + z) / (1 + z)};
    case Loss::arctan: {
      const double slope = 1 / (1 + z * z);
      return {std::atan(z), slope, -2 * z * slope * slope};
    }
    case Loss::linear:
      break;
  }
  return {z, 1, 0};
}

}  // namespace

Cost::Cost(std::span<const double> residuals, const NonlinearOptions& options) {
  const Index count = std::ssize(residuals), block = options.loss_block;
  if (block < 1 || count % block != 0)
    throw InputError(fmt::format("{} residuals do not make blocks of {} for the loss", count, block));
  const double size = norm(residuals), scale = options.loss_scale;
  total = size * size / 2;
  if ((options.loss == Loss::linear && !options.custom_loss) || !std::isfinite(total)) return;

  std::vector<double> z(count / block);
  for (Index i = 0; i < count; ++i) z[i / block] += (residuals[i] / scale) * (residuals[i] / scale);
  std::vector<std::array<double, 3>> rho(z.size());
  if (options.custom_loss) {
    rho = options.custom_loss(z);
    if (rho.size() != z.size())
      throw InputError(fmt::format("the loss gave {} results for {} squares", rho.size(), z.size()));
  } else {
    std::ranges::transform(z, rho.begin(), [&](double square) { return derivatives(options.loss, square); });
  }
  total = 0;
  for (std::size_t k = 0; k < z.size(); ++k) {
    const auto [value, slope, bend] = rho[k];
    total += std::isfinite(slope) && std::isfinite(bend) ? value * scale * scale / 2 : NAN;
    weights.insert(weights.end(), block, slope);
    curvatures.insert(curvatures.end(), block, block == 1 ? slope + 2 * z[k] * bend : slope);
  }
}

}  // namespace tessera::nonlinear
