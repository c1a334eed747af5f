#include "codelets/cuda/launch.cuh"
#include "codelets/qr/cuda_kernels.hpp"

namespace tessera::cuda {

#define TESSERA_INSTANTIATE(T)                                                                            \
  template void StreamLauncher::launch(CUstream_st*, Index, const qr::cuda::ApplyKernel<Number<T>>&);     \
  template void StreamLauncher::launch(CUstream_st*, Index, const qr::cuda::FactorizeKernel<Number<T>>&); \
  template void StreamLauncher::launch(CUstream_st*, Index, const qr::cuda::AssembleKernel<Number<T>>&);  \
  template void StreamLauncher::launch(CUstream_st*, Index, const qr::cuda::PackKernel<Number<T>>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::cuda
