#include "codelets/cuda/launch.cuh"
#include "codelets/sparse/cuda_kernels.hpp"

#define TESSERA_INSTANTIATE(T)                       \
  TESSERA_LAUNCH(sparse::AddKernel<cuda::Number<T>>) \
  TESSERA_LAUNCH(sparse::ProductKernel<cuda::Number<T>>)

namespace tessera {

TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera
