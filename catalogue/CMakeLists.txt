add_library(tessera_catalogue STATIC
  calibration.cpp exercises.cpp operand.cpp options.cpp policy_race.cpp program.cpp routines.cpp shares.cpp trial.cpp)
target_include_directories(tessera_catalogue PUBLIC include PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tessera_catalogue PUBLIC tessera_scheduler PRIVATE tessera_codelets fmt::fmt)
# None of it is timed, so more would only lengthen the first build.
target_compile_options(tessera_catalogue PRIVATE $<$<CONFIG:Release>:-O1>)

# The routines' files are also kept as text, from which standalone programs are written.
set(sources "")
foreach(name correlation dense_qr general rotations sparse symmetric triangular vectors)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS routines/${name}.hpp)
  file(READ routines/${name}.hpp text)
  string(APPEND sources "constexpr std::string_view ${name} = R\"source(${text})source\";\n")
endforeach()
file(CONFIGURE OUTPUT routine_sources.inc CONTENT "namespace sources {\n@sources@}\n" @ONLY)
