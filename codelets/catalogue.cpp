#include "codelets/catalogue.hpp"

#include <mutex>

#include "codelets/blas/codelets.hpp"
#include "codelets/qr/codelets.hpp"
#include "codelets/sparse/codelets.hpp"
#include "codelets/statistics/codelets.hpp"

namespace tessera::codelet_catalogue {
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

void enter(const std::string& name, bool has_cuda_body) {
  const std::lock_guard lock(listing().mutex);
  listing().names.emplace(name, has_cuda_body);
}

std::map<std::string, bool> names() {
  // Codelets are made on first use.
  blas::codelets<double>();
  blas::real_codelets<double>();
  qr::codelets<double>();
  sparse::codelets<double>();
  statistics::codelets<double>();
  const std::lock_guard lock(listing().mutex);
  return listing().names;
}

}  // namespace tessera::codelet_catalogue
