tessera_find_library(spqr SuiteSparseQR.hpp)
tessera_find_library(cholmod cholmod.h)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_executable(bench_qr_tessera qr_tessera.cpp)
target_link_libraries(bench_qr_tessera PRIVATE tessera::tessera)

# Naming OpenBLAS first makes the peer use it, whichever BLAS the system prefers.
add_executable(bench_qr_suitesparse qr_suitesparse.cpp)
target_link_libraries(bench_qr_suitesparse PRIVATE
  tessera_matrix -Wl,--push-state,--no-as-needed PkgConfig::OpenBLAS -Wl,--pop-state external::spqr external::cholmod)

add_executable(bench_tasks tasks.cpp)
target_link_libraries(bench_tasks PRIVATE tessera::tessera PkgConfig::StarPU OpenMP::OpenMP_CXX)

add_custom_target(benchmarks DEPENDS bench_qr_tessera bench_qr_suitesparse bench_tasks)
