#include "codelets/qr/cuda_kernels.hpp"
#include "codelets/qr/cuda_launch.hpp"

namespace tessera::qr::cuda {
namespace {

template <class N>
struct DeviceBlock {
  static constexpr int columns = StreamLauncher::columns;
  static constexpr int lanes = 8;
  static constexpr int threads = columns * lanes;

  __device__ Index index() const { return blockIdx.x; }
  __device__ int thread() const { return static_cast<int>(threadIdx.x); }
  __device__ void sync() const { __syncthreads(); }

  N* shared;
};

template <class Kernel, class Block = DeviceBlock<typename Kernel::Element>>
__global__ void __launch_bounds__(Block::threads) run(Kernel kernel) {
  __shared__ typename Kernel::Element shared[block_size * Block::threads];
  Block block{shared};
  kernel(block);
}

}  // namespace

template <class Kernel>
void StreamLauncher::launch(CUstream_st* stream, Index blocks, const Kernel& kernel) {
  constexpr int threads = DeviceBlock<typename Kernel::Element>::threads;
  if (blocks > 0) run<Kernel><<<static_cast<unsigned>(blocks), threads, 0, stream>>>(kernel);
}

#define TESSERA_INSTANTIATE(T)                                                                  \
  template void StreamLauncher::launch(CUstream_st*, Index, const ApplyKernel<Number<T>>&);     \
  template void StreamLauncher::launch(CUstream_st*, Index, const FactorizeKernel<Number<T>>&); \
  template void StreamLauncher::launch(CUstream_st*, Index, const AssembleKernel<Number<T>>&);  \
  template void StreamLauncher::launch(CUstream_st*, Index, const PackKernel<Number<T>>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr::cuda
