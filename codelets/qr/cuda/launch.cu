#include "cuda/launch.cuh"
#include "qr/column_scales.hpp"
#include "qr/cuda/batch_kernels.hpp"
#include "qr/cuda/kernels.hpp"
#include "qr/cuda/traversal_kernels.hpp"

#define TESSERA_INSTANTIATE(T)                                \
  TESSERA_LAUNCH(qr::cuda::GatherKernel<cuda::Number<T>>)     \
  TESSERA_LAUNCH(qr::cuda::ScatterKernel<cuda::Number<T>>)    \
  TESSERA_LAUNCH(qr::cuda::ExpandKernel<cuda::Number<T>>)     \
  TESSERA_LAUNCH(qr::cuda::HeadKernel<cuda::Number<T>>)       \
  TESSERA_LAUNCH(qr::cuda::BatchKernel<cuda::Number<T>>)      \
  TESSERA_LAUNCH(qr::cuda::FillKernel<cuda::Number<T>>)       \
  TESSERA_LAUNCH(qr::cuda::AssembleKernel<cuda::Number<T>>)   \
  TESSERA_LAUNCH(qr::cuda::PackKernel<cuda::Number<T>>)       \
  TESSERA_LAUNCH(qr::cuda::GuardKernel<cuda::Number<T>>)      \
  TESSERA_LAUNCH(qr::cuda::InverseKernel<cuda::Number<T>>)    \
  TESSERA_LAUNCH(qr::cuda::PivotKernel<cuda::Number<T>>)      \
  TESSERA_LAUNCH(qr::cuda::ChildRowsKernel<cuda::Number<T>>)  \
  TESSERA_LAUNCH(qr::cuda::TraverseKernel<cuda::Number<T>>)   \
  TESSERA_LAUNCH(qr::cuda::SubstituteKernel<cuda::Number<T>>) \
  TESSERA_LAUNCH(qr::cuda::ExchangeKernel<cuda::Number<T>>)   \
  TESSERA_LAUNCH(qr::cuda::NormKernel<cuda::Number<T>>)       \
  TESSERA_LAUNCH(qr::ScalesKernel<cuda::Number<T>>)

namespace tessera {

TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera
