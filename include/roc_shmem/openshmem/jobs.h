/* Jobs beside the default one. Part of <shmemx.h>; docs/jobs.md has the rules. */
#ifndef ROC_SHMEM_OPENSHMEM_JOBS_H
#define ROC_SHMEM_OPENSHMEM_JOBS_H

#include <roc_shmem/openshmem/init_attr.h>
#include <roc_shmem/openshmem/layouts.h>

typedef rs_job_handle shmemx_job_t;
typedef struct rs_job_options shmemx_job_options_t;

#define SHMEMX_JOB_DEFAULT RS_JOB_DEFAULT
#define SHMEMX_JOB_OPTIONS_INITIALIZER RS_JOB_OPTIONS_INITIALIZER
#define SHMEMX_CURRENT_GPU ((int)RS_CURRENT_GPU)
#define SHMEMX_NO_GPU ((int)RS_NO_GPU)
#define SHMEMX_HEAP_AUTO ((int)RS_HEAP_AUTO)
#define SHMEMX_HEAP_DEVICE ((int)RS_HEAP_DEVICE)
#define SHMEMX_HEAP_HOST ((int)RS_HEAP_HOST)

/* The build writes this file from codegen/openshmem/jobs.inc. */
#include <roc_shmem/openshmem/flat_jobs.h>

#endif
