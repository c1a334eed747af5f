#include "sparse_product/plan/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sparse/layout.hpp"

namespace tessera::sparse {
namespace {

constexpr double nanosecond = 1e-9;
/// What calibration's regular bands cannot show: a mispredicted end of a group, and an entry in a ragged one.
constexpr double misprediction_seconds = 3 * nanosecond;
constexpr double careful_seconds = 2 * nanosecond;

void check_options(const PlanRequest& request) {
  const ProductOptions& options = request.options;
  if (!(options.expected_products >= 0)) {
    throw InputError(fmt::format("the expected number of products cannot be {}", options.expected_products));
  }
  if (options.right_hand_sides < 1 || options.bands.value_or(1) < 1) {
    throw InputError("the numbers of right-hand sides and of bands must be at least 1");
  }
}

std::vector<SparseFormat> allowed_formats(const PlanRequest& request) {
  std::vector<SparseFormat> formats = sparse_formats(request.type.complex, false);
  if (request.blocks_only) {
    std::erase_if(formats, [](const SparseFormat& format) { return format.layout != Layout::blocks; });
  } else if (request.pattern.rows == request.pattern.cols) {
    std::ranges::copy(sparse_formats(request.type.complex, true), std::back_inserter(formats));
  }
  if (!request.options.format) return formats;
  const std::string name = name_of(*request.options.format);
  std::erase_if(formats, [&](const SparseFormat& format) { return name_of(format) != name; });
  if (formats.empty() || (formats[0].one_triangle && !request.is_symmetric())) {
    throw InputError(fmt::format(
        "the format {} cannot hold this matrix: blocks have sides of 1, 2, 3, 4, 6 or 8, which are equal for "
        "complex numbers; one triangle needs a symmetric or Hermitian matrix; and solves need blocks",
        name));
  }
  return formats;
}

class Planner {
 public:
  Planner(const PlanRequest& request, const Costs& costs)
      : request_(request),
        costs_(costs),
        survey_(request.pattern),
        rows_(static_cast<double>(std::max<Index>(request.pattern.rows, 1))),
        entries_(static_cast<double>(std::max<Index>(request.pattern.entries(), 1))) {}

  /// The subject of a product with this many vectors, and how many such products that makes.
  std::pair<Subject, double> subject_for(const SparseFormat& format) const {
    const Subject batch{request_.type, format, Usage::batch};
    const auto vectors = static_cast<double>(request_.options.right_hand_sides);
    if (vectors >= batch.vectors() / 2) return {batch, std::ceil(vectors / batch.vectors())};
    const bool forward = request_.options.operation == Operation::none || format.one_triangle;
    return {{request_.type, format, forward ? Usage::forward : Usage::transposed}, vectors};
  }

  FormatEstimate estimate(const SparseFormat& format) const {
    const double fill = survey_.fill(format);
    const double slots = fill * (format.one_triangle ? std::min(entries_, (entries_ + rows_) / 2) : entries_);
    const double size = slots / rows_;
    auto [subject, passes] = subject_for(format);
    // A law's band is square and has 16-bit indices.
    const double usual_bytes = rows_ * subject.bytes_per_row(size);
    const double extra_columns = std::max(0.0, static_cast<double>(request_.pattern.cols) - rows_);
    const bool wide = survey_.scatter().span > 0xffff && format.layout != Layout::coordinates;
    const double bytes = usual_bytes +
                         std::min(extra_columns, entries_) * subject.vectors() * subject.type.bytes() +
                         (wide ? 2 * slots * indices_per_step(format) / values_per_step(format) : 0);
    const double from_memory = costs_.share_from_memory(bytes);
    double nanoseconds = from_memory < 1 ? (1 - from_memory) * slots / costs_.rate(subject, size) : 0;
    subject.cached = false;
    if (from_memory > 0) nanoseconds += from_memory * slots / costs_.rate(subject, size);

    const int height = group_rows(format);
    const double seconds = nanoseconds * nanosecond * bytes / usual_bytes +
                           rows_ / height * survey_.irregularity(format) * misprediction_seconds +
                           share_ragged(format) * slots * careful_seconds +
                           gather_seconds(subject, from_memory);
    // Conversion works on each entry, and hardly on padding.
    subject.work = Usage::conversion;
    return {format, fill, passes * seconds,
            slots / fill * (0.85 + 0.15 * fill) / costs_.rate(subject, size) * nanosecond};
  }

  /// All the products on the GPUs, with their vectors going there and back, and the one copy of the matrix.
  double gpu_seconds(const FormatEstimate& estimate, double products) const {
    const Gpus& gpus = request_.gpus;
    const auto vectors = static_cast<double>(request_.options.right_hand_sides);
    const double slots = estimate.fill * entries_ / gpus.count, rows = rows_ / gpus.count;
    const double steps = slots / values_per_step(estimate.format),
                 bytes = stored_bytes(estimate) / gpus.count;
    const double entry = vectors * request_.type.bytes();
    const double product = gpus.product({(request_.type.complex ? 8 : 2) * slots * vectors,
                                         bytes + 2 * rows * entry,
                                         {steps, rows, steps * vectors, rows * vectors}});
    return gpus.upload({.bytes = bytes}) +
           products * (product + gpus.upload({.bytes = static_cast<double>(request_.pattern.cols) * entry}) +
                       gpus.download({.bytes = rows * entry}));
  }

  /// With 32-bit indices, which a large matrix may need.
  double stored_bytes(const FormatEstimate& estimate) const {
    const SparseFormat& format = estimate.format;
    return estimate.fill * entries_ *
           (request_.type.bytes() + 4.0 * indices_per_step(format) / values_per_step(format));
  }

  /// Bands of equal predicted cost: a row costs its entries, and as much again as the law's overhead.
  Partition cut(const FormatEstimate& chosen, bool for_gpus) const {
    const Index wanted = for_gpus ? count_gpu_bands(chosen) : count_bands(chosen.product_seconds);
    const Index bands =
        std::min(request_.options.bands.value_or(wanted), divide_up(request_.pattern.rows, row_unit));
    if (bands <= 1) return Partition(request_.pattern.rows);

    const std::vector<double> units = entries_by_unit(request_.pattern);
    const Subject subject = subject_for(chosen.format).first;
    const double size = chosen.fill * entries_ / rows_;
    const double row_time = size / costs_.rate(subject, size);
    const double slope =
        std::clamp(2 * size / costs_.rate(subject, 2 * size) - row_time, row_time / 8, row_time);
    const double row_overhead = (row_time - slope) / slope * entries_ / rows_;

    std::vector<double> before(units.size() + 1);
    for (std::size_t u = 0; u < units.size(); ++u)
      before[u + 1] = before[u] + units[u] + row_unit * row_overhead + 1e-3;
    std::vector<Index> bounds = {0};
    for (Index band = 1; band < bands; ++band) {
      const double target = before.back() * static_cast<double>(band) / static_cast<double>(bands);
      Index unit = std::lower_bound(before.begin() + 1, before.end() - 1, target) - before.begin();
      if (target - before[unit - 1] < before[unit] - target) --unit;
      if (unit * row_unit > bounds.back() && unit < std::ssize(units)) bounds.push_back(unit * row_unit);
    }
    bounds.push_back(request_.pattern.rows);
    return Partition::at(std::move(bounds));
  }

 private:
  /// The cache lines of x that are fetched out of order. A band's x is in the first-level cache, so no law
  /// has this.
  double gather_seconds(const Subject& subject, double from_memory) const {
    const Survey::Scatter& scatter = survey_.scatter();
    const bool batch = subject.work == Usage::batch;
    const double window_bytes = scatter.span * subject.vectors() * subject.type.bytes();
    // A line in eight entries is no more than the matrix's own stream brings, and is hidden behind it.
    double lines = entries_ * std::max(0.0, (batch ? scatter.columns : scatter.column_groups) - 0.125);
    if (subject.format.layout == Layout::coordinates) {
      // A section sweeps the window once, and the processor foresees that unless most lines are skipped.
      lines = std::min(lines, 0.3 * std::ceil(rows_ / section_rows) * window_bytes / 64);
    }
    // The wait grows as the window passes one cache after another, and while the matrix streams from memory.
    const double nanoseconds = std::clamp(0.4 * std::sqrt(window_bytes / 32e3) - 0.4, 0.0,
                                          window_bytes > costs_.cache() ? 6.0 : 3.5);
    return lines * nanoseconds * (0.5 + 0.5 * from_memory) * nanosecond;
  }

  double share_ragged(const SparseFormat& format) const {
    if (format.layout == Layout::slices || format.layout == Layout::coordinates) return 0;
    const bool diagonals = format.layout == Layout::diagonals;
    if (request_.pattern.cols < (diagonals ? slice_rows : format.block_cols)) return 1;
    return static_cast<double>(request_.pattern.rows % group_rows(format)) / rows_ +
           (diagonals ? survey_.ragged_diagonals() : 0);
  }

  /// One band for each worker, if sharing saves more than it costs. Long products get up to four each, so
  /// that a slow worker holds the others up less.
  Index count_bands(double seconds) const {
    const double workers = request_.workers;
    if (seconds * (1 - 1 / workers) < request_.least_saving) return 1;
    const double each = std::clamp(std::floor(seconds / workers / 4e-3), 1.0, 4.0);
    const double shortest_band = std::min(request_.least_saving, brief_seconds / 5);
    return static_cast<Index>(std::min(workers * each, std::floor(seconds / shortest_band)));
  }

  /// As many for each GPU, with room in a task for the vectors.
  Index count_gpu_bands(const FormatEstimate& chosen) const {
    const Gpus& gpus = request_.gpus;
    return gpus.count *
           static_cast<Index>(std::ceil(2 * stored_bytes(chosen) / gpus.count / gpus.largest_task));
  }

  const PlanRequest& request_;
  const Costs& costs_;
  Survey survey_;
  double rows_;
  double entries_;
};

/// Puts the best format for the GPUs first, if they should have the matrix. Formats that scatter their sums
/// need an atomic operation for each entry there, so they are left out.
bool choose_for_gpus(const PlanRequest& request, const Planner& planner, double products,
                     std::vector<FormatEstimate>& candidates) {
  if (request.gpus.count == 0 || request.options.device == Device::cpu) return false;
  const auto best = std::ranges::min_element(candidates, {}, [&](const FormatEstimate& estimate) {
    return std::pair(estimate.format.one_triangle || estimate.format.layout == Layout::coordinates,
                     planner.gpu_seconds(estimate, products));
  });
  if (!request.options.device &&
      (planner.stored_bytes(*best) > request.gpus.memory ||
       planner.gpu_seconds(*best, products) >= products * candidates[0].product_seconds / request.workers))
    return false;
  std::rotate(candidates.begin(), best, best + 1);
  return true;
}

/// How many of the first candidates are to be timed. Each costs a conversion and at least two dozen products.
std::size_t count_leaders(const PlanRequest& request, const Planner& planner,
                          std::span<const FormatEstimate> candidates) {
  constexpr double many_products = 10'000, within = 2;
  constexpr std::size_t most = 3;
  if (request.options.expected_products < many_products) return 1;
  const double vectors = request.type.bytes() * Subject{request.type, {}, Usage::batch}.vectors() *
                         static_cast<double>(request.pattern.rows + request.pattern.cols);
  std::size_t count = 1;
  for (double bytes = vectors + planner.stored_bytes(candidates[0]);
       count < std::min(most, candidates.size()); ++count) {
    bytes += planner.stored_bytes(candidates[count]);
    if (2 * bytes > request.room_for_trials ||
        candidates[count].product_seconds > within * candidates[0].product_seconds)
      break;
  }
  return count;
}

}  // namespace

Plan make_plan(const PlanRequest& request, const Costs& costs) {
  check_options(request);
  const Planner planner(request, costs);
  Plan plan;
  for (const SparseFormat& format : allowed_formats(request))
    plan.candidates.push_back(planner.estimate(format));

  const double products = std::min(request.options.expected_products, 1e15);
  std::ranges::stable_sort(plan.candidates, {}, [&](const FormatEstimate& estimate) {
    return estimate.conversion_seconds + products * estimate.product_seconds;
  });
  std::size_t leaders = count_leaders(request, planner, plan.candidates);
  const auto is_triangle = [](const FormatEstimate& estimate) { return estimate.format.one_triangle; };
  if (!request.options.format &&
      (std::ranges::none_of(std::span(plan.candidates).first(leaders), is_triangle) ||
       !request.is_symmetric())) {
    std::erase_if(plan.candidates, is_triangle);
  } else if (leaders > 1 && std::ranges::all_of(std::span(plan.candidates).first(leaders), is_triangle)) {
    // The laws are of one band, and a triangle saves less in several.
    const auto whole = std::ranges::find_if_not(plan.candidates, is_triangle);
    std::rotate(plan.candidates.begin() + static_cast<Index>(leaders) - 1, whole, whole + 1);
  }
  plan.for_gpus = choose_for_gpus(request, planner, products, plan.candidates);
  plan.calibrated = costs.is_calibrated(planner.subject_for(plan.candidates[0].format).first);
  leaders = plan.for_gpus ? 1 : count_leaders(request, planner, plan.candidates);
  for (std::size_t k = 0; k < leaders; ++k)
    plan.bands.push_back(planner.cut(plan.candidates[k], plan.for_gpus));
  return plan;
}

}  // namespace tessera::sparse
