rs_program(layouts_property property.hip)
set(job KERNELS LABELS layouts PRINTS "transfers match MPI" "_wg: the layouts are of unequal size")
rs_job(layouts.property.ipc layouts_property PES 2 ROUTE ipc ARGS 480 1 ${job})
rs_job(layouts.property.ucx layouts_property PES 2 ROUTE ucx ARGS 240 2 ${job})
rs_job(layouts.property.ofi layouts_property PES 2 ROUTE ofi ARGS 60 4 ${job})
rs_job(layouts.property.discrete layouts_property PES 3 ROUTE mixed ARGS 120 3 ${job}
       ENV ROC_SHMEM_CPU_GPU=mi300x ROC_SHMEM_CPU_WAVE_SIZE=32)
rs_job(layouts.property.no_large_bar layouts_property PES 2 ROUTE ipc ARGS 120 3 ${job}
       ENV ROC_SHMEM_CPU_GPU=no-large-bar)
rs_job(layouts.property.chaos layouts_property PES 2 ROUTE ipc ARGS 120 3 ${job} ENV ROC_SHMEM_CHAOS=1)

rs_program(layouts_edges edges.c)
foreach(route ipc ucx)
  rs_job(layouts.edges.${route} layouts_edges PES 2 ROUTE ${route} LABELS layouts
         PRINTS "shmemx_put_layout_signal: the layouts are of unequal size: dest has 12 bytes and source 16"
                "shmemx_get_layout: the layout of dest overlaps itself" "shmemx_put_layout: the size overflows"
                "shmemx_layout_vector: the layout's size or extent overflows")
endforeach()

rs_program(layouts_late_gpu late_gpu.c)
rs_job(layouts.late_gpu layouts_late_gpu PES 2 KERNELS LABELS layouts)
