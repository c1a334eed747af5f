add_library(tessera_bindings STATIC c/dense.cpp c/matrices.cpp c/products.cpp c/qr.cpp c/runtime.cpp c/tasks.cpp c/values.cpp)
target_include_directories(tessera_bindings PUBLIC include)
target_link_libraries(tessera_bindings PUBLIC tessera_catalogue PRIVATE fmt::fmt)
# C may pass any int for an enumeration, and each is checked.
target_compile_options(tessera_bindings PRIVATE $<$<CONFIG:Release>:-O1> $<$<BOOL:${TESSERA_SANITIZE}>:-fno-sanitize=enum>)

if(NOT TESSERA_TESTS AND NOT TESSERA_BENCHMARKS)
  return()
endif()
# The Python package as pip would install it, but made of links.
set(package ${PROJECT_BINARY_DIR}/python/tessera)
# With CONFIGURE_DEPENDS on the glob, `ninja -n` could never say that there is nothing to do.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS python/tessera/__init__.py)
file(GLOB modules ${PROJECT_SOURCE_DIR}/bindings/python/tessera/*.py)
file(MAKE_DIRECTORY ${package}/native)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
foreach(folder bin lib)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${folder} ${package}/native/${folder} SYMBOLIC)
endforeach()
