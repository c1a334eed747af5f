add_library(tessera_runtime STATIC
  bus_folder.cpp engine.cpp engine_data.cpp engine_tasks.cpp failures.cpp learning.cpp limits.cpp log.cpp machine.cpp
  memory_pool.cpp model/cost.cpp model/law.cpp model/learner.cpp model/profile.cpp model/profile_file.cpp observer.cpp
  partition.cpp process.cpp recorder.cpp regions.cpp runtime.cpp scratch.cpp storage.cpp tile_interface.cpp trace/event_file.cpp
  trace/tracer.cpp trace/tracing.cpp window.cpp workers.cpp)
include(trace/reading.cmake)
target_include_directories(tessera_runtime PUBLIC include)
target_include_directories(tessera_runtime PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(tessera_runtime PRIVATE TESSERA_VERSION="${PROJECT_VERSION}")
target_link_libraries(tessera_runtime
  PUBLIC tessera_matrix
  PRIVATE PkgConfig::StarPU PkgConfig::hwloc PkgConfig::OpenBLAS spdlog::spdlog fmt::fmt nlohmann_json::nlohmann_json
  Threads::Threads)

if(TESSERA_CUDA)
  target_sources(tessera_runtime PRIVATE device_cuda.cpp)
  target_link_libraries(tessera_runtime PRIVATE CUDA::cudart CUDA::cublas CUDA::cusolver)
else()
  target_sources(tessera_runtime PRIVATE device_absent.cpp)
endif()
