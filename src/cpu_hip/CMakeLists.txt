# The cpu platform: a HIP runtime that runs kernels on CPU cores, and the tool that rewrites <<<>>> for it.

find_package(Threads REQUIRED)

# The archive comes first because the shared library would bring libstdc++ into C programs. The two members that we
# use are position-independent assembly.
find_library(ROC_SHMEM_BOOST_CONTEXT NAMES libboost_context.a boost_context DOC "The Boost.Context library")
if(NOT ROC_SHMEM_BOOST_CONTEXT)
  message(FATAL_ERROR "The cpu platform needs Boost.Context (Debian: libboost-context-dev)")
endif()

add_library(roc_shmem_cpu_hip OBJECT
  copy.c device.c error.c event.c fiber.c graph.c launch.c memory.c queue.c runtime.c stream.c workgroup.c)
target_include_directories(roc_shmem_cpu_hip PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(roc_shmem_cpu_hip PRIVATE _GNU_SOURCE)
target_link_libraries(roc_shmem_cpu_hip PUBLIC ${ROC_SHMEM_BOOST_CONTEXT} Threads::Threads ${CMAKE_DL_LIBS})
# Boost's symbols stay private, and dlclose must not unmap the code that pooled threads are waiting in.
target_link_options(roc_shmem_cpu_hip INTERFACE LINKER:--exclude-libs,libboost_context.a LINKER:-z,nodelete)
set_target_properties(roc_shmem_cpu_hip PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)

add_executable(roc_shmem-hip-rewrite rewrite.c)
target_compile_definitions(roc_shmem-hip-rewrite PRIVATE _GNU_SOURCE)
set_target_properties(roc_shmem-hip-rewrite PROPERTIES C_STANDARD 11)
