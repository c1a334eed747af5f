add_library(tessera_codelets STATIC
  qr/codelets.cpp qr/kernels.cpp qr/passes.cpp qr/repair.cpp qr/subtree.cpp qr/tiles.cpp
  sparse/codelets.cpp sparse/conversion.cpp sparse/grouping.cpp sparse/kernels.cpp sparse/product.cpp
  sparse/substitution.cpp sparse/symmetry.cpp)
target_include_directories(tessera_codelets PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera_codelets PUBLIC tessera_runtime)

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

# Its loops copy and scale vectors, which -O2 leaves scalar.
set_source_files_properties(sparse/product.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

tessera_add_kernels(portable 32)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  tessera_add_kernels(avx2 32 -mavx2 -mfma)
  tessera_add_kernels(avx512 64 -mavx2 -mfma -mavx512f)
endif()

if(TESSERA_CUDA)
  target_sources(tessera_codelets PRIVATE qr/cuda_launch.cu sparse/cuda_launch.cu)
  set_source_files_properties(qr/codelets.cpp sparse/codelets.cpp PROPERTIES COMPILE_DEFINITIONS TESSERA_WITH_CUDA)
  target_link_libraries(tessera_codelets PRIVATE $<LINK_ONLY:CUDA::cudart>)
endif()
