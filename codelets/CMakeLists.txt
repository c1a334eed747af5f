add_library(tessera_codelets STATIC
  catalogue.cpp blas/codelets.cpp blas/openblas.cpp statistics/codelets.cpp
  qr/codelets.cpp qr/inversion.cpp qr/kernels.cpp qr/passes.cpp qr/repair.cpp qr/subtree.cpp qr/tiles.cpp
  sparse/codelets.cpp sparse/conversion.cpp sparse/grouping.cpp sparse/kernels.cpp sparse/product.cpp
  sparse/substitution.cpp sparse/symmetry.cpp)
target_include_directories(tessera_codelets PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera_codelets PUBLIC tessera_runtime PRIVATE PkgConfig::OpenBLAS fmt::fmt)

# Compiles the vectorised kernels for one instruction set; the library picks among them at run time.
function(tessera_add_kernels name vector_bytes)
  add_library(tessera_kernels_${name} OBJECT qr/kernels_simd.cpp sparse/kernels_simd.cpp)
  target_include_directories(tessera_kernels_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(tessera_kernels_${name} PRIVATE tessera_matrix)
  target_compile_definitions(tessera_kernels_${name} PRIVATE
    TESSERA_INSTRUCTION_SET=${name} TESSERA_VECTOR_BYTES=${vector_bytes})
  target_compile_options(tessera_kernels_${name} PRIVATE
    $<IF:$<BOOL:${TESSERA_SANITIZE}>,-O1,-O2> -ffp-contract=fast -Wno-psabi ${ARGN})
  target_sources(tessera_codelets PRIVATE $<TARGET_OBJECTS:tessera_kernels_${name}>)
endfunction()

# Their loops copy and scale vectors, which -O2 leaves scalar.
set_source_files_properties(blas/codelets.cpp sparse/product.cpp statistics/codelets.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

if(TESSERA_SANITIZE)
  # Instrumenting one copy takes minutes, and all come from one source.
  tessera_add_kernels(portable 32 -march=native)
else()
  tessera_add_kernels(portable 32)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    tessera_add_kernels(avx2 32 -mavx2 -mfma)
    tessera_add_kernels(avx512 64 -mavx2 -mfma -mavx512f)
    set_source_files_properties(qr/kernels.cpp sparse/kernels.cpp PROPERTIES COMPILE_DEFINITIONS TESSERA_WIDE_KERNELS)
  endif()
endif()

if(TESSERA_CUDA)
  target_sources(tessera_codelets PRIVATE
    blas/cublas.cpp blas/cuda_launch.cu qr/cuda_launch.cu sparse/cuda_launch.cu statistics/cuda_launch.cu)
  set_source_files_properties(blas/codelets.cpp qr/codelets.cpp sparse/codelets.cpp statistics/codelets.cpp
    PROPERTIES COMPILE_DEFINITIONS TESSERA_WITH_CUDA)
  set_source_files_properties(blas/cublas.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${CUDAToolkit_INCLUDE_DIRS}")
  target_link_libraries(tessera_codelets PRIVATE $<LINK_ONLY:CUDA::cudart> $<LINK_ONLY:CUDA::cublas> $<LINK_ONLY:CUDA::cusolver>)
endif()
