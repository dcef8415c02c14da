# One program, from a build without MPI, under each launcher.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/without_mpi)
rs_program(sum_with_mpi sum.c)
add_test(NAME launchers.build COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build ${folder} -DROC_SHMEM_PLATFORM=${ROC_SHMEM_PLATFORM}
                                      -DROC_SHMEM_WERROR=${ROC_SHMEM_WERROR})
set_tests_properties(launchers.build PROPERTIES FIXTURES_SETUP without_mpi LABELS launchers TIMEOUT 900 COST 100)
foreach(case open_mpi mpich oshrun torchrun strangers refusals survivors kernels)
  add_test(NAME launchers.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${case} ${folder} $<TARGET_FILE:sum_with_mpi>
                                          ${prefix}/bin)
  set_tests_properties(launchers.${case} PROPERTIES FIXTURES_REQUIRED without_mpi LABELS launchers TIMEOUT 180
                                                    SKIP_RETURN_CODE 77)
endforeach()

rs_program(launchers_variables variables.c)
target_compile_definitions(launchers_variables PRIVATE _GNU_SOURCE)
add_test(NAME launchers.variables COMMAND launchers_variables)
set_tests_properties(launchers.variables PROPERTIES LABELS launchers TIMEOUT 180)
