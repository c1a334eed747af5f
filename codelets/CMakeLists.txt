tessera_add_part(codelets)
target_sources(tessera_codelets PRIVATE
  registry.cpp blas/codelets.cpp blas/cpu/openblas.cpp qr/codelets.cpp sparse/codelets.cpp statistics/codelets.cpp)
tessera_sources(tessera_codelets qr/cpu inversion kernels repair subtree tiles traversal)
tessera_sources(tessera_codelets sparse/cpu conversion grouping kernels product substitution symmetry)
# It has no public headers: the layers above use all of it.
target_include_directories(tessera_codelets INTERFACE .)
target_link_libraries(tessera_codelets PUBLIC tessera_runtime PRIVATE PkgConfig::OpenBLAS)

# Compiles the vectorised kernels for one instruction set; the library picks among them at run time.
function(tessera_add_kernels name vector_bytes)
  add_library(tessera_kernels_${name} OBJECT qr/cpu/kernels_simd.cpp sparse/cpu/kernels_simd.cpp)
  target_include_directories(tessera_kernels_${name} PRIVATE .)
  set_target_properties(tessera_kernels_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(tessera_kernels_${name} PRIVATE tessera_matrix)
  target_compile_definitions(tessera_kernels_${name} PRIVATE
    TESSERA_INSTRUCTION_SET=${name} TESSERA_VECTOR_BYTES=${vector_bytes})
  target_compile_options(tessera_kernels_${name} PRIVATE
    $<IF:$<BOOL:${TESSERA_SANITIZE}>,-O1,-O2> -ffp-contract=fast -Wno-psabi ${ARGN})
  target_sources(tessera_codelets PRIVATE $<TARGET_OBJECTS:tessera_kernels_${name}>)
endfunction()

# Their loops copy and scale vectors, which -O2 leaves scalar.
set_source_files_properties(blas/codelets.cpp sparse/cpu/product.cpp statistics/codelets.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# These only call kernels that are compiled elsewhere.
set_source_files_properties(qr/codelets.cpp sparse/codelets.cpp PROPERTIES COMPILE_OPTIONS "${light_optimisation}")

if(TESSERA_SANITIZE)
  # Instrumenting one copy takes minutes, and all come from one source.
  tessera_add_kernels(portable 32 -march=native)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  tessera_add_kernels(portable 32 ${light_optimisation})  # Only processors without AVX2 run these.
  tessera_add_kernels(avx2 32 -mavx2 -mfma)
  tessera_add_kernels(avx512 64 -mavx2 -mfma -mavx512f)
  target_compile_definitions(tessera_codelets PRIVATE TESSERA_WIDE_KERNELS)
else()
  tessera_add_kernels(portable 32)
endif()

if(TESSERA_CUDA)
  target_sources(tessera_codelets PRIVATE
    blas/cuda/cublas.cpp blas/cuda/launch.cu qr/cuda/launch.cu sparse/cuda/launch.cu statistics/cuda/launch.cu)
  set_source_files_properties(blas/codelets.cpp qr/codelets.cpp sparse/codelets.cpp statistics/codelets.cpp
    PROPERTIES COMPILE_DEFINITIONS TESSERA_WITH_CUDA)
  # With warnings as errors, a kernel that spills registers stops the build.
  set_source_files_properties(blas/cuda/launch.cu qr/cuda/launch.cu sparse/cuda/launch.cu statistics/cuda/launch.cu
    PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-lineinfo;-Xptxas=-warn-spills")
  set_source_files_properties(blas/cuda/cublas.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${CUDAToolkit_INCLUDE_DIRS}")
  target_link_libraries(tessera_codelets PRIVATE $<LINK_ONLY:CUDA::cudart> $<LINK_ONLY:CUDA::cublas> $<LINK_ONLY:CUDA::cusolver>)
endif()
