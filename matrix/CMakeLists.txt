add_library(tessera_matrix STATIC
  src/accuracy.cpp
  src/dense.cpp
  src/error.cpp
  src/sparse.cpp)
target_include_directories(tessera_matrix PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(tessera_matrix PUBLIC cxx_std_20)
target_link_libraries(tessera_matrix PRIVATE ZLIB::ZLIB fmt::fmt)
