# The path between nodes, on each network, and the traffic of collectives. The counts come from the cpu platform's MI300X.
if(NOT ROC_SHMEM_PLATFORM STREQUAL "cpu")
  return()
endif()
rs_program(network_traffic main.hip collectives.hip costs.hip stopped_peer.hip work.hip)
target_compile_options(network_traffic PRIVATE $<$<CONFIG:Release>:-O1>)

set(job network_traffic KERNELS LABELS network TIMEOUT 120)
set(machine ENV ROC_SHMEM_CPU_GPU=mi300x OMPI_MCA_odls_base_sigkill_timeout=0)
set(rdma ${machine} ROC_SHMEM_RDMA=on)
foreach(network ucx ofi)
  set(pair ${job} PES 2 ROUTE ${network})
  foreach(carrier on off)
    rs_job(network.stopped_peer.${network}.rdma_${carrier} ${job} PES 3 ROUTE ${network} ${machine}
           ROC_SHMEM_RDMA=${carrier} ARGS floods_are_bounded other_traffic_goes_on)
  endforeach()
  rs_job(network.reads.${network} ${pair} ${rdma} ARGS no_cpu_reads_a_token cpus_read_1023_bytes)
  rs_job(network.threads.${network} ${pair} ${rdma} ROC_SHMEM_PROXY_THREADS=3 ARGS three_threads_serve_contexts)
  foreach(case exit_beside_bulk exit_beside_a_stopped_peer)
    rs_job(network.${case}.${network} ${pair} ${rdma} ARGS ${case} STATUS 7)
  endforeach()
  rs_job(network.timeout.${network} ${pair} ${rdma} ROC_SHMEM_TIMEOUT=2 ARGS timeout_beside_a_stopped_peer STATUS 1
         PRINTS "outlasted ROC_SHMEM_TIMEOUT")
endforeach()

set(far ${job} PES 2 DELAY 100 ${rdma} TEST_DELAY_MS=100 ARGS puts_with_signals_share_round_trips)
rs_job(network.round_trips.ucx ${far} ROUTE cluster)
rs_job(network.round_trips.ofi ${far} ROUTE ofi_cluster)

set(pair ${job} PES 2 ROUTE ucx)
rs_job(network.threshold ${pair} ${rdma} ROC_SHMEM_RDMA_THRESHOLD=8K ARGS cpus_read_a_token)
rs_job(network.wait.spin ${pair} ${machine} ROC_SHMEM_PROXY_WAIT=spin ARGS proxy_spins)
rs_job(network.wait.sleep ${pair} ${machine} ROC_SHMEM_PROXY_WAIT=sleep ARGS proxy_sleeps)
rs_job(network.atomics.auto ${job} PES 3 ROUTE mixed ${rdma} ARGS atomics_go_to_the_owner)
rs_job(network.atomics.direct ${job} PES 3 ROUTE mixed ${rdma} ROC_SHMEM_ATOMICS=direct ARGS atomics_stay_on_gpus)

rs_job(network.collectives.node ${job} PES 8 ${machine}
       ARGS a_call_is_one_launch pairs_carry_the_same all_links_start_at_once a_small_reduction_is_one_hop)
rs_job(network.work ${job} PES 8 ${machine} ROC_SHMEM_ON_FAILURE=return
       ARGS kernels_keep_their_budgets streams_keep_their_budgets large_calls_copy_nothing order_is_free_on_one_stream)
rs_job(network.collectives.rdma ${job} PES 4 ROUTE mixed ${rdma} ARGS a_call_is_one_launch pieces_go_by_rdma)
set(least ENV ROC_SHMEM_CPU_GPU=discrete ARGS bytes_between_nodes_are_the_least)
foreach(nodes 3 8)
  rs_job(network.collectives.${nodes}_nodes ${job} PES ${nodes} ROUTE ucx ${least})
endforeach()
foreach(nodes 3 4)
  math(EXPR pes "2 * ${nodes}")
  rs_job(network.collectives.${nodes}_nodes_of_2 ${job} PES ${pes} ROUTE mixed ${least})
endforeach()
