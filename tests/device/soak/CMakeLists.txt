rs_program(soak soak.hip)
rs_job(soak.mixed soak PES 4 ROUTE mixed ARGS 10 1 KERNELS)
rs_job(soak.chaos soak PES 4 ROUTE mixed ARGS 3 2 KERNELS
       ENV ROC_SHMEM_CHAOS=1 ROC_SHMEM_CPU_GPU=mi300x ROC_SHMEM_RDMA=on ROC_SHMEM_RING_SLOTS=16)
# ThreadSanitizer can follow this one, since no order passes through another process.
rs_job(soak.ucx_2 soak PES 2 ROUTE ucx ARGS 1 3 KERNELS)
rs_job(soak.ofi soak PES 4 ROUTE ofi_mixed ARGS 2 4 KERNELS)
