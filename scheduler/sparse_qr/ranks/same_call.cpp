#include "sparse_qr/ranks/same_call.hpp"

#include <fmt/core.h>

namespace tessera::qr {

void Digest::add_bytes(std::span<const std::byte> bytes) {
  value =
      31 * value + std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void Digest::add(const Objective& objective) {
  add_all(objective.weights, objective.damping, objective.damping_scales);
}

void Digest::add(const QrOptions& options) {
  add_all(options.ordering, options.solution, options.objective, options.tolerance,
          options.absolute_tolerance, options.last_columns, options.keep_q, options.dense_row_length,
          options.tile_size, options.batches, options.expected_factorizations, options.device,
          options.damped_covariance, options.ranks);
}

void check_same_digests(Runtime& runtime, const Digests& digests) {
  const std::vector<Digests> all = runtime.gather(digests);
  for (int rank = 1; rank < runtime.ranks(); ++rank) {
    if (std::ranges::equal(all[rank], all[0], [](auto own, auto first) { return own == 0 || own == first; }))
      continue;
    throw InputError(
        fmt::format("ranks 0 and {} gave sparse QR different problems; to solve one on each, use OnThisRank "
                    "or set TESSERA_DISTRIBUTED=0",
                    rank));
  }
}

}  // namespace tessera::qr
