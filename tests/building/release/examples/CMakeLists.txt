# A release's examples and their jobs, as a user's project that finds the current build. RELEASE is that release's tree.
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

# Compiling each example a second time with ROC_SHMEM_CHECK is slow, and the tutorial's stale_token already uses it.
get_directory_property(checked DIRECTORY ${RELEASE}/examples BUILDSYSTEM_TARGETS)
list(FILTER checked INCLUDE REGEX "_checked$")
set_target_properties(${checked} PROPERTIES EXCLUDE_FROM_ALL ON)
