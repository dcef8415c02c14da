# lib/librocshmem.a, the name by which programs link AMD's library. Its jumps are x86-64's, as ROCm is.

get_target_property(soversion roc_shmem SOVERSION)
set(tools -DCC=${CMAKE_C_COMPILER} -DNM=${CMAKE_NM} -DAR=${CMAKE_AR} -DSONAME=libroc_shmem.so.${soversion})
set(script ${CMAKE_CURRENT_SOURCE_DIR}/archive.cmake)
add_custom_command(
  OUTPUT ${prefix}/lib/librocshmem.a
  COMMAND ${CMAKE_COMMAND} ${tools} -DFOLDER=${prefix}/lib
          "-DFLAGS=-Wall$<SEMICOLON>-Wextra$<$<BOOL:${ROC_SHMEM_WERROR}>:$<SEMICOLON>-Werror>" -P ${script}
  DEPENDS roc_shmem forward.c ${script}
  VERBATIM)
add_custom_target(roc_shmem_archive ALL DEPENDS ${prefix}/lib/librocshmem.a)

install(FILES ${prefix}/lib/librocshmem.a DESTINATION lib)
list(JOIN tools "\" \"" tools)
install(CODE "
  get_filename_component(folder \"\${CMAKE_INSTALL_PREFIX}/lib\" ABSOLUTE)
  execute_process(COMMAND \"${CMAKE_COMMAND}\" \"${tools}\" \"-DFOLDER=\${folder}\" \"-DDESTDIR=\$ENV{DESTDIR}\" -P \"${script}\"
                  COMMAND_ERROR_IS_FATAL ANY)")
