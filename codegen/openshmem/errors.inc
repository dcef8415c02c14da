/* The calls of <shmemx.h> for errors, failures and messages. */

void shmemx_set_logger(shmemx_logger_t *logger, void *argument);
int shmemx_try(void (*body)(void *), int (*is_interrupted)(void *), void *argument, shmemx_error_t *error);

const char *shmemx_failure(void);
int shmemx_failed_pe(void);
void shmemx_fail(const char *cause);
