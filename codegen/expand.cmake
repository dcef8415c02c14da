# What header.cmake and openshmem.cmake share: expanding a table, giving each function its comment, and writing a header.
#
# A header is held as a list of declarations, in which @ stands for C's semicolon. A function starts with a mark, such as
# ${comment.put_nbi_wg}, which write_lines replaces with the variable of that name. All types share one mark, so no
# loop here runs over the functions themselves: there are so many that it would take CMake seconds.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)

# Preprocesses with these arguments, and sets `result` to what follows RS_BEGIN.
function(expand result)
  execute_process(COMMAND ${CC} -E -P -x c -I${root}/include ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(FIND "${text}" RS_BEGIN start)
  string(SUBSTRING "${text}" ${start} -1 text)
  string(REPLACE RS_BEGIN "" text "${text}")

  # One line, with single spaces. Regular expressions would take seconds on so long a text.
  string(REPLACE "\n" " " text "${text}")
  while(text MATCHES "  ")
    string(REPLACE "  " " " text "${text}")
  endwhile()
  string(STRIP "${text}" text)
  string(REPLACE ";" "@" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# Reads descriptions.txt into `types`, and into `families` and `scopes`: lists of numbers N, with `pattern.N` and `text.N`.
# A family also has `page.N`, the number under which its page's `+` lines are kept.
function(read_descriptions)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/descriptions.txt rest)
  if(rest MATCHES "[^\n]*(/\\*|\\*/)[^\n]*")
    message(FATAL_ERROR "codegen/descriptions.txt: a C comment cannot hold this line; reword it: ${CMAKE_MATCH_0}")
  endif()
  string(REGEX REPLACE "\\[([^]\n]*)]\\(([a-z-]*\\.md)[^)]*\\)" "\\1 (docs/\\2)" rest "${rest}")
  set(n 0)
  # Not as a list of lines, which the text's semicolons and brackets would break.
  while(rest MATCHES "^([^\n]*)\n(.*)$")
    set(line "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    if(line MATCHES "^% (.*)")
      set(types "${CMAKE_MATCH_1}" PARENT_SCOPE)
    elseif(line MATCHES "^= ")
      math(EXPR n "${n} + 1")
      set(page ${n})
    elseif(line MATCHES "^([:@]) .* = (.*)")
      math(EXPR n "${n} + 1")
      set(pattern.${n} "${CMAKE_MATCH_2}" PARENT_SCOPE)
      if(CMAKE_MATCH_1 STREQUAL ":")
        list(APPEND families ${n})
        set(page.${n} ${page} PARENT_SCOPE)
      else()
        list(APPEND scopes ${n})
      endif()
    elseif(line MATCHES "^\\+ " OR (NOT n EQUAL page AND line MATCHES "^[^#]"))
      string(REGEX REPLACE "^\\+ " "" line "${line}")
      string(APPEND text.${n} "\n * ${line}")
      set(text.${n} "${text.${n}}" PARENT_SCOPE)
    endif()
  endwhile()
  set(families ${families} PARENT_SCOPE)
  set(scopes ${scopes} PARENT_SCOPE)
endfunction()
read_descriptions()

# What precedes a function's name, which ends at the first parenthesis that is not an __attribute__'s. It has one group.
set(before_name "[^(]*(\\(\\([a-z]*\\)\\)[^(]*)?[ *]")

# Marks each function in the list named `variable` with its name, less the prefix and the type.
function(mark_functions variable)
  string(REPLACE "|" "_|" any_type "${types}|")
  list(TRANSFORM ${variable} REPLACE
       "^${before_name}(roc_?shmemx?_|nvshmemx?_|shmemx?_|)(ctx_|)(${any_type})([a-z0-9_]*[a-z0-9]) ?\\(.*$" "\${comment.\\3\\5}\n\\0")
  set(${variable} "${${variable}}" PARENT_SCOPE)
endfunction()

# Sets the variable of each mark in `declarations`.
function(find_comments declarations)
  list(FILTER declarations INCLUDE REGEX "^[$]{comment")
  list(TRANSFORM declarations REPLACE "^[$]{comment\\.([^}]*)}.*$" "\\1" OUTPUT_VARIABLE left)
  list(REMOVE_DUPLICATES left)
  foreach(family IN LISTS families)
    set(names ${left})
    list(FILTER names INCLUDE REGEX "^(ctx_)?(${pattern.${family}})(_wave|_wg|_grid|_on_stream)?$")
    if(NOT names OR NOT DEFINED text.${family})
      continue()
    endif()
    list(REMOVE_ITEM left ${names})
    string(SUBSTRING "${text.${family}}${text.${page.${family}}}" 4 -1 text)
    foreach(name IN LISTS names)
      set(callers "")
      foreach(scope IN LISTS scopes)
        if(name MATCHES "${pattern.${scope}}")
          set(callers "${text.${scope}}")
        endif()
      endforeach()
      set(comment.${name} "/* ${text}${callers} */" PARENT_SCOPE)
    endforeach()
  endforeach()
  if(left)
    list(JOIN left ", " left)
    message(FATAL_ERROR "codegen/descriptions.txt describes no call named ${left} (after the prefix and type); add a "
                        "family, or add the name to one")
  endif()
endfunction()

# Of the marked functions in the list named `variable`, keeps those that NVSHMEM has with the same signature.
function(keep_nvshmem_calls variable)
  set(typed "nvshmem_(${types})_")
  set(kept "")
  foreach(name "(${typed}|nvshmem_)i?[pg][ue]t(mem|[0-9]+)?(_signal)?(_nbi)?(_wave|_wg|_on_stream)?"
               "${typed}(broadcast|fcollect|alltoall|(sum|prod|min|max|and|or|xor)_reduce(_scatter)?)(_wave|_wg|_on_stream)?"
               "nvshmem_((broadcast|fcollect|alltoall)mem|barrier_all|sync_all)(_wave|_wg|_on_stream)?"
               "${typed}([pg]|(wait_until|test)(_all|_any|_some)?(_vector)?)(_on_stream)?"
               "${typed}atomic_(fetch_)?(fetch|set|swap|compare_swap|inc|add|and|or|xor)"
               "nvshmem_(quiet|signal_fetch|signal_wait_until)(_on_stream)?"
               "nvshmem_(my_pe|n_pes|malloc|calloc|align|free|finalize|global_exit|query_thread|info_get_[a-z]*)"
               "nvshmem_team_(my_pe|n_pes|translate_pe|split_strided|split_2d|get_config|destroy)")
    set(found "${${variable}}")
    list(FILTER found INCLUDE REGEX "^[$]{comment[^\n]*\n[^{]*[ *]${name} ?\\(")
    list(APPEND kept "${found}")
  endforeach()
  list(FILTER kept EXCLUDE REGEX "template <class T|^$")
  set(${variable} "${kept}" PARENT_SCOPE)
endfunction()

function(rename_for_nvshmem variable)
  set(text "${${variable}}")
  list(TRANSFORM text REPLACE "(nvshmem_[a-z0-9_]*reduce)_scatter" "\\1scatter")
  set(ours wave wg on_stream)
  set(theirs warp block on_stream)
  foreach(from to IN ZIP_LISTS ours theirs)
    list(TRANSFORM text REPLACE "nvshmem_([a-z0-9_]*)_${from} ?\\(" "nvshmemx_\\1_${to}(")
  endforeach()
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# An unchanged header keeps its date, or configuring would rebuild every program.
function(write_lines name)
  string(JOIN "\n" text ${ARGN})
  string(REPLACE "@" ";" text "${text}")
  string(CONFIGURE "${text}\n" text)
  file(WRITE ${FOLDER}/${name}.new "${text}")
  file(COPY_FILE ${FOLDER}/${name}.new ${FOLDER}/${name} ONLY_IF_DIFFERENT)
  file(REMOVE ${FOLDER}/${name}.new)
endfunction()
