#pragma once

// A family's kernels_simd.cpp is compiled once for each instruction set, into a namespace of that name, and
// defines make_kernels<T>() there. Its entry points are flattened, and it is always optimised: a shared
// inline function left out of line there could be the copy that the linker keeps for everyone.

#include <vector>

#define TESSERA_QUOTE(name) #name
#define TESSERA_NAME_OF(name) TESSERA_QUOTE(name)

#define TESSERA_DECLARE_KERNELS(set) \
  namespace set {                    \
  template <class T>                 \
  Kernels<T> make_kernels();         \
  }

#ifdef TESSERA_WIDE_KERNELS
#define TESSERA_ADD_WIDE_KERNELS(list)                                                \
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {              \
    if (__builtin_cpu_supports("avx512f")) list.push_back(avx512::make_kernels<T>()); \
    list.push_back(avx2::make_kernels<T>());                                          \
  }
#else
#define TESSERA_ADD_WIDE_KERNELS(list)
#endif

/// Defines supported_kernels<T>(), fastest first, for the Kernels of the enclosing namespace.
#define TESSERA_DEFINE_SUPPORTED_KERNELS              \
  TESSERA_DECLARE_KERNELS(portable)                   \
  TESSERA_DECLARE_KERNELS(avx2)                       \
  TESSERA_DECLARE_KERNELS(avx512)                     \
  template <class T>                                  \
  std::vector<Kernels<T>> supported_kernels() {       \
    std::vector<Kernels<T>> supported;                \
    TESSERA_ADD_WIDE_KERNELS(supported)               \
    supported.push_back(portable::make_kernels<T>()); \
    return supported;                                 \
  }
