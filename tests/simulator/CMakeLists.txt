find_package(Boost REQUIRED COMPONENTS context)

# Preloading it gives any program of the CUDA build some GPUs; see machine.hpp.
add_library(gpu_simulator MODULE
  cuda_runtime.cpp kernels.cpp libraries.cpp machine.cpp streams.cpp
  ${PROJECT_SOURCE_DIR}/codelets/blas/cpu/openblas.cpp)
set_target_properties(gpu_simulator PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
tessera_use_internals(gpu_simulator tests apps/examples codelets matrix/include runtime/include)
target_include_directories(gpu_simulator PRIVATE ${PROJECT_BINARY_DIR}/include)
target_include_directories(gpu_simulator SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(gpu_simulator PRIVATE
  Boost::context PkgConfig::OpenBLAS external::lapacke fmt::fmt ${CMAKE_DL_LIBS})
