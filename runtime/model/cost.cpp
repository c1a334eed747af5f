#include <tessera/cost.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "model/rate_fit.hpp"

namespace tessera {
namespace {

constexpr std::size_t unknowns = 3 + std::tuple_size_v<decltype(Work::counts)>;
using Terms = std::array<double, unknowns>;

Terms terms_of(double fixed, double flops, double bytes, const decltype(Work::counts)& counts) {
  Terms terms{fixed, flops, bytes};
  std::ranges::copy(counts, terms.begin() + 3);
  return terms;
}

Terms terms_of(const CostLaw& law) {
  return terms_of(law.fixed, law.per_flop, law.per_byte, law.per_count);
}

Terms terms_of(const Work& work) {
  return terms_of(1, work.flops, work.bytes, work.counts);
}

double dot(const Terms& a, const Terms& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

bool is_physical(const Terms& terms) {
  return std::ranges::all_of(terms, [](double term) { return term >= 0 && std::isfinite(term); });
}

/// One step of reweighted least squares, with the coefficients held at or above zero and drawn weakly to
/// `anchor`.
Terms refine(std::span<const Timing> timings, Terms law, const Terms& anchor) {
  constexpr double noise = 0.05;
  constexpr double pull = 1e-4;
  std::array<Terms, unknowns> normal{};
  Terms right{};
  for (const Timing& timing : timings) {
    const Terms row = terms_of(timing.work);
    const double predicted = dot(row, law);
    const double unit = std::max(predicted, timing.seconds);
    const double error = std::abs(predicted - timing.seconds) / unit;
    const double weight = timing.weight * (1 - error) / (std::max(error, noise) * unit * unit);
    for (std::size_t i = 0; i < unknowns; ++i) {
      for (std::size_t j = 0; j < unknowns; ++j) normal[i][j] += weight * row[i] * row[j];
      right[i] += weight * row[i] * timing.seconds;
    }
  }
  for (std::size_t i = 0; i < unknowns; ++i) {
    right[i] += pull * normal[i][i] * anchor[i];
    normal[i][i] *= 1 + pull;
  }
  // Projected Gauss-Seidel. The pull bounds the condition number, and so the sweeps that it needs.
  for (int sweep = 0; sweep < 0.2 / pull; ++sweep) {
    for (std::size_t i = 0; i < unknowns; ++i) {
      if (normal[i][i] > 0) law[i] = std::max(0.0, law[i] + (right[i] - dot(normal[i], law)) / normal[i][i]);
    }
  }
  return law;
}

CodeletInfo describe(const char* name, const CostLaw& cpu, std::optional<CostLaw> cuda = {}) {
  return {.name = name, .cpu_estimate = cpu, .cuda_estimate = cuda.value_or(cpu), .built_in = true};
}

}  // namespace

std::string name_of(WorkerKind kind) {
  return std::string(name_of(kind.device)) + (kind.core > 0 ? std::to_string(kind.core) : "");
}

bool CostLaw::is_physical() const {
  return rate ? rate->is_physical() : tessera::is_physical(terms_of(*this));
}

CostLaw fit_cost_law(std::span<const Timing> timings, const CostLaw& guess) {
  if (guess.rate) return {.rate = detail::fit_rate_curve(timings)};
  Terms anchor = terms_of(guess);
  anchor[0] = std::max(anchor[0], 1e-9);
  std::vector<Timing> usable;
  std::vector<double> ratios;
  for (const Timing& timing : timings) {
    if (!(timing.seconds > 0 && std::isfinite(timing.seconds + timing.weight) && timing.weight > 0 &&
          is_physical(terms_of(timing.work))))
      continue;
    usable.push_back(timing);
    ratios.push_back(timing.seconds / dot(terms_of(timing.work), anchor));
  }
  const double scale = typical_value(ratios);
  for (double& coefficient : anchor) coefficient *= scale;

  Terms law = anchor;
  for (int step = 0; step < 20; ++step) law = refine(usable, law, anchor);
  if (!is_physical(law)) law = anchor;  // The sums of vast counts overflowed.
  CostLaw fitted{law[0], law[1], law[2]};
  std::copy(law.begin() + 3, law.end(), fitted.per_count.begin());
  return fitted;
}

CostLaw estimate_for(const CodeletInfo& codelet, const Work& work, Device device) {
  return (device == Device::cpu ? codelet.cpu_estimate : codelet.cuda_estimate).in_type_of(work);
}

const CodeletInfo& info_of(Overhead overhead) {
  static const std::array all = {
      describe("runtime.task", {.fixed = 2.9e-6, .per_count = {0.45e-6}}),
      describe("runtime.tile", {.fixed = 4.6e-6}),
      describe("runtime.wake", {.fixed = 75e-6}),
      describe("runtime.fresh_memory", {.per_byte = 1 / 15e9}),
      describe("runtime.upload", {.fixed = 1e-6, .per_byte = 1 / 12e9}, CostLaw{15e-6, 0, 1 / 10e9}),
      describe("runtime.download", {.fixed = 1e-6, .per_byte = 1 / 12e9}, CostLaw{15e-6, 0, 1 / 10e9}),
      // A network of 40 Gbit/s.
      describe("runtime.message", {.fixed = 30e-6, .per_byte = 1 / 5e9}),
  };
  return all[static_cast<std::size_t>(overhead)];
}

}  // namespace tessera
