# The virtual machine of `virtual-cluster --rdma`, and the library over its software RoCE.

set(gpu mi300x) # The ROC_SHMEM_CPU_GPU of these jobs

add_test(NAME verbs.machine COMMAND ${PROJECT_SOURCE_DIR}/tests/support/leaves-nothing
                                    ${CMAKE_CURRENT_SOURCE_DIR}/check-machine)
if(ROC_SHMEM_PLATFORM STREQUAL "cpu" AND NOT ROC_SHMEM_SANITIZE)
  add_test(NAME verbs.suites
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/virtual-cluster --rdma --exec ${CMAKE_CURRENT_SOURCE_DIR}/run-suites
                   $<TARGET_FILE:host_semantics> $<TARGET_FILE:device_tests> $<TARGET_FILE:segments>)
else()
  rs_skipped_test(verbs.suites "the virtual machine has no GPU, and is too slow for a sanitizer")
endif()
set_tests_properties(verbs.machine verbs.suites PROPERTIES LABELS verbs TIMEOUT 600 SKIP_RETURN_CODE 77
                                                           ENVIRONMENT ROC_SHMEM_CPU_GPU=${gpu})

if(has_ofi AND ROC_SHMEM_PLATFORM STREQUAL "cpu" AND NOT ROC_SHMEM_SANITIZE)
  add_test(NAME verbs.ofi COMMAND ${PROJECT_SOURCE_DIR}/scripts/virtual-cluster --rdma
                                  --exec ${CMAKE_CURRENT_SOURCE_DIR}/run-ofi $<TARGET_FILE:host_semantics>)
  set_tests_properties(verbs.ofi PROPERTIES LABELS verbs TIMEOUT 600 SKIP_RETURN_CODE 77
                                            ENVIRONMENT ROC_SHMEM_CPU_GPU=${gpu})
else()
  rs_skipped_test(verbs.ofi "it needs libfabric, the cpu platform and no sanitizer")
endif()
