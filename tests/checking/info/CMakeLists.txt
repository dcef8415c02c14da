if(NOT ROC_SHMEM_BUILD_TOOLS)
  return()
endif()

rs_job(info.alone roc_shmem-info PES 1 ENV ROC_SHMEM_HEAP_SIZE=8M
       PRINTS "^platform: ${ROC_SHMEM_PLATFORM}$" "ROC_SHMEM_HEAP_SIZE, value: 8M, default: " "ucx_transports: .*tcp/lo")
# A PE that is killed in init can leave the posix transport's file, so that is used only when asked for.
rs_job(info.transports.default roc_shmem-info PES 2 PRINTS "ucx_transports:( [^p ][^ ]*)+$")
rs_job(info.transports.chosen roc_shmem-info PES 2 ENV UCX_TLS=all PRINTS "ucx_transports: .*posix/")
rs_job(info.usage roc_shmem-info PES 1 ARGS --jsno STATUS 2 PRINTS "unknown option --jsno")
rs_job(info.routes roc_shmem-info PES 3 ROUTE mixed
       PRINTS "from: 0, to: 1, route: ipc, .*mapped" "from: 2, to: 0-1, route: ucx, .*ROC_SHMEM_PES_PER_NODE")
rs_job(info.cluster roc_shmem-info PES 2 ROUTE cluster ARGS --check PRINTS "different hosts" "^passed: yes")

add_test(NAME info.json COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-json $<TARGET_FILE:roc_shmem-info>)
set_tests_properties(info.json PROPERTIES TIMEOUT 180)

set(all_checked ARGS --check KERNELS PRINTS "^kernels_checked: yes" "^passed: yes")
rs_job(info.check.ipc roc_shmem-info PES 2 ENV ROC_SHMEM_CPU_GPU=discrete ${all_checked}
       "peer_access, result: ok, found: PE 0: the CPU reaches . of its node.s 1 other")
rs_job(info.check.mixed roc_shmem-info PES 3 ROUTE mixed ENV ROC_SHMEM_CPU_GPU=mi300x ROC_SHMEM_RDMA=on ${all_checked}
       "registration, result: ok, found: PE 0: the device heap is registered" "rdma_ordering, from: kernel, route: ucx")

add_executable(faulty_info ${PROJECT_SOURCE_DIR}/src/tools/info.c faults.c)
target_link_libraries(faulty_info PRIVATE roc_shmem_info_parts)
foreach(call put put_signal atomic attach)
  target_link_options(faulty_info PRIVATE LINKER:--wrap=roc_shmem_host_${call})
endforeach()
set(failed "from: host, route: ipc, pairs: 2, result: FAILED, failures: 1, such_as: PE 0 to PE 1, advice: .")
rs_job(info.check.finds_faults faulty_info PES 2 ARGS --check STATUS 1 KERNELS
       PRINTS "data, ${failed}" "ordering, ${failed}" "atomics, ${failed}" "^passed: no"
              "bar_ordering, from: kernel, route: ipc, pairs: 2, result: FAILED, failures: 1, such_as: PE 0 to PE 1"
              "rdma_ordering, from: kernel, route: ipc, pairs: 2, result: FAILED, failures: 1, such_as: PE 0 to PE 1"
              "peer_access, from: host, result: FAILED, found: PE 1 ended by a signal: Killed"
              "globals, from: host, route: self, pairs: 2, result: ok")
rs_job(info.ofi roc_shmem-info PES 2 ROUTE ofi PRINTS "ofi_provider: tcp.*/lo" "from: 0, to: 1, route: ofi, ")
