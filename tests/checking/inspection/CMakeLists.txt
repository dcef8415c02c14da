rs_program(traffic traffic.hip)

rs_job(stats.host traffic PES 3 ROUTE mixed ARGS host ENV ROC_SHMEM_STATS=1
       PRINTS "roc_shmem_putmem +30 +3000 " "roc_shmem_long_atomic_add +3 +24 " "PE 0 +0 +1008 +0 "
              "PE 2 +1008 +0 +0 +[0-9]{2,}\\.")
rs_job(stats.proxy traffic PES 2 ROUTE ucx KERNELS ARGS kernel ENV ROC_SHMEM_STATS=1
       PRINTS "proxy: put +6 +1200 " "PE 1 +600 +0 ")
rs_job(stats.unseen_kernels traffic PES 2 KERNELS ARGS kernel ENV ROC_SHMEM_STATS=1
       PRINTS "PE 1 +0 +0 " "traffic to PEs of their node is not seen here. build them with -DROC_SHMEM_CHECK")
rs_program(traffic_checked traffic.hip)
target_compile_definitions(traffic_checked PRIVATE ROC_SHMEM_CHECK)
target_compile_options(traffic_checked PRIVATE $<$<CONFIG:Release>:-O1>)
# PE 0 reaches PE 1 by itself, and the others go through their proxies.
rs_job(stats.checked_kernels traffic_checked PES 3 ROUTE mixed KERNELS ARGS kernel ENV ROC_SHMEM_STATS=1
       PRINTS "roc_shmem_putmem at [^ ]*traffic.hip:[0-9]+ +9 +600 " "proxy: put +6 +1200 " "PE 0 +0 +600 +0 " "PE 1 +0 +0 +600 ")
rs_job(stats.dump_and_reset traffic PES 2 ARGS dump ENV ROC_SHMEM_STATS=1
       PRINTS "statistics of PE 1" "roc_shmem_getmem +1 +7 ")
rs_job(stats.without_finalize traffic PES 2 ARGS host exits ENV ROC_SHMEM_STATS=1 PRINTS "roc_shmem_putmem +20 +2000 ")
rs_job(stats.off traffic PES 1 ARGS dump PRINTS "nothing has been counted")

add_test(NAME trace.timeline COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-trace ${ROC_SHMEM_PLATFORM} $<TARGET_FILE:traffic>)
set_tests_properties(trace.timeline PROPERTIES LABELS kernels TIMEOUT 180 SKIP_RETURN_CODE 77)
rs_job(trace.unwritable traffic PES 2 ARGS host ENV ROC_SHMEM_TRACE=${CMAKE_CURRENT_BINARY_DIR}/missing/trace.json
       STATUS failure PRINTS "cannot write .*ROC_SHMEM_TRACE")
