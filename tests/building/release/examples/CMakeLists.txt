# A release's examples and their jobs, as a user's project that finds today's library. RELEASE is that release's tree.
cmake_minimum_required(VERSION 3.21)
project(released_examples LANGUAGES C CXX)

find_package(roc_shmem REQUIRED)
find_package(Threads REQUIRED)
set(ROC_SHMEM_PLATFORM ${roc_shmem_PLATFORM})
# Its jobs look for their scripts there.
set(PROJECT_SOURCE_DIR ${RELEASE})
enable_testing()
include(${RELEASE}/cmake/programs.cmake)
add_subdirectory(${RELEASE}/examples examples)
