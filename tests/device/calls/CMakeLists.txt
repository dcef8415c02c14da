file(GLOB sources CONFIGURE_DEPENDS */*.hip)
list(FILTER sources EXCLUDE REGEX "/plugin\\.hip$")
rs_program(device_plugin MODULE program/plugin.hip)
rs_program(device_tests ${sources})
target_compile_definitions(device_tests PRIVATE PLUGIN="$<TARGET_FILE:device_plugin>")
add_dependencies(device_tests device_plugin)
if(ROC_SHMEM_PLATFORM STREQUAL "cpu")
  # These instantiate hundreds of calls, and take longer to optimize than to run. The examples are built in full.
  target_compile_options(device_tests PRIVATE $<$<CONFIG:Release>:-O1>)
endif()

# rs_device_jobs(<name> <PEs> <route> [<setting>=<value>...] [SMALL] [ONLY point_to_point|collective]): every suite in
# one configuration, as two jobs, or only one of the two. Settings are ROC_SHMEM_ variables; a real GPU ignores those
# that describe the cpu platform's. SMALL shrinks the cases, where another job runs the same paths at full size.
function(rs_device_jobs name pes route)
  cmake_parse_arguments(PARSE_ARGV 3 arg "SMALL" "ONLY" "")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND ROC_SHMEM_ OUTPUT_VARIABLE settings)
  if(arg_SMALL)
    list(APPEND settings TEST_SMALL=1)
  endif()
  if(NOT arg_ONLY)
    set(arg_ONLY point_to_point collective)
  endif()
  set(point_to_point transfers types atomics signals contexts locks units overlap)
  set(collective collectives reductions precision protocols norm streams programs spellings)
  foreach(half IN LISTS arg_ONLY)
    rs_job(device.${name}.${half} device_tests PES ${pes} ROUTE ${route} KERNELS LABELS device ENV ${settings} ARGS ${${half}})
  endforeach()
endfunction()

# The kind of GPU and the route decide who performs an atomic: anyone on an APU; the GPUs when they are discrete and all
# mapped; otherwise the owner's proxy. The library takes the same paths on discrete as on mi300x, which checks more.
rs_device_jobs(alone 1 ipc CPU_GPU=discrete)
rs_device_jobs(ipc_apu 4 ipc CPU_GPU=apu CPU_WAVE_SIZE=64 ONLY point_to_point)
rs_device_jobs(ipc_discrete 3 ipc CPU_GPU=discrete CPU_WAVE_SIZE=32 PACKET_SIZE=256 SMALL)
rs_device_jobs(ipc_no_large_bar 2 ipc CPU_GPU=no-large-bar HEAP=device CHANNELS=64)
rs_device_jobs(ipc_mi300x 3 ipc CPU_GPU=mi300x)
rs_device_jobs(ucx_small_ring 2 ucx CPU_GPU=mi300x-vf CPU_WAVE_SIZE=64 RING_SLOTS=16)
rs_device_jobs(ucx_rdma 3 ucx CPU_GPU=apu CPU_WAVE_SIZE=32 RDMA=on RDMA_THRESHOLD=256 PROXY_THREADS=2 ONLY point_to_point)
rs_device_jobs(mixed_discrete 5 mixed CPU_GPU=discrete CPU_WAVE_SIZE=64 ONLY collective)
rs_device_jobs(mixed_mi300x 3 mixed CPU_GPU=mi300x RDMA=on)
rs_device_jobs(mixed_no_large_bar 3 mixed CPU_GPU=no-large-bar CPU_WAVE_SIZE=32 RING_SLOTS=16 SMALL)
rs_device_jobs(ofi_mi300x 2 ofi CPU_GPU=mi300x RDMA=on PROXY_THREADS=2)
rs_device_jobs(cluster_host_heap 4 cluster CPU_GPU=apu HEAP=host)

# A whole node, with room for several workgroups in packets; more than a clique; levels,
# with boxes so small that a call takes many rounds; and teams with the least stage.
set(programs device_tests KERNELS LABELS device ARGS programs precision protocols)
rs_job(device.programs.eight_pes ${programs} norm PES 8 ENV ROC_SHMEM_PACKET_SIZE=16K ROC_SHMEM_CPU_RESIDENT_GROUPS=128)
rs_job(device.programs.no_clique device_tests KERNELS LABELS device ARGS random_programs_match_the_model protocols PES 9
       ENV TEST_SMALL=1)
rs_job(device.programs.three_nodes_of_2 ${programs} sums_of_every_size PES 6 ROUTE mixed
       ENV ROC_SHMEM_STAGE_SIZE=256K ROC_SHMEM_PIECE_SIZE=1K ROC_SHMEM_CHANNELS=3)
rs_job(device.programs.least_stage ${programs} PES 4 ROUTE mixed
       ENV ROC_SHMEM_STAGE_SIZE=0 ROC_SHMEM_EXCHANGE_SIZE=0 ROC_SHMEM_ONE_SHOT_SIZE=64)

# Checks must find nothing in correct programs. The suite of spellings is built with them.
rs_job(device.check_mode device_tests PES 3 ROUTE mixed KERNELS LABELS device ENV ROC_SHMEM_CHECK=1
       ARGS streams programs spellings SILENT PRINTS "a grid of [0-9]+ workgroups cannot be resident")
# The other suites take long to compile again, so they are run with checks only by the target device_suites_checked.
function(rs_checked_suites name)
  rs_program(${name} ${ARGN})
  target_compile_definitions(${name} PRIVATE ROC_SHMEM_CHECK= PLUGIN="")
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()
rs_checked_suites(device_tests_checked harness/harness.hip rma/contexts.hip rma/locks.hip rma/signals.hip)
rs_job(device.checked device_tests_checked PES 3 ROUTE mixed KERNELS LABELS device ENV ROC_SHMEM_CPU_GPU=mi300x
       ARGS contexts locks signals SILENT)
list(FILTER sources EXCLUDE REGEX "/(units|endings)\\.hip$")
rs_checked_suites(device_all_checked ${sources})
set_target_properties(device_all_checked PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(device_suites_checked COMMAND ${PROJECT_SOURCE_DIR}/tests/support/run-job --pes 3 --route mixed
                  --silent true --prints "cannot be resident|they take turns" -- $<TARGET_FILE:device_all_checked> transfers types atomics signals contexts locks
                  collectives reductions precision protocols norm streams programs spellings USES_TERMINAL VERBATIM)
# Locks make no promise about where their takers are.
rs_job(device.locks_under_direct_atomics device_tests PES 3 ROUTE mixed KERNELS LABELS device
       ENV ROC_SHMEM_CPU_GPU=mi300x ROC_SHMEM_ATOMICS=direct ARGS locks)
rs_job(device.completion device_tests PES 2 ROUTE ucx KERNELS LABELS device ENV ROC_SHMEM_CPU_GPU=mi300x ARGS completion)
rs_job(device.crowd device_tests PES 2 KERNELS LABELS device ARGS groups_in_one_collective_take_turns
       PRINTS "PE 0: .*several workgroups or wavefronts of this PE make this call at once")
rs_job(device.crowding.ipc device_tests PES 2 KERNELS LABELS device TIMEOUT 60 ENV ROC_SHMEM_CPU_GPU=mi300x ARGS crowding)
rs_job(device.protocols.unordered device_tests PES 2 KERNELS LABELS device ARGS protocols
       ENV ROC_SHMEM_STREAM_ORDER=off ROC_SHMEM_CPU_RESIDENT_GROUPS=128)
rs_job(device.crowding.unordered device_tests PES 2 KERNELS LABELS device TIMEOUT 60 ENV ROC_SHMEM_STREAM_ORDER=off
       ARGS a_team_outlives_its_queued_calls)
rs_job(device.crowding.mixed device_tests PES 3 ROUTE mixed KERNELS LABELS device TIMEOUT 60 ARGS crowding)

set(ending device_tests PES 2 KERNELS LABELS device TIMEOUT 60)
foreach(route ipc ucx)
  rs_job(device.global_exit.${route} ${ending} ROUTE ${route} ARGS global_exit_from_a_kernel STATUS 7)
endforeach()
list(APPEND ending STATUS failure)
function(rs_device_error case route message)
  rs_job(device.error.${case} ${ending} ROUTE ${route} ARGS ${case} PRINTS ${message} ${ARGN})
endfunction()
rs_device_error(two_lanes_set_one_lock ipc "PE 1: roc_shmem_set_lock: .*two lanes.*roc_shmem_with_lock")
rs_device_error(a_unit_never_attached ipc roc_shmem_attach_units)
rs_device_error(pe_out_of_range ipc "PE 1: .*put .* on PE 99")
rs_device_error(address_not_symmetric ucx "PE 1: .*atomic .* at 0x.*not in the symmetric heap")
rs_device_error(transfer_past_the_heap ucx "PE 1: .*get of 8796093022208 bytes .*past the end")
rs_device_error(checked_pe_out_of_range ipc "PE 1: roc_shmem_long_p at [a-z_/.]+:[0-9]+: .*PE 99 is out of range")
rs_device_error(checked_address_not_symmetric ipc "PE 1: roc_shmem_long_atomic_add at [a-z_/.]+:[0-9]+: .*0x.* is not symmetric")
rs_device_error(checked_transfer_past_the_heap ipc "PE 1: roc_shmem_long_get at [a-z_/.]+:[0-9]+: .*8796093022208 bytes .*past the end")
rs_device_error(kernel_counts_differ ucx "disagree on the count .* of [34] elements, but .* of [34] elements")
rs_device_error(kernel_strides_differ ipc "disagree on the strides")
rs_device_error(kernel_owes_a_signal ucx "PE 1 waits for a call that PE 0 was refused, roc_shmem_put_layout_signal_wg")
rs_device_error(stream_operators_differ ipc "disagree on the operator")
rs_device_error(stream_small_meets_large ipc "disagree on the count .* of 20000 elements")
rs_device_error(kernel_count_is_negative ipc "fcollect_wg: .*the size overflows: .* -1")
rs_device_error(kernel_broadcast_count_is_huge ipc "broadcast_wg: .*the size overflows: 137438953472 elements")
rs_device_error(stream_count_is_huge ipc "reduce_on_stream: the size is 512 GiB, more than any GPU has")
rs_device_error(kernel_strides_overlap ipc "iput_wg: .*dest and source overlap")
rs_device_error(stream_collect_overlaps ipc "collect_on_stream: .*dest and source overlap")
rs_device_error(stream_collect_overruns ipc "collect_on_stream: .*160000 bytes .* overrun that allocation" ENV ROC_SHMEM_CHECK=1)
if(ROC_SHMEM_PLATFORM STREQUAL "cpu")
  rs_device_error(stream_of_another_gpu ipc "the stream is on GPU [01], but this PE uses GPU [01]" ENV ROC_SHMEM_CPU_DEVICES=2)
  rs_job(device.error.unreachable_heap_on_two_nodes ${ending} ROUTE ucx ARGS queries
         ENV ROC_SHMEM_CPU_GPU=no-large-bar ROC_SHMEM_HEAP=device PRINTS "large BAR")
endif()
