rs_program(jobs main.c members.c calls.c lifetimes.c recovery.c refusals.c)
target_compile_definitions(jobs PRIVATE _GNU_SOURCE)

# jobs_test(<suite> <name> <route> <name=value>...): mpirun starts one process, which starts the others.
function(jobs_test suite name route)
  rs_job(jobs.${suite}.${name} jobs PES 1 ROUTE ${route} ARGS ${suite} KERNELS LABELS jobs
         ENV OMPI_MCA_hwloc_base_binding_policy=none ROC_SHMEM_ON_FAILURE=return ${ARGN})
endfunction()

jobs_test(calls ipc ipc)
jobs_test(calls ucx mixed ROC_SHMEM_CPU_GPU=mi300x ROC_SHMEM_CHECK=1)
jobs_test(calls ofi ofi ROC_SHMEM_CPU_GPU=mi300x ROC_SHMEM_RDMA=on)
jobs_test(lifetimes ipc ipc ROC_SHMEM_CPU_GPU=mi300x ROC_SHMEM_CPU_DEVICES=2)
jobs_test(lifetimes ucx mixed)
jobs_test(lifetimes ofi ofi_mixed)
jobs_test(refusals ipc ipc)
jobs_test(refusals ucx ucx)
# The C library would keep freed memory for each thread, which looks like growth.
set(no_caches GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.mmap_threshold=131072)
jobs_test(recovery ipc ipc ${no_caches} ROC_SHMEM_CPU_GPU=mi300x)
jobs_test(recovery ucx mixed ${no_caches})
jobs_test(recovery ofi ofi_mixed ${no_caches})
