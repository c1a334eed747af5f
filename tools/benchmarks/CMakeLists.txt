tessera_find_library(spqr SuiteSparseQR.hpp)
tessera_find_library(cholmod cholmod.h)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_executable(bench_qr_tessera qr/tessera.cpp)
target_link_libraries(bench_qr_tessera PRIVATE tessera::tessera)

# Naming OpenBLAS first makes the peer use it, whichever BLAS the system prefers.
add_executable(bench_qr_suitesparse qr/suitesparse.cpp)
target_link_libraries(bench_qr_suitesparse PRIVATE
  tessera_matrix -Wl,--push-state,--no-as-needed PkgConfig::OpenBLAS -Wl,--pop-state external::spqr external::cholmod)

add_executable(bench_qr_scaling qr/scaling.cpp)
target_include_directories(bench_qr_scaling PRIVATE .)
target_link_libraries(bench_qr_scaling PRIVATE tessera::tessera fmt::fmt PkgConfig::OpenBLAS)

add_executable(bench_tasks tasks/main.cpp tasks/openmp.cpp tasks/starpu.cpp tasks/tessera.cpp)
target_include_directories(bench_tasks PRIVATE .)
target_link_libraries(bench_tasks PRIVATE tessera::tessera fmt::fmt PkgConfig::StarPU OpenMP::OpenMP_CXX)
set(TESSERA_TASKFLOW_ROOT "" CACHE PATH "A prefix with Taskflow's headers, to make it a peer")
if(TESSERA_TASKFLOW_ROOT)
  target_sources(bench_tasks PRIVATE tasks/taskflow.cpp)
  target_compile_definitions(bench_tasks PRIVATE BENCH_WITH_TASKFLOW)
  target_compile_options(bench_tasks PRIVATE -idirafter${TESSERA_TASKFLOW_ROOT}/include)
endif()

# Eigen and the plain loop are compiled here, so they get every instruction of this machine.
tessera_find_library(rsb rsb.h)
find_package(Eigen3 REQUIRED NO_MODULE)
add_executable(bench_spmv spmv.cpp spmv_iteration.cpp spmv_peers.cpp)
target_compile_options(bench_spmv PRIVATE -O3 -march=native)
# Unless OpenBLAS comes first, Tessera would call MKL.
target_link_libraries(bench_spmv PRIVATE "-Wl,--push-state,--no-as-needed,${OpenBLAS_LINK_LIBRARIES},--pop-state"
  tessera::tessera fmt::fmt external::rsb Eigen3::Eigen OpenMP::OpenMP_CXX)

add_executable(bench_qr_eigen qr/eigen.cpp)
target_compile_options(bench_qr_eigen PRIVATE -O3 -march=native)
target_link_libraries(bench_qr_eigen PRIVATE tessera_matrix Eigen3::Eigen)

set(TESSERA_MKL_ROOT "" CACHE PATH "A prefix with MKL's include and lib folders, to make it a peer")
if(TESSERA_MKL_ROOT)
  target_sources(bench_spmv PRIVATE spmv_mkl.cpp)
  target_compile_definitions(bench_spmv PRIVATE BENCH_WITH_MKL)
  add_executable(bench_qr_mkl qr/mkl.cpp)
  target_link_libraries(bench_qr_mkl PRIVATE tessera_matrix -Wl,--push-state,--no-as-needed gomp -Wl,--pop-state)
  foreach(name bench_spmv bench_qr_mkl)
    # After the system's folders, so that nothing else in the prefix is picked up.
    target_compile_options(${name} PRIVATE -idirafter${TESSERA_MKL_ROOT}/include)
    target_link_libraries(${name} PRIVATE
      -Wl,${TESSERA_MKL_ROOT}/lib/libmkl_rt.so,-rpath,/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}:${TESSERA_MKL_ROOT}/lib)
  endforeach()
  add_dependencies(bench_qr_tessera bench_qr_mkl)
endif()

set(TESSERA_SUITESPARSE_ROOT "" CACHE PATH "A prefix with a second SuiteSparse and its BLAS, to make it a peer")
if(TESSERA_SUITESPARSE_ROOT)
  add_executable(bench_qr_newer_suitesparse qr/suitesparse.cpp)
  target_include_directories(bench_qr_newer_suitesparse SYSTEM PRIVATE ${TESSERA_SUITESPARSE_ROOT}/include/suitesparse)
  target_link_libraries(bench_qr_newer_suitesparse PRIVATE
    tessera_matrix ${TESSERA_SUITESPARSE_ROOT}/lib/libspqr.so ${TESSERA_SUITESPARSE_ROOT}/lib/libcholmod.so)
  add_dependencies(bench_qr_tessera bench_qr_newer_suitesparse)
endif()

add_executable(bench_dense dense.cpp)
target_compile_options(bench_dense PRIVATE -O3 -march=native)
target_link_libraries(bench_dense PRIVATE
  tessera::tessera fmt::fmt PkgConfig::OpenBLAS external::lapacke OpenMP::OpenMP_CXX)

add_executable(bench_fit_tessera fits/tessera.cpp)
target_link_libraries(bench_fit_tessera PRIVATE tessera::tessera)

find_package(Ceres REQUIRED)
add_executable(bench_fit_ceres fits/ceres.cpp)
target_link_libraries(bench_fit_ceres PRIVATE
  -Wl,--push-state,--no-as-needed PkgConfig::OpenBLAS -Wl,--pop-state Ceres::ceres)

add_executable(bench_costs costs.cpp)
target_link_libraries(bench_costs PRIVATE tessera::tessera fmt::fmt)

add_executable(bench_placement placement.cpp)
target_link_libraries(bench_placement PRIVATE tessera::tessera fmt::fmt)

add_executable(bench_ranks ranks.cpp)
target_link_libraries(bench_ranks PRIVATE tessera::tessera fmt::fmt)

add_library(bench_direct_call MODULE direct_call.cpp)
set_target_properties(bench_direct_call PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_link_libraries(bench_direct_call PRIVATE tessera::tessera)

add_custom_target(benchmarks DEPENDS
  bench_direct_call bench_costs bench_placement bench_dense bench_qr_tessera bench_qr_suitesparse bench_qr_eigen bench_qr_scaling
  bench_fit_ceres bench_fit_tessera bench_ranks bench_spmv bench_tasks)
