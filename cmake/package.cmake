# What other projects find the library by: CMake packages and a pkg-config file. Each locates the prefix from its own
# place, so the build tree and a moved installation serve as well as the original.

include(CMakePackageConfigHelpers)
set(templates ${CMAKE_CURRENT_LIST_DIR}/package)

set(static_libraries ${ROC_SHMEM_BOOST_CONTEXT} stdc++ ${CMAKE_DL_LIBS})
set(static_link_flags ${static_libraries})
list(TRANSFORM static_link_flags PREPEND -l REGEX "^[^/]")
list(JOIN static_link_flags " " static_link_flags)

set(folder ${prefix}/lib/cmake/roc_shmem)
configure_file(${templates}/roc_shmemConfig.cmake.in ${folder}/roc_shmemConfig.cmake @ONLY)
configure_file(${CMAKE_CURRENT_LIST_DIR}/roc_shmemHip.cmake ${folder}/roc_shmemHip.cmake COPYONLY)
write_basic_package_version_file(${folder}/roc_shmemConfigVersion.cmake COMPATIBILITY SameMajorVersion)

file(STRINGS ${PROJECT_SOURCE_DIR}/include/rocshmem/rocshmem.hpp amd_version REGEX "^#define ROCSHMEM_VERSION ")
string(REGEX MATCH "[0-9.]+" amd_version "${amd_version}")
# These names serve find_package(ROCSHMEM) too.
foreach(file rocshmem-config.cmake rocshmem-config-version.cmake)
  configure_file(${templates}/${file}.in ${prefix}/lib/cmake/rocshmem/${file} @ONLY)
endforeach()

# In a folder that no search of the prefix reaches, so that it never stands in for NVIDIA's unasked.
configure_file(${templates}/NVSHMEMConfig.cmake ${folder}/nvshmem/NVSHMEMConfig.cmake COPYONLY)
file(STRINGS ${PROJECT_SOURCE_DIR}/include/roc_shmem/nvshmem/nvshmem.h parts REGEX "^#define NVSHMEM_VENDOR_[A-Z]+_VERSION ")
list(TRANSFORM parts REPLACE ".* " "")
list(JOIN parts . nvidia_version)
write_basic_package_version_file(${folder}/nvshmem/NVSHMEMConfigVersion.cmake VERSION ${nvidia_version} COMPATIBILITY AnyNewerVersion)

configure_file(${templates}/roc_shmem.pc.in ${prefix}/lib/pkgconfig/roc_shmem.pc @ONLY)
install(DIRECTORY ${prefix}/lib/cmake ${prefix}/lib/pkgconfig DESTINATION lib)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/roc-shmem RENAME copyright)
