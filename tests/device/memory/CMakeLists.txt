rs_program(attach attach.hip)
set(job KERNELS LABELS attach ARGS every_kind contended_counter one_word_by_two_names beside_a_kernel too_many
        PRINTS "attached_put: 1 bytes at offset 20002 are outside the attached range"
               "atomics are refused on coarse-grained device memory" "the handle is stale")
rs_job(attach.ipc attach PES 2 ROUTE ipc ENV ROC_SHMEM_HEAP=device ${job})
rs_job(attach.ucx attach PES 2 ROUTE ucx ENV ROC_SHMEM_HEAP=device ${job})
rs_job(attach.ofi attach PES 2 ROUTE ofi ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=mi300x ${job})
rs_job(attach.alone attach PES 1 ENV ROC_SHMEM_HEAP=device ${job})
rs_job(attach.mi300x attach PES 3 ROUTE mixed ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=mi300x ${job})
rs_job(attach.atomics_by_gpus attach PES 2 ROUTE ipc KERNELS LABELS attach ARGS one_word_by_two_names
       ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=mi300x)
rs_job(attach.no_large_bar attach PES 2 ROUTE ipc ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=no-large-bar ${job})
rs_job(attach.chaos attach PES 2 ROUTE ipc ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CHAOS=1 ${job})
rs_job(attach.stale_on_another_node attach PES 2 ROUTE ucx KERNELS LABELS attach ARGS stale_on_another_node
       STATUS failure PRINTS "PE 1: refused an access from PE 0: its handle is stale")

rs_program(any_buffer any_buffer.hip)
set(job PES 4 KERNELS LABELS attach)
rs_job(any_buffer.ipc any_buffer ROUTE ipc ${job})
rs_job(any_buffer.discrete any_buffer ROUTE mixed ENV ROC_SHMEM_CPU_GPU=discrete ${job})
rs_job(any_buffer.mi300x any_buffer ROUTE ipc ENV ROC_SHMEM_CPU_GPU=mi300x ${job})
rs_job(any_buffer.no_large_bar any_buffer ROUTE ucx ENV ROC_SHMEM_CPU_GPU=no-large-bar ${job})

set(sources growth.hip random.hip blocks.hip)
if(ROC_SHMEM_PLATFORM STREQUAL "cpu")
  list(APPEND sources costs.hip)
endif()
rs_program(segments ${sources})
target_compile_options(segments PRIVATE $<$<CONFIG:Release>:-O1>)
set(job segments KERNELS LABELS segments ENV ROC_SHMEM_HEAP=device)
set(strict ${job} ROC_SHMEM_CPU_GPU=mi300x)
set(cases ARGS realloc_moves_to_a_new_segment registrations_are_refused_on_all words_need_fine_memory
          collectives_take_every_kind random_programs blocks_by_table attached_signals_follow_their_data
          hand_over_is_replayed bad_tables_are_refused)
rs_job(segments.ipc ${strict} PES 3 ${cases})
rs_job(segments.ucx ${strict} ROC_SHMEM_RDMA=on PES 3 ROUTE mixed ${cases})
rs_job(segments.ofi ${strict} ROC_SHMEM_RDMA=on PES 2 ROUTE ofi ${cases})
rs_job(segments.messages ${job} ROC_SHMEM_CPU_GPU=discrete ROC_SHMEM_RDMA=off PES 2 ROUTE ucx ${cases})
rs_job(segments.no_large_bar ${job} ROC_SHMEM_CPU_GPU=no-large-bar PES 2 ${cases})
rs_job(segments.chaos ${job} ROC_SHMEM_CHAOS=1 ROC_SHMEM_CHECK=1 TEST_SMALL=1 PES 2 ${cases})
rs_job(segments.registering ${strict} ROC_SHMEM_CHANNELS=64 ROC_SHMEM_CPU_RESIDENT_GROUPS=1 PES 2
       ARGS a_buffer_is_registered_during_its_sum)

set(ends ${strict} PES 2 STATUS 1 ARGS)
rs_job(segments.global ${ends} kernel_puts_to_a_global PRINTS "put of 8 bytes .* not in the symmetric heap")
rs_job(segments.old_buffer ${ends} kernel_puts_to_an_old_buffer PRINTS "put of 8 bytes .* nor in a registered buffer")
rs_job(segments.coarse ${ends} kernel_adds_to_coarse_memory PRINTS "atomic of 8 bytes .* coarse-grained")
rs_job(segments.bad_entry ${ends} entry_is_out_of_range PRINTS "entry 0 of the table of dest is 4, .* after 4 blocks")
rs_job(segments.one_base ${strict} PES 2 ARGS one_base_for_two_segments PRINTS "set ROC_SHMEM_HEAP_SIZE")

# These need a GPU for each PE, or that platform's counts.
if(ROC_SHMEM_PLATFORM STREQUAL "cpu")
  rs_job(segments.growth.2 ${strict} PES 2 ARGS starts_small_and_gives_back one_pe_has_no_room
         PRINTS "PE 1: .*the heap cannot grow")
  rs_job(segments.growth.8 ${strict} PES 8 ARGS starts_small_and_gives_back)
  rs_job(segments.direct ${strict} PES 4 ARGS registered_buffers_are_not_copied)
  foreach(network ucx ofi)
    rs_job(segments.reads.${network} ${strict} ROC_SHMEM_RDMA=on PES 2 ROUTE ${network} ARGS no_cpu_reads_their_data)
  endforeach()
endif()
