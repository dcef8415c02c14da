# The cpu platform: a HIP runtime that runs kernels on CPU cores, and the tool that rewrites <<<>>> for it.

add_library(roc_shmem_cpu_hip OBJECT
  bus.c copy.c device.c error.c event.c fiber.c graph.c guard.c lanes.c launch.c memory.c queue.c regions.c runtime.c
  stream.c ucx_check.c watch.c work.c workgroup.c)
target_include_directories(roc_shmem_cpu_hip PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(roc_shmem_cpu_hip PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_include_directories(roc_shmem_cpu_hip SYSTEM PRIVATE ${UCX_INCLUDE_DIR})
target_compile_definitions(roc_shmem_cpu_hip PRIVATE _GNU_SOURCE)
target_link_libraries(roc_shmem_cpu_hip PUBLIC ${ROC_SHMEM_BOOST_CONTEXT} Threads::Threads ${CMAKE_DL_LIBS})
# Boost's symbols stay private, and dlclose must not unmap the code that pooled threads are waiting in.
target_link_options(roc_shmem_cpu_hip INTERFACE LINKER:--exclude-libs,libboost_context.a LINKER:-z,nodelete)
set_target_properties(roc_shmem_cpu_hip PROPERTIES C_VISIBILITY_PRESET hidden)

add_executable(roc_shmem-hip-rewrite rewrite.c)
target_compile_definitions(roc_shmem-hip-rewrite PRIVATE _GNU_SOURCE)
