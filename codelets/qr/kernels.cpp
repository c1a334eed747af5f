#include "codelets/qr/kernels.hpp"

namespace tessera::qr {

// kernels_simd.cpp is compiled once for each of these.
namespace portable {
template <class T>
Kernels<T> make_kernels();
}
namespace avx2 {
template <class T>
Kernels<T> make_kernels();
}
namespace avx512 {
template <class T>
Kernels<T> make_kernels();
}

template <class T>
std::vector<Kernels<T>> supported_kernels() {
  std::vector<Kernels<T>> supported;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f")) supported.push_back(avx512::make_kernels<T>());
    supported.push_back(avx2::make_kernels<T>());
  }
#endif
  supported.push_back(portable::make_kernels<T>());
  return supported;
}

#define TESSERA_INSTANTIATE(T) template std::vector<Kernels<T>> supported_kernels();
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
