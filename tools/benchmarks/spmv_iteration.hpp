#pragma once

// Conjugate gradients for a fixed number of iterations, from x = 0.

#include "spmv_contender.hpp"

namespace tessera {
class Runtime;
}

namespace bench {

/// Solves once more, and gives x.
using Solver = std::function<std::span<const double>()>;

/// One iteration is recorded.
Solver prepare_recorded_iterations(tessera::Runtime& runtime, const tessera::SparseMatrix<double>& A,
                                   std::span<const double> b, int iterations);
/// A loop over MKL's product and BLAS.
Solver prepare_mkl_iterations(const CompressedRows& A, int threads, std::span<const double> b,
                              int iterations);

}  // namespace bench
