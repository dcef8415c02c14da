# What a real machine forbids, and a forgiving one would let pass.

rs_program(strict_namespaces namespaces.c)
target_compile_definitions(strict_namespaces PRIVATE _GNU_SOURCE)
function(containers name kinds outcome)
  add_test(NAME strict.namespaces.${name} COMMAND strict_namespaces ${kinds} ${outcome})
  set_tests_properties(strict.namespaces.${name} PROPERTIES TIMEOUT 60 SKIP_RETURN_CODE 77 LABELS strict
                       ENVIRONMENT "ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME=lo;UCX_TLS=tcp;${ARGN}")
endfunction()
containers(user user shared)
containers(pid user+pid shared)

if(NOT ROC_SHMEM_PLATFORM STREQUAL "cpu")
  return()
endif()
containers(device_heap user+pid split ROC_SHMEM_HEAP=device)
set_tests_properties(strict.namespaces.device_heap PROPERTIES FAIL_REGULAR_EXPRESSION FAILED
                     PASS_REGULAR_EXPRESSION "cannot map the memory of PE . \\(it is in another PID namespace\\)")

add_executable(strict_bus sabotage.c)
roc_shmem_hip_sources(strict_bus bus.hip)
target_link_libraries(strict_bus PRIVATE roc_shmem::static)
target_include_directories(strict_bus PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(strict_bus SYSTEM PRIVATE ${UCX_INCLUDE_DIR})
target_compile_definitions(strict_bus PRIVATE _GNU_SOURCE RS_HAS_MONITOR)
set(wrapped rs_cpu_can_reach rs_bars_flush rs_cpu_atomic rs_ucx_load)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(strict_bus PRIVATE ${wrapped})

set(job strict_bus PES 2 KERNELS LABELS strict TIMEOUT 60 ENV OMPI_MCA_odls_base_sigkill_timeout=0)
foreach(gpu mi300x mi300x-vf)
  set(on ${job} ROC_SHMEM_CPU_GPU=${gpu})
  rs_job(strict.${gpu}.ipc ${on} ARGS pointers_to_a_peer signals_do_not_overtake bulk_data_is_not_read_by_the_cpu)
  rs_job(strict.${gpu}.rdma ${on} ROC_SHMEM_RDMA=on ROUTE ucx
         ARGS bulk_data_is_not_read_by_the_cpu only_fences_cost_a_flush_each rdma_is_flushed_by_the_adapter)
  rs_job(strict.${gpu}.signals_without_a_flush ${on} ARGS signals_without_a_flush STATUS failure
         PRINTS "a signal follows a CPU write to device memory at 0x[0-9a-f]+ with no completed flush")
endforeach()

list(APPEND job ROC_SHMEM_CPU_GPU=mi300x)
rs_job(strict.registration_fails ${job} ROC_SHMEM_RDMA=on ROUTE ucx ARGS registration_fails
       PRINTS "PE 0: .*cannot register the heap .* more slowly .* install UCX")
rs_job(strict.ucx_lacks_rocm ${job} ROUTE cluster ARGS ucx_lacks_rocm PRINTS "PE 0: .*no ROCm support.* install a UCX")
set_tests_properties(strict.registration_fails strict.ucx_lacks_rocm PROPERTIES FAIL_REGULAR_EXPRESSION "roc_shmem: PE 1")

function(breaks case route message)
  rs_job(strict.${case} ${job} ${ARGN} ROUTE ${route} ARGS ${case} STATUS failure PRINTS "roc_shmem: .*${message}")
endfunction()
breaks(library_touches_an_import ipc "the CPU touched a peer's IPC-imported memory at 0x")
breaks(program_touches_an_import ipc "the CPU touched a peer's IPC-imported memory, ")
breaks(acknowledges_without_a_flush ucx "an acknowledgement follows a CPU write to device memory")
breaks(locks_the_bus ucx "a locked CPU instruction on device memory")
breaks(sends_an_iov ucx "device memory at 0x[0-9a-f]+ is in a UCX iov" ROC_SHMEM_RDMA=on ROC_SHMEM_RDMA_THRESHOLD=64K)
breaks(kernel_reads_pageable_memory ipc "a kernel touched pageable host memory")
breaks(stream_call_names_a_pageable_end ipc "putmem_on_stream: 0x[0-9a-f]+ is pageable host memory")
