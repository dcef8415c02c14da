/* <shmemx.h>: errors, failures and messages. */
#include <roc_shmem/host.h>
#include <roc_shmem/openshmem/errors.h>

void shmemx_set_logger(shmemx_logger_t *logger, void *argument) { roc_shmem_host_set_logger(logger, argument); }

int shmemx_try(void (*body)(void *), int (*is_interrupted)(void *), void *argument, shmemx_error_t *error) {
  return roc_shmem_host_try(body, is_interrupted, argument, error);
}

const char *shmemx_failure(void) { return roc_shmem_host_failure(RS_JOB_DEFAULT); }
int shmemx_failed_pe(void) { return roc_shmem_host_failed_pe(RS_JOB_DEFAULT); }
void shmemx_fail(const char *cause) { roc_shmem_host_fail(__func__, RS_JOB_DEFAULT, cause); }
