tessera_test_program(rank_tests SOURCES graphs_test.cpp operations_test.cpp sparse_qr_test.cpp LIBRARIES tessera::tessera)

add_executable(faulty_job faulty_job.cpp)
target_link_libraries(faulty_job PRIVATE tessera::tessera)
target_compile_options(faulty_job PRIVATE -O0)
tessera_test_program(job_tests SOURCES job_test.cpp LIBRARIES tessera_matrix nlohmann_json::nlohmann_json)
add_dependencies(job_tests tessera_command faulty_job example_least_squares)
add_test(NAME ranks.jobs COMMAND job_tests)

add_test(NAME ranks.over_tcp
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/namespaces_test.sh $<TARGET_FILE:tessera_command>)
set_tests_properties(ranks.over_tcp PROPERTIES SKIP_RETURN_CODE 77)

set(mpirun mpirun --allow-run-as-root --oversubscribe --bind-to none)
# Ranks wait for one another on a small machine, so each number of them takes only some scalar types.
set(types_of_2 0 3)
set(types_of_3 1)
set(types_of_4 2)
foreach(ranks 2 3 4)
  list(TRANSFORM types_of_${ranks} REPLACE ".+" "Qr*/\\0.*" OUTPUT_VARIABLE typed)
  list(JOIN typed ":" typed)
  add_test(NAME ranks.${ranks}.qr COMMAND ${mpirun} -n ${ranks} $<TARGET_FILE:qr_tests> --gtest_brief=1
    --gtest_filter=${typed}:QrRank.*:QrStiff.*)
  # Open MPI does not free all that it allocates.
  set_tests_properties(ranks.${ranks}.qr PROPERTIES ENVIRONMENT "TESSERA_TEST_TRIALS=50;ASAN_OPTIONS=detect_leaks=0")
endforeach()

foreach(ranks 1 2 4)
  set(launch ${mpirun} -n ${ranks})
  add_test(NAME ranks.${ranks} COMMAND ${launch} $<TARGET_FILE:rank_tests> --gtest_brief=1)
  add_test(NAME ranks.${ranks}.check COMMAND ${launch} $<TARGET_FILE:tessera_command> check --type complex-float)
  add_test(NAME ranks.${ranks}.correlation COMMAND ${launch} $<TARGET_FILE:tessera_command> check corr)
  foreach(name cholesky conjugate_gradient pose_graph)
    add_test(NAME ranks.${ranks}.${name} COMMAND ${launch} $<TARGET_FILE:example_${name}>)
  endforeach()
endforeach()

# Beside another test, each rank would often wait for one that has no core.
set_tests_properties(ranks.jobs ranks.2.qr ranks.3.qr ranks.4.qr ranks.2.check ranks.4.check ranks.4
  PROPERTIES PROCESSORS 2)
get_directory_property(every_test TESTS)
set_tests_properties(${every_test} PROPERTIES TIMEOUT 900 ENVIRONMENT_MODIFICATION OPENBLAS_NUM_THREADS=set:1)
