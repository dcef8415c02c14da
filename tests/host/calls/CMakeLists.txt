# OpenSHMEM 1.6 on the host. Starting a job costs more than most cases do, so each job runs many.

set(typed_calls typed/names.c typed/generics.c typed/overloads.cpp)
rs_program(host_typed typed/main.c typed/checker.c typed/wait_checker.c ${typed_calls})
# Thousands of calls that each run once: optimizing them would take far longer than running them.
set_source_files_properties(${typed_calls} PROPERTIES COMPILE_OPTIONS -O0)

set(suites transfers ordering waits atomics heap teams collectives sizes overlaps threads)
list(TRANSFORM suites REPLACE ".+" "semantics/\\0.c" OUTPUT_VARIABLE suite_sources)
rs_program(host_semantics semantics/main.c ${suite_sources})

foreach(program lifetime misuse overlap profiling random_programs with_mpi)
  rs_program(host_${program} ${program}.c)
endforeach()
target_compile_definitions(host_overlap PRIVATE _GNU_SOURCE)
target_link_libraries(host_with_mpi PRIVATE MPI::MPI_C)
target_link_options(host_semantics PRIVATE -pie)

function(host_job name program pes route)
  rs_job(host.${program}.${name} host_${program} PES ${pes} ROUTE ${route} LABELS host ${ARGN})
endfunction()

# Runs a program once for each layout, which is written ROUTE_PES.
function(host_jobs program)
  foreach(layout IN LISTS ARGN)
    string(REGEX MATCH "(.+)_(.+)" matched ${layout})
    host_job(${layout} ${program} ${CMAKE_MATCH_2} ${CMAKE_MATCH_1})
  endforeach()
endfunction()

# Every call, and what the standard says of it
host_jobs(typed ipc_1 ipc_3 ucx_2 mixed_3)
host_jobs(semantics ipc_1 ipc_3 ucx_2 sysv_3 mixed_3 mixed_5)
host_job(cluster_4 semantics 4 cluster ARGS transfers ordering atomics collectives sizes:medium)
host_job(rdma semantics 3 ucx ENV ROC_SHMEM_RDMA=on ARGS transfers ordering atomics sizes threads)
set(wide collectives:every_active_set_in_turn collectives:back_to_back_collectives
         collectives:floats_are_identical_on_every_pe collectives:averages_never_overflow sizes:small sizes:medium)
host_job(ipc_19 semantics 19 ipc ARGS ${wide})
host_job(ucx_7 semantics 7 ucx ARGS ${wide})
host_job(three_nodes_of_3 semantics 8 ipc ENV ROC_SHMEM_PES_PER_NODE=3 UCX_TLS=tcp ARGS ${wide})

# The timeout only ends a job whose put has stopped for good.
foreach(route ucx sysv)
  host_job(${route} overlap 2 ${route} ENV ROC_SHMEM_LINK_TIMEOUT=0 ROC_SHMEM_PROXY_WAIT=sleep ROC_SHMEM_TIMEOUT=60)
endforeach()

# The device heap, under each rule for atomics
set(memory_suites transfers ordering waits atomics heap sizes:small sizes:medium threads)
set(device_heap KERNELS ENV ROC_SHMEM_HEAP=device)
set(strict ${device_heap} ROC_SHMEM_CPU_GPU=mi300x)
host_job(apu_mixed_3 semantics 3 mixed ${device_heap} ROC_SHMEM_CPU_GPU=apu ARGS ${memory_suites})
host_job(mi300x_ipc_2 semantics 2 ipc ${strict} ARGS ${memory_suites})
host_job(mi300x_mixed_3 semantics 3 mixed ${strict} ARGS ${memory_suites})
host_job(mi300x_ipc_2 typed 2 ipc ${strict} ARGS names)
host_job(mi300x_mixed_3 typed 3 mixed ${strict} ARGS names)
host_job(mi300x_teams_ipc_3 semantics 3 ipc ${strict} ARGS teams collectives overlaps)
host_job(mi300x_teams_mixed_3 semantics 3 mixed ${strict} ROC_SHMEM_RDMA=on ARGS teams collectives)

# Random programs
host_job(ipc_4 random_programs 4 ipc ARGS 1)
host_job(ucx_3 random_programs 3 ucx ARGS 2)
host_job(mixed_5 random_programs 5 mixed ARGS 3)
host_job(rdma random_programs 2 ucx ENV ROC_SHMEM_RDMA=on ARGS 6)
host_job(device_heap random_programs 3 mixed KERNELS ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=discrete ARGS 5)
host_job(checked typed 3 mixed ENV ROC_SHMEM_CHECK=1 SILENT)
host_job(checked_ipc random_programs 3 ipc ENV ROC_SHMEM_CHECK=1 ARGS 10 SILENT)
host_job(checked_mixed random_programs 3 mixed ENV ROC_SHMEM_CHECK=1 ARGS 11 SILENT)
host_job(mi300x_ipc random_programs 3 ipc ${strict} ARGS 7)
host_job(mi300x_mixed random_programs 3 mixed ${strict} ROC_SHMEM_RDMA=on ARGS 8)

# libfabric
host_job(ofi_mixed_3 typed 3 ofi_mixed ARGS names)
host_jobs(semantics ofi_3)
host_job(ofi_mi300x semantics 3 ofi_mixed ${strict} ROC_SHMEM_RDMA=on ARGS transfers ordering atomics sizes:medium)
host_job(ofi_rdma random_programs 3 ofi ENV ROC_SHMEM_RDMA=on ARGS 9)

# Starting and ending
set(restarts queries_work_before_init init_nests_and_repeats a_forked_child_may_exit running_out_of_teams
             running_out_of_contexts)
# Without this, mpirun waits two seconds over the PEs of a job that was cut short.
set(quick_kill OMPI_MCA_odls_base_sigkill_timeout=0)
foreach(route ipc mixed)
  host_job(restarts_${route} lifetime 3 ${route} ARGS ${restarts})
  host_job(full_heap_${route} lifetime 3 ${route} ARGS a_full_heap_gives_null_and_recovers
           PRINTS "^roc_shmem: PE [0-9]+: shmem_malloc: .*SHMEM_SYMMETRIC_SIZE")
  host_job(start_pes_${route} lifetime 3 ${route} ARGS start_pes_finalizes_at_exit PRINTS "still holds 5")
  host_job(no_finalize_${route} lifetime 3 ${route} ARGS returning_without_finalize)
  foreach(status 0 42)
    host_job(global_exit_${status}_${route} lifetime 5 ${route} ENV ${quick_kill}
             ARGS global_exit_with_${status} STATUS ${status} PRINTS "still in the buffer")
  endforeach()
endforeach()
host_job(restarts_ucx lifetime 3 ucx ARGS ${restarts})
host_job(restarts_ofi lifetime 3 ofi ENV ROC_SHMEM_PROXY_THREADS=2 ARGS init_nests_and_repeats a_forked_child_may_exit)
host_job(restarts_device_heap lifetime 2 ipc KERNELS ENV ROC_SHMEM_HEAP=device ARGS ${restarts})
foreach(route cluster ofi_cluster)
  host_job(global_exit_${route} lifetime 4 ${route} ENV ${quick_kill} ARGS global_exit_with_42 STATUS 42
           PRINTS "still in the buffer")
endforeach()
host_job(heap_sizes lifetime 2 ipc ARGS symmetric_size_in_every_spelling untouched_pages_cost_nothing)
add_test(NAME host.lifetime.without_mpirun COMMAND host_lifetime ${restarts})
set_tests_properties(host.lifetime.without_mpirun PROPERTIES LABELS host TIMEOUT 60
                     ENVIRONMENT "OMPI_MCA_ess_singleton_isolated=1;OMPI_MCA_pml=ob1;OMPI_MCA_btl=self")

host_job(single with_mpi 3 mixed ARGS single)
host_job(funneled with_mpi 2 ipc ARGS funneled)
host_job(serialized with_mpi 2 ucx ARGS serialized)
host_job(multiple with_mpi 3 mixed ARGS multiple)

# The standard variables
host_job(SHMEM_VERSION profiling 1 ipc ENV SHMEM_VERSION=0 PRINTS "roc_shmem ${PROJECT_VERSION}")
host_job(SMA_INFO profiling 1 ipc ENV SMA_INFO=1
         PRINTS SHMEM_VERSION SHMEM_INFO SHMEM_DEBUG SHMEM_SYMMETRIC_SIZE)
host_job(SHMEM_DEBUG profiling 2 ipc ENV SHMEM_DEBUG=1 PRINTS "^roc_shmem: PE 1: ")
host_job(malformed_size profiling 2 ipc ENV ${quick_kill} SHMEM_SYMMETRIC_SIZE=plenty STATUS failure
         PRINTS "^roc_shmem: PE [01]: shmem_init: .*SHMEM_SYMMETRIC_SIZE.*plenty")

# The profiling interface
host_jobs(profiling mixed_3)
add_test(NAME host.profiling.exports
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports.sh ${CMAKE_NM} $<TARGET_FILE:roc_shmem::roc_shmem>)
set_tests_properties(host.profiling.exports PROPERTIES LABELS host)

# Bad input
function(misuse_job mistake route call value)
  host_job(${mistake} misuse 2 ${route} ENV ${quick_kill} SHMEM_SYMMETRIC_SIZE=16m ARGS ${mistake} STATUS failure
           PRINTS "^roc_shmem: PE [01]: ${call}: .*${value}")
endfunction()
misuse_job(put_to_pe_out_of_range ipc shmem_long_p 77)
misuse_job(atomic_on_negative_pe ucx shmem_long_atomic_fetch_inc -5)
misuse_job(root_out_of_range ipc shmem_long_broadcast 77)
misuse_job(unknown_comparison ipc shmem_long_wait_until 77)
misuse_job(pe_outside_the_contexts_team ipc shmem_ctx_long_g "PE 1")
misuse_job(put_to_the_stack ipc shmem_long_put "0x[0-9a-f]+")
misuse_job(get_past_the_heap ucx shmem_getmem "0x[0-9a-f]+")
misuse_job(stride_past_the_globals ipc shmem_long_iput "0x[0-9a-f]+")
misuse_job(count_that_overflows ipc shmem_long_put 2305843009213693953)
misuse_job(free_inside_a_block ipc shmem_free "0x[0-9a-f]+")
misuse_job(put_before_init ipc shmem_long_p init)
misuse_job(barrier_after_finalize ipc shmem_barrier_all init)
