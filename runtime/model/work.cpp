#include <tessera/work.hpp>

#include <algorithm>

namespace tessera {
namespace {

struct Rates {
  double seconds_to_start;
  double double_flops;
  double bytes;
};

/// One Zen 3 core, as measured.
constexpr Rates cpu{4e-6, 35e9, 15e9};
/// A guess for a data-centre GPU.
constexpr Rates cuda{15e-6, 15e12, 1e12};

}  // namespace

double predicted_seconds(const Work& work, Device device) {
  const Rates& rates = device == Device::cpu ? cpu : cuda;
  return rates.seconds_to_start +
         std::max(work.flops / (rates.double_flops * (work.single_precision ? 2 : 1)),
                  work.bytes / rates.bytes);
}

}  // namespace tessera
