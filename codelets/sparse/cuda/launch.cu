#include "cuda/launch.cuh"
#include "sparse/cuda/kernels.hpp"

#define TESSERA_INSTANTIATE(T)                                  \
  TESSERA_LAUNCH(sparse::AddKernel<cuda::Number<T>>)            \
  TESSERA_LAUNCH(sparse::ProductKernel<cuda::Number<T>, false>) \
  TESSERA_LAUNCH(sparse::ProductKernel<cuda::Number<T>, true>)

namespace tessera {

TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera
