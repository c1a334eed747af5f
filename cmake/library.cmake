# The shared library that programs link. It is all the parts, and shows only their public headers.

# Writes a linker script that exports the classes and functions that those headers declare, and nothing else.
function(tessera_write_exports file)
  set(patterns "")
  foreach(header IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} text)
    # Only what lies directly in a namespace starts at the margin. A class that is only named is private.
    string(REGEX REPLACE "\n(class|struct) [A-Za-z_]+;|//[^\n]*|[][;]" "" text "${text}")
    string(REGEX MATCHALL "\n(class|struct) [A-Za-z0-9]+|\n[A-Za-z][^\n(=]*[ &*][a-z0-9_]+\\(" declarations "${text}")
    foreach(declaration IN LISTS declarations)
      string(REGEX REPLACE ".*[ &*]([A-Za-z0-9_]+)\\(?$" "\\1" name "${declaration}")
      string(LENGTH ${name} length)
      foreach(space "" 6detail 9catalogue)
        set(mangled 7tessera${space}${length}${name})
        list(APPEND patterns "_ZN${mangled}*" "_ZNK${mangled}*" "_ZT[ISV]N${mangled}E")
      endforeach()
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES patterns)
  list(JOIN patterns ";\n" patterns)
  # StarPU calls the last one in place of its own.
  file(CONFIGURE OUTPUT ${file} CONTENT "{ global:\n${patterns};\ntessera_*;\nstarpu_cuda_report_error;\nlocal: *; };\n")
endfunction()

set(public_folders "")
foreach(part matrix runtime scheduler catalogue bindings)
  list(APPEND public_folders ${PROJECT_SOURCE_DIR}/${part}/include)
endforeach()
list(TRANSFORM public_folders APPEND /*.hpp OUTPUT_VARIABLE globs)
file(GLOB_RECURSE public_headers ${globs})
set(exports ${PROJECT_BINARY_DIR}/exports.map)
tessera_write_exports(${exports} ${public_headers})

add_library(tessera SHARED $<TARGET_OBJECTS:tessera_bindings>)
add_library(tessera::tessera ALIAS tessera)
set_target_properties(tessera PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
set(archives "")
foreach(part matrix runtime codelets scheduler catalogue)
  list(APPEND archives $<TARGET_FILE:tessera_${part}>)
endforeach()
target_link_options(tessera PRIVATE LINKER:--version-script=${exports})
target_link_libraries(tessera PRIVATE -Wl,--whole-archive ${archives} -Wl,--no-whole-archive tessera_bindings)
target_include_directories(tessera INTERFACE
  "$<BUILD_INTERFACE:${public_folders}>" $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# A project in C or Fortran alone knows no feature of C++.
target_compile_features(tessera INTERFACE $<BUILD_INTERFACE:cxx_std_20>)

# For a program that also calls StarPU itself, and has to share Tessera's.
add_library(tessera_starpu INTERFACE)
add_library(tessera::starpu ALIAS tessera_starpu)
target_link_libraries(tessera_starpu INTERFACE $<BUILD_INTERFACE:PkgConfig::StarPU>)

include(${CMAKE_CURRENT_LIST_DIR}/fortran.cmake)
tessera_add_fortran_module(${PROJECT_SOURCE_DIR}/bindings/fortran/tessera.f90)
