#pragma once

#include <optional>
#include <vector>

#include <tessera/partition.hpp>
#include <tessera/sparse_format.hpp>
#include <tessera/work.hpp>

namespace tessera {

enum class Symmetry : std::uint8_t {
  /// The entries are the whole matrix. If it turns out to be symmetric or Hermitian, that may be used.
  as_given,
  /// The entries are either triangle of such a matrix, or all of it.
  symmetric,
  hermitian,
};

/// None of these changes a result beyond rounding, except `symmetry`.
struct ProductOptions {
  Symmetry symmetry = Symmetry::as_given;
  /// How many products will repay the conversion, and what most of them are. From 10,000 on, the best few
  /// formats are timed on the matrix itself, so the choice may differ between runs.
  double expected_products = 1000;
  Index right_hand_sides = 1;
  Operation operation = Operation::none;
  /// These overrule the planner.
  std::optional<SparseFormat> format{};
  std::optional<Index> bands{};
  /// Where products run if they can. By default the matrix is copied to the GPUs if the expected products
  /// repay that even with their vectors on the host, and the policy then places each task.
  std::optional<Device> device{};
  /// The rows of each rank, in order; the last ranks may have none. A rank then needs to give only its own
  /// entries, and `symmetry` must be as_given. By default all give the whole matrix and take equal parts of
  /// its entries, unless it is too small to share.
  std::optional<Partition> shares{};
};

/// What the planner expects of one format, on one worker.
struct FormatEstimate {
  SparseFormat format;
  /// Stored slots over the entries that they hold.
  double fill = 1;
  double product_seconds = 0;
  double conversion_seconds = 0;
};

/// Among ranks the bytes and bands are those of all, and the rest is about this rank's own block.
struct ProductSummary {
  SparseFormat format;
  /// As converted, not as estimated.
  double fill = 1;
  std::size_t bytes = 0;
  Index bands = 0;
  /// The first of them are kept on the GPUs as well.
  Index bands_on_gpus = 0;
  /// Whether the estimate for this format rests on a profile rather than on built-in figures.
  bool calibrated = false;
  /// The formats that were weighed, the cheapest for the expected products first.
  std::vector<FormatEstimate> candidates;
  /// How many of the first were timed. The fastest of those comes first.
  Index timed_formats = 0;
  /// For planning and conversion.
  double seconds = 0;
};

}  // namespace tessera
