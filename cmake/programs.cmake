# How the project builds and runs its own programs.

# rs_program(<name> [MODULE] <source>...): an executable, or a library to dlopen, that uses roc_shmem.
function(rs_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "MODULE" "" "")
  set(hip_sources ${arg_UNPARSED_ARGUMENTS})
  set(host_sources ${arg_UNPARSED_ARGUMENTS})
  list(FILTER hip_sources INCLUDE REGEX "\\.hip$")
  list(FILTER host_sources EXCLUDE REGEX "\\.hip$")
  if(arg_MODULE)
    add_library(${name} MODULE ${host_sources})
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  else()
    add_executable(${name} ${host_sources})
  endif()
  target_link_libraries(${name} PRIVATE roc_shmem::roc_shmem Threads::Threads m ${CMAKE_DL_LIBS})
  if(hip_sources)
    roc_shmem_hip_sources(${name} ${hip_sources})
  endif()
endfunction()

# rs_job(<name> <program> PES <n> [ROUTE <route>] [ENV <name=value>...] [ARGS <argument>...]
#        [LABELS <label>...] [TIMEOUT <seconds>] [STATUS <n>|failure] [PRINTS <extended regex>...] [KERNELS]
#        [BESIDE <shell command>] [DELAY <milliseconds>] [THROUGH <command>...] [SILENT])
#
# A test that runs a job; tests/support/run-job describes the routes. The job must end with STATUS (default 0) and print
# a line for each PRINTS. KERNELS marks a job that launches kernels: it is skipped where nothing can run them.
# BESIDE runs on the cluster's bridge during the job, and THROUGH is a command that takes the whole test as arguments.
# DELAY is the time that a packet takes between the cluster's nodes, each way. Under SILENT the library may say only what
# PRINTS asks for.
function(rs_job name program)
  cmake_parse_arguments(PARSE_ARGV 2 arg "KERNELS;SILENT" "PES;ROUTE;TIMEOUT;STATUS;BESIDE;DELAY"
                        "ENV;ARGS;LABELS;PRINTS;THROUGH")
  if(arg_ROUTE MATCHES "^ofi" AND NOT has_ofi)
    rs_skipped_test(${name} "this build has no libfabric")
    return()
  endif()
  if(arg_ROUTE MATCHES "cluster$" AND NOT has_mpi)
    rs_skipped_test(${name} "the virtual cluster starts jobs with mpirun, and this build has no MPI")
    return()
  endif()
  set(options "")
  if(NOT has_mpi)
    list(APPEND options --launcher ${prefix}/bin/oshrun)
  endif()
  foreach(option PES ROUTE STATUS PRINTS BESIDE DELAY)
    string(TOLOWER ${option} flag)
    foreach(value IN LISTS arg_${option})
      list(APPEND options --${flag} "${value}")
    endforeach()
  endforeach()
  if(arg_KERNELS)
    list(APPEND options --needs-gpu ${ROC_SHMEM_PLATFORM})
    list(APPEND arg_LABELS kernels)
  endif()
  if(arg_SILENT)
    list(APPEND options --silent true)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 180)
  endif()
  add_test(NAME ${name} COMMAND ${arg_THROUGH} ${PROJECT_SOURCE_DIR}/tests/support/run-job ${options} --
                                $<TARGET_FILE:${program}> ${arg_ARGS})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${arg_ENV}" LABELS "${arg_LABELS}" TIMEOUT ${arg_TIMEOUT}
                                          SKIP_RETURN_CODE 77)
endfunction()

# rs_skipped_test(<name> <reason>): stands for a test that needs a tool which this machine lacks.
function(rs_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
endfunction()
