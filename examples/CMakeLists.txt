# rs_example(<name> <verdict> <argument>...): the program, and tests that run it with these arguments. The
# checked jacobi is timed by scripts/bench.
function(rs_example name verdict)
  rs_program(${name} ${name}.hip)
  set(job KERNELS LABELS examples ARGS ${ARGN} PRINTS "^${name}: .*: ${verdict}$")
  rs_job(example.${name}.alone ${name} PES 1 ${job})
  rs_job(example.${name}.ipc ${name} PES 4 ROUTE ipc ${job})
  rs_job(example.${name}.mixed ${name} PES 3 ROUTE mixed ENV ROC_SHMEM_CPU_GPU=mi300x ${job})
  if(ROC_SHMEM_PLATFORM STREQUAL "cpu" OR name STREQUAL "jacobi")
    rs_program(${name}_checked ${name}.hip)
    target_compile_definitions(${name}_checked PRIVATE ROC_SHMEM_CHECK)
    if(NOT name STREQUAL "jacobi")
      target_compile_options(${name}_checked PRIVATE $<$<CONFIG:Release>:-O1>)
    endif()
    rs_job(example.${name}.checked ${name}_checked PES 3 ROUTE mixed ENV ROC_SHMEM_CHECK=1 SILENT ${job})
  endif()
endfunction()

set(solved "identical to the serial solution")
rs_example(jacobi ${solved} 50 21)
rs_example(halo3d ${solved} 9 5)
rs_example(ring correct 20)
rs_example(allreduce correct 1000 5)
rs_example(moe correct 30)
rs_example(tensor_parallel correct 20 3)
rs_example(hash_table correct 500)

rs_job(example.jacobi.cluster jacobi PES 4 ROUTE cluster KERNELS LABELS examples ENV ROC_SHMEM_CPU_GPU=mi300x ARGS 50 20
       PRINTS ${solved})
rs_job(example.jacobi.fewer_rows_than_pes jacobi PES 5 ROUTE ucx KERNELS LABELS examples ARGS 3 4 PRINTS ${solved})
rs_job(example.jacobi.usage jacobi PES 1 KERNELS LABELS examples ARGS 12x STATUS 1 PRINTS "usage: jacobi")

rs_program(kv_decode kv_transfer/decode.hip)
rs_program(kv_prefill kv_transfer/prefill.hip)
# kv_test(<name> <name=value>...)
function(kv_test name)
  if(NOT ROC_SHMEM_PLATFORM STREQUAL "cpu")
    rs_skipped_test(example.kv_transfer.${name} "it needs four GPUs, or the cpu platform")
    return()
  endif()
  add_test(NAME example.kv_transfer.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kv_transfer/run ${CMAKE_CURRENT_BINARY_DIR}
                   ${PROJECT_SOURCE_DIR}/scripts/run-local -np 2 --bind-to none)
  set_tests_properties(example.kv_transfer.${name} PROPERTIES LABELS examples TIMEOUT 120
                       ENVIRONMENT "ROC_SHMEM_CPU_GPU=mi300x;${ARGN}"
                       PASS_REGULAR_EXPRESSION "over 2 links, and [1-9][0-9]* steps between links: correct")
endfunction()
kv_test(ipc)
kv_test(ucx ROC_SHMEM_PES_PER_NODE=2 UCX_TLS=tcp)

foreach(source first_put.c first_kernel.hip stream_sum.hip hang.hip missing_fence.c stale_token.hip)
  cmake_path(GET source STEM name)
  rs_program(${name} tutorial/${source})
endforeach()
target_compile_definitions(stale_token PRIVATE ROC_SHMEM_CHECK)
if(ROC_SHMEM_PLATFORM STREQUAL "cpu" AND NOT ROC_SHMEM_SANITIZE)
  rs_job(tutorial.stale_token stale_token PES 2 KERNELS LABELS examples STATUS 1
         PRINTS "PE 0: .*stale_token.hip:7: .* if it announces them" "PE 1: .* it may be stale")
endif()
rs_job(tutorial.first_put first_put PES 4 ROUTE cluster LABELS examples PRINTS "^PE 0 received 3$")
rs_job(tutorial.first_kernel first_kernel PES 3 ROUTE mixed KERNELS LABELS examples
       PRINTS "^PE 0 received 2$" "^PE 1 received 0$" "^PE 2 received 1$")
rs_job(tutorial.stream_sum stream_sum PES 4 KERNELS LABELS examples PRINTS "^PE 3 has the sum 10$")
rs_job(tutorial.hang hang PES 2 KERNELS LABELS examples ENV ROC_SHMEM_TIMEOUT=1 STATUS failure
       PRINTS "PE 0: roc_shmem_long_wait_until: workgroup 0 waiting .* > 2. it is 2")
rs_job(tutorial.missing_fence missing_fence PES 2 LABELS examples ENV ROC_SHMEM_CHAOS=1
       PRINTS "^[1-9][0-9]* of 100 rounds read stale data")

foreach(source attach.c embedding.c jobs.c layouts.c messages.c launch.hip surviving.c)
  cmake_path(GET source STEM name)
  rs_program(manual_${name} manual/${source})
endforeach()
rs_job(manual.attach manual_attach PES 2 LABELS examples PRINTS "^the buffer holds 42 and .hello.$" "word was 41$")
rs_job(manual.embedding manual_embedding PES 3 LABELS examples ENV ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME=lo
       PRINTS "^from an id, rank 2 is PE 2 of 3$" "^on a communicator, rank 2 is PE 1 of 2$")
rs_job(manual.jobs manual_jobs PES 3 LABELS examples ENV ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME=lo
       PRINTS "^the first job has failed: PE 0 gave up: it has aborted the job$" "^the second job has the sum 6$")
rs_job(manual.layouts manual_layouts PES 2 LABELS examples PRINTS "^PE 0 has the column 11 12 13$")
rs_job(manual.messages manual_messages PES 3 LABELS examples)
rs_job(manual.launch manual_launch PES 2 KERNELS LABELS examples PRINTS "^[1-9][0-9]* workgroups met$")
