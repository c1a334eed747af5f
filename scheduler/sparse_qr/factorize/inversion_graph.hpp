#pragma once

#include "sparse_qr/caller.hpp"
#include "sparse_qr/factorize/factors.hpp"

namespace tessera::qr {

/// See InversionTask.
template <class T>
struct InversionRequest {
  Wanted wanted;
  /// The matrix that was factorized, if leverages are wanted.
  const Input<T>* rows = nullptr;
  bool passes_factor = false;
};

/// By node, the results of those that this rank leads.
template <class T>
std::vector<std::vector<T>> invert_fronts(const Caller& caller, const Factors<T>& factors,
                                          const InversionRequest<T>& request);

}  // namespace tessera::qr
