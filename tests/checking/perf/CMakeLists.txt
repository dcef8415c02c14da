# roc_shmem-perf. These runs are far too short to time anything.
if(NOT ROC_SHMEM_BUILD_TOOLS)
  return()
endif()
set(job roc_shmem-perf KERNELS LABELS bench)
set(brief -b 16 -e 256K -f 128 -n 2 -w 0)
set(row " +[0-9.]+ +[0-9.]+ +[0-9.]+ +0")

# perf(<collective> <type> <operator shown> <argument>...): a table of ours and one of MPI's, with no wrong element.
function(perf collective type op)
  rs_job(perf.${collective} ${job} PES 4 ROUTE mixed ARGS ${collective} -d ${type} ${brief} ${ARGN}
         PRINTS "^ +262144 +[0-9]+ +${type} +${op} +-?[0-9]${row}${row}$" "^# MPI, in host memory: ${collective} on 4 PEs")
endfunction()
perf(all_reduce bfloat16 avg -o avg -G 2)
perf(reduce_scatter double prod -o prod -R 1)
perf(all_gather half none)
perf(broadcast int8 none -r 3)
perf(alltoall uint64 none)
perf(scan int32 sum)

rs_program(perf_rccl MODULE rccl.c)
set(rccl ${job} PES 2 ARGS ${brief} -o max -x $<TARGET_FILE:perf_rccl>)
rs_job(perf.rccl ${rccl} PRINTS "^# RCCL: all_reduce on 2 PEs")
rs_job(perf.finds_wrong_data ${rccl} ENV TEST_SPOIL=1 STATUS 1 PRINTS "^# Out of bounds values : [1-9][0-9]* FAILED")
rs_job(perf.bad_size ${job} PES 2 ARGS -e 12x STATUS 2 PRINTS "\"12x\" is not a number")
rs_job(perf.no_such_library ${job} PES 2 ARGS -x ./absent.so STATUS 1 PRINTS "not every PE can load")
set(timed " +5 +256 +3 +9 +[0-9.]+ +[0-9.]+ +[0-9.]+ +[0-9.]+ +0$")
rs_job(perf.experts ${job} PES 3 ROUTE mixed ARGS experts -T 5 -H 256 -K 3 -E 8 -n 2 -w 0 -G 2
       PRINTS "low_latency${timed}" "late_weights${timed}" "throughput${timed}")
