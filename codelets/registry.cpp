#include "registry.hpp"

#include <mutex>

#include "blas/codelets.hpp"
#include "qr/codelets.hpp"
#include "qr/steps.hpp"
#include "sparse/codelets.hpp"
#include "statistics/codelets.hpp"

namespace tessera::registry {
namespace {

struct Listing {
  std::mutex mutex;
  std::map<std::string, bool> names;
};

Listing& listing() {
  static Listing all;
  return all;
}

}  // namespace

CodeletInfo info(const char* name) {
  // Planners weigh these against one another, so the general estimate is too rough for them. They are from a
  // calibration of a Zen 3 core, except those of batches.
  static const std::map<std::string_view, CostLaw> estimates = {
      {"qr.factorize_subtree", {1.2e-6, 2.5e-11, 2.5e-11, {2.3e-9, 1.8e-9, 3e-11, 2.1e-11, 1.3e-7, 5e-9}}},
      {"qr.list_entries", {5e-7, 0, 0, {2e-8, 5e-9}}},
      {"qr.factorize_batch", {1e-6, 5e-10, 1e-10, {0, 1e-6, 2e-6}}},
      {"qr.factorize_front", {1e-6, 3e-11, 1e-10, {5e-6, 0, 1e-7}}},
      {"qr.traverse_batch", {1e-6, 5e-10, 1e-10, {1e-7}}},
      {"qr.select_rows", {5e-7, 0, 1.5e-10}},
      {"qr.repair_batch", {5e-7, 0, 2e-9, {2e-8}}},
      {"qr.activate_rows", {6e-7, 0, 6e-11, {8e-10, 1.6e-8}}},
      {"qr.assemble_rows", {3e-7, 0, 0, {1.5e-9}}},
      {"qr.factorize_panel", {3e-7, 1.3e-11, 0, {3.7e-9, 8e-10, 4e-11, 5e-11}}},
      {"qr.apply_reflectors", {5e-7, 2.1e-11, 5e-12, {0, 2.8e-9, 2.9e-11, 1.7e-11}}},
      {"qr.pack_rows", {2e-7, 0, 5e-11}},
      {"qr.traverse_fronts", {9e-7, 9e-12, 9e-11, {6e-9, 1.5e-9, 5e-11, 1.4e-10, 1.4e-10, 3e-10}}},
      {"qr.collect_results", {5e-7, 0, 1.5e-10}},
      {"qr.substitute_block", {1e-6, 3e-11, 9e-11, {1e-8}}},
      {"qr.invert_fronts", {9e-7, 3.5e-11, 2e-10, {2e-7}}},
      {"qr.run_step", {1e-6, 0, 0, {1e-9, 1e-9}}},
  };
  // From a calibration of an H100. The law of a large front is put together from those of its calls, and that
  // of a traversal is a guess.
  static const std::map<std::string_view, CostLaw> cuda_estimates = {
      {"qr.factorize_batch", {30e-6, 1.4e-12, 0, {36e-6, 0, 2e-9}}},
      {"qr.factorize_front", {50e-6, 3e-14, 1e-12, {100e-6, 3e-6, 1.8e-9}}},
      {"qr.traverse_batch", {30e-6, 0, 5e-12, {20e-6}}},
      {"qr.factorize_panel", {4e-6, 0, 7.4e-11, {0, 4.8e-9, 0, 0, 2.5e-6, 41e-6}}},
      {"qr.apply_reflectors", {29e-6, 0, 0, {0, 0, 6.4e-13, 4.4e-13, 0.47e-6, 16e-6}}},
  };
  CodeletInfo codelet{.name = name, .built_in = true};
  if (const auto found = estimates.find(name); found != estimates.end()) codelet.cpu_estimate = found->second;
  if (const auto found = cuda_estimates.find(name); found != cuda_estimates.end())
    codelet.cuda_estimate = found->second;
  return codelet;
}

void enter(const std::string& name, bool has_cuda_body) {
  const std::lock_guard lock(listing().mutex);
  listing().names.emplace(name, has_cuda_body);
}

std::map<std::string, bool> names() {
  // Codelets are made on first use.
  blas::codelets<double>();
  blas::real_codelets<double>();
  qr::codelets<double>();
  qr::step_codelet();
  sparse::codelets<double>();
  statistics::codelets<double>();
  const std::lock_guard lock(listing().mutex);
  return listing().names;
}

}  // namespace tessera::registry
