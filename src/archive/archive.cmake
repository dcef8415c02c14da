# Makes FOLDER/librocshmem.a, under any DESTDIR, for the shared library there. Installing runs it again, since the archive
# holds the folder's name.
#   cmake -DCC=cc -DNM=nm -DAR=ar -DSONAME=libroc_shmem.so.1 -DFOLDER=DIR [-DFLAGS=...] [-DDESTDIR=DIR] -P archive.cmake
cmake_minimum_required(VERSION 3.21)
set(here ${DESTDIR}${FOLDER})
execute_process(COMMAND ${NM} -D -P --defined-only ${here}/${SONAME} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[A-Za-z_0-9]+ [TW] " functions "${symbols}")
list(TRANSFORM functions REPLACE " .*" "")
set(text "#define RS_EXPORTS(X)")
set(index 0)
foreach(name IN LISTS functions)
  string(APPEND text " X(${name}, ${index})")
  math(EXPR index "${index} + 1")
endforeach()

file(WRITE ${here}/forward.h "${text}\n")
execute_process(COMMAND ${CC} -O2 -fPIC ${FLAGS} -include forward.h "-DFOLDER=\"${FOLDER}\"" "-DSONAME=\"${SONAME}\""
                        -c ${CMAKE_CURRENT_LIST_DIR}/forward.c WORKING_DIRECTORY ${here} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${AR} rcs librocshmem.a forward.o WORKING_DIRECTORY ${here} COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE ${here}/forward.h ${here}/forward.o)
