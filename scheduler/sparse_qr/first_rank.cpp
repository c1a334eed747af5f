#include "sparse_qr/first_rank.hpp"

#include <fmt/core.h>

namespace tessera::qr {

void run_on_first_rank(Runtime& runtime, const std::function<void()>& job) {
  enum class Outcome : std::uint8_t { done, bad_input, no_memory, cancelled, failed } outcome = Outcome::done;
  std::string message;
  if (runtime.rank() == 0) {
    static std::once_flag said;
    std::call_once(said, [&] {
      fmt::print(stderr, "tessera: sparse QR runs on rank 0 alone, and the job has {} ranks\n",
                 runtime.ranks());
    });
    try {
      const OnThisRank alone;
      detail::in_own_scope(runtime, job);
    } catch (const std::exception& error) {
      message = error.what();
      outcome = dynamic_cast<const InputError*>(&error) != nullptr    ? Outcome::bad_input
                : dynamic_cast<const MemoryError*>(&error) != nullptr ? Outcome::no_memory
                : dynamic_cast<const Cancelled*>(&error) != nullptr   ? Outcome::cancelled
                                                                      : Outcome::failed;
    }
  }
  runtime.broadcast(outcome);
  if (outcome == Outcome::done) return;
  runtime.broadcast(message);
  if (outcome == Outcome::bad_input) throw InputError(message);
  if (outcome == Outcome::no_memory) throw MemoryError(message);
  if (outcome == Outcome::cancelled) throw Cancelled();
  throw Error(message);
}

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
          options.damped_covariance);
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

void share(Runtime& runtime, QrSummary& summary) {
  QrSummary::for_each_field(summary, [&](const char* /*name*/, auto& field) { runtime.broadcast(field); });
}

void share(Runtime& runtime, std::vector<bool>& flags) {
  std::vector<char> bytes(flags.begin(), flags.end());
  runtime.broadcast(bytes);
  flags.assign(bytes.begin(), bytes.end());
}

}  // namespace tessera::qr
