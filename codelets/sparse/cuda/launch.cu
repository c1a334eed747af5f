#include "cuda/launch.cuh"
#include "sparse/cuda/kernels.hpp"

#define TESSERA_INSTANTIATE(T)                           \
  TESSERA_LAUNCH(sparse::AddKernel<cuda::Number<T>>)     \
  TESSERA_LAUNCH(sparse::ScatterKernel<cuda::Number<T>>) \
  TESSERA_LAUNCH(sparse::LongRowKernel<cuda::Number<T>>) \
  TESSERA_LAUNCH(sparse::RowKernel<cuda::Number<T>, 0>)  \
  TESSERA_LAUNCH(sparse::RowKernel<cuda::Number<T>, 1>)  \
  TESSERA_LAUNCH(sparse::RowKernel<cuda::Number<T>, 2>)  \
  TESSERA_LAUNCH(sparse::RowKernel<cuda::Number<T>, 3>)  \
  TESSERA_LAUNCH(sparse::RowKernel<cuda::Number<T>, 4>)  \
  TESSERA_LAUNCH(sparse::RowKernel<cuda::Number<T>, 6>)  \
  TESSERA_LAUNCH(sparse::RowKernel<cuda::Number<T>, 8>)

namespace tessera {

TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera
