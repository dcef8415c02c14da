rs_program(attach attach.hip)
set(job KERNELS LABELS attach ARGS every_kind contended_counter one_word_by_two_names beside_a_kernel too_many
        PRINTS "attached_put: 1 bytes at offset 20002 are outside the attached range"
               "atomics are refused on coarse-grained device memory" "the handle is stale")
rs_job(attach.ipc attach PES 2 ROUTE ipc ENV ROC_SHMEM_HEAP=device ${job})
rs_job(attach.ucx attach PES 2 ROUTE ucx ENV ROC_SHMEM_HEAP=device ${job})
rs_job(attach.ofi attach PES 2 ROUTE ofi ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=mi300x ${job})
rs_job(attach.alone attach PES 1 ENV ROC_SHMEM_HEAP=device ${job})
rs_job(attach.mi300x attach PES 3 ROUTE mixed ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=mi300x ${job})
rs_job(attach.atomics_by_gpus attach PES 2 ROUTE ipc KERNELS LABELS attach ARGS one_word_by_two_names
       ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=mi300x)
rs_job(attach.no_large_bar attach PES 2 ROUTE ipc ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CPU_GPU=no-large-bar ${job})
rs_job(attach.chaos attach PES 2 ROUTE ipc ENV ROC_SHMEM_HEAP=device ROC_SHMEM_CHAOS=1 ${job})
rs_job(attach.stale_on_another_node attach PES 2 ROUTE ucx KERNELS LABELS attach ARGS stale_on_another_node
       STATUS failure PRINTS "PE 1: refused an access from PE 0: its handle is stale")

rs_program(any_buffer any_buffer.hip)
set(job PES 4 KERNELS LABELS attach)
rs_job(any_buffer.ipc any_buffer ROUTE ipc ${job})
rs_job(any_buffer.discrete any_buffer ROUTE mixed ENV ROC_SHMEM_CPU_GPU=discrete ${job})
rs_job(any_buffer.mi300x any_buffer ROUTE ipc ENV ROC_SHMEM_CPU_GPU=mi300x ${job})
rs_job(any_buffer.no_large_bar any_buffer ROUTE ucx ENV ROC_SHMEM_CPU_GPU=no-large-bar ${job})
