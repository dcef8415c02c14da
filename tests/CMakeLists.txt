include_directories(${CMAKE_CURRENT_SOURCE_DIR})
# These call no MPI, and start every job through rs_job, which then uses oshrun.
set(suites_without_mpi device/bitcode device/calls device/device_code device/memory device/messages device/experts device/soak)

# Each folder with a CMakeLists.txt, one or two levels down, is a suite.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  if(has_mpi OR folder IN_LIST suites_without_mpi)
    add_subdirectory(${folder})
  else()
    string(REPLACE / . name ${folder})
    rs_skipped_test(${name} "tests/${folder} is built only with MPI, and this build has none")
  endif()
endforeach()
