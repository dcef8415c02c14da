/* Handing errors, failures and messages to a host program. Part of <shmemx.h>; docs/errors.md has the rules. */
#ifndef ROC_SHMEM_OPENSHMEM_ERRORS_H
#define ROC_SHMEM_OPENSHMEM_ERRORS_H

#include <roc_shmem/errors.h>

#define SHMEMX_ERROR_ARGUMENT ((int)RS_ERROR_ARGUMENT)
#define SHMEMX_ERROR_UNEQUAL ((int)RS_ERROR_UNEQUAL)
#define SHMEMX_ERROR_OVERLAP ((int)RS_ERROR_OVERLAP)
#define SHMEMX_ERROR_OVERFLOW ((int)RS_ERROR_OVERFLOW)
#define SHMEMX_ERROR_RANGE ((int)RS_ERROR_RANGE)
#define SHMEMX_ERROR_STALE ((int)RS_ERROR_STALE)
#define SHMEMX_ERROR_MEMORY ((int)RS_ERROR_MEMORY)
#define SHMEMX_ERROR_PE ((int)RS_ERROR_PE)
#define SHMEMX_ERROR_STATE ((int)RS_ERROR_STATE)
#define SHMEMX_ERROR_FAILED ((int)RS_ERROR_FAILED)
#define SHMEMX_ERROR_INTERRUPTED ((int)RS_ERROR_INTERRUPTED)

#define SHMEMX_LOG_ERROR ((int)RS_LOG_ERROR)
#define SHMEMX_LOG_WARNING ((int)RS_LOG_WARNING)
#define SHMEMX_LOG_DEBUG ((int)RS_LOG_DEBUG)

typedef struct rs_error shmemx_error_t;
/* void (void *argument, int level, const char *line) */
typedef rs_logger shmemx_logger_t;

/* The build writes this file from codegen/openshmem/errors.inc. */
#include <roc_shmem/openshmem/flat_errors.h>

#endif
