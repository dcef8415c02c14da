/* Extensions to OpenSHMEM on the host. */
#ifndef ROC_SHMEM_SHMEMX_H
#define ROC_SHMEM_SHMEMX_H

#include <roc_shmem/openshmem/errors.h>
#include <roc_shmem/openshmem/extensions.h>
#include <roc_shmem/openshmem/init_attr.h>
#include <roc_shmem/openshmem/jobs.h>
#include <roc_shmem/openshmem/layouts.h>
#include <roc_shmem/openshmem/messages.h>
#include <shmem.h>

#endif
