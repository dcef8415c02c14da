/* The part of the untyped host core that hands errors and messages to a host program. */
#ifndef ROC_SHMEM_ERRORS_H
#define ROC_SHMEM_ERRORS_H

/* What a call returns: success, or why it was refused. */
enum rs_status {
  RS_OK,
  RS_ERROR_ARGUMENT,
  RS_ERROR_UNEQUAL,
  RS_ERROR_OVERLAP,
  RS_ERROR_OVERFLOW,
  RS_ERROR_RANGE,
  RS_ERROR_STALE,
  RS_ERROR_MEMORY,
  RS_ERROR_PE,
  RS_ERROR_STATE,
  RS_ERROR_FAILED,
  RS_ERROR_INTERRUPTED
};

struct rs_error {
  char message[1024];
};

enum rs_log_level { RS_LOG_ERROR, RS_LOG_WARNING, RS_LOG_DEBUG };
typedef void rs_logger(void *argument, int level, const char *line);

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

void roc_shmem_host_set_logger(rs_logger *logger, void *argument);
int roc_shmem_host_try(void (*body)(void *), int (*is_interrupted)(void *), void *argument, struct rs_error *error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
