rs_program(messages messages.hip)
target_compile_options(messages PRIVATE $<$<CONFIG:Release>:-O1>)
set(job messages KERNELS LABELS messages TIMEOUT 60)
set(strict ${job} ENV ROC_SHMEM_CPU_GPU=mi300x)
set(cases ARGS random_plans teams_do_not_hold_each_other_up threads_share_the_pipes a_graph_passes_a_token_round
          a_long_call_waits_in_no_order a_message_to_itself_follows_the_teams_earlier_call mistakes_are_refused)
rs_job(messages.alone ${strict} PES 1 ARGS random_plans threads_share_the_pipes)
rs_job(messages.ipc ${strict} ROC_SHMEM_CPU_RESIDENT_GROUPS=64 PES 3 ${cases})
rs_job(messages.ucx ${strict} ROC_SHMEM_RDMA=on ROC_SHMEM_CHECK=1 PES 3 ROUTE mixed ${cases})
rs_job(messages.ofi ${strict} ROC_SHMEM_CPU_WAVE_SIZE=32 PES 2 ROUTE ofi ${cases})
rs_job(messages.one_workgroup ${job} ENV ROC_SHMEM_CPU_RESIDENT_GROUPS=1 ROC_SHMEM_CHAOS=1 ROC_SHMEM_STAGE_SIZE=512K
       PES 2 ${cases})
rs_job(messages.many_peers ${job} ENV ROC_SHMEM_STAGE_SIZE=4M ROC_SHMEM_HEAP_SIZE=4M PES 35 ARGS everyone_writes_to_everyone)
foreach(side the_host a_stream)
  rs_job(messages.unequal_on_${side} ${strict} PES 2 ARGS lengths_differ_on_${side} STATUS 1
         PRINTS "sends 100000 bytes, but .* receives 200000")
endforeach()
