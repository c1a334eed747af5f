find_package(CLI11 REQUIRED)

add_executable(tessera_command
  command/calibrate.cpp command/calibration_page.cpp command/generate.cpp command/info.cpp command/main.cpp
  command/multiply.cpp command/report.cpp command/solve.cpp)
set_target_properties(tessera_command PROPERTIES OUTPUT_NAME tessera)
target_link_libraries(tessera_command PRIVATE tessera::tessera CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt)
# Optimising the argument parser would only lengthen the first build.
target_compile_options(tessera_command PRIVATE -O0)

if(TESSERA_TESTS)
  add_executable(example_cholesky examples/cholesky.cpp)
  target_link_libraries(example_cholesky PRIVATE tessera::tessera PkgConfig::OpenBLAS external::lapacke)
  foreach(name conjugate_gradient least_squares stencil)
    add_executable(example_${name} examples/${name}.cpp)
    target_link_libraries(example_${name} PRIVATE tessera::tessera)
  endforeach()
endif()
