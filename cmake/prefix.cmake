# Lays the build tree out like an installation (bin, include, lib, libexec), so that the same wrappers serve both.

set(prefix ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${prefix}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${prefix}/lib)

# Makes a source file or folder appear at include/<name>, in the build tree and in an installation.
function(rs_publish source name)
  cmake_path(GET name PARENT_PATH parent)
  file(MAKE_DIRECTORY ${prefix}/include/${parent})
  file(CREATE_LINK ${source} ${prefix}/include/${name} SYMBOLIC)
  if(IS_DIRECTORY ${source})
    install(DIRECTORY ${source}/ DESTINATION include/${name})
  else()
    install(FILES ${source} DESTINATION include/${parent})
  endif()
endfunction()

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*)
foreach(header IN LISTS headers)
  rs_publish(${PROJECT_SOURCE_DIR}/include/${header} ${header})
  # Open MPI has headers of these names. Compilers search /usr/include and /usr/local/include after its folder whatever
  # the flags say, so ours also have a folder that is no system one under any prefix.
  if(header MATCHES "^(mpp/)?p?shmemx?\\.h$")
    rs_publish(${PROJECT_SOURCE_DIR}/include/${header} roc_shmem/standard/${header})
  endif()
endforeach()
# AMD's header comes in parts, which some programs name, and some have only its folder on their path.
foreach(part AMO.hpp COLL.hpp P2P_SYNC.hpp RMA.hpp RMA_X.hpp SIG_OP.hpp common.hpp config.h mpi.hpp)
  file(CONFIGURE OUTPUT ${prefix}/include/rocshmem/rocshmem_${part} CONTENT "#include \"rocshmem.hpp\"\n")
  install(FILES ${prefix}/include/rocshmem/rocshmem_${part} DESTINATION include/rocshmem)
endforeach()
file(CREATE_LINK ../roc_shmem ${prefix}/include/rocshmem/roc_shmem SYMBOLIC)
install(CODE [[
  set(link "${CMAKE_INSTALL_PREFIX}/include/rocshmem/roc_shmem")
  file(CREATE_LINK ../roc_shmem "$ENV{DESTDIR}${link}" SYMBOLIC)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${link}")]])
foreach(folder abi core checker rma collectives)
  rs_publish(${PROJECT_SOURCE_DIR}/src/device/${folder} roc_shmem/device/${folder})
endforeach()
rs_publish(${PROJECT_SOURCE_DIR}/src/device/arch/${ROC_SHMEM_PLATFORM} roc_shmem/arch)
if(platform_headers)
  # Not include/hip, where they would hide a real HIP installed under the same prefix.
  rs_publish(${platform_headers} roc_shmem/platform/hip)
endif()

# The HIP API's functions are written while configuring, so that the headers are whole before anything is built.
set(folder ${prefix}/include/roc_shmem/api)
execute_process(COMMAND ${CMAKE_COMMAND} -DCC=${CMAKE_C_COMPILER} -DPLATFORM=${ROC_SHMEM_PLATFORM} -DFOLDER=${folder}
                        -DHAS_MPI=${has_mpi} -P ${PROJECT_SOURCE_DIR}/codegen/header.cmake COMMAND_ERROR_IS_FATAL ANY)
install(FILES ${folder}/flat_roc_shmem.hpp ${folder}/flat_rocshmem.hpp ${folder}/located_roc_shmem.hpp
              ${folder}/located_rocshmem.hpp ${folder}/flat_tiles.hpp ${folder}/flat_nvshmem.hpp
        DESTINATION include/roc_shmem/api)
file(GLOB lists CONFIGURE_DEPENDS codegen/lists/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lists} include/roc_shmem/api/sets.hpp
             include/roc_shmem/layouts.h include/roc_shmem/types.h src/device/arch/${ROC_SHMEM_PLATFORM}/arch.hpp)

# So are the calls of <shmem.h> and <shmemx.h>.
set(folder ${prefix}/include/roc_shmem/openshmem)
execute_process(COMMAND ${CMAKE_COMMAND} -DCC=${CMAKE_C_COMPILER} -DFOLDER=${folder}
                        -P ${PROJECT_SOURCE_DIR}/codegen/openshmem.cmake COMMAND_ERROR_IS_FATAL ANY)
file(GLOB written ${folder}/flat_*)
install(FILES ${written} DESTINATION include/roc_shmem/openshmem)
file(GLOB lists CONFIGURE_DEPENDS codegen/openshmem/* codegen/*.cmake)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lists} codegen/descriptions.txt
             include/roc_shmem/openshmem/sets.h)

# The wrappers' flags. System folders are left out: naming them would change the compiler's own search order.
set(dependency_compile_flags "")
foreach(definition IN LISTS hip_definitions)
  list(APPEND dependency_compile_flags -D${definition})
endforeach()
set(dependency_include_dirs ${hip_include_dirs} ${MPI_C_INCLUDE_DIRS})
list(REMOVE_ITEM dependency_include_dirs ${system_include_dirs})
foreach(folder IN LISTS dependency_include_dirs)
  # As a system folder, MPI's is searched after ours even if the user names it first; it has a shmem.h of its own.
  list(APPEND dependency_compile_flags -isystem ${folder})
endforeach()
set(dependency_link_flags "")
foreach(library IN LISTS hip_libraries MPI_C_LIBRARIES)
  cmake_path(GET library PARENT_PATH folder)
  cmake_path(GET library STEM name)
  string(REGEX REPLACE "^lib" "" name ${name})
  if(NOT folder IN_LIST system_library_dirs)
    list(APPEND dependency_link_flags -L${folder} -Wl,-rpath,${folder})
  endif()
  list(APPEND dependency_link_flags -l${name})
endforeach()
list(JOIN dependency_compile_flags " " wrapper_compile_flags)
list(JOIN dependency_link_flags " " wrapper_link_flags)
list(JOIN sanitize_flags " " wrapper_sanitize_flags)
list(JOIN gpu_targets " " wrapper_gpu_targets)

set(wrappers ${PROJECT_SOURCE_DIR}/cmake/wrappers)
configure_file(${wrappers}/roc_shmem-cc ${prefix}/bin/roc_shmem-cc COPYONLY)
configure_file(${wrappers}/roc_shmem-hipcc ${prefix}/bin/roc_shmem-hipcc COPYONLY)
configure_file(${wrappers}/flags.sh ${prefix}/libexec/roc_shmem/flags.sh @ONLY)
configure_file(${wrappers}/${ROC_SHMEM_PLATFORM}.sh ${prefix}/libexec/roc_shmem/platform.sh COPYONLY)
configure_file(${wrappers}/roc_shmem-run ${prefix}/bin/roc_shmem-run @ONLY)
install(PROGRAMS ${prefix}/bin/roc_shmem-cc ${prefix}/bin/roc_shmem-hipcc ${prefix}/bin/roc_shmem-run DESTINATION bin)

# OpenSHMEM's names for those. Open MPI has them too, so a package for the system's own prefix leaves out the component,
# and its users put the second folder on their PATH.
set(names oshcc oshc++ oshrun)
set(commands cc hipcc run)
file(MAKE_DIRECTORY ${prefix}/libexec/roc_shmem/bin)
foreach(name command IN ZIP_LISTS names commands)
  file(CREATE_LINK roc_shmem-${command} ${prefix}/bin/${name} SYMBOLIC)
  file(CREATE_LINK ../../../bin/roc_shmem-${command} ${prefix}/libexec/roc_shmem/bin/${name} SYMBOLIC)
  install(FILES ${prefix}/bin/${name} DESTINATION bin COMPONENT standard_names)
  install(FILES ${prefix}/libexec/roc_shmem/bin/${name} DESTINATION libexec/roc_shmem/bin)
endforeach()
install(FILES ${prefix}/libexec/roc_shmem/flags.sh ${prefix}/libexec/roc_shmem/platform.sh
        DESTINATION libexec/roc_shmem)

set_property(GLOBAL PROPERTY ROC_SHMEM_HIPCC ${prefix}/bin/roc_shmem-hipcc)
