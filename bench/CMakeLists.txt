foreach(source host.c device.hip traffic.hip allreduce.hip segments.hip)
  cmake_path(GET source STEM name)
  rs_program(bench-${name} ${source})
endforeach()

# Each checks its data. These runs are far too short to time anything.
set(brief ENV BENCH_MS=0.01 LABELS bench)
rs_job(bench.host bench-host PES 3 ROUTE mixed ${brief} PRINTS "^sum,4194304,roc_shmem,")
rs_job(bench.device bench-device PES 2 KERNELS ${brief} PRINTS "^kernel_sum_wg,4194304,roc_shmem,")
rs_job(bench.traffic bench-traffic PES 2 ROUTE ucx KERNELS ${brief} PRINTS "^atomic_beside_bulk,1048576,roc_shmem,")
rs_job(bench.segments bench-segments PES 2 KERNELS ${brief} PRINTS "^kernel_put_among_100,1048576,registered,")
set(rows direct_whole direct_parts one_hop two_hops)
list(TRANSFORM rows PREPEND "^graph_sum,16384,")
rs_job(bench.allreduce bench-allreduce PES 4 KERNELS ENV BENCH_BYTES=16384 ${brief}
       PRINTS ${rows} "^graph_sum_norm,16384,two_kernels,")

if(NOT has_mpi)
  foreach(name mpi runtime)
    rs_skipped_test(bench.${name} "it calls MPI, and this build has none")
  endforeach()
  return()
endif()

rs_program(bench-mpi mpi.c)
rs_program(bench-halo halo.c)
add_executable(bench-runtime runtime.c)
target_include_directories(bench-runtime PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(bench-runtime PRIVATE _GNU_SOURCE)
target_link_libraries(bench-runtime PRIVATE roc_shmem::static)

rs_job(bench.mpi bench-mpi PES 2 ${brief} PRINTS "^sum,4194304,mpi,")
# Four nodes take two rounds of doubling.
rs_job(bench.runtime bench-runtime PES 4 ROUTE ucx ${brief} ARGS init messages job
       PRINTS "^barrier_messages,0,roc_shmem,2\\.[0-4]" "^sum_messages,0,roc_shmem,2\\.[0-4]" "^make_and_destroy_job,")
