# `cpack -G DEB`: one package with the libraries, headers and commands.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The roc_shmem project" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION "OpenSHMEM 1.6 on the host and in HIP kernels, built for the ${ROC_SHMEM_PLATFORM} platform.")
set(CPACK_STRIP_FILES ON)
# Naming the one component keeps cpack off install_manifest.txt, which is root's after `sudo cmake --install`.
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ${PROJECT_NAME} Unspecified /)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

# The platforms' packages hold the same files.
set(CPACK_DEBIAN_PACKAGE_NAME roc-shmem-${ROC_SHMEM_PLATFORM})
set(CPACK_DEBIAN_PACKAGE_PROVIDES roc-shmem)
set(CPACK_DEBIAN_PACKAGE_CONFLICTS roc-shmem)
set(CPACK_DEBIAN_PACKAGE_REPLACES roc-shmem)

# dpkg-shlibdeps finds the shared libraries. The rest is what the wrappers call and the headers include.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc, g++")
if(has_mpi)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libopenmpi-dev, openmpi-bin")
endif()
# These are loaded on first use, where dpkg-shlibdeps does not see them. UCX is the default network of any job of two PEs.
string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libucx0")
set(recommended "")
if(PMIX_INCLUDE_DIR)
  list(APPEND recommended libpmix2)
endif()
if(has_ofi)
  list(APPEND recommended libfabric1)
endif()
if(ROC_SHMEM_PLATFORM STREQUAL "amd")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", hipcc, libamdhip64-dev")
  list(APPEND recommended librocm-smi64-1)
elseif(ROC_SHMEM_PLATFORM STREQUAL "nvidia")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", nvidia-cuda-toolkit")
else()
  list(APPEND recommended libboost-context-dev)
endif()
list(JOIN recommended ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)

include(CPack)
