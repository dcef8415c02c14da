# roc_shmem_hip_sources(<target> <source>...)
#
# Compiles HIP sources with roc_shmem-hipcc and adds the objects to a target, on any platform. The target's include
# folders, definitions and options apply to them. CMake's own HIP language is not needed.
function(roc_shmem_hip_sources target)
  get_property(hipcc GLOBAL PROPERTY ROC_SHMEM_HIPCC)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
  separate_arguments(build_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}")
  set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source FILENAME name)
    string(MD5 folder_hash ${source})
    string(SUBSTRING ${folder_hash} 0 6 folder_hash)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/${name}.${folder_hash}.o)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${hipcc} ${build_flags} -fPIC "$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>"
              "$<$<BOOL:${includes}>:-I$<JOIN:${includes},;-I>>" "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
              -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS ${source} $<TARGET_NAME_IF_EXISTS:roc_shmem-hip-rewrite>
      DEPFILE ${object}.d
      COMMENT "Building HIP object ${name}"
      COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${target} PRIVATE ${object})
  endforeach()
  if(CMAKE_CXX_COMPILER_LOADED)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  else()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
    target_link_libraries(${target} PRIVATE stdc++ m)
  endif()
endfunction()
