tessera_add_part(bindings)
tessera_sources(tessera_bindings c dense matrices nonlinear products qr runtime tasks values)
target_link_libraries(tessera_bindings PUBLIC tessera_catalogue)
target_compile_options(tessera_bindings PRIVATE $<$<CONFIG:Release>:-Og>)
# C may pass any int for an enumeration, and each is checked.
target_compile_options(tessera_bindings PRIVATE $<$<BOOL:${TESSERA_SANITIZE}>:-fno-sanitize=enum>)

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
