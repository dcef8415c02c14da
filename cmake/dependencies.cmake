# Finds what every platform needs.

# Stops with the package to install unless `variable` was found.
function(rs_require variable what package)
  if(NOT ${variable})
    message(FATAL_ERROR "roc_shmem needs ${what}; on Debian, install ${package}")
  endif()
endfunction()

find_package(Threads REQUIRED)

find_package(MPI QUIET COMPONENTS C)
rs_require(MPI_C_FOUND "MPI" "libopenmpi-dev and openmpi-bin")

find_path(UCX_INCLUDE_DIR ucp/api/ucp.h)
find_library(UCP_LIBRARY ucp)
find_library(UCS_LIBRARY ucs)
foreach(part UCX_INCLUDE_DIR UCP_LIBRARY UCS_LIBRARY)
  rs_require(${part} "UCX" libucx-dev)
endforeach()
