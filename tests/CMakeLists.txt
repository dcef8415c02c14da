include_directories(${CMAKE_CURRENT_SOURCE_DIR})
# Each folder with a CMakeLists.txt, one or two levels down, is a suite.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
