# Loading the networks, and the driver for libfabric. The other suites have jobs on its routes too.

rs_program(ofi_driver driver.c)
rs_program(ofi_module MODULE module.c)
add_dependencies(ofi_driver ofi_module)
target_compile_definitions(ofi_driver PRIVATE _GNU_SOURCE PLUGIN="$<TARGET_FILE:ofi_module>")
set(job ofi_driver PES 2 LABELS ofi TIMEOUT 60 ENV OMPI_MCA_odls_base_sigkill_timeout=0)
set(refused ARGS meets_for_ever STATUS 1 PRINTS)
rs_job(loading.alone ofi_driver PES 1 ARGS loads_only_its_network)
foreach(network ucx ofi)
  rs_job(loading.${network} ${job} ROUTE ${network} ARGS loads_only_its_network)
  rs_job(loading.signals.${network} ${job} ROUTE ${network} ARGS leaves_the_process_alone)
  rs_job(loading.exit.${network} ${job} ROUTE ${network} ARGS exits_with_a_module PRINTS "^traded at exit$")
endforeach()
set_tests_properties(loading.exit.ucx PROPERTIES FAIL_REGULAR_EXPRESSION "UCX +(WARN|ERROR)")
rs_job(loading.signals.chosen ${job} ROUTE ucx ARGS ucx_takes_the_signals_that_it_is_given)
rs_job(loading.signals.through_mpi ${job} OMPI_MCA_pml=ucx OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any
       ROUTE ucx ARGS leaves_the_process_alone)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/broken/libucp.so.0 "")
rs_job(loading.broken ${job} LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/broken:$ENV{LD_LIBRARY_PATH} ROUTE ucx ${refused}
       "PE [01]: shmem_init: cannot load UCX .*broken/libucp.so.0.* install it")
rs_job(loading.shared ${job} ROUTE ucx ARGS shares_a_ucx_that_is_loaded)
if(ROC_SHMEM_PLATFORM STREQUAL "cpu")
  rs_job(loading.old_ucx_leaves_gpu_memory_to_the_adapter ${job} ROC_SHMEM_DEBUG=1 ROC_SHMEM_HEAP=device ROC_SHMEM_RDMA=on
         ROC_SHMEM_CPU_GPU=mi300x ROUTE ucx ARGS loads_only_its_network
         PRINTS "UCX_ZCOPY_THRESH=128: Success|using UCX 1\\.(1[6-9]|[2-9][0-9])")
endif()
rs_job(ofi.unknown_network ${job} ROC_SHMEM_NETWORK=omnipath ${refused} "ROC_SHMEM_NETWORK is \"omnipath\".*ucx.*ofi")
if(NOT has_ofi)
  rs_job(ofi.not_built ${job} ROC_SHMEM_NETWORK=ofi ${refused} "ROC_SHMEM_NETWORK is ofi, but this build has only ucx")
  return()
endif()

rs_job(loading.signals.shm ${job} FI_PROVIDER=shm ROUTE ofi ARGS leaves_the_process_alone)
rs_job(ofi.unknown_provider ${job} FI_PROVIDER=pigeon ROUTE ofi ${refused} "finds no device .* FI_PROVIDER=pigeon")
rs_job(ofi.unknown_device ${job} ROC_SHMEM_NIC=loft0 ROUTE ofi ${refused} "has no device \"loft0\", only tcp.*/lo")
rs_job(ofi.providers_differ ${job} FI_UDP_IFACE=lo ROUTE ofi ARGS providers_differ STATUS 1
       PRINTS "uses libfabric's provider (tcp.*PE 1 uses udp|udp.*PE 0 uses tcp)")

function(choice_job name nodes status case pattern)
  add_test(NAME ofi.${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/support/run-job --pes 2 --route cluster --status ${status}
           --prints ${pattern} -- ${CMAKE_CURRENT_SOURCE_DIR}/with-slingshot ${nodes} $<TARGET_FILE:ofi_driver> ${case})
  set_tests_properties(ofi.${name} PROPERTIES LABELS ofi TIMEOUT 60 SKIP_RETURN_CODE 77
                       ENVIRONMENT "ROC_SHMEM_DEBUG=1;FI_PROVIDER=tcp;OMPI_MCA_odls_base_sigkill_timeout=0")
endfunction()
choice_job(chosen_for_slingshot 01 0 leaves_the_process_alone "of 2 nodes")
choice_job(hosts_disagree 1 1 meets_for_ever "call for the network (ofi|ucx), but those of PE [01] for (ucx|ofi)")

# An adapter's demands, over tcp.
add_library(ofi_demanding MODULE demanding.c)
target_include_directories(ofi_demanding SYSTEM PRIVATE ${OFI_INCLUDE_DIR})
target_compile_definitions(ofi_demanding PRIVATE _GNU_SOURCE REAL_LIBRARY="${OFI_LIBRARY}")
target_link_libraries(ofi_demanding PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ofi_demanding PROPERTIES OUTPUT_NAME fabric SUFFIX .so.1
                                               LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/demanding)
set(demanding LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/demanding:$ENV{LD_LIBRARY_PATH})
rs_job(ofi.demanding.semantics host_semantics PES 3 ROUTE ofi LABELS ofi ENV ${demanding}
       ARGS transfers ordering atomics sizes:medium PRINTS "^demanding: ")
rs_job(ofi.demanding.random_programs host_random_programs PES 3 ROUTE ofi LABELS ofi KERNELS ARGS 11 PRINTS "^demanding: "
       ENV ${demanding} DEMANDING=addresses,no_fd ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=mi300x)
foreach(provider efa cxi)
  rs_job(ofi.demanding.${provider} ${job} ${demanding} DEMANDING=${provider} ROUTE ofi ARGS loads_only_its_network PRINTS "^demanding: ")
endforeach()
rs_job(ofi.demanding.lost_peer ${job} ${demanding} DEMANDING=breaks ROUTE ofi ${refused}
       "PE 1: .*lost PE 0: No route to host")
rs_job(ofi.demanding.no_heap host_semantics PES 2 ROUTE ofi LABELS ofi ENV ${demanding} DEMANDING=no_heap
       ARGS sizes:medium PRINTS "PE 0: .*libfabric cannot register the heap .* raise ulimit -l")
if(ROC_SHMEM_PLATFORM STREQUAL "cpu")
  rs_job(ofi.demanding.device_memory ${job} ${demanding} ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=mi300x ROUTE ofi
         ARGS device_memory_is_read_by_the_adapter PRINTS "^demanding: ([2-9]|[1-9][0-9]+) words written and \\1 read")
endif()
