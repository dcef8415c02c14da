rs_program(faults_mistakes mistakes.c)
rs_program(faults_kernel_unchecked kernel_mistakes.hip)
rs_program(faults_kernel_checked kernel_mistakes.hip)
target_compile_definitions(faults_kernel_checked PRIVATE ROC_SHMEM_CHECK)

# The library's own objects, linked again: on the cpu platform its HIP calls are bound inside it, beyond interposing.
set(wrapped rs_nets_create rs_ucx_load hipExtMallocWithFlags hipIpcOpenMemHandle hipStreamSynchronize)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
get_target_property(kernel_objects roc_shmem SOURCES)
add_library(faults_library SHARED failing_calls.c)
add_dependencies(faults_library roc_shmem)
target_link_libraries(faults_library PUBLIC roc_shmem_headers PRIVATE ${kernel_objects} roc_shmem_objects)
if(ROC_SHMEM_PLATFORM STREQUAL "cpu")
  target_link_libraries(faults_library PRIVATE roc_shmem_cpu_hip)
endif()
if(NOT ROC_SHMEM_PLATFORM STREQUAL "nvidia")
  target_compile_definitions(faults_library PRIVATE HIP_CALLS_ARE_FUNCTIONS)
endif()
target_link_options(faults_library PRIVATE ${wrapped})
set_target_properties(faults_library PROPERTIES LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(faults_failures failures.c)
target_link_libraries(faults_failures PRIVATE faults_library)

# fault(<program> <case> [NAME <name>] [ROUTES <route>...] <rs_job's arguments>): by default two PEs on one node, which
# must end with status 1 unless STATUS says otherwise. Name other routes where the library finds or reports the fault in
# another way between nodes. In a pattern, "." stands for a semicolon.
function(fault program case)
  cmake_parse_arguments(PARSE_ARGV 2 arg "KERNELS" "NAME;STATUS;BESIDE;PES" "ROUTES;ENV;PRINTS;LABELS;THROUGH")
  if(NOT arg_NAME)
    set(arg_NAME ${case})
  endif()
  if(NOT DEFINED arg_STATUS)
    set(arg_STATUS 1)
  endif()
  if(NOT arg_PES)
    set(arg_PES 2)
  endif()
  if(NOT arg_ROUTES)
    set(arg_ROUTES ipc)
  endif()
  if(arg_KERNELS)
    set(kernels KERNELS)
  endif()
  foreach(route IN LISTS arg_ROUTES)
    # Otherwise mpirun gives the PEs of a failed job a second between signals.
    rs_job(faults.${program}.${arg_NAME}.${route} faults_${program} PES ${arg_PES} ROUTE ${route} ARGS ${case} TIMEOUT 60
           STATUS ${arg_STATUS} ENV OMPI_MCA_odls_base_sigkill_timeout=0 ${arg_ENV} PRINTS ${arg_PRINTS}
           LABELS ${arg_LABELS} THROUGH ${arg_THROUGH} BESIDE ${arg_BESIDE} ${kernels})
  endforeach()
endfunction()

# Hangs.
set(hang ENV ROC_SHMEM_TIMEOUT=1 LABELS faults PRINTS "ending the job: a wait outlasted ROC_SHMEM_TIMEOUT, 1 s")
set(condition "waiting [0-9]+ s for allocation 1 \\+ 16 >= 5. it is 4")
set(team "waiting [0-9]+ s for a team of 2 PEs. not arrived:")
fault(mistakes waits_for_ever ROUTES ipc cluster ofi
      ${hang} "PE 0: shmem_long_wait_until: ${condition}" "PE 1: shmem_barrier_all: ${team} PE 0$")
fault(mistakes skips_a_reduction ROUTES ipc cluster ${hang} "PE 0: shmem_long_sum_reduce: ${team} PE 1$")
fault(mistakes keeps_a_lock ROUTES ipc cluster ${hang} "PE 0: shmem_set_lock: waiting [0-9]+ s for the lock at allocation 1 \\+ 0"
      "PE 1: shmem_finalize: ${team} PE 0$")
fault(kernel_unchecked hangs ROUTES ipc cluster ${hang} "PE 0: roc_shmem_long_wait_until: workgroup 2 ${condition}"
      "PE 1: roc_shmem_barrier_all: workgroup 2 ${team} PE 0$" KERNELS)
fault(mistakes is_only_slow STATUS 0 ENV ROC_SHMEM_HANG_REPORT=300ms LABELS faults
      PRINTS "PE 0: shmem_long_wait_until: waiting [0-9]+ s for allocation 1 \\+ 0 != 0. it is 0")

set(at " at [a-z_/]*kernel_mistakes.hip:[0-9]+")

# Check mode. Either PE may be the first to speak.
set(check ENV ROC_SHMEM_CHECK=1 PRINTS)
# disagreement(<program> <case> <what differs> <PE 0's call> <PE 1's call> <fault's arguments>)
function(disagreement program case what first second)
  fault(${program} ${case} ${ARGN} PRINTS
        "disagree on the ${what} of a collective: (PE 0 calls ${first}, but PE 1 calls ${second}|PE 1 calls ${second}, but PE 0 calls ${first})$")
endfunction()
function(disagreements program api at)
  set(sum "${api}_long_sum_reduce${at} of")
  set(broadcast "${api}_long_broadcast${at} of 4 elements from root")
  disagreement(${program} differs_in_kind kind "${api}_barrier_all${at}" "${sum} 4 elements" ROUTES ipc cluster ${ARGN})
  disagreement(${program} differs_in_count count "${sum} 3 elements" "${sum} 4 elements" ${ARGN})
  disagreement(${program} differs_in_type type "${sum} 4 elements" "${api}_double_sum_reduce${at} of 4 elements" ${ARGN})
  disagreement(${program} differs_in_root root "${broadcast} 0" "${broadcast} 1" ${ARGN})
endfunction()
disagreements(mistakes shmem "" ENV ROC_SHMEM_CHECK=1)
disagreements(kernel_checked roc_shmem "${at}" KERNELS)
disagreement(kernel_unchecked differs_on_a_stream count "a kernel's or a stream's reduce of 4 elements"
             "a kernel's or a stream's reduce of 65536 elements" ROUTES ipc cluster KERNELS ENV ROC_SHMEM_CHECK=1)
fault(mistakes overruns ROUTES ipc cluster ${check}
      "shmem_long_put: 64 bytes at allocation 1 \\+ 8 overrun that allocation of 64 bytes")
fault(mistakes uses_after_free ${check} "shmem_long_g: 0x[0-9a-f]+ is in no live allocation: a use after free")
fault(mistakes changes_a_source ROUTES ipc ucx ${check}
      "shmem_long_put_nbi: its source, globals \\+ [0-9]+, was changed or freed, before a quiet")
fault(mistakes frees_a_source ROUTES ipc ${check} "shmem_putmem_nbi: its source, 0x[0-9a-f]+, was changed or freed")
fault(mistakes changes_a_source_after_an_answer ROUTES ipc STATUS 0 ${check} "was changed .* unless a wait since")
fault(mistakes signals_without_a_fence ROUTES ipc STATUS 0 ${check}
      "PE 0: shmem_signal_add: this signal can reach PE 1 before the 32 bytes of shmem_long_put")
fault(mistakes fills_a_block_that_is_being_sent_to ROUTES ipc ucx STATUS 0 ${check}
      "PE 0: shmem_long_put: this call writes allocation 2 \\+ 0 on PE 1, which has also been written since it was allocated")
fault(mistakes adds_from_both_sides ROUTES ucx STATUS 0 ENV ROC_SHMEM_ATOMICS=direct ${check}
      "from another node" "from inside its node" "two domains of atomics")
fault(mistakes loads_kernels_late ROUTES ipc STATUS 0 KERNELS ENV TEST_PLUGIN=$<TARGET_FILE:device_plugin>
      PRINTS "kernels will use a heap in host memory, .* no device code had been loaded when shmem_init ran")

# Mistakes that are always caught.
fault(mistakes frees_twice PRINTS "shmem_free: 0x[0-9a-f]+ is not allocated: a double free")
fault(mistakes misaligns_an_atomic ROUTES ipc cluster
      PRINTS "shmem_long_atomic_add: 0x[0-9a-f]+4 is misaligned for a word of 8 bytes")
fault(mistakes uses_a_stale_context PRINTS "shmem_ctx_long_p: the context handle 0x[0-9a-f]+ is stale")
fault(mistakes uses_a_stale_team PRINTS "shmem_team_sync: the team handle 0x[0-9a-f]+ is stale")
fault(mistakes meets_on_two_threads PRINTS "PE 0: shmem_barrier_all: another thread of this PE is in a collective")
fault(mistakes names_no_pe PRINTS "shmem_long_p: PE 2 is out of range. it must be from 0 to 1")
fault(mistakes names_the_stack ROUTES ipc cluster PRINTS "shmem_long_p: 0x[0-9a-f]+ is not symmetric")

# Calls that do not match, with no check mode. One node compares them on the flags. Among five PEs on three nodes, most
# only hear of the mismatch from others.
# mismatch(<case> <the last PE's call> <the others' call> <what follows> <fault's arguments>)
function(mismatch case last others advice)
  fault(mistakes ${case} ${ARGN} PRINTS
        "PE [0-9] calls (shmem_${last}, but PE [0-9] calls shmem_${others}|shmem_${others}, but PE [0-9] calls shmem_${last}). ${advice}")
endfunction()
set(order "all must make the same collective calls")
mismatch(free_meets_malloc free malloc ${order} ROUTES ipc mixed PES 5)
mismatch(free_meets_realloc "free of allocation 1" "realloc of allocation 1 for 32 bytes" ${order} ROUTES ipc)
mismatch(frees_another_block "free of allocation 2" "free of allocation 1" ${order} ROUTES ipc)
mismatch(calloc_meets_malloc calloc malloc ${order} ROUTES ipc)
mismatch(barrier_meets_malloc barrier_all malloc ${order} ROUTES ipc)
mismatch(reduction_meets_free long_max_reduce free ${order} ROUTES ipc)
mismatch(broadcast_meets_barrier long_broadcast barrier_all ${order} ROUTES ucx)
set(unchecked ROUTES ipc NAME)
disagreement(mistakes differs_in_type type "shmem_long_sum_reduce of 4 elements" "shmem_double_sum_reduce of 4 elements"
             ${unchecked} type_unchecked)
disagreement(mistakes differs_in_root root ".* from root 0" ".* from root 1" ${unchecked} root_unchecked)
disagreement(mistakes differs_in_operator operator "shmem_long_sum_reduce .*" "shmem_long_max_reduce .*" ROUTES ucx)
disagreement(mistakes scans_nothing count ".* of 0 elements" ".* of 1 elements" ROUTES ipc)
disagreement(mistakes sums_a_few_less count ".* of 400000 elements" ".* of 399998 elements" ROUTES ipc)
fault(mistakes sums_far_less ROUTES ucx mixed PES 3 PRINTS "disagree on the count .* of 2 elements" "of 400000 elements")
fault(mistakes differs_in_stride ROUTES ipc PRINTS "different arguments: .*shmem_long_alltoalls with strides 1 and 2")
set(zero "for zero bytes: .* ask for at least 1")
mismatch(allocates_nothing_on_one_pe malloc barrier_all "before that, PE 0 called shmem_malloc ${zero}" ROUTES ipc)
mismatch(falls_one_allocation_behind calloc free "before that, PE 0 called shmem_calloc ${zero}" ROUTES ipc
         PRINTS "PE 0: shmem_calloc: this PE has called shmem_calloc for zero bytes where another PE has not")
# On two nodes, PE 3 hands its value to PE 2, which alone can notice.
fault(mistakes finalize_meets_free ROUTES mixed PES 4 PRINTS "PE 2: shmem_free: .*this one is in a heap call, but another finalizes")
fault(mistakes free_meets_finalize ROUTES ipc mixed PES 4 PRINTS "shmem_finalize: .*this one finalizes, but another is in a heap call")

# Kernels. Unchecked, a bad argument is caught only if it reaches the proxy.
fault(kernel_checked names_no_pe KERNELS PRINTS "roc_shmem_long_p${at}: workgroup 2: PE 2 is out of range")
fault(kernel_checked names_private_memory KERNELS PRINTS "roc_shmem_long_p${at}: workgroup 2: 0x[0-9a-f]+ is not symmetric")
fault(kernel_checked leaves_the_heap KERNELS
      PRINTS "roc_shmem_putmem${at}: workgroup 2: 1099511627776 bytes at 0x[0-9a-f]+ run past the end of the symmetric heap")
fault(kernel_checked misaligns_an_atomic KERNELS PRINTS "roc_shmem_long_atomic_add${at}: workgroup 2: 0x[0-9a-f]+4 is misaligned")
fault(kernel_checked uses_no_context KERNELS PRINTS "roc_shmem_ctx_long_p${at}: workgroup 2: the context is invalid")
foreach(case overruns overruns_its_source)
  fault(kernel_checked ${case} KERNELS
        PRINTS "roc_shmem_long_put${at}: workgroup 2: 64 bytes at allocation 1 \\+ 8 overrun that allocation of 64 bytes")
endforeach()
fault(kernel_checked uses_after_free ROUTES ipc cluster KERNELS
      PRINTS "roc_shmem_long_g${at}: workgroup 2: 0x[0-9a-f]+ is in no live allocation")
fault(kernel_checked uses_a_stale_context KERNELS ENV ROC_SHMEM_MAX_NUM_CONTEXTS=1
      PRINTS "roc_shmem_ctx_long_p${at}: workgroup 2: the context is invalid, or has been destroyed")
fault(kernel_checked uses_a_stale_team KERNELS PRINTS "roc_shmem_team_sync${at}: workgroup 2: the team handle 0x[0-9a-f]+ is stale")
fault(kernel_unchecked meets_from_every_lane KERNELS PRINTS "roc_shmem_barrier_all: workgroup 2: several lanes of one wavefront")
fault(kernel_unchecked meets_in_two_collectives ROUTES ipc cluster KERNELS
      PRINTS "PE 0: .*: workgroup [12]: another workgroup .* different collective")
foreach(term count type operator)
  fault(kernel_unchecked streams_differ_in_${term} ROUTES ipc KERNELS ENV ROC_SHMEM_CHECK=1 STATUS 1
        PRINTS "disagree on the ${term} of a collective: PE [01] calls .* of 16384 elements")
endforeach()
fault(kernel_unchecked streams_differ_in_count NAME streams_differ_unchecked ROUTES ipc ucx KERNELS STATUS 1
      PRINTS "roc_shmem_long_sum_reduce_on_stream: the PEs disagree on the count of a collective")
fault(kernel_unchecked streams_overlap ROUTES ipc KERNELS ENV ROC_SHMEM_STREAM_ORDER=off
      PRINTS "PE 0: .*different collective of the same team, TEAM_WORLD")
fault(kernel_unchecked stream_overfills_dest ROUTES ipc KERNELS STATUS 1
      PRINTS "alltoallv_on_stream: .*sends 16384 elements, but dest has room for 8192")
fault(kernel_unchecked stream_shifts_dest ROUTES ipc KERNELS PRINTS "reduce_on_stream: .*dest and source overlap")
if(ROC_SHMEM_PLATFORM STREQUAL "cpu")
  fault(kernel_unchecked stream_names_the_stack ROUTES ipc KERNELS ENV ROC_SHMEM_CPU_GPU=mi300x
        PRINTS "reduce_on_stream: 0x[0-9a-f]+ is pageable host memory")
endif()
fault(kernel_unchecked grid_lacks_a_workgroup ROUTES ipc KERNELS ENV ROC_SHMEM_TIMEOUT=1
      PRINTS "barrier_all_grid: workgroup [01] waiting .* 2 of 3 workgroups have arrived.*collective_launch")
fault(kernel_unchecked names_no_pe ROUTES ipc cluster KERNELS
      PRINTS "a kernel's put .* that PE is out of range. build it with -DROC_SHMEM_CHECK")
fault(kernel_unchecked names_private_memory ROUTES cluster KERNELS PRINTS "a kernel's put .* not in the symmetric heap")

# Refused calls that other PEs wait for. Open MPI has to be told that MPI is not finalized after a failure.
rs_program(faults_refusals refusals.c)
set(job faults_refusals PES 3 TIMEOUT 60 LABELS faults
        ENV ROC_SHMEM_ON_FAILURE=return ROC_SHMEM_HEAP_SIZE=16M OMPI_MCA_orte_allowed_exit_without_sync=1)
rs_job(faults.refusals.ipc ${job} ROUTE ipc ARGS a_heap_call_is_owed a_layouts_signal_is_owed members_disagree)
rs_job(faults.refusals.mixed ${job} ROUTE mixed ARGS nothing_is_owed a_collective_is_owed a_signal_is_owed members_disagree)

# Counters at their limits. These end well.
rs_program(faults_counters counters.hip)
target_compile_definitions(faults_counters PRIVATE ROC_SHMEM_CHECK)
rs_job(faults.counters.ipc faults_counters PES 2 KERNELS TIMEOUT 60)
rs_job(faults.counters.ucx faults_counters PES 2 ROUTE ucx KERNELS TIMEOUT 60)

# Settings.
function(wrapper_setting name value compiler)
  add_test(NAME faults.wrapper.${name} COMMAND ${CMAKE_COMMAND} -E env "ROC_SHMEM_CC=${value}" ${prefix}/bin/roc_shmem-cc --showme)
  set_tests_properties(faults.wrapper.${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${compiler} -I")
endfunction()
wrapper_setting(padded " \tMy-cc \r" My-cc)
wrapper_setting(blank " " "/[^ ]+")
wrapper_setting(off Off "/[^ ]+")
fault(mistakes does_nothing NAME bad_setting ENV ROC_SHMEM_HEAP_SIZE=lots
      PRINTS "shmem_init: ROC_SHMEM_HEAP_SIZE is \"lots\". it must be a size such as")
fault(mistakes does_nothing NAME unknown_setting STATUS 0 ENV ROC_SHMEM_HEAP_SIEZ=2G "ROC_SHMEM_HEAP_SIZE=1.5 GB" ROC_SHMEM_DEBUG=ON
      PRINTS "ROC_SHMEM_HEAP_SIEZ is not a setting. did you mean ROC_SHMEM_HEAP_SIZE\\?" "heap of 1.5 GiB")
if(ROC_SHMEM_PLATFORM STREQUAL "cpu")
  fault(mistakes does_nothing NAME chaos_without_bar ROUTES ipc
        ENV ROC_SHMEM_CHAOS=1 ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=no-large-bar
        PRINTS "ROC_SHMEM_CHAOS needs a heap that the CPU can address")
endif()

# Deaths. The launcher names the cause, unless the survivor is quicker. The cluster cleans up after any job, so it is
# the other routes that show that nothing is left.
set(death STATUS failure PRINTS "rank 1 .*signal 9|lost PE 1")
set(leaves_nothing THROUGH ${PROJECT_SOURCE_DIR}/tests/support/leaves-nothing)
foreach(case killed_in_init killed_in_a_transfer killed_in_a_collective killed_in_finalize)
  fault(failures ${case} ${death} ROUTES ipc ucx ${leaves_nothing})
endforeach()
fault(failures killed_in_init ${death} ROUTES sysv ${leaves_nothing})
foreach(case killed_in_a_transfer killed_in_finalize)
  fault(failures ${case} ${death} ROUTES sysv ofi ${leaves_nothing})
endforeach()
foreach(case killed_in_init killed_in_a_transfer)
  fault(failures ${case} ${death} ROUTES cluster)
endforeach()

# Failed calls.
fault(failures ucx_fails_in_init ROUTES ucx cluster PRINTS "PE 1: shmem_init: ucp_worker_create failed: Out of memory")
fault(failures ucx_cannot_connect ROUTES ucx PRINTS "PE 1: .*UCX cannot reach PE 0 \\(Destination is unreachable\\)")
fault(failures ucx_cannot_send ROUTES ucx PRINTS "PE 1: .*lost PE 0: Input/output error")
if(NOT ROC_SHMEM_PLATFORM STREQUAL "nvidia")
  set(gpu KERNELS ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=discrete)
  fault(failures hip_fails_in_init ${gpu} PRINTS "PE 1: shmem_init: the GPU cannot supply .* of fine-grained memory")
  fault(failures hip_fails_in_a_transfer ROUTES ipc cluster ${gpu}
        PRINTS "PE 1: shmem_long_put: hipStreamSynchronize.* failed: ")
  fault(failures ipc_falls_back STATUS 0 ROUTES ipc ${gpu}
        PRINTS "PE 1: shmem_init: cannot map the memory of PE 0 \\(hipIpcOpenMemHandle: .*through the network")
endif()

# Links and floods.
fault(failures floods_a_stopped_pe ROUTES ipc cluster ofi STATUS 0 LABELS faults)
find_program(NFT nft PATHS /usr/sbin /sbin)
if(NFT)
  set(cut ${PROJECT_SOURCE_DIR}/tests/support/cut-link)
  fault(failures trades_for_ever NAME link_cut ROUTES cluster ofi_cluster BESIDE ${cut} ENV ROC_SHMEM_LINK_TIMEOUT=3
        LABELS faults PRINTS "the link is down" "lost PE [01]: no answer for [0-9]+ s")
  fault(failures connects_after_the_cut ROUTES cluster ofi_cluster BESIDE ${cut} ENV ROC_SHMEM_LINK_TIMEOUT=3
        LABELS faults PRINTS "the link is down"
        "lost another host: no connection after [0-9]+ s|lost PE [01]: |cannot reach PE")
  fault(failures outlasts_a_pause STATUS 0 ROUTES cluster BESIDE "${cut} 2" LABELS faults
        PRINTS "the link is down" "came through a pause")
  # TCP retries after some 3.2 s, and next after 6.5.
  fault(failures outlasts_a_pause NAME pause_near_the_timeout STATUS 0 ROUTES cluster ofi_cluster BESIDE "${cut} 4"
        LABELS faults ENV ROC_SHMEM_LINK_TIMEOUT=6 PRINTS "the link is down" "came through a pause")
else()
  rs_skipped_test(faults.failures.links "nft is not installed")
endif()
