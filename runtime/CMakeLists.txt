tessera_add_part(runtime)
tessera_sources(tessera_runtime engine activity crew dependencies engine executor failures log observer process recorder
  runtime scope submitter task)
tessera_sources(tessera_runtime data WITH engine allocator data_table partition regions storage transfers window)
tessera_sources(tessera_runtime graph WITH engine capture device_runs graph list_schedule replay)
tessera_sources(tessera_runtime memory WITH engine address_space memory_pool scratch)
tessera_sources(tessera_runtime machine WITH engine limits machine)
tessera_sources(tessera_runtime starpu WITH engine bus_folder task_description tile_interface workers)
tessera_sources(tessera_runtime mpi WITH engine agreement exchange job messages ranks)
tessera_sources(tessera_runtime model cost learner rate_fit learning profile profile_file)
tessera_sources(tessera_runtime trace/record WITH engine event_file tracer tracing)
tessera_sources(tessera_runtime trace/analyse batches events findings host_states idle merge read replay summary)
target_compile_definitions(tessera_runtime PRIVATE TESSERA_VERSION="${PROJECT_VERSION}")
target_include_directories(tessera_runtime SYSTEM PRIVATE ${RapidJSON_INCLUDE_DIR})
target_link_libraries(tessera_runtime
  PUBLIC tessera_matrix
  PRIVATE PkgConfig::StarPU PkgConfig::hwloc PkgConfig::OpenBLAS spdlog::spdlog nlohmann_json::nlohmann_json
  Threads::Threads ${CMAKE_DL_LIBS})
if(TESSERA_SANITIZE)
  # RapidJSON adds to a null pointer before it first allocates.
  set_source_files_properties(trace/analyse/events.cpp trace/record/tracer.cpp
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()

if(TESSERA_CUDA)
  tessera_sources(tessera_runtime gpu WITH engine cuda_graph devices faults staging streams)
  target_link_libraries(tessera_runtime PRIVATE CUDA::cudart CUDA::cublas CUDA::cusolver)
else()
  tessera_sources(tessera_runtime gpu WITH engine absent)
endif()

if(TESSERA_MPI)
  add_library(tessera_mpi MODULE mpi/mpi_network.cpp)
  set_target_properties(tessera_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_include_directories(tessera_mpi PRIVATE . $<TARGET_PROPERTY:tessera_runtime,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(tessera_mpi PRIVATE PkgConfig::StarPUMPI MPI::MPI_CXX)
  add_dependencies(tessera_runtime tessera_mpi)
  target_compile_definitions(tessera_runtime PRIVATE TESSERA_WITH_MPI)
endif()
