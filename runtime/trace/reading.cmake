# Reading and analysing traces.
foreach(name batches events findings host_states idle merge read replay summary)
  target_sources(tessera_runtime PRIVATE ${CMAKE_CURRENT_LIST_DIR}/${name}.cpp)
endforeach()
target_link_libraries(tessera_runtime PRIVATE ZLIB::ZLIB)
target_include_directories(tessera_runtime SYSTEM PRIVATE ${RapidJSON_INCLUDE_DIR})
# RapidJSON adds to a null pointer before it first allocates.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/events.cpp
  PROPERTIES COMPILE_OPTIONS $<$<BOOL:${TESSERA_SANITIZE}>:-fno-sanitize=pointer-overflow>)
