# Expands the tables in openshmem/ into the calls of <shmem.h>, <pshmem.h> and <shmemx.h>, with a comment and a line for
# each. A declaration that a macro makes in the user's file would have no comment for an editor to show.
#   cmake -DCC=cc -DFOLDER=DIR -P codegen/openshmem.cmake
cmake_minimum_required(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/expand.cmake)
set(tables ${CMAKE_CURRENT_LIST_DIR}/openshmem)
set(notice "/* Generated from codegen/openshmem. Include <shmem.h>, <pshmem.h> or <shmemx.h>, not this file. */")

# Sets `functions` to the table's declarations and definitions, marked. A definition must have no braces in its body.
function(read_table table)
  expand(text -include ${tables}/begin.h ${table})
  string(REGEX MATCHALL "[^ ][^@{]*(@|{[^}]*})" functions "${text}")
  mark_functions(functions)
  set(functions "${functions}" PARENT_SCOPE)
endfunction()

function(write_functions name functions)
  find_comments("${functions}")
  set(with_mpi "${functions}")
  list(FILTER with_mpi INCLUDE REGEX "MPI_(Comm|Datatype) ")
  list(FILTER functions EXCLUDE REGEX "MPI_(Comm|Datatype) ")
  if(with_mpi)
    list(APPEND functions "#ifdef MPI_VERSION" ${with_mpi} "#endif")
  endif()
  write_lines(flat_${name}.h "${notice}" "#ifdef __cplusplus" "extern \"C\" {" "#endif" "#pragma GCC visibility push(default)"
              ${functions} "#pragma GCC visibility pop" "#ifdef __cplusplus" "}" "#endif")
endfunction()

function(write_overloads)
  read_table(${tables}/overloads.hpp)
  find_comments("${functions}")
  # Programs sometimes include <shmem.h> inside extern "C".
  write_lines(flat_overloads.hpp "${notice}" "extern \"C++\" {" ${functions} "}")
endfunction()

# These are macros, so they are copied and not expanded. Each has its comment twice: most editors show the one above a
# macro, but clangd shows only the macro's definition.
function(write_generics)
  file(READ ${tables}/generics.h text)
  string(REPLACE ";" "@" text "${text}")
  string(REGEX REPLACE "\n(#define shmem_([a-z_]+)\\([^)]*\\))" ";\${comment.\\2}\n\\1 \${comment.\\2}" text "${text}")
  find_comments("${text}")
  write_lines(flat_generics.h "${notice}" ${text})
endfunction()

# In C, each of these is another name for the symbol of the same call in <shmem.h> or <shmemx.h>.
function(write_nvshmem functions)
  list(FILTER functions EXCLUDE REGEX "\n.*{")
  list(TRANSFORM functions REPLACE "^(.*[ *])(shmemx?_([a-z0-9_]*))(\\(.*)@$" "\\1nvshmem_\\3\\4 __asm__(\"\\2\")@")
  keep_nvshmem_calls(functions)
  find_comments("${functions}")
  rename_for_nvshmem(functions)
  list(TRANSFORM functions REPLACE "shmem_team_(config_)?t " "nv\\0")
  list(TRANSFORM functions REPLACE "shmemx_(half|bfloat16)_t " "void ")
  write_lines(flat_nvshmem.h "/* Generated from codegen/openshmem. Include <nvshmem.h>, not this file. */"
              "#pragma GCC visibility push(default)" ${functions} "#pragma GCC visibility pop")
endfunction()

file(GLOB names RELATIVE ${tables} ${tables}/*.inc)
list(TRANSFORM names REPLACE "\\.inc$" "")
foreach(name IN LISTS names)
  read_table(${tables}/${name}.inc)
  write_functions(${name} "${functions}")
  list(APPEND all "${functions}")
  if(name STREQUAL "functions")
    list(TRANSFORM functions REPLACE "^(${before_name})([a-z0-9_]*[a-z0-9]\\(.*)$" "\\1p\\3")
    write_functions(profiling "${functions}")
  endif()
endforeach()
write_overloads()
write_generics()
write_nvshmem("${all}")
