# With NVSHMEM_DIR set to this folder, find_package(NVSHMEM) gives what find_package(roc_shmem) does, and NVSHMEM's targets.

include("${CMAKE_CURRENT_LIST_DIR}/../roc_shmemConfig.cmake")
get_filename_component(NVSHMEM_INCLUDE_DIRS "${CMAKE_CURRENT_LIST_DIR}/../../../../include/roc_shmem/nvshmem" ABSOLUTE)
foreach(_roc_shmem_name nvshmem::nvshmem nvshmem::nvshmem_host nvshmem::nvshmem_device)
  if(${CMAKE_FIND_PACKAGE_NAME}_FOUND AND NOT TARGET ${_roc_shmem_name})
    add_library(${_roc_shmem_name} INTERFACE IMPORTED)
    target_link_libraries(${_roc_shmem_name} INTERFACE roc_shmem::roc_shmem)
    target_include_directories(${_roc_shmem_name} INTERFACE "${NVSHMEM_INCLUDE_DIRS}")
  endif()
endforeach()
