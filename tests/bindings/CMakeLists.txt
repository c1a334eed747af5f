find_package(Eigen3 3.4 REQUIRED NO_MODULE)
tessera_test_program(binding_tests SOURCES c_test.cpp eigen_test.cpp LIBRARIES tessera::tessera Eigen3::Eigen)
# GCC cannot compile the intrinsics that Eigen includes after this precompiled header.
set_source_files_properties(eigen_test.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
add_test(NAME bindings.c_and_eigen COMMAND binding_tests)

add_executable(fortran_tests fortran_test.f90)
target_link_libraries(fortran_tests PRIVATE tessera::fortran)
foreach(name fortran_tests tessera_fortran)
  target_compile_options(${name} PRIVATE -std=f2018 -Wall -fcheck=all)
endforeach()
add_test(NAME bindings.fortran COMMAND fortran_tests)

foreach(name answers fits guest)
  add_test(NAME bindings.python_${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/python_${name}_test.py
    $<$<STREQUAL:${name},fits>:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}> COMMAND_EXPAND_LISTS)
  set_tests_properties(bindings.python_${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;TESSERA_PROFILE=${CMAKE_CURRENT_BINARY_DIR}/no_profile.json")
endforeach()

add_test(NAME bindings.exports COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/exports_test.sh $<TARGET_FILE:tessera> ${PROJECT_SOURCE_DIR})
