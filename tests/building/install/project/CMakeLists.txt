# A user's project: C and a kernel, against an installed roc_shmem or, given URL and TAG, one fetched from git.
cmake_minimum_required(VERSION 3.21)
project(user LANGUAGES C)

if(URL)
  include(FetchContent)
  FetchContent_Declare(roc_shmem GIT_REPOSITORY ${URL} GIT_TAG ${TAG})
  FetchContent_MakeAvailable(roc_shmem)
else()
  find_package(roc_shmem 0.1 REQUIRED)
  find_package(rocshmem 2.0 REQUIRED)
endif()
# Open MPI has a shmem.h too, and each program names it first in a different way.
find_package(MPI REQUIRED)

add_library(kernel STATIC)
roc_shmem_hip_sources(kernel kernel.hip)

add_executable(shared main.c)
target_link_libraries(shared PRIVATE kernel MPI::MPI_C roc_shmem::roc_shmem)

add_executable(static main.c)
target_include_directories(static BEFORE PRIVATE ${MPI_C_INCLUDE_DIRS})
target_link_libraries(static PRIVATE kernel roc_shmem::static)

add_executable(amd_names main.c)
target_link_libraries(amd_names PRIVATE kernel MPI::MPI_C roc::rocshmem rocshmem::rocshmem)

if(NOT URL)
  find_package(NVSHMEM QUIET)
  if(NVSHMEM_DIR MATCHES "roc_shmem/nvshmem$")
    message(FATAL_ERROR "our NVSHMEM package was found without being named")
  endif()
  set(NVSHMEM_DIR ${roc_shmem_DIR}/nvshmem)
  find_package(NVSHMEM 3.0 REQUIRED)
  add_executable(nvidia_names nvidia_names.c)
  target_link_libraries(nvidia_names PRIVATE nvshmem::nvshmem_host nvshmem::nvshmem_device)
endif()
