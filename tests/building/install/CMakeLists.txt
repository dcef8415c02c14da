add_test(NAME exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-exports $<TARGET_FILE:roc_shmem> ${prefix}/bin/roc_shmem-cc)

list(JOIN gpu_targets "," targets)
add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-install ${PROJECT_BINARY_DIR} ${ROC_SHMEM_PLATFORM}
                              "${ROC_SHMEM_SANITIZE}" -DGPU_TARGETS=${targets} -DROCM_PATH=${ROCM_PATH})
set_tests_properties(install PROPERTIES LABELS install TIMEOUT 900 SKIP_RETURN_CODE 77
                                        ENVIRONMENT "CMAKE_GENERATOR=${CMAKE_GENERATOR}")
