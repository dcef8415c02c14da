rs_program(unique_id unique_id.c)
target_compile_definitions(unique_id PRIVATE _GNU_SOURCE)
foreach(case four_processes two_jobs_in_turn wrong_id missing_ranks ranks_disagree killed_peer global_exit bad_arguments
             nested_inits nested_init_without_a_status late_rank)
  add_test(NAME unique_id.${case} COMMAND unique_id ${case})
  set_tests_properties(unique_id.${case} PROPERTIES TIMEOUT 120)
endforeach()
add_test(NAME unique_id.two_nodes COMMAND unique_id four_processes global_exit)
set_tests_properties(unique_id.two_nodes PROPERTIES TIMEOUT 120 ENVIRONMENT "ROC_SHMEM_PES_PER_NODE=2;UCX_TLS=tcp")

rs_program(communicators communicators.hip)
rs_job(communicators communicators PES 4 ENV ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME=lo
       PRINTS "a job of 2 PEs is live, which roc_shmem_init started from a communicator, but .* MPI_COMM_WORLD of 4 ranks")
