set(returns ROC_SHMEM_ON_FAILURE=return ROC_SHMEM_HEAP_SIZE=16M ROC_SHMEM_MAX_NUM_TEAMS=8 ROC_SHMEM_STAGE_SIZE=1M)

rs_program(survive survive.hip)
target_compile_options(survive PRIVATE $<$<CONFIG:Release>:-O1>)
set(job survive PES 3 KERNELS LABELS survival PRINTS "rank 0 after (3|20) failures" ENV ${returns})
rs_job(survival.ipc ${job} ROUTE ipc)
rs_job(survival.mixed ${job} ROC_SHMEM_CPU_GPU=mi300x ROC_SHMEM_RDMA=on ROC_SHMEM_PROXY_THREADS=2 ROUTE mixed
       PRINTS "all data goes in messages")
rs_job(survival.ofi_rdma ${job} ROC_SHMEM_CPU_GPU=mi300x ROC_SHMEM_RDMA=on ROUTE ofi_mixed)
# The mixed job has every kind of failure over these paths, so three kinds are enough here.
rs_job(survival.cluster ${job} ROC_SHMEM_CPU_GPU=mi300x TEST_SMALL=1 ROUTE cluster)

rs_program(survival_hooks hooks.c)
target_compile_definitions(survival_hooks PRIVATE _GNU_SOURCE)
rs_job(survival.hooks.exit survival_hooks PES 2 LABELS survival ARGS bad_arguments_are_caught a_logger_takes_messages)
# MPI is not finalized after a failure, which Open MPI's launcher has to be told to allow.
set(returns ${returns} OMPI_MCA_orte_allowed_exit_without_sync=1)
rs_job(survival.hooks.return survival_hooks PES 3 ROUTE mixed LABELS survival ENV ${returns}
       ARGS bad_arguments_are_caught init_returns_its_errors a_timeout_fails_the_job a_pe_gives_up waits_are_interrupted)
rs_job(survival.hooks.late_rank survival_hooks PES 2 LABELS survival ENV ${returns} ARGS a_timed_out_init_is_tried_again)
find_program(NFT nft PATHS /usr/sbin /sbin)
foreach(route cluster ofi_cluster)
  if(NFT)
    rs_job(survival.link_cut.${route} survival_hooks PES 2 ROUTE ${route} BESIDE ${PROJECT_SOURCE_DIR}/tests/support/cut-link
           LABELS survival ENV ${returns} ROC_SHMEM_LINK_TIMEOUT=2 ARGS a_silent_host_fails_the_job
           PRINTS "^PE 0 lost PE 1$" "^PE 1 lost PE 0$")
  else()
    rs_skipped_test(survival.link_cut.${route} "there is no nft")
  endif()
endforeach()

rs_program(survival_moments moments.c)
target_compile_definitions(survival_moments PRIVATE _GNU_SOURCE)
add_test(NAME survival.moments.failures_return.one_node COMMAND survival_moments failures_return)
set_tests_properties(survival.moments.failures_return.one_node PROPERTIES LABELS survival TIMEOUT 180)
foreach(case failures_exit failures_return)
  add_test(NAME survival.moments.${case}.two_nodes COMMAND ${CMAKE_COMMAND} -E env ROC_SHMEM_PES_PER_NODE=2 UCX_TLS=tcp
                                                           $<TARGET_FILE:survival_moments> ${case})
  set_tests_properties(survival.moments.${case}.two_nodes PROPERTIES LABELS survival TIMEOUT 180)
endforeach()
add_test(NAME survival.moments.news_is_slow COMMAND survival_moments news_is_slow)
set_tests_properties(survival.moments.news_is_slow PROPERTIES LABELS survival TIMEOUT 180)
