#include "sparse_product/plan/measurement.hpp"

#include <cstring>

#include <tessera/generate.hpp>

#include "common/stopwatch.hpp"
#include "sparse_product/banded_matrix.hpp"

namespace tessera::sparse {
namespace {

constexpr int widths = 6;
constexpr int memory_runs = 5;
constexpr double settling_seconds = 0.4;

/// The bytes of a band with its vectors: past the inner caches, and well inside the last.
double specimen_bytes(const Machine& machine) {
  return std::clamp(cache_bytes(machine.hardware) / 16, 256e3, 2e6);
}

double guess_bandwidth(const Machine& machine) {
  return 10e9 * std::sqrt(machine.threads);
}

/// A few cores behind a server's vast cache would take minutes to overflow it, so a run is held to about 20
/// ms.
Index count_copies(const Machine& machine) {
  const double bytes = std::clamp(4 * cache_bytes(machine.hardware), 64e6, 0.02 * guess_bandwidth(machine));
  const double affordable = std::min(bytes, static_cast<double>(machine.memory_limit) / 4);
  return round_up(std::max<Index>(1, static_cast<Index>(affordable / specimen_bytes(machine))),
                  machine.threads);
}

/// From a few entries a row to about 128, each about twice the last.
Index blocks_per_row(const SparseFormat& format, int width) {
  const double narrowest = std::ceil(3.0 / format.block_cols);
  const double widest = 128.0 / format.block_cols;
  return std::lround(narrowest * std::pow(widest / narrowest, width / (widths - 1.0)));
}

/// Diagonals in threes, as stencils have them. In a full band every step would overlap the last.
template <class T>
SparseMatrix<T> band_with_gaps(Index order, Index diagonals) {
  constexpr Index period = 12;
  std::vector<Index> starts = {0};
  std::vector<Index32> rows;
  for (Index j = 0; j < order; ++j) {
    for (Index k = 0; k < diagonals; ++k) {
      const Index i = j + k / 3 * period + k % 3 - (diagonals / 6 * period + diagonals / 2 % 3);
      if (i >= 0 && i < order) rows.push_back(static_cast<Index32>(i));
    }
    starts.push_back(std::ssize(rows));
  }
  std::vector<T> values(rows.size(), T(1));
  return {order, order, std::move(starts), std::move(rows), std::move(values)};
}

template <class Run>
double typical_seconds(int runs, Run run) {
  std::vector<double> seconds(runs);
  for (double& time : seconds) {
    Stopwatch stopwatch;
    run();
    time = stopwatch.lap();
  }
  return typical_value(seconds);
}

}  // namespace

/// One generated band in one format.
template <class T>
class Measurer::Specimen {
 public:
  Specimen(Measurer& owner, const Subject& subject, int width)
      : owner_(owner),
        runtime_(owner.runtime_),
        format_(subject.format),
        vectors_(subject.work == Usage::batch ? batch<T> : 1) {
    const Index blocks = blocks_per_row(format_, width);
    const double rows = specimen_bytes(runtime_.machine()) /
                        subject.bytes_per_row(static_cast<double>(blocks * format_.block_cols));
    order_ = round_up(std::max(static_cast<Index>(rows), 8 * blocks * format_.block_cols), row_unit);
    // A conversion to one triangle reads only the lower half, so that half gets the blocks.
    const Index across = format_.one_triangle ? 2 * blocks - 1 : blocks;
    A_ = format_.layout == Layout::blocks
             ? blocked_band<T>({order_, order_, format_.block_rows, format_.block_cols, across})
             : band_with_gaps<T>(order_, across);
    matrix_.emplace(runtime_, A_, format_, false, Partition(order_), true);
  }

  Index vectors() const { return vectors_; }

  Timing measure(const Subject& subject) {
    const Band& band = matrix_->band(0);
    const Product<T> product{band,
                             subject.work == Usage::transposed ? Operation::transpose : Operation::none};
    const double seconds = subject.work == Usage::conversion ? time_conversion()
                           : subject.cached                  ? time_in_cache(product)
                                                             : time_in_memory(product);
    const auto slots = static_cast<double>(band.pieces[0].steps * values_per_step(format_));
    const auto rows = static_cast<double>(order_);
    return {RateCurve::row(slots / rows, matrix_->fill()), seconds / rows};
  }

 private:
  double time_conversion() {
    return typical_seconds(3,
                           [&] { BandedMatrix<T>(runtime_, A_, format_, false, Partition(order_), true); });
  }

  double time_in_cache(const Product<T>& product) {
    Vector<T> x(runtime_, order_ * vectors_);
    Vector<T> y(runtime_, order_ * vectors_);
    std::ranges::fill(x.values(), T(1));
    return owner_.undisturbed_seconds([&] {
      multiply_band<T>(product, matrix_->storage(0).values().data(),
                       StridedView<const T>::row_major(x.values().data(), order_, vectors_),
                       StridedView<T>::row_major(y.values().data(), order_, vectors_), {});
    });
  }

  /// The time of one copy on one worker, while every worker is busy with others.
  double time_in_memory(const Product<T>& product) {
    static const Codelet prepare("sparse.prepare_copy",
                                 [](In<std::byte> band, Out<std::byte> slot, Out<T> x, Out<T> y) {
                                   std::memcpy(slot.data(), band.data(), band.size());
                                   for (Index j = 0; j < x.cols(); ++j) std::fill_n(&x(0, j), x.rows(), T(1));
                                   for (Index j = 0; j < y.cols(); ++j) std::fill_n(&y(0, j), y.rows(), T(0));
                                 });
    std::vector<Vector<std::byte>>& slots = owner_.slots_;
    const Index copies = count_copies(runtime_.machine());
    if (const Index bytes = matrix_->storage(0).size(); slots.empty() || slots[0].size() < bytes) {
      slots.clear();
      for (Index k = 0; k < copies; ++k) slots.emplace_back(runtime_, bytes + bytes / 8, untiled, Fill::none);
    }
    // A batch lies side by side, which is a transposed tile.
    const Placement place{0, vectors_ > 1};
    const auto make_vectors = [&] {
      return place.transposed
                 ? TiledMatrix<T>(runtime_, vectors_, order_ * copies, untiled, order_, Fill::none)
                 : TiledMatrix<T>(runtime_, order_, copies, untiled, 1, Fill::none);
    };
    TiledMatrix<T> x = make_vectors();
    TiledMatrix<T> y = make_vectors();
    for (Index k = 0; k < copies; ++k)
      runtime_.submit(prepare, matrix_->storage(0), slots[k], x.tile(0, k), y.tile(0, k));
    runtime_.wait(y);
    const double seconds = typical_seconds(memory_runs, [&] {
      for (Index k = 0; k < copies; ++k) {
        runtime_.submit({.device = Device::cpu}, codelets<T>().multiply, product, std::span<const Tile<T>>(),
                        slots[k], place, x.tile(0, k), place, y.tile(0, k), 0);
      }
      // The last tile is the likeliest to end last, so the caller wakes seldom.
      runtime_.wait(y.tile(0, copies - 1));
      runtime_.wait(y);
    });
    return seconds * runtime_.machine().threads / static_cast<double>(copies);
  }

  Measurer& owner_;
  Runtime& runtime_;
  SparseFormat format_;
  Index vectors_;
  Index order_ = 0;
  SparseMatrix<T> A_;
  std::optional<BandedMatrix<T>> matrix_;
};

Measurer::Measurer(Runtime& runtime) : runtime_(runtime) {
  constexpr Index order = 100 * row_unit;
  const auto yardstick = std::make_shared<BandedMatrix<double>>(
      runtime, blocked_band<double>({order, order, 3, 3, 9}), SparseFormat{Layout::blocks, 3, 3}, false,
      Partition(order), true);
  run_yardstick_ = [yardstick, x = std::vector<double>(order, 1), y = std::vector<double>(order)]() mutable {
    multiply_band<double>({yardstick->band(0)}, yardstick->storage(0).values().data(), x, y, {});
  };
}

double Measurer::undisturbed_seconds(const std::function<void()>& run) {
  constexpr int rounds = 7;
  constexpr int runs = 5;
  // The first call looks long enough to catch a quiet moment.
  if (yardstick_seconds_ == 0) {
    yardstick_seconds_ = INFINITY;
    Stopwatch stopwatch;
    for (double spent = 0; spent < settling_seconds; spent += stopwatch.lap()) {
      yardstick_seconds_ = std::min(yardstick_seconds_, typical_seconds(runs, run_yardstick_));
    }
  }
  std::vector<double> ratios(rounds);
  for (double& ratio : ratios) ratio = typical_seconds(runs, run) / typical_seconds(runs, run_yardstick_);
  return typical_value(ratios) * yardstick_seconds_;
}

template <class T>
Profile::Costs Measurer::measure_in(std::span<const Subject> subjects) {
  Profile::Costs costs;
  for (int width = 0; width < widths; ++width) {
    std::optional<Specimen<T>> specimen;
    for (const Subject& subject : subjects) {
      if (!specimen || (specimen->vectors() > 1) != (subject.work == Usage::batch))
        specimen.emplace(*this, subject, width);
      costs[subject.key()].timings.push_back(specimen->measure(subject));
    }
  }
  for (auto& [key, cost] : costs) cost.law = fit_cost_law(cost.timings, {.rate = RateCurve()});
  return costs;
}

Profile::Costs Measurer::measure(std::span<const Subject> subjects) {
  const NumberType type = subjects.front().type;
  if (type.complex)
    return type.single ? measure_in<std::complex<float>>(subjects)
                       : measure_in<std::complex<double>>(subjects);
  return type.single ? measure_in<float>(subjects) : measure_in<double>(subjects);
}

double Measurer::seconds_for(const Machine& machine, const Subject& subject) {
  const double bytes = specimen_bytes(machine);
  if (subject.cached) return widths * bytes / subject.type.bytes() * 20e-9;
  return widths * (memory_runs + 2) * bytes * static_cast<double>(count_copies(machine)) /
         guess_bandwidth(machine);
}

}  // namespace tessera::sparse
