#include "blas/kernels.hpp"
#include "cuda/launch.cuh"

#define TESSERA_INSTANTIATE(T)                        \
  TESSERA_LAUNCH(blas::IfZeroKernel<cuda::Number<T>>) \
  TESSERA_LAUNCH(blas::AxpyKernel<cuda::Number<T>>)   \
  TESSERA_LAUNCH(blas::ScaleKernel<cuda::Number<T>>)  \
  TESSERA_LAUNCH(blas::CopyKernel<cuda::Number<T>>)   \
  TESSERA_LAUNCH(blas::FoldKernel<cuda::Number<T>>)   \
  TESSERA_LAUNCH(blas::RotgKernel<cuda::Number<T>>)   \
  TESSERA_LAUNCH(blas::RotKernel<cuda::Number<T>>)

namespace tessera {

TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
TESSERA_LAUNCH(blas::RotmgKernel<float>)
TESSERA_LAUNCH(blas::RotmgKernel<double>)
TESSERA_LAUNCH(blas::RotmKernel<float>)
TESSERA_LAUNCH(blas::RotmKernel<double>)

}  // namespace tessera
