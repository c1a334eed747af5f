#pragma once

#include <tessera/qr_options.hpp>
#include <tessera/sparse.hpp>

#include "codelets/qr/fronts.hpp"
#include "scheduler/sparse_qr/caller.hpp"
#include "scheduler/sparse_qr/singletons.hpp"

namespace tessera::qr {

struct Analysis {
  Fronts fronts;
  Ordering ordering = Ordering::natural;
  /// In real arithmetic.
  double flops = 0;
  Index r_entries = 0;
};

/// About what the pattern of A and the arrays that go by its rows, columns and entries take at their peak.
inline double analysis_bytes(Index rows, Index cols, Index entries) {
  return 40 * static_cast<double>(rows) + 100 * static_cast<double>(cols) + 24 * static_cast<double>(entries);
}

/// Orders A and finds its fronts. The caller only decides whether MemoryError or Cancelled is thrown instead.
Analysis analyse(const Caller& caller, const SparsePattern& A, const PivotTest& is_pivot,
                 const QrOptions& options);

}  // namespace tessera::qr
