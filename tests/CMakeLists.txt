find_package(GTest REQUIRED)

# tessera_test_program(NAME SOURCES ... LIBRARIES ...) builds bin/NAME; add_test decides how it is run.
function(tessera_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
endfunction()

add_subdirectory(matrix)
