# roc_shmem-info reads the library's own tables, which only the static library lets it see.
add_library(roc_shmem_info_parts STATIC checks.c inspections.c isolation.c job.c machine.c report.c)
roc_shmem_hip_sources(roc_shmem_info_parts pair_tests.hip)
target_include_directories(roc_shmem_info_parts PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(roc_shmem_info_parts PUBLIC _GNU_SOURCE)
target_link_libraries(roc_shmem_info_parts PUBLIC roc_shmem::static)

set(facts PLATFORM="${ROC_SHMEM_PLATFORM}" GPU_TARGETS="${wrapper_gpu_targets}")
set_source_files_properties(machine.c PROPERTIES COMPILE_DEFINITIONS "${facts}")
target_include_directories(roc_shmem_info_parts SYSTEM PRIVATE ${UCX_INCLUDE_DIR})

add_executable(roc_shmem-info info.c)
target_link_libraries(roc_shmem-info PRIVATE roc_shmem_info_parts)

add_executable(roc_shmem-perf perf/data.c perf/experts.c perf/options.c perf/perf.c perf/rivals.c)
if(has_mpi)
  target_sources(roc_shmem-perf PRIVATE perf/mpi.c)
else()
  target_compile_definitions(roc_shmem-perf PRIVATE WITHOUT_MPI)
endif()
target_link_libraries(roc_shmem-perf PRIVATE roc_shmem m ${CMAKE_DL_LIBS})
set_target_properties(roc_shmem-perf PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")

set_target_properties(roc_shmem-info roc_shmem-perf PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${prefix}/bin
                                                               INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS roc_shmem-info roc_shmem-perf RUNTIME DESTINATION bin)
