find_package(GTest REQUIRED)

# The tests spend their time in the library, so optimising them would only slow the build.
add_library(test_headers OBJECT support/main.cpp)
target_compile_options(test_headers PUBLIC -O0 -fPIC -pthread)
target_link_libraries(test_headers PUBLIC GTest::gmock fmt::fmt)
target_precompile_headers(test_headers PRIVATE ${PROJECT_SOURCE_DIR}/cmake/common_headers.hpp <gmock/gmock.h>)

# tessera_test_program(NAME SOURCES ... LIBRARIES ... INTERNALS ...) builds bin/NAME, which may include the private
# headers of the folders after INTERNALS. add_test decides how it is run.
function(tessera_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;INTERNALS")
  add_executable(${name} ${arg_SOURCES})
  tessera_use_internals(${name} tests ${arg_INTERNALS})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} test_headers)
  target_precompile_headers(${name} REUSE_FROM test_headers)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${TESSERA_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

set(separate_memories "TESSERA_TEST_THREADS=2;STARPU_USE_NUMA=1;HWLOC_SYNTHETIC=package:2 [numa(memory=4GB)] core:1 pu:1")

# Runs a program with 1, 2 and 8 workers, and with workers on two memory nodes. There a task gets a copy of
# its data, as on a GPU, so a wrong access mode or a missing transfer shows.
function(tessera_test_on_workers name)
  foreach(threads 1 2 8)
    add_test(NAME ${name}.${threads}_workers COMMAND ${ARGN})
    set_tests_properties(${name}.${threads}_workers PROPERTIES ENVIRONMENT TESSERA_TEST_THREADS=${threads})
  endforeach()
  add_test(NAME ${name}.separate_memories COMMAND ${ARGN})
  set_tests_properties(${name}.separate_memories PROPERTIES ENVIRONMENT "${separate_memories}")
endfunction()

tessera_test_program(matrix_tests
  SOURCES matrix/matrix_test.cpp matrix/read_test.cpp matrix/table_test.cpp matrix/write_test.cpp
  LIBRARIES tessera_matrix ZLIB::ZLIB)
add_test(NAME matrix COMMAND matrix_tests)

tessera_test_program(runtime_tests
  SOURCES runtime/cost_test.cpp runtime/graph_test.cpp runtime/model_test.cpp runtime/resources_test.cpp
  runtime/scope_test.cpp runtime/tasks_test.cpp runtime/tracing_test.cpp runtime/views_test.cpp
  LIBRARIES tessera_runtime PkgConfig::hwloc PkgConfig::OpenBLAS spdlog::spdlog INTERNALS runtime)
tessera_test_on_workers(runtime runtime_tests)
# Under StarPU's policies, launches and single tasks compete in its queues.
add_test(NAME runtime.starpu_policy COMMAND runtime_tests --gtest_filter=RecordedGraph*:Tasks.*)
set_tests_properties(runtime.starpu_policy PROPERTIES ENVIRONMENT "TESSERA_TEST_THREADS=8;TESSERA_TEST_POLICY=prio")
add_test(NAME runtime.wrong_programs COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/runtime/wrong_programs_test.py
  ${CMAKE_CXX_COMPILER} -I${PROJECT_SOURCE_DIR}/runtime/include -I${PROJECT_SOURCE_DIR}/matrix/include
  -I${PROJECT_BINARY_DIR}/include)

tessera_test_program(codelet_tests
  SOURCES codelets/batch_kernel_test.cpp codelets/cuda_bodies_test.cpp codelets/kernels_test.cpp
  codelets/sparse_kernels_test.cpp
  LIBRARIES tessera_codelets dense_reference)
if(TESSERA_CUDA)
  target_compile_definitions(codelet_tests PRIVATE TESSERA_WITH_CUDA)
  target_link_libraries(codelet_tests PRIVATE CUDA::cudart)
endif()
add_test(NAME codelets COMMAND codelet_tests)

tessera_test_program(gpu_body_tests SOURCES codelets/gpu_bodies_test.cpp LIBRARIES tessera_catalogue dense_reference
  INTERNALS codelets)
add_test(NAME codelets.gpu_bodies COMMAND gpu_body_tests)

add_library(dense_reference STATIC support/dense_reference.cpp)
target_include_directories(dense_reference PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(dense_reference PUBLIC tessera_matrix PRIVATE external::lapacke PkgConfig::OpenBLAS)

tessera_test_program(qr_tests
  SOURCES scheduler/qr_cases_test.cpp scheduler/qr_data_test.cpp scheduler/qr_feature_test.cpp scheduler/qr_hard_property_test.cpp
  scheduler/qr_inference_test.cpp scheduler/qr_large_test.cpp scheduler/qr_limits_test.cpp scheduler/qr_ordering_test.cpp scheduler/qr_plan_test.cpp
  scheduler/qr_property_test.cpp scheduler/qr_rank_test.cpp scheduler/qr_stiff_test.cpp
  LIBRARIES tessera_scheduler dense_reference)
tessera_test_on_workers(qr qr_tests --gtest_filter=-SparseQrData.*:SparseQrLarge.*:QrPlan.*:QrOrdering?*.*)
add_test(NAME qr.large COMMAND qr_tests --gtest_filter=SparseQrLarge.*:QrOrdering?*.*)
add_test(NAME qr.plans COMMAND qr_tests --gtest_filter=QrPlan.*)
add_test(NAME qr.real_matrices COMMAND qr_tests --gtest_filter=SparseQrData.*)
set_tests_properties(qr.real_matrices PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED" LABELS large)

tessera_test_program(fit_tests SOURCES scheduler/constraints_test.cpp scheduler/nonlinear_test.cpp
  LIBRARIES tessera_scheduler dense_reference)
add_test(NAME fits COMMAND fit_tests)
set_tests_properties(fits PROPERTIES ENVIRONMENT TESSERA_TEST_THREADS=2)

tessera_test_program(product_tests
  SOURCES scheduler/product_cases_test.cpp scheduler/product_property_test.cpp
  LIBRARIES tessera_catalogue)
tessera_test_on_workers(product product_tests)

tessera_test_program(dense_tests
  SOURCES scheduler/blas_test.cpp scheduler/correlation_test.cpp scheduler/dense_qr_test.cpp
  LIBRARIES tessera_catalogue dense_reference)
tessera_test_on_workers(dense dense_tests --gtest_filter=-DenseQrData.*)
add_test(NAME dense.certified_digits COMMAND dense_tests --gtest_filter=DenseQrData.*)
add_test(NAME correlate.pandas
  COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/apps/pandas_test.py $<TARGET_FILE:tessera_command>)
set_tests_properties(dense.certified_digits correlate.pandas PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")

if(TESSERA_SANITIZE)
  set(part_of_sweep --type complex-float)  # The references are slow there.
endif()
add_test(NAME check COMMAND tessera_command check ${part_of_sweep})
add_test(NAME check.separate_memories COMMAND tessera_command check --threads 2 ${part_of_sweep})
set_tests_properties(check.separate_memories PROPERTIES ENVIRONMENT "${separate_memories}")

add_custom_command(OUTPUT emitted.cpp DEPENDS tessera_command
  COMMAND tessera_command explain trsm --type complex-double --m 21 --n 13 --side right --tile 8 --emit emitted.cpp)
add_executable(emitted_program emitted.cpp)
target_link_libraries(emitted_program PRIVATE tessera::tessera)
target_compile_options(emitted_program PRIVATE -O0)
add_test(NAME explain.emitted_program COMMAND emitted_program)

add_library(wrong_kernels MODULE support/wrong_kernels.cpp)
set_target_properties(wrong_kernels PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_link_libraries(wrong_kernels PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(wrong_kernels SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})

tessera_test_program(command_tests
  SOURCES apps/catalogue_commands_test.cpp apps/command_test.cpp apps/correlate_command_test.cpp
  apps/cost_commands_test.cpp apps/limits_command_test.cpp apps/product_commands_test.cpp apps/solve_command_test.cpp
  LIBRARIES tessera_matrix nlohmann_json::nlohmann_json)
add_dependencies(command_tests tessera_command wrong_kernels)
add_test(NAME command COMMAND command_tests --gtest_filter=-WholeCalibration.*)
add_test(NAME command.users_files
  COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/apps/users_files_test.py $<TARGET_FILE:tessera_command>)
add_test(NAME command.released_files
  COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/released/files_test.py $<TARGET_FILE:tessera_command>)
add_test(NAME command.calibration COMMAND command_tests --gtest_filter=WholeCalibration.*)
set_tests_properties(command.calibration PROPERTIES LABELS large)

foreach(name trace reports)
  # tools/test installs what it needs.
  add_test(NAME viewer.${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/apps/viewer
    COMMAND sh -c "test -d node_modules || exit 77; exec node tests/${name}_test.js \"$0\"" $<TARGET_FILE_DIR:tessera_command>)
  set_tests_properties(viewer.${name} PROPERTIES LABELS browser SKIP_RETURN_CODE 77)
endforeach()

add_subdirectory(bindings)
add_subdirectory(docs)
add_subdirectory(guest)
add_subdirectory(trace)
if(TESSERA_MPI)
  add_subdirectory(ranks)
endif()

if(TESSERA_CUDA)
  add_subdirectory(simulator)
  tessera_test_program(gpu_tests SOURCES gpu/graphs_test.cpp gpu/runtime_test.cpp gpu/sparse_qr_test.cpp gpu/streams_test.cpp
    LIBRARIES tessera_scheduler CUDA::cudart CUDA::cublas)
  add_dependencies(gpu_tests example_conjugate_gradient gpu_simulator)
  add_test(NAME gpu COMMAND gpu_tests)
  set_tests_properties(gpu PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests")
  add_test(NAME gpu.simulated COMMAND ${CMAKE_COMMAND} -E env LD_PRELOAD=$<TARGET_FILE:gpu_simulator> $<TARGET_FILE:gpu_tests>)
  set_tests_properties(gpu.simulated PROPERTIES FAIL_REGULAR_EXPRESSION "SKIPPED")
endif()

foreach(name cholesky conjugate_gradient least_squares own_operation pose_graph stencil)
  add_test(NAME example.${name} COMMAND example_${name})
endforeach()

# Whether or not there is a driver, a run that succeeds says nothing on standard error.
add_test(NAME command.quiet WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND sh -c "said=$(\"$0\" solve samples/grid.mtx 2>&1 >/dev/null) && echo \"$said\" && test -z \"$said\""
    $<TARGET_FILE:tessera_command>)

add_test(NAME setup COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/tools/setup_test.sh)

# OpenBLAS's threads would spin after each call of the references, and take a core from the other test. The tests of
# the runtime, the bindings, the command and dense.8_workers keep them.
set_tests_properties(qr.1_workers qr.2_workers qr.8_workers qr.separate_memories qr.large qr.real_matrices fits
  dense.1_workers dense.2_workers dense.separate_memories check.separate_memories codelets codelets.gpu_bodies
  PROPERTIES ENVIRONMENT_MODIFICATION OPENBLAS_NUM_THREADS=set:1)

# The longest start first, so that no core idles at the end.
set_tests_properties(qr.separate_memories qr.2_workers qr.8_workers command command.calibration PROPERTIES COST 100)
get_directory_property(every_test TESTS)
set_tests_properties(${every_test} PROPERTIES TIMEOUT 900)
