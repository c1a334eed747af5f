// The C++ side of from_python.py, which has started the runtime.

#include <tessera/tessera.hpp>

#include "race.hpp"

extern "C" double seconds_of_solve(const char* path, const double* b) {
  using namespace tessera;
  static std::string loaded;
  static SparseMatrix<double> A;
  if (std::exchange(loaded, path) != path) A = read_sparse<double>(path);
  return bench::seconds_of(
      [&] { least_squares(Runtime::shared(), A, MatrixView<const double>(b, A.rows(), 1)); });
}
