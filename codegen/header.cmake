# Expands lists/ into the HIP API's headers, with a comment and a line for each function. Expanding them in every
# user's file would slow its compilation, and would leave no name to search for and no comment for an editor to show.
#   cmake -DCC=cc -DPLATFORM=amd -DHAS_MPI=1 -DFOLDER=DIR -P codegen/header.cmake
cmake_minimum_required(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/expand.cmake)

# Only the platform's two lists of types: the rest of its header needs its own compiler.
set(arch ${root}/src/device/arch/${PLATFORM}/arch.hpp)
file(READ ${arch} text)
string(REPLACE "\\\n" "" text "${text}")
set(type_lists "")
foreach(name RS_ARCH_BFLOAT16_TYPES RS_ARCH_COMPLEX_TYPES)
  if(NOT text MATCHES "\n#define (${name}(\\([^)]*\\))?)([^\n]*)")
    message(FATAL_ERROR "${arch} does not define ${name}")
  endif()
  list(APPEND type_lists "-D${CMAKE_MATCH_1}=${CMAKE_MATCH_3}")
endforeach()

# The functions that are marked `side`. The compiler's pass for the other side emits none of them, so it gets only
# their declarations, which are quicker to read.
function(one_sided result all side attribute other_pass)
  list(FILTER all INCLUDE REGEX "static (${side}) ")
  list(TRANSFORM all REPLACE "static (${side}) ([^{]*) {.*" "static ${attribute}\\2@" OUTPUT_VARIABLE declarations)
  set(${result} "#if !${other_pass}" ${all} "#else" "#pragma clang diagnostic push"
      "#pragma clang diagnostic ignored \"-Wundefined-internal\""
      "#pragma clang diagnostic ignored \"-Wunused-function\""
      "#pragma clang diagnostic ignored \"-Wunused-template\"" ${declarations} "#pragma clang diagnostic pop" "#endif"
      PARENT_SCOPE)
endfunction()

# Sets `functions` to the lines that define them, each for the passes that need it.
function(arrange text)
  set(with_mpi "${text}")
  list(FILTER with_mpi INCLUDE REGEX "MPI_(Comm|Datatype) ")
  list(FILTER text EXCLUDE REGEX "MPI_(Comm|Datatype) ")
  set(for_both "${text}")
  list(FILTER for_both EXCLUDE REGEX "static (RS_DEVICE|RS_HOST|inline) ")
  one_sided(for_host "${text}" "RS_HOST|inline" "" RS_IS_DEVICE_PASS)
  one_sided(for_kernels "${text}" RS_DEVICE "__device__ " RS_IS_HOST_PASS)
  set(functions ${for_both} ${for_host} "#if RS_HAS_MPI_CALLS" ${with_mpi} "#endif" "#if RS_HAS_KERNELS" ${for_kernels} "#endif"
      PARENT_SCOPE)
endfunction()

# For checked code: each call that communicates once more, taking its name as an argument, and a macro that passes the
# name with the caller's line. The functions themselves stay as they are, since programs take their addresses.
function(write_located spelling text)
  list(FILTER text INCLUDE REGEX "(static RS_(BOTH|DEVICE|HOST) [^{]*{[^{]*detail::|_on_stream ?\\([^{]*{[^{]*)[^(]*\\(__func__")
  # The comment is inside the macro because clangd shows a macro's definition, and nothing that stands above it.
  list(TRANSFORM text REPLACE "^([^\n]*)[^(]* \\*?(${spelling}x?_[a-z0-9_]+) ?\\(.*"
       "#define \\2(...) \\1 RS_LOCATED(\\2, __VA_ARGS__)" OUTPUT_VARIABLE macros)
  list(REMOVE_DUPLICATES macros)
  list(TRANSFORM text REPLACE "^[^\n]*\n([^(]*)\\((.*)$" "\\1(Name call, \\2")
  # As templates, whose every call depends on the name, they compile several times faster.
  list(TRANSFORM text REPLACE "^static (.*)$" "template <> static \\1")
  string(REPLACE "> static " ", class Name> static " text "${text}")
  string(REPLACE "<, class Name>" "<class Name>" text "${text}")
  string(REPLACE "call, )" "call)" text "${text}")
  string(REPLACE "__func__" "call" text "${text}")
  arrange("${text}")
  write_lines(located_${spelling}.hpp "// Generated from codegen/lists. Include <${spelling}/${spelling}.hpp>, not this file."
              "#include <roc_shmem/api/located.hpp>" "namespace rocshmem::roc_shmem_located {" ${functions} "}" ${macros})
endfunction()

# Sets `text` to the declarations of all the lists, or of the one that is named.
function(read_lists spelling)
  string(TOUPPER ${spelling} capitals)
  string(COMPARE EQUAL ${spelling} rocshmem is_amd_spelling)
  list(TRANSFORM ARGN REPLACE "^.+$" "-DRS_ONLY_LIST=\"\\0\"")
  expand(text ${type_lists} -DRS_PREFIX=${spelling} -DRS_CAPITAL_PREFIX=${capitals} -DRS_IS_AMD_SPELLING=${is_amd_spelling}
         ${ARGN} ${CMAKE_CURRENT_LIST_DIR}/lists/all.inc)

  # A list of declarations.
  foreach(first_word constexpr enum RS_HANDLE static template using)
    string(REPLACE "} ${first_word} " "};${first_word} " text "${text}")
    string(REPLACE "@ ${first_word} " "@;${first_word} " text "${text}")
  endforeach()
  mark_functions(text)
  set(text "${text}" PARENT_SCOPE)
endfunction()

function(write_header spelling)
  read_lists(${spelling})
  # `fence` is an object that programs call.
  string(REPLACE "RS_HANDLE detail::Fence<" "\${comment.fence}\nRS_HANDLE detail::Fence<" text "${text}")
  find_comments("${text}")
  arrange("${text}")
  write_lines(flat_${spelling}.hpp "// Generated from codegen/lists. Include <${spelling}/${spelling}.hpp>, not this file."
              "#define RS_IS_BUILT_WITH_MPI ${HAS_MPI}" "#include <roc_shmem/api/core.hpp>" "namespace rocshmem {" ${functions}
              "}  // namespace rocshmem" "#if defined(ROC_SHMEM_CHECK) && !defined(ROC_SHMEM_CHECK_WITHOUT_LINES)"
              "#include <roc_shmem/api/located_${spelling}.hpp>" "#endif")
  write_located(${spelling} "${text}")
endfunction()

function(write_tiles)
  read_lists(rocshmem tiles.inc)
  set(for_amd "${text}")
  read_lists(roc_shmem tiles.inc)
  find_comments("${text}")
  arrange("${text};${for_amd}")
  write_lines(flat_tiles.hpp "// Generated from codegen/lists. Include <roc_shmem/tiles.hpp>, not this file."
              "namespace rocshmem {" ${functions} "}  // namespace rocshmem")
endfunction()

function(write_nvshmem)
  read_lists(nvshmem)
  keep_nvshmem_calls(text)
  set(shared "${text}")
  read_lists(nvshmem nvshmem.inc)
  string(REPLACE RS_BROADCAST_TO_OTHERS RS_BROADCAST text "${shared};${text}")
  list(TRANSFORM text REPLACE "detail::([a-z_]+)<detail::Wave" "detail::warp::\\1<detail::Wave")
  find_comments("${text}")
  rename_for_nvshmem(text)
  arrange("${text}")
  write_lines(flat_nvshmem.hpp "// Generated from codegen/lists. Include <nvshmem.h>, not this file."
              "namespace rocshmem::nvidia {" ${functions} "}  // namespace rocshmem::nvidia")
endfunction()

write_header(roc_shmem)
write_header(rocshmem)
write_tiles()
write_nvshmem()
