#include "codelets/cuda/launch.cuh"
#include "codelets/sparse/cuda_kernels.hpp"

namespace tessera::cuda {

#define TESSERA_INSTANTIATE(T)                                                                    \
  template void StreamLauncher::launch(CUstream_st*, Index, const sparse::AddKernel<Number<T>>&); \
  template void StreamLauncher::launch(CUstream_st*, Index, const sparse::ProductKernel<Number<T>>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::cuda
