include(${CMAKE_CURRENT_LIST_DIR}/tessera-targets.cmake)
if(CMAKE_CXX_COMPILER_LOADED)
  set_property(TARGET tessera::tessera PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_20)
endif()

get_target_property(tessera_INCLUDE_DIR tessera::tessera INTERFACE_INCLUDE_DIRECTORIES)
include(${CMAKE_CURRENT_LIST_DIR}/fortran.cmake)
tessera_add_fortran_module(${tessera_INCLUDE_DIR}/tessera/tessera.f90)
