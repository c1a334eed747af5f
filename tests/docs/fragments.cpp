// Runs the guides' C++ fragments, or their CUDA ones. Each may use `runtime`, a sparse `A` and a dense `b`.

#include <iostream>

#include <tessera/tessera.hpp>

#ifdef TESSERA_WITH_CUDA
#include <cublas_v2.h>
#endif

int main(int /*argc*/, char** argv) {
  using namespace tessera;
  const SparseMatrix<double> A = read_sparse<double>("A.mtx");
  const DenseMatrix<double> b = read_dense<double>("b.txt");
  const auto run = [&](std::string_view language, const char* place, const auto& fragment) {
    if (language != argv[1]) return;
    std::cout << place << std::endl;
    fragment();
  };
#include "guides/fragments.inc"
}
